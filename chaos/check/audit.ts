import type { Load } from '../load/load.js';
import type { Testbed } from '../testbed/testbed.js';
import { comesTrue } from '../testbed/waiting.js';
import { checkCredits, creditsAreAtRest } from './credits.js';
import { workOutExpected } from './expected.js';
import { checkAccess, checkHooks, checkLedger, checkMails, checkMoney, checkOrders, type Grant } from './outcomes.js';
import { checkRefusals } from './refusals.js';
import { checkRepeatedMails } from './repeated-mails.js';
import type { Report } from './report.js';
import { checkSelling } from './selling.js';

const MEMORY_LIMIT_MB = 500;
/** Well past the longest lease and back-off. Whatever is unfinished then counts as lost. */
const PATIENCE_SECONDS = 180;

export interface Exceptions {
  /** Events that can never succeed. */
  stuck?: string[];
  /** Purchases that stay unfulfilled until `release` is called, which happens after the first comparison. */
  waiting?: { eventIds: string[]; accounts: string[]; release(): Promise<void> };
  patienceSeconds?: number;
}

/** Whether every event has been acknowledged and finished. */
export async function hasCaughtUp(testbed: Testbed, load: Load, except: string[] = []): Promise<boolean> {
  return (
    load.webhooks.hasDelivered() && (await hasFinished(testbed, 'infinity', except)) && load.webhooks.hasDelivered()
  );
}

export async function hasFinished(
  testbed: Testbed,
  receivedBy: Date | 'infinity',
  except: string[] = [],
): Promise<boolean> {
  // Spelled so that each of the ledger's partial indexes applies, as this is asked five times a second.
  const unfinished = await testbed.query(
    `select from paidonce.stripe_events where (status = 'waiting' and run_at < now() + interval '1 minute' or status = 'pending' and started_at is null
       or status = 'pending' and started_at is not null) and received_at <= $1 and event_id <> all ($2) limit 1`,
    [receivedBy, except],
  );
  return unfinished.length === 0;
}

/** Waits for the system to come to rest, and compares Stripe's objects, the database and the inbox. */
export async function auditOutcomes(
  testbed: Testbed,
  load: Load,
  report: Report,
  exceptions: Exceptions = {},
): Promise<void> {
  const { stuck = [], waiting, patienceSeconds = PATIENCE_SECONDS } = exceptions;
  const compare = async (skippedEvents: string[], skippedAccounts: string[]): Promise<void> => {
    // A top-up passes from its balance to the ledger and back, so the balances are asked on both sides.
    const isAtRest = async (): Promise<boolean> =>
      (await creditsAreAtRest(testbed)) &&
      (await hasCaughtUp(testbed, load, skippedEvents)) &&
      (await creditsAreAtRest(testbed));
    await comesTrue(isAtRest, patienceSeconds);
    await checkLedger(testbed, load, report, skippedEvents);
    await compareWithStripe(testbed, load, new Set(skippedAccounts), report);
  };
  report.figure('purchases', load.buyers);
  report.figure('events acknowledged', load.webhooks.acknowledged.size);
  // First without reconciliation, which would mend a fault of the webhook path and so hide it.
  await compare([...stuck, ...(waiting?.eventIds ?? [])], [...load.leftToReconciliation, ...(waiting?.accounts ?? [])]);
  if (waiting) {
    await waiting.release();
    await compare(stuck, [...load.leftToReconciliation]);
  }
  if (load.leftToReconciliation.size > 0) {
    report.figure('events never sent, and left to `paidonce reconcile`', load.webhooks.neverSent);
    // Its exit code says nothing here, since the load's bounced refunds are open findings.
    await testbed.paidonce('reconcile');
    await compare(stuck, []);
  }
  report.figure('events acknowledged', load.webhooks.acknowledged.size);
  checkRepeatedMails(testbed.services.inbox.received(), testbed.timeline, report);
  report.rule('unexpected answers to the app', load.app.client.surprises);
  report.rule(
    'processes that crashed',
    testbed.instances.flatMap((instance) => instance.crashes),
  );
}

async function compareWithStripe(testbed: Testbed, load: Load, skipped: Set<string>, report: Report): Promise<void> {
  const { stripe, inbox } = testbed.services;
  const expected = workOutExpected(stripe, load.app);
  const sales = expected.sales.filter((sale) => !skipped.has(sale.account));
  report.figure('payments collected', expected.sales.filter((sale) => sale.collected).length);
  report.figure('orders that paidonce was asked to charge', load.app.orders.registered.length);
  checkMoney(testbed, load, report);
  await checkOrders(testbed, sales, report);
  checkAccess(expected, await testbed.query<Grant>('select * from paidonce.entitlements'), skipped, report);
  checkMails(sales, inbox.received(), report);
  checkSelling(stripe, load.app.selling, testbed.timeline, report);
  await checkCredits(testbed, load.app.credits, expected, report);
  if (testbed.options.hooks) await checkHooks(testbed, expected, sales, report);
}

export async function auditLeaks(testbed: Testbed, load: Load, report: Report): Promise<void> {
  const { leaks } = testbed;
  for (const session of testbed.services.stripe.all('checkout.session').slice(0, 10))
    await load.app.visitSuccessPage(session.id);
  await testbed.scanMetrics();
  await testbed.scanLogs();
  await testbed.scanHistories();
  const sizes = Object.entries(leaks.bytes).map(([place, bytes]) => `${place} ${Math.ceil(bytes / 1024)}`);
  report.figure('kB scanned for leaks', sizes.join(', '));
  report.rule('planted secrets or addresses let out', leaks.found);
  report.rule('places that the scan could not read', leaks.blind);
}

export function auditMemory(testbed: Testbed, report: Report): void {
  const peaks = testbed.instances.map((instance) => ({ name: instance.name, megabytes: instance.peakMegabytes() }));
  const describe = ({ name, megabytes }: (typeof peaks)[number]): string => `${name} ${megabytes}`;
  report.figure('peak memory, MB', peaks.map(describe).join(', '));
  report.rule(
    `processes over ${MEMORY_LIMIT_MB} MB`,
    peaks.filter(({ megabytes }) => megabytes > MEMORY_LIMIT_MB).map(describe),
  );
}

export async function auditEverything(
  testbed: Testbed,
  load: Load,
  report: Report,
  exceptions?: Exceptions,
): Promise<void> {
  await auditOutcomes(testbed, load, report, exceptions);
  checkRefusals(load.webhooks.deliveries, testbed.timeline, report);
  await auditLeaks(testbed, load, report);
  auditMemory(testbed, report);
}
