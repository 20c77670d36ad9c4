import { TEXTBOOK } from '../../bench/support/systems.js';
import { auditOutcomes } from '../check/audit.js';
import { workOutExpected } from '../check/expected.js';
import { checkMails } from '../check/outcomes.js';
import { checkRefusals } from '../check/refusals.js';
import { Report } from '../check/report.js';
import { RULES } from '../check/rules.js';
import { FAULTS, forgetKeys } from '../faults/faults.js';
import { inWaves } from '../faults/schedule.js';
import { checkout } from '../load/flows/purchases.js';
import { Load } from '../load/load.js';
import { type Testbed, type TestbedOptions, withTestbed } from '../testbed/testbed.js';
import { pause, until } from '../testbed/waiting.js';
import { QUICK_WAVES, TWO_OF_EACH, WARM_UP_SECONDS } from './all-faults.js';
import type { Choices, Scenario } from './scenario.js';

const PURCHASES = 300;
const RATE = 5;
/** Temporal's default back-off, which the textbook build keeps, grows to 100 s. */
const PATIENCE_SECONDS = 400;
const COMPARED = [RULES.lost, RULES.wrongAccess, RULES.missingMail, RULES.extraMail, RULES.refused];

/** Only paidonce's violations fail the run. The textbook build's are its result. */
export const textbook: Scenario = {
  summary: 'plain Checkouts through the same faults, for the textbook build and for paidonce',
  limitMinutes: 20,
  run: async (choices, report) => {
    const baseline = new Report('the textbook build');
    const program: TestbedOptions['program'] = (role) => [...TEXTBOOK.args, '--only', role];
    await throughFaults(choices, program, baseline, auditTextbook);
    await throughFaults(choices, undefined, report, auditOutcomes);
    for (const rule of COMPARED) report.figure(`textbook: ${rule}`, baseline.count(rule));
  },
};

function throughFaults(
  { seed, keep, purchases = PURCHASES, rate = RATE }: Choices,
  program: TestbedOptions['program'],
  report: Report,
  audit: (testbed: Testbed, load: Load, report: Report) => Promise<void>,
): Promise<void> {
  return withTestbed({ seed, keep, hooks: false, program, ...TWO_OF_EACH }, async (testbed) => {
    const load = new Load(testbed);
    load.webhooks.start();
    // The faults begin once the workers are at work, however long they take to start.
    const { inbox } = testbed.services;
    const buy = (visit = load.nextVisit()): unknown => checkout(visit, { price: 'price_pro', quantity: 1 });
    buy();
    await until('the first receipt came', () => inbox.received().length);
    // The textbook build takes no money, so it has no keys to forget.
    const faults = FAULTS.filter((fault) => fault !== forgetKeys);
    await Promise.all([
      load.run([[buy, 1]], rate, (count) => count >= purchases - 1),
      pause(WARM_UP_SECONDS).then(() => inWaves(testbed, faults, QUICK_WAVES)),
    ]);
    await audit(testbed, load, report);
    checkRefusals(load.webhooks.deliveries, testbed.timeline, report);
  });
}

async function auditTextbook(testbed: Testbed, load: Load, report: Report): Promise<void> {
  const { stripe, inbox } = testbed.services;
  await until('every event was acknowledged', () => load.webhooks.hasDelivered());
  const isIdle = async (): Promise<boolean> =>
    (await testbed.workflows.workflow.count('ExecutionStatus = "Running"')).count === 0;
  await until('no workflow was running', isIdle, PATIENCE_SECONDS);
  const { sales, access } = workOutExpected(stripe, load.app);
  const idsOf = async (sql: string): Promise<Set<string>> =>
    new Set((await testbed.query<{ id: string }>(sql)).map((row) => row.id));
  const finished = await idsOf('select id from textbook.orders where receipt_sent_at is not null');
  const withAccess = await idsOf('select account_id as id from textbook.entitlements');
  report.rule(
    RULES.lost,
    sales.map((sale) => sale.id).filter((id) => !finished.has(id)),
  );
  // It keeps no quantities, so an account is right if it has the feature at all.
  report.rule(
    RULES.wrongAccess,
    [...access.keys()].filter((account) => !withAccess.has(account)),
  );
  checkMails(sales, inbox.received(), report);
}
