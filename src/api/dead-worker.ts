import { setTimeout as sleep } from 'node:timers/promises';
import { type Alerting, deliverAlerts } from '../ledger/alerts/deliver.js';
import { noticeBacklog } from '../ledger/alerts/watch.js';
import { isWorkerAlive } from '../ledger/workers.js';

const CHECK_EVERY_MS = 60_000;
/** Time for a post to Slack or the pager, and well within the 10 s for which Checkout waits for the reply. */
const PATIENCE_MS = 3_000;

/**
 * A serverless host freezes the watch for alerts between requests, so a request has to report a dead worker itself.
 * While a worker is running, that costs one query a minute. The check never fails.
 */
export function deadWorkerCheck(alerting: Alerting): () => Promise<void> {
  const { db, log, describe } = alerting;
  let dueAt = 0;
  const check = async (): Promise<void> => {
    if (await isWorkerAlive(db.atOnce)) return;
    await noticeBacklog(alerting);
    // With no wait for further news, since no later request may come to post it.
    await deliverAlerts(alerting, 0);
  };
  return async () => {
    if (Date.now() < dueAt) return;
    dueAt = Date.now() + CHECK_EVERY_MS;
    await Promise.race([check(), sleep(PATIENCE_MS, undefined, { ref: false })]).catch((error) =>
      log.warn({ cause: describe(error) }, 'the check for a dead worker failed'),
    );
  };
}
