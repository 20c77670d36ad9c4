import type { Job, Jobs } from '../../ledger/jobs.js';
import { digest } from '../../platform/keys.js';
import { PAGE_SIZE } from '../../platform/stripe/scope.js';
import { distinct } from '../../platform/values/lists.js';
import { findBlockers } from './blockers.js';
import { driftNow } from './conclusion.js';
import { type Drift, type Snapshot, type Stored, saleIdOf } from './drift.js';
import { analyzeDrift, driftToRepair } from './drift-table.js';
import { isAnyOnFirstPass } from './ledger-gaps.js';
import type { Run } from './run.js';
import { pause, type Step, type StepResult } from './step.js';
import { storedAbout } from './stored-sales.js';

const POLL_MS = 40;

export interface Repair {
  snapshot: Snapshot;
  drift: Drift;
  stored: Stored;
  saleIds: string[];
}

/** Repairs the next of what a reconciliation found, unless a missed event or an earlier repair has seen to it. */
export async function repairDrift(step: Step): Promise<StepResult> {
  const { db, run } = step;
  if (run.place.cursor === null && run.place.drifted > PAGE_SIZE) await analyzeDrift(db);
  const rows = run.plan.dryRun ? [] : await driftToRepair(db, run.id, run.place.cursor, PAGE_SIZE);
  const stored = await storedAbout(
    db,
    rows.map((row) => row.snapshot),
  );
  const standing = rows.flatMap((row, index) => {
    const drift = driftNow(row, stored[index] ?? {});
    return drift ? [{ ...row, drift, stored: stored[index] ?? {} }] : [];
  });
  await repair(step, standing);
  const last = rows.at(-1);
  return { cursor: last ? `${last.rank} ${last.objectId}` : null };
}

/** Puts each through the same steps as an event, and counts those that it could. */
export async function repair(step: Step, repairs: Repair[]): Promise<number> {
  if (repairs.length === 0) return 0;
  const blockerOf = await findBlockers(step.db, step.timing.stuckMs, repairs);
  const due = repairs.filter((each) => isWorthTrying(each, step.run) && !blockerOf(each));
  const sales = new Map(due.map((each) => [saleIdOf(each.snapshot), each]));
  // The invoices of one subscription all write its row, so at once they would only make each other read again.
  const groups = Map.groupBy([...sales.values()], ({ snapshot }) => snapshot.subscriptionId ?? saleIdOf(snapshot));
  for (let round = 0; ; round++) {
    const together = distinct([...groups.values()].map((group) => group[round]));
    if (together.length === 0) return sales.size;
    await runJobs(step, together);
  }
}

function isWorthTrying({ drift, stored }: Repair, { plan }: Run): boolean {
  if (drift.cause === 'beyond_repair') return false;
  // Once in a run is enough for these.
  const lastWritten = Math.max(stored.order?.rowVersion ?? 0, stored.subscription?.rowVersion ?? 0);
  if (drift.cause === 'fell_back') return lastWritten < plan.stamp;
  return drift.cause !== 'unmatched' || (stored.order?.rowVersion ?? 0) < plan.stamp;
}

export function repairJobId(jobs: Jobs, run: Run, { objectId }: Snapshot): Promise<string> {
  return jobs.id('sync', objectId, digest(run.id).slice(0, 8));
}

// Each is a workflow. The run waits for them, since they may settle what a later page would repair again.
async function runJobs({ db, jobs, run, stopping }: Step, repairs: Repair[]): Promise<void> {
  stopping.throwIfAborted();
  const jobOf = async ({ snapshot, drift }: Repair): Promise<Job> => {
    const { objectId, subject, stripeAccount, subscriptionId = null, at } = snapshot;
    // What is new to us dates from its own time, so that what came before fulfilFrom stays silent.
    const createdAt = drift.cause === 'differs' || drift.cause === 'fell_back' ? run.plan.now : at;
    // An invoice's snapshot is dated by its payment.
    const objectCreatedAt = subject.kind === 'invoice' ? null : at;
    const about = { subject, objectId, stripeAccount, subscriptionId, createdAt, objectCreatedAt };
    return { eventId: await repairJobId(jobs, run, snapshot), kind: 'sync', source: run.plan.kind, ...about };
  };
  const all = await Promise.all(repairs.map(jobOf));
  jobs.start(await jobs.record(db, all));
  do await pause(POLL_MS, stopping);
  while (
    await isAnyOnFirstPass(
      db,
      all.map((job) => job.eventId),
    )
  );
}
