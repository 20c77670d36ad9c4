import type { Timing } from '../platform/config/timing.js';
import type { Database } from '../platform/database/database.js';
import type { Logger } from '../platform/telemetry/log.js';
import type { Metrics } from '../platform/telemetry/metrics.js';
import type { TemporalLink } from '../platform/temporal/link.js';
import { WORKFLOW_FORMAT } from '../platform/temporal/task-queue.js';
import { decideWaiting } from './covering.js';
import type { Startable } from './events.js';
import {
  leaseUnfinished,
  leaseUnstarted,
  leaseUnstartedWithdrawals,
  markForRestart,
  markTerminated,
  reopenOwing,
  whatIsDue,
} from './queue.js';
import type { Starter } from './starter.js';
import { forgetStepsOfEnded } from './stuck/stuck-table.js';
import { isNewestRunning, isOlderRunning } from './workers.js';

const WAITING_BATCH = 500;
/** Keeps the starter fed until the next pass, and no more. */
const START_BATCH = 200;
/** How long another worker leaves a leased event alone. */
const START_LEASE_MS = 5_000;
const RECHECK_BATCH = 50;
/** Of the time between two rechecks. More than the pause between an older worker's passes. */
const EARLY_SHARE = 0.2;

interface SweepParts {
  db: Database;
  timing: Timing;
  temporal: TemporalLink;
  starter: Starter;
  log: Logger;
  metrics: Metrics;
}

/** The worker's passes over the ledger. Each is safe to run in several workers at once. */
export class Sweep {
  constructor(private readonly parts: SweepParts) {}

  /** Covers or releases waiting events, then starts whatever was recorded and has no workflow. */
  async startOwed(): Promise<void> {
    const { db, timing, log, metrics } = this.parts;
    const due = await whatIsDue(db);
    if (!due.waiting && !due.unstarted) return;
    const decided = due.waiting ? await decideWaiting(db, WAITING_BATCH, timing) : [];
    for (const { eventId, eventType, status, coveredBy } of decided) {
      if (status !== 'covered') continue;
      metrics.eventsFinished.inc({ outcome: 'covered' });
      log.debug({ eventId, eventType, coveredBy }, 'event covered');
    }
    if (this.parts.starter.isResting) return;
    // With a full starter a few are still leased, since a buyer's event may be among them.
    const limit = Math.max(START_BATCH - this.parts.starter.backlog, START_BATCH / 20);
    const events = await leaseUnstarted(db, limit, START_LEASE_MS);
    if (events.length === limit) events.push(...(await leaseUnstartedWithdrawals(db, limit, START_LEASE_MS)));
    for (const event of events) this.parts.starter.start(event);
  }

  /**
   * Asks Temporal about unfinished events, to restart what it has lost or another release has left open, and to
   * mark what an operator has ended.
   */
  async recheck(): Promise<void> {
    const { db, timing } = this.parts;
    await reopenOwing(db);
    await forgetStepsOfEnded(db);
    // An older release's worker leases these too, and could get there first every time.
    const earlyMs = (await isOlderRunning(db)) ? EARLY_SHARE * timing.recheckMs : 0;
    const events = await leaseUnfinished(db, RECHECK_BATCH, timing.recheckMs, earlyMs);
    await Promise.all(events.map((event) => this.recheckOne(event)));
  }

  private async recheckOne(event: Startable): Promise<void> {
    const { db, log, metrics, temporal, starter } = this.parts;
    const { eventId } = event;
    const workflow = await temporal.workflow(event.workflowId);
    if (!workflow?.format) return markForRestart(db, eventId);
    const { status, format } = workflow;
    if (status === 'RUNNING' && format !== WORKFLOW_FORMAT && (await isNewestRunning(db)))
      return starter.takeOver(event);
    if (status === 'RUNNING' || status === 'PAUSED') return;
    if (status !== 'TERMINATED' && status !== 'CANCELLED') return markForRestart(db, eventId);
    if (!(await markTerminated(db, eventId))) return;
    metrics.eventsFinished.inc({ outcome: 'terminated' });
    log.warn({ eventId }, 'an operator ended this workflow; only `paidonce events retry` starts it again');
  }
}
