import { auditEverything } from '../check/audit.js';
import { killPostgres, resetWorkflows } from '../faults/faults.js';
import { Load } from '../load/load.js';
import { BASICS } from '../load/mixes.js';
import { withTestbed } from '../testbed/testbed.js';
import { pause } from '../testbed/waiting.js';
import type { Scenario } from './scenario.js';

/** With the restart, just under the mail lease's 45 s. */
const OUTAGE_SECONDS = 42;
/** Every mail accepted within this time before the crash can only be recorded after it. */
const MAIL_LATENCY_MS = 4_000;
const LEAD_IN_SECONDS = 8;
const RATE = 3;

export const databaseOutage: Scenario = {
  summary: `PostgreSQL is killed with mails sent and not yet recorded, and stays down for ${OUTAGE_SECONDS} s`,
  limitMinutes: 10,
  run: ({ seed, keep, rate = RATE }, report) =>
    withTestbed({ seed, keep, hooks: false, roles: ['both', 'both'] }, async (testbed) => {
      const { inbox } = testbed.services;
      const load = new Load(testbed);
      load.webhooks.start();
      inbox.setLatency(MAIL_LATENCY_MS);
      await load.during(pause(LEAD_IN_SECONDS), BASICS, rate);
      const unrecorded = inbox.received().filter((mail) => Date.now() - mail.receivedAt.getTime() < MAIL_LATENCY_MS);
      // The resets hand those mails to the other process too, which then waits for their leases to lapse.
      await Promise.all([
        killPostgres.strike(testbed, OUTAGE_SECONDS),
        resetWorkflows.strike(testbed, OUTAGE_SECONDS / 2),
      ]);
      inbox.setLatency(0);
      report.figure('mails accepted and not yet recorded at the crash', unrecorded.length);
      report.rule('runs whose crash caught no mail', unrecorded.length > 0 ? [] : ['this one']);
      await auditEverything(testbed, load, report);
      const byId = [...Map.groupBy(inbox.received(), (mail) => String(mail.messageId))];
      report.rule(
        'mails repeated at all',
        byId.filter(([, copies]) => copies.length > 1).map(([id]) => id),
      );
    }),
};
