// Promise 6: nothing is paid for, invoiced or refunded twice.
import type Stripe from 'stripe';
import type { Simulator } from '../../src/testing/simulator/index.js';
import type { Timeline } from '../faults/timeline.js';
import { isInDoubt } from '../load/app/client.js';
import type { AskedChange, AskedRefund, Selling, WantedItem } from '../load/app/selling.js';
import type { Exchange } from '../testbed/balancer.js';
import { invoicesBySubscription } from './expected.js';
import { chargeLine, isChange, itemOf } from './paid-plans.js';
import type { Report } from './report.js';
import { RULES } from './rules.js';

/** A request to Stripe can still land this long after the app was left without an answer. */
const STRAGGLER_MS = 25_000;

/** Whether these objects, oldest first, are more than the one that the calls with these tries should have made. */
type AreTooMany = (made: { id: string; created: number }[], calls: { tries: Exchange[] }[]) => boolean;

export function checkSelling(stripe: Simulator, selling: Selling, timeline: Timeline, report: Report): void {
  const excused = new Set<string>();
  const areTooMany: AreTooMany = (made, calls) => {
    const tries = calls.flatMap((call) => call.tries);
    return made.slice(1).some(({ id, created }, index) => {
      const isExcused = lostKeyInMidCall(timeline, tries, made[index]?.created ?? 0, created);
      if (isExcused) excused.add(id);
      return !isExcused;
    });
  };
  checkPayments(stripe, selling.wanted, report);
  checkCustomers(stripe, selling.wanted, areTooMany, report);
  checkChanges(stripe, selling.changes, areTooMany, report);
  checkRefunds(stripe, selling.refunds, areTooMany, report);
  report.figure('writes repeated as the fault forgot their key in mid-call', excused.size);
}

/**
 * The fault forgets keys at once, where Stripe keeps them for a day. So it can forget one while a single call is under
 * way, as between a request and the SDK's own resend of it, which no real account can. A later call has no such excuse.
 */
function lostKeyInMidCall(timeline: Timeline, tries: Exchange[], firstSecond: number, lastSecond: number): boolean {
  const [first, last] = [firstSecond * 1000, lastSecond * 1000];
  const spansBoth = (each: Exchange): boolean =>
    each.from < first + 1000 && last <= each.to + (each.status === 0 && isInDoubt(each) ? STRAGGLER_MS : 0);
  return timeline.forgotKeys(first, last + 1000) && tries.some(spansBoth);
}

function checkPayments(stripe: Simulator, wanted: WantedItem[], report: Report): void {
  const items = wanted.map(({ buyer, sessionIds }) => {
    const paid = [...sessionIds].filter((id) => stripe.get('checkout.session', id).status === 'complete');
    return { paid: paid.length, line: `${buyer.account} was handed [${[...sessionIds]}], and paid [${paid}]` };
  });
  const linesWhere = (isWrong: (paid: number) => boolean): string[] =>
    items.filter(({ paid }) => isWrong(paid)).map(({ line }) => line);
  report.figure('things bought through `checkout`', wanted.length);
  report.figure('  Sessions handed out for them', wanted.flatMap(({ sessionIds }) => [...sessionIds]).length);
  report.rule(
    RULES.paidTwice,
    linesWhere((paid) => paid > 1),
  );
  report.rule(
    'buyers turned away before they had paid',
    linesWhere((paid) => paid === 0),
  );
}

function checkCustomers(stripe: Simulator, wanted: WantedItem[], areTooMany: AreTooMany, report: Report): void {
  // By address, which is there whether or not the customer names its account.
  const customers = Map.groupBy(stripe.all('customer'), (customer) => customer.email);
  const wrong = [...Map.groupBy(wanted, ({ buyer }) => buyer)].flatMap(([{ account, email }, items]) => {
    const made = customers.get(email) ?? [];
    const sessionIds = items.flatMap((item) => [...item.sessionIds]);
    const used = new Set(sessionIds.map((id) => stripe.get('checkout.session', id).customer));
    return used.size > 1 || areTooMany(made, items) ? `${account}: ${idsOf(made)}` : [];
  });
  report.rule('accounts with a second Stripe customer', wrong);
}

function checkChanges(stripe: Simulator, changes: AskedChange[], areTooMany: AreTooMany, report: Report): void {
  const invoices = invoicesBySubscription(stripe);
  const targetOf = (invoice: Stripe.Invoice): string => JSON.stringify(itemOf(chargeLine(invoice)));
  const repeated: string[] = [];
  const missing: string[] = [];
  for (const [id, calls] of Map.groupBy(changes, (change) => change.subscriptionId)) {
    const made = (invoices.get(id) ?? []).filter(isChange);
    const line = `${id}: ${made.map((invoice) => `${invoice.id} ${targetOf(invoice)} ${invoice.status}`).join(', ')}`;
    const payable = made.filter(({ status }) => status !== 'void');
    const isBilledTwice =
      new Set(payable.map(targetOf)).size < payable.length ||
      payable.filter(({ status }) => status === 'open').length > 1;
    // A different change voids an unpaid invoice, after which a repeat of the first rightly gets a new one.
    const hadRivals = new Set(calls.map(({ target }) => JSON.stringify(target))).size > 1;
    if (isBilledTwice || (!hadRivals && areTooMany(made, calls))) repeated.push(line);
    const invoiced = new Set(made.map(targetOf));
    const upgrades = calls.filter(({ outcome }) => outcome === 'applied' || outcome === 'pending');
    if (upgrades.some(({ target }) => !invoiced.has(JSON.stringify(target)))) missing.push(line);
  }
  report.figure('calls to change a plan', changes.length);
  report.figure('  answered `pending`, after a decline', changes.filter(({ outcome }) => outcome === 'pending').length);
  report.rule('plan changes invoiced twice', repeated);
  report.rule('accepted upgrades never invoiced', missing);
}

function checkRefunds(stripe: Simulator, asked: AskedRefund[], areTooMany: AreTooMany, report: Report): void {
  const refunds = Map.groupBy(stripe.all('refund'), (refund) => refund.payment_intent);
  const wrong = [...Map.groupBy(asked, ({ paymentId, key }) => `${paymentId} ${key}`)].flatMap(([name, calls]) => {
    const { paymentId, key } = calls[0] as AskedRefund;
    // One that names no key counts against every key, since nothing else refunds these payments.
    const made = (refunds.get(paymentId) ?? []).filter(
      ({ metadata }) => (metadata?.paidonce_refund_key ?? key) === key,
    );
    const answersHold = calls.every(({ refundId }) => made.some(({ id }) => id === refundId));
    if (answersHold && !areTooMany(made, calls)) return [];
    return `${name}: Stripe has [${idsOf(made)}], and the app was told [${calls.map(({ refundId }) => refundId)}]`;
  });
  report.figure('calls to refund', asked.length);
  report.rule('refund keys with no refund, or a second', wrong);
}

function idsOf(objects: { id: string }[]): string {
  return objects.map(({ id }) => id).join(', ');
}
