import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { PaidonceError } from '../../platform/errors.js';
import { digest, jobId } from '../../platform/keys.js';
import type { IsoTime } from '../../platform/public-types.js';
import { invalidInput, parsedAs, plainText } from '../../platform/values/input.js';
import { parseTime } from '../../platform/values/time-input.js';
import { findingsOfRun, type RunFinding } from '../reconcile/drift-table.js';
import { type Follower, requestRun } from '../reconcile/request.js';
import { type Run, type RunRequest, shortfallsOf } from '../reconcile/run.js';
import { countSales, type SaleCounts } from '../reconcile/stored-sales.js';
import { checkOptions } from './requests.js';

export interface RunOptions {
  /** How far to look back: a time, a date, or an age such as `7d`. */
  since?: Date | string;
  /** Changes nothing, and alerts nobody. */
  dryRun?: boolean;
}

interface RunResult {
  dryRun: boolean;
  /** How many of Stripe's objects. */
  checked: number;
  /** How many it left to each other deployment. */
  skipped: Record<string, number>;
  /** What it could not finish, in words. */
  shortfalls: string[];
}

export interface Reconciled extends RunResult {
  findings: RunFinding[];
  since?: IsoTime;
  until: IsoTime;
  missedEvents: number;
}

export interface Backfilled extends RunResult {
  /** How many it brought in or put right, or would have. */
  updates: number;
  stored: SaleCounts;
}

/** What goes through a whole Stripe account. Each resolves when a worker has finished it, which can take minutes. */
export interface RunCalls {
  /** Compares Stripe with the orders now, and repairs what it can. */
  reconcile(options?: RunOptions): Promise<Reconciled>;
  /** Brings in past purchases and live subscriptions. The same call joins one that is under way. */
  backfill(options?: RunOptions): Promise<Backfilled>;
}

export type RunCallParts = Parameters<typeof requestRun>[0];
type Watcher = Omit<Follower, 'workflowId'>;

const runOptions = z.strictObject({
  since: z.union([z.date(), plainText(100)], 'must be a Date or text').optional(),
  dryRun: z.boolean().default(false),
});

const NEEDS_A_WORKER: Watcher = {
  onNoWorker: async () => {
    throw new PaidonceError('unavailable', 'No worker is running. The run is stored, and begins when one starts.');
  },
};

export function runCalls(parts: RunCallParts, watcher = NEEDS_A_WORKER): RunCalls {
  const follow = async (kind: RunRequest['kind'], options: RunOptions | undefined): Promise<[Run, RunResult]> => {
    const { since, dryRun } = checkOptions(runOptions, options);
    // By the text as given, so that the same backfill joins an interrupted one even where it says "30d".
    const name =
      kind === 'backfill' ? `${since instanceof Date ? since.toISOString() : since} ${dryRun}` : randomUUID();
    const request = { kind, dryRun, manual: true, since: since === undefined ? undefined : pastTime(since, 'since') };
    const workflowId = jobId(await parts.deployment.id(), `paidonce-${kind}`, digest(name).slice(0, 8));
    const run = await requestRun(parts, request, { ...watcher, workflowId });
    const { checked, skipped = {} } = run.place;
    return [run, { dryRun, checked, skipped, shortfalls: shortfallsOf(run) }];
  };
  return {
    reconcile: async (options) => {
      const [{ id, plan, place }, result] = await follow('reconcile', options);
      const { since, until } = plan;
      return { findings: await findingsOfRun(parts.db, id), since, until, missedEvents: place.missedEvents, ...result };
    },
    backfill: async (options) => {
      const [{ place }, result] = await follow('backfill', options);
      return { ...result, updates: place.drifted, stored: await countSales(parts.db) };
    },
  };
}

export function pastTime(given: Date | string, field: string): IsoTime {
  const now = new Date();
  const time = given instanceof Date ? given : parsedAs(field, () => parseTime(given, now));
  if (time > now) throw invalidInput(field, 'is in the future. Give a past time, such as 7d');
  return new Date(Math.max(0, time.getTime())).toISOString();
}
