import { setTimeout as sleep } from 'node:timers/promises';
import { renewCheckpoint } from '../../platform/database/checkpoints.js';
import { repeat } from '../../platform/repeat.js';
import type { Reporting } from '../../platform/telemetry/error-reports.js';
import { type Overdue, overdueEvents, overduePayments } from '../backlog.js';
import { isWorkerAlive } from '../workers.js';
import { raiseAlert } from './alert-table.js';
import { type Alerting, deliverAlerts, tidyAlerts } from './deliver.js';

/** Watches the ledger and delivers alerts. API processes run it too, since a dead worker cannot report itself. */
export class AlertWatch {
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;

  constructor(private readonly alerting: Alerting & Reporting) {}

  start(): void {
    this.running ??= this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async run(): Promise<void> {
    const { alerting } = this;
    const { signal } = this.stopping;
    const pass = async (): Promise<void> => {
      await tidyAlerts(alerting);
      await noticeBacklog(alerting);
      await deliverAlerts(alerting);
    };
    // A script or a build that merely loads the routes connects to nothing, and ends as it would without them.
    await sleep(alerting.timing.alertEveryMs, undefined, { signal, ref: false }).catch(() => {});
    await repeat(alerting, 'the watch for alerts', alerting.timing.alertEveryMs, signal, pass, { ref: false });
  }
}

/** This many events, each waiting a fifth of the time after which one counts as stuck, are a backlog. */
const BACKLOG_EVENTS = 100;
const BACKLOG_SHARE_OF_STUCK = 1 / 5;
/** While more events keep getting stuck, an alert is repeated after this many such times: half an hour by default. */
const REPEAT_AFTER_STUCK_TIMES = 3;

/** Alerts on unfinished events. It reads only the ledger, so it works while the worker or Temporal is down. */
export async function noticeBacklog(alerting: Alerting): Promise<void> {
  const { db, timing } = alerting;
  const backlog = await overdueEvents(db, timing.stuckMs * BACKLOG_SHARE_OF_STUCK);
  if (!backlog) return;
  if (backlog.count >= BACKLOG_EVENTS) await report(alerting, 'backlog', backlog, 'Events are piling up');

  const minutes = `${Math.round(timing.stuckMs / 60_000)} minutes`;
  const stuck = await overdueEvents(db, timing.stuckMs);
  if (!stuck) return;
  await report(alerting, 'event_stuck', stuck, `Events are unfinished after ${minutes}`);
  const paid = await overduePayments(db, timing.stuckMs, await alerting.deployment.fulfilFrom());
  if (paid) await report(alerting, 'buyer_waiting', paid, `Payments have given no access after ${minutes}`);
}

async function report(alerting: Alerting, kind: string, overdue: Overdue, headline: string): Promise<void> {
  const { count, latestAt, eventId, lastError } = overdue;
  await alerting.db.transaction(async (sql) => {
    const restMs = REPEAT_AFTER_STUCK_TIMES * alerting.timing.stuckMs;
    if (!(await renewCheckpoint(sql, `alert:${kind}`, latestAt, restMs))) return;
    const cause = (await isWorkerAlive(sql))
      ? (lastError ?? 'No step has failed. Check that Temporal is up and that the worker keeps pace.')
      : 'No worker is running.';
    const message = `${headline}: ${count}, the latest ${eventId}. ${cause}`;
    await raiseAlert(sql, alerting.log, { key: `${kind}:${latestAt}`, kind, message, page: kind === 'buyer_waiting' });
  });
}
