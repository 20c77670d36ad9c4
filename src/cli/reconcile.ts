import { skippedBy } from '../ops/reconcile/run.js';
import type { Reconciled, RunOptions } from '../ops/support/run-calls.js';
import { checkedRunOptions, followRun } from './follow-run.js';
import { withEngine } from './open-engine.js';
import { type Output, print } from './print.js';

/** A screenful. `--json` has them all. */
const MAX_FINDINGS_SHOWN = 50;

export async function reconcileCommand(options: RunOptions & Output): Promise<void> {
  const request = checkedRunOptions(options);
  await withEngine(['stripe'], async (engine) => {
    const { shortfalls, ...result } = await followRun(engine, (calls) => calls.reconcile(request));
    print(options, result, () => linesOf(result));
    for (const shortfall of shortfalls) console.error(shortfall);
    if (shortfalls.length > 0 || result.findings.some((finding) => !finding.repaired)) process.exitCode = 1;
  });
}

function linesOf(run: Omit<Reconciled, 'shortfalls'>): string[] {
  const { findings } = run;
  const repaired = findings.filter((finding) => finding.repaired).length;
  const hidden = findings.length - MAX_FINDINGS_SHOWN;
  return [
    `Checked ${run.checked} of Stripe's objects, from ${run.since} to ${run.until}.`,
    ...(run.missedEvents > 0 ? [`Events that never arrived: ${run.missedEvents}.`] : []),
    ...skippedBy(run),
    ...findings
      .slice(0, MAX_FINDINGS_SHOWN)
      .map((each) => `${each.repaired ? 'repaired' : 'OPEN    '}  ${each.kind}: ${each.detail}`),
    ...(hidden > 0 ? [`… and ${hidden} more. --json lists them all.`] : []),
    findings.length === 0 ? 'No findings.' : `Findings: ${repaired} repaired, ${findings.length - repaired} open.`,
    ...(run.dryRun ? ['This was a dry run. It repaired nothing.'] : []),
  ];
}
