import { auditLeaks, auditMemory, auditOutcomes, hasCaughtUp } from '../check/audit.js';
import type { Report } from '../check/report.js';
import { checkout } from '../load/flows/purchases.js';
import { Load } from '../load/load.js';
import { isAcknowledgement } from '../load/webhooks.js';
import type { Exchange } from '../testbed/balancer.js';
import { withTestbed } from '../testbed/testbed.js';
import { comesTrue } from '../testbed/waiting.js';
import { type Scenario, secondsSince, spread } from './scenario.js';

/** Of five events each. */
const PURCHASES = 10_000;
const CONNECTIONS = 64;
/** The endpoint gives up on its database after 2.5 s. The rest allows for a machine with no idle core. */
const REPLY_LIMIT_MS = 4_000;
const FINISH_PATIENCE_SECONDS = 1_500;

export const overload: Scenario = {
  summary: '50,000 events as fast as 64 connections can send them',
  limitMinutes: 40,
  run: ({ seed, keep, purchases = PURCHASES }, report) =>
    withTestbed({ seed, keep, hooks: false, roles: ['api', 'api', 'worker', 'worker'] }, async (testbed) => {
      const load = new Load(testbed);
      const events = Array.from({ length: purchases }, () => checkout(load.nextVisit()).events).flat();
      const start = Date.now();
      await load.webhooks.deliverAll(events, CONNECTIONS);
      report.figure('seconds until all were acknowledged', secondsSince(start));
      await comesTrue(() => hasCaughtUp(testbed, load), FINISH_PATIENCE_SECONDS);
      report.figure('seconds until all were finished', secondsSince(start));
      checkReplies(load.webhooks.deliveries, report);
      await auditOutcomes(testbed, load, report);
      await auditLeaks(testbed, load, report);
      auditMemory(testbed, report);
    }),
};

function checkReplies(deliveries: Exchange[], report: Report): void {
  const isClean503 = ({ status, body }: Exchange): boolean => status === 503 && body.includes('"unavailable"');
  const describe = ({ instance, status, from, to }: Exchange, index: number): string =>
    `${index + 1}. ${instance}: ${status} after ${to - from} ms`;
  report.figure('reply time, ms', spread(deliveries.map(({ from, to }) => to - from)));
  report.figure('replies that were a clean 503', deliveries.filter(isClean503).length);
  report.rule(
    'replies that were neither 2xx nor a clean 503',
    deliveries.filter((each) => !isAcknowledgement(each) && !isClean503(each)).map(describe),
  );
  report.rule(
    `replies slower than ${REPLY_LIMIT_MS / 1000} s`,
    deliveries.filter(({ from, to }) => to - from > REPLY_LIMIT_MS).map(describe),
  );
}
