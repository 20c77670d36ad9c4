import { AsyncResource } from 'node:async_hooks';
import PQueue from 'p-queue';
import type { Timing } from '../../platform/config/timing.js';
import type { Sql } from '../../platform/database/database.js';
import { NotNow } from '../../platform/errors.js';
import { currentTry } from '../../platform/temporal/current-try.js';
import { backOffMs } from './back-off.js';
import { findStuckStep, markUnstuck, type StepRef, type StuckStep } from './stuck-table.js';

/** How many retries of one step run at once in a worker. Fresh work has the rest of its connections and slots. */
const RETRIES_AT_ONCE = 8;
/** Beyond this many, a retry goes back to Temporal for another wait. */
const MAX_WAITING = 100;

/** Gives the retries of each step a small share of the worker, so that no number of them holds up fresh work. */
export class Retries {
  private readonly queues = new Map<string, PQueue>();

  constructor(private readonly parts: { db: Sql; timing: Timing }) {}

  /** Runs a step at once, or in its turn if it has failed before. */
  async run<Result>(ref: StepRef, work: (stuck?: StuckStep) => Promise<Result>): Promise<Result> {
    const { db } = this.parts;
    const stuck = await findStuckStep(db, ref);
    if (!stuck) return work();
    // It is not put off before its event shows a cause.
    const result = await (stuck.lastError ? this.inTurn(stuck, () => work(stuck)) : work(stuck));
    await markUnstuck(db, stuck);
    return result;
  }

  private async inTurn<Result>(stuck: StuckStep, work: () => Promise<Result>): Promise<Result> {
    const queue = this.queues.getOrInsertComputed(stuck.step, () => new PQueue({ concurrency: RETRIES_AT_ONCE }));
    if (queue.size >= MAX_WAITING) {
      // It goes on showing why it is stuck.
      throw new NotNow(stuck.lastError ?? '', backOffMs(stuck, this.parts.timing.slowRetryMs), stuck.needsPerson);
    }
    // A queued task would otherwise run in the try of the one before it.
    return queue.add(AsyncResource.bind(work), { signal: currentTry()?.signal });
  }
}
