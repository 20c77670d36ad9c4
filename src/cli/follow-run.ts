import { setTimeout as sleep } from 'node:timers/promises';
import { Presets, SingleBar } from 'cli-progress';
import type { Engine } from '../engine.js';
import { deliverAlerts, undeliveredAlerts } from '../ledger/alerts/deliver.js';
import type { Run } from '../ops/reconcile/run.js';
import { pastTime, type RunCalls, type RunOptions, runCalls } from '../ops/support/run-calls.js';
import { paidonceOn } from '../paidonce.js';
import type { Worker } from '../platform/public-types.js';

/** Time for a few tries at Slack or the pager. What is left stays in the database for the next process. */
const ALERT_PATIENCE_MS = 20_000;
const ALERT_POLL_MS = 200;
/** Where standard error is a log, progress is a line this often. */
const PROGRESS_LINE_EVERY_MS = 5_000;

/** Refuses a bad `--since` by that name, before anything is opened. */
export function checkedRunOptions({ since, dryRun }: RunOptions): RunOptions {
  if (since !== undefined) pastTime(since, '--since');
  return { since, dryRun };
}

/** Shows a run's progress until it and its alerts are done. Where no worker is running, it runs one meanwhile. */
export async function followRun<Result extends { dryRun: boolean }>(
  engine: Engine,
  run: (calls: RunCalls) => Promise<Result>,
): Promise<Result> {
  const format = '{bar} {percentage}% | {stage} | {checked} checked, {drifted} to put right';
  const bar = new SingleBar(
    { format, barsize: 20, noTTYOutput: true, notTTYSchedule: PROGRESS_LINE_EVERY_MS, linewrap: true },
    Presets.shades_classic,
  );
  let worker: Worker | undefined;
  const onNoWorker = async (): Promise<void> => {
    if (worker) return;
    engine.require('mail');
    worker = (await import('../worker/worker.js')).startWorker(engine, paidonceOn(engine), { schedules: false });
  };
  const onProgress = ({ plan, place }: Run): void => {
    const stage = plan.stages[place.stage]?.name ?? 'done';
    bar.update((place.stage + place.share) / plan.stages.length, { ...place, stage });
  };
  bar.start(1, 0, { stage: 'starting', checked: 0, drifted: 0 });
  try {
    const result = await run(runCalls(engine, { onProgress, onNoWorker })).finally(() => bar.stop());
    if (!result.dryRun) await finishAlerts(engine);
    return result;
  } finally {
    await worker?.stop();
  }
}

async function finishAlerts(engine: Engine): Promise<void> {
  const deadline = Date.now() + ALERT_PATIENCE_MS;
  do {
    await deliverAlerts(engine, 0);
    if ((await undeliveredAlerts(engine)) === 0) return;
    await sleep(ALERT_POLL_MS);
  } while (Date.now() < deadline);
  console.error('Some alerts have not got through yet. They are kept, and `paidonce serve` goes on trying.');
}
