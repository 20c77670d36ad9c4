import { actor } from './environment.js';
import { findingTable } from './history-lines.js';
import { withLedger } from './open-ledger.js';
import { type Output, print } from './print.js';

export function findingsListCommand(options: Output & { all?: boolean; kind?: string; limit: number }): Promise<void> {
  return withLedger(async (support) => {
    const found = await support.findings({ all: options.all, kind: options.kind, limit: options.limit + 1 });
    const findings = found.slice(0, options.limit);
    const none = options.all ? 'No finding matches.' : 'No open finding matches.';
    print(options, findings, () => (findings.length > 0 ? findingTable(findings) : [none]));
    if (found.length > findings.length) console.error(`These are the first ${findings.length}. --limit shows more.`);
  });
}

export function findingsResolveCommand(ids: number[], options: Output & { reason: string }): Promise<void> {
  return withLedger(async (support) => {
    const { findings } = await support.resolve(ids, { reason: options.reason, actor: actor() });
    print(options, findings, () => findingTable(findings));
  });
}
