import type { Load } from '../load/load.js';
import type { Rig } from '../rig/rig.js';
import { comesTrue } from '../rig/waiting.js';
import { readBooks } from './books.js';
import { checkAccess, checkHooks, checkLedger, checkMails, checkMoney, checkOrders, type Grant } from './outcomes.js';
import { checkRefusals } from './refusals.js';
import { checkRepeatedMails } from './repeated-mails.js';
import type { Verdict } from './verdict.js';

const MEMORY_LIMIT_MB = 500;
/** Well past the longest lease and back-off. Whatever is unfinished then counts as lost. */
const PATIENCE_SECONDS = 180;

export interface Exceptions {
  /** Events that can never succeed. */
  stuck?: string[];
  patienceSeconds?: number;
}

/** Whether every event has been acknowledged and finished. */
export async function hasCaughtUp(rig: Rig, load: Load, except: string[] = []): Promise<boolean> {
  return load.courier.hasDelivered() && (await hasFinished(rig, 'infinity', except)) && load.courier.hasDelivered();
}

export async function hasFinished(rig: Rig, receivedBy: Date | 'infinity', except: string[] = []): Promise<boolean> {
  // Spelled so that each of the ledger's partial indexes applies, as this is asked five times a second.
  const unfinished = await rig.query(
    `select from paidonce.stripe_events where (status = 'waiting' and run_at < now() + interval '1 minute' or status = 'pending' and started_at is null
       or status = 'pending' and started_at is not null) and received_at <= $1 and event_id <> all ($2) limit 1`,
    [receivedBy, except],
  );
  return unfinished.length === 0;
}

/** Waits for the system to come to rest, and compares Stripe's books, the database and the inbox. */
export async function auditOutcomes(
  rig: Rig,
  load: Load,
  verdict: Verdict,
  exceptions: Exceptions = {},
): Promise<void> {
  const { stuck = [], patienceSeconds = PATIENCE_SECONDS } = exceptions;
  const compare = async (skipped: Set<string>): Promise<void> => {
    await comesTrue(() => hasCaughtUp(rig, load, stuck), patienceSeconds);
    await checkLedger(rig, load, verdict, stuck);
    await compareWithBooks(rig, load, skipped, verdict);
  };
  verdict.figure('purchases', load.began.size);
  verdict.figure('events acknowledged', load.courier.acknowledged.size);
  // First without reconciliation, which would mend a fault of the webhook path and so hide it.
  await compare(load.leftToReconciliation);
  if (load.leftToReconciliation.size > 0) {
    verdict.figure('events never sent, and left to `paidonce reconcile`', load.courier.neverSent);
    // Its exit code says nothing here, since the load's bounced refunds are open findings.
    await rig.paidonce('reconcile');
    await compare(new Set());
  }
  verdict.figure('events acknowledged', load.courier.acknowledged.size);
  checkRepeatedMails(rig.services.inbox.received(), rig.timeline, verdict);
  verdict.rule('unexpected answers to the app', load.app.surprises);
  verdict.rule(
    'processes that crashed',
    rig.instances.flatMap((instance) => instance.crashes),
  );
}

async function compareWithBooks(rig: Rig, load: Load, skipped: Set<string>, verdict: Verdict): Promise<void> {
  const { stripe, inbox } = rig.services;
  const books = readBooks(stripe, load.app.orders.values());
  const sales = books.sales.filter((sale) => !skipped.has(sale.account));
  verdict.figure('payments collected', books.sales.filter((sale) => sale.collected).length);
  verdict.figure('orders that paidonce was asked to charge', load.app.orders.size);
  checkMoney(rig, load, verdict);
  await checkOrders(rig, sales, verdict);
  checkAccess(books, await rig.query<Grant>('select * from paidonce.entitlements'), skipped, verdict);
  checkMails(sales, inbox.received(), verdict);
  if (rig.options.hooks) await checkHooks(rig, books, sales, verdict);
}

export async function auditLeaks(rig: Rig, load: Load, verdict: Verdict): Promise<void> {
  const { leaks } = rig;
  for (const session of rig.services.stripe.all('checkout.session').slice(0, 10))
    await load.app.visitSuccessPage(session.id);
  await rig.scanMetrics();
  await rig.scanLogs();
  await rig.scanHistories();
  const sizes = Object.entries(leaks.bytes).map(([place, bytes]) => `${place} ${Math.ceil(bytes / 1024)}`);
  verdict.figure('kB scanned for leaks', sizes.join(', '));
  verdict.rule('planted secrets or addresses let out', leaks.found);
  verdict.rule('places that the scan could not read', leaks.blind);
}

export function auditMemory(rig: Rig, verdict: Verdict): void {
  const peaks = rig.instances.map((instance) => ({ name: instance.name, megabytes: instance.peakMegabytes() }));
  const describe = ({ name, megabytes }: (typeof peaks)[number]): string => `${name} ${megabytes}`;
  verdict.figure('peak memory, MB', peaks.map(describe).join(', '));
  verdict.rule(
    `processes over ${MEMORY_LIMIT_MB} MB`,
    peaks.filter(({ megabytes }) => megabytes > MEMORY_LIMIT_MB).map(describe),
  );
}

export async function auditEverything(rig: Rig, load: Load, verdict: Verdict, exceptions?: Exceptions): Promise<void> {
  await auditOutcomes(rig, load, verdict, exceptions);
  checkRefusals(load.courier.deliveries, rig.timeline, verdict);
  await auditLeaks(rig, load, verdict);
  auditMemory(rig, verdict);
}
