import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Sql } from '../../platform/database/database.js';
import { NoRoom, NotNow } from '../../platform/errors.js';
import type { Describe } from '../../platform/telemetry/log.js';
import { inThisTrace } from '../../platform/telemetry/tracing.js';
import { currentTry, runInTry, type Try, untilAborted } from '../../platform/temporal/current-try.js';
import type { Performer, Settled, SettledStatus } from './effect.js';
import { type LeasedEffect, leaseEffect, releaseLease, settleEffect } from './effect-table.js';

/** Short, so that after a database outage the record lands before anyone can take over the lapsed lease. */
const RECORD_RETRY_MS = 100;
/** How many may wait in a runner. The rest go back to Temporal, so that a hung runner cannot take every activity slot. */
const MAX_WAITING = 100;
const LEASED_RETRY_MS = 5_000;
/** The time that a process gets to wind up its work when it wakes, or when its database comes back. */
const GRACE_MS = 2_000;

export interface RunnerParts {
  db: Sql;
  describe: Describe;
  /** Aborts when the worker stops. */
  stopping: AbortSignal;
}

/** Carries out one activity's effects, each under a lease. Each activity has its own, so none holds up another. */
export class EffectRunner {
  private readonly queue: PQueue;
  private readonly running = new Map<string, Promise<SettledStatus>>();

  constructor(
    private readonly parts: RunnerParts,
    readonly performer: Performer,
  ) {
    this.queue = new PQueue({ concurrency: performer.concurrency });
  }

  /**
   * A try that is given up loses its place in the queue. Once the effect has begun it runs to its end and is recorded,
   * and the next try joins it.
   */
  run(key: string): Promise<SettledStatus> {
    const attempt = currentTry();
    return untilAborted(this.running.get(key) ?? this.enqueue(key, attempt), attempt?.signal);
  }

  /** Lets what has begun finish, and sends the rest back to Temporal. */
  async drain(): Promise<void> {
    await this.queue.onIdle();
  }

  private enqueue(key: string, attempt: Try | undefined): Promise<SettledStatus> {
    if (this.queue.size >= MAX_WAITING) return Promise.reject(new NoRoom(this.performer.sharedCause));
    const waiting = new AbortController();
    const leave = (): void => waiting.abort(attempt?.signal.reason);
    attempt?.signal.addEventListener('abort', leave);
    const begin = inThisTrace((): Promise<SettledStatus> => {
      attempt?.signal.removeEventListener('abort', leave);
      return runInTry(undefined, () => this.leaseAndPerform(key, attempt));
    });
    const options = { signal: waiting.signal };
    const inPlace = (): Promise<SettledStatus> => this.performer.places?.add(begin, options) ?? begin();
    const work = this.queue.add(inPlace, options).finally(() => this.running.delete(key));
    this.running.set(key, work);
    return work;
  }

  private async leaseAndPerform(key: string, attempt: Try | undefined, takeOver = false): Promise<SettledStatus> {
    const { db, stopping } = this.parts;
    const { deadlineMs, leaseMs } = this.performer;
    if (stopping.aborted) throw new NotNow('The worker is stopping.', 0);
    // Started before the lease is, so that the lease outlasts it even if this process is frozen in between.
    const deadline = startDeadline(this.performer);
    try {
      const lease = await leaseEffect(db, key, leaseMs, takeOver);
      if (lease.effect) return await this.perform(lease.effect, attempt, deadline.signal);
      if (lease.status !== 'leased') return lease.status;
      if (lease.forMs > 0 || takeOver) {
        const message = 'Another try holds the lease. It is taken over if that one has died.';
        throw new NotNow(message, Math.min(lease.forMs, LEASED_RETRY_MS));
      }
    } finally {
      deadline.clear();
    }
    // The lease may have lapsed only because the database was down. Its holder is then about to record its work.
    await sleep(graceOf(deadlineMs));
    return this.leaseAndPerform(key, attempt, true);
  }

  private async perform(effect: LeasedEffect, attempt: Try | undefined, deadline: AbortSignal): Promise<SettledStatus> {
    const { db, describe } = this.parts;
    let settled: Settled;
    try {
      await attempt?.confirmWanted();
      settled = await this.performer.perform(effect, { deadline, givenUp: attempt?.signal });
    } catch (error) {
      await releaseLease(db, effect, describe(error)).catch(() => {});
      // The try that began it is gone, and its fate says nothing of the one that has joined.
      throw attempt?.signal.aborted ? new NotNow(describe(error), 0) : error;
    }
    await this.record(effect.key, settled);
    return settled.status;
  }

  // The work is done, so it is the record that is retried, never the work.
  private async record(key: string, { status, note }: Settled): Promise<void> {
    const leaseEnds = Date.now() + this.performer.leaseMs;
    for (;;) {
      try {
        await settleEffect(this.parts.db, key, status, note);
        return;
      } catch (error) {
        if (this.parts.stopping.aborted && Date.now() > leaseEnds) throw error;
        await sleep(RECORD_RETRY_MS);
      }
    }
  }
}

/**
 * Runs in two legs, so that a process that was frozen still has the second in which to read the reply that came
 * meanwhile. Giving up unread would repeat a mail that was sent. The second leg never outlasts the lease.
 */
function startDeadline({ deadlineMs, leaseMs }: Performer): { signal: AbortSignal; clear(): void } {
  const deadline = new AbortController();
  const leaseEnds = performance.now() + leaseMs;
  const graceMs = graceOf(deadlineMs);
  let timer = setTimeout(() => {
    const leftMs = Math.min(graceMs, leaseEnds - performance.now());
    if (leftMs > 0) timer = setTimeout(() => deadline.abort(), leftMs);
    else deadline.abort();
  }, deadlineMs - graceMs);
  return { signal: deadline.signal, clear: () => clearTimeout(timer) };
}

function graceOf(deadlineMs: number): number {
  return Math.min(GRACE_MS, deadlineMs / 2);
}
