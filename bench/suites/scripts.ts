import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { defineSuite } from '../support/suite.js';

// These two start servers of their own, and also run by themselves.

export const reconcile = defineSuite({
  about: 'backfill and the nightly run, on a small and a large account',
  sizes: { smallAccount: 10_000, largeAccount: 100_000 },
  async run(_bench, { smallAccount, largeAccount }) {
    const output = await outputOf('reconcile.ts', '--charges', `${smallAccount},${largeAccount}`);
    return ['```', output, '```'].join('\n');
  },
});

export const operators = defineSuite({
  about: "the operator's commands and /metrics, on a large ledger",
  sizes: { events: 1_000_000 },
  rounds: 5,
  run: ({ rounds }, { events }) => outputOf('operators.ts', '--events', String(events), '--rounds', String(rounds)),
});

async function outputOf(file: string, ...args: string[]): Promise<string> {
  // Both of tsx's loaders, since these run the source, which loads some of its parts with `import()`.
  const tsx = require.resolve('tsx/cli');
  const { stdout } = await promisify(execFile)(process.execPath, [tsx, join(__dirname, '..', file), ...args]);
  return stdout.trim();
}
