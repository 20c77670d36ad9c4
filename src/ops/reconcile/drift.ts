import { grantsOfOrder, grantsOfSubscription } from '../../billing/access/grants.js';
import { isFullyRefunded, type OrderRecord, statusOf } from '../../billing/sales/order.js';
import { isFallBack } from '../../billing/sales/owner.js';
import { type PaymentState, RELEASED } from '../../billing/sales/purchase.js';
import type { SubscriptionRecord } from '../../billing/subscriptions/subscription.js';
import type { FindingKind } from '../../ledger/findings/finding.js';
import type { Subject } from '../../ledger/routing.js';
import type { IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { formatMoney } from '../../platform/values/money.js';

type Says =
  /** A completed Session or a paid invoice. */
  | { is: 'sale'; paid: boolean }
  | { is: 'charge'; refunded: number; disputed: boolean }
  | { is: 'refund' | 'dispute'; status: string }
  | { is: 'payment'; state: PaymentState }
  | ({ is: 'subscription'; items: string | null } & Pick<
      SubscriptionRecord,
      'status' | 'currentPeriodEnd' | 'cancelAt' | 'collectionPaused'
    >)
  | { is: 'signUp' | 'savedCard' | 'noPayment' | 'noSubscription' };

/** What one of Stripe's objects says, cut down to what is compared. It holds no personal data. */
export interface Snapshot {
  objectId: string;
  says: Says;
  /** What a repair reads. */
  subject: Subject;
  stripeAccount: string | null;
  at: IsoTime;
  amount?: number;
  currency?: string;
  sessionId?: string | null;
  paymentId?: string | null;
  invoiceId?: string | null;
  subscriptionId?: string | null;
  /** The registered order that it names. */
  orderId?: string | null;
  /** The deployment that it names, if any. */
  deployment?: string;
}

/** How far the steps have come with a stored row. */
interface Progress {
  rowVersion: number;
  readVersion: number;
  entitled: boolean;
  hasGrants: boolean;
}

/** What is stored about a snapshot's sale. */
export interface Stored {
  order?: OrderRecord & Progress;
  namedOrder?: OrderRecord & Progress;
  subscription?: SubscriptionRecord & Progress;
  hasAttempt?: boolean;
  /** What the payment paid of other invoices than the order's. */
  collectedElsewhere?: number;
}

export interface Drift {
  /** Null where it is put right but is no finding, as with a free order. */
  kind: FindingKind | null;
  /** `beyond_repair`: reading Stripe again would change nothing, or would take access away. */
  cause: 'missing' | 'differs' | 'unmatched' | 'fell_back' | 'beyond_repair';
  detail: string;
}

export function isAboutSubscription({ says }: Snapshot): boolean {
  return says.is === 'subscription' || says.is === 'signUp' || says.is === 'noSubscription';
}

/** The same for a purchase's Session, invoice, charge, refunds and disputes. */
export function saleIdOf(snapshot: Snapshot): string {
  const { subscriptionId, paymentId, invoiceId, objectId } = snapshot;
  return (isAboutSubscription(snapshot) ? subscriptionId : (paymentId ?? invoiceId)) ?? objectId;
}

export function stripeIdsOf(snapshot: Snapshot): string[] {
  const { objectId, sessionId, invoiceId } = snapshot;
  return distinct([saleIdOf(snapshot), objectId, sessionId, invoiceId]);
}

/** A subscription's prices and quantities, in a form that can be compared. */
export function itemsText(items: { priceId: string | null; quantity: number }[]): string {
  return String(items.map((item) => `${item.priceId} x ${item.quantity}`).sort());
}

/** How the stored state falls short of what Stripe says, if it does. */
export function driftOf(snapshot: Snapshot, stored: Stored): Drift | null {
  const { says, objectId } = snapshot;
  const { order, namedOrder, subscription } = stored;
  switch (says.is) {
    case 'sale':
      if (!says.paid) return order ? null : silent('missing');
      return driftOfPaid(snapshot, order) ?? driftOfTotal(snapshot, order) ?? driftOfUnmatched(order);
    case 'charge':
      return driftOfPaid(snapshot, order) ?? driftOfCharge(snapshot, says, stored) ?? driftOfUnmatched(order);
    case 'refund':
    case 'dispute':
      return driftOfAftermath(snapshot, says, order);
    case 'payment':
      if (says.state === 'collected') return driftOfPaid(snapshot, order);
      return says.state === order?.paymentState ? null : silent('differs');
    case 'subscription':
      return driftOfSubscription(objectId, says, subscription);
    case 'signUp':
      return subscription?.checkout ? null : silent('missing');
    case 'savedCard':
      if (stored.hasAttempt || !namedOrder?.registered || namedOrder.paidAt) return null;
      return missing('card_not_charged', `${objectId} saved a card for order ${namedOrder.id}, and was not acted on.`);
    case 'noPayment':
      return namedOrder?.status === 'paid' ? notInStripe(`Order ${namedOrder.id} is paid`, 'its payment') : null;
    case 'noSubscription':
      return subscription?.hasGrants ? notInStripe(`${objectId} gives access`, 'it') : null;
  }
}

function driftOfPaid(snapshot: Snapshot, order: Stored['order']): Drift | null {
  if (order?.paymentState === 'collected' && isEntitled(order, grantsOfOrder(order))) return null;
  if (!snapshot.paymentId) return silent('missing');
  const state = order ? `order ${order.id} is not fulfilled` : 'has no order';
  return missing('paid_not_fulfilled', `${snapshot.paymentId} is paid in Stripe (${moneyOf(snapshot)}), but ${state}.`);
}

function driftOfTotal(snapshot: Snapshot, order: Stored['order']): Drift | null {
  // A registered order's amount is the app's, and is checked against its charge.
  if (!order || order.registered || hasAmountOf(snapshot, order)) return null;
  return mismatch(order, `is for ${formatMoney(order.amount, order.currency)}, but ${moneyOf(snapshot)} in Stripe`);
}

function driftOfCharge(
  snapshot: Snapshot,
  { refunded, disputed }: Says & { is: 'charge' },
  { order, collectedElsewhere = 0 }: Stored,
): Drift | null {
  if (!order) return null;
  const amount = snapshot.amount ?? 0;
  const money = (minor: number): string => formatMoney(minor, order.currency);
  if (order.registered && !hasAmountOf(snapshot, order)) {
    const drift = mismatch(order, `is for ${money(order.amount)}, but Stripe took ${moneyOf(snapshot)}`);
    return { ...drift, cause: 'beyond_repair' };
  }
  // An invoice can have several payments, which its order adds up, and a payment several invoices.
  const collected = order.collected + collectedElsewhere;
  const isPart = order.invoiceId !== null && collected > amount;
  if (!isPart && collected !== amount)
    return mismatch(order, `has ${money(collected)} collected, but Stripe took ${moneyOf(snapshot)}`);
  // Stripe does not say whether a charge's total drops again when a refund fails, so both readings pass.
  const everRefunded = order.refunds.reduce((sum, refund) => sum + refund.amount, 0);
  if (refunded > everRefunded || (!isPart && refunded < order.amountRefunded))
    return mismatch(order, `has ${money(order.amountRefunded)} refunded, but ${money(refunded)} in Stripe`);
  if (disputed && order.disputes.length === 0) return mismatch(order, 'is disputed in Stripe only');
  return order.status === statusOf(order)
    ? null
    : mismatch(order, `is ${order.status}, but ${statusOf(order)} in Stripe`);
}

function driftOfAftermath(
  snapshot: Snapshot,
  { is, status }: Says & { is: 'refund' | 'dispute' },
  order: Stored['order'],
): Drift | null {
  const what = `${is} ${snapshot.objectId} (${moneyOf(snapshot)}, ${status})`;
  if (!order) return missing('amount_mismatch', `Stripe has ${what} of ${snapshot.paymentId}, which has no order.`);
  // Releasing an authorisation makes a refund too, of money that never came.
  if (order.paymentState !== 'collected') return null;
  const known = (is === 'refund' ? order.refunds : order.disputes).find((each) => each.id === snapshot.objectId);
  if (known?.status === RELEASED) return null;
  return known?.status === status && order.entitled ? null : mismatch(order, `does not show ${what}`);
}

// Trying again costs a read, and fulfils it once the catalog has been mended.
function driftOfUnmatched(order: Stored['order']): Drift | null {
  if (order?.unmatched?.reason !== 'catalog' || order.amount === 0 || isFullyRefunded(order)) return null;
  return {
    kind: 'paid_not_fulfilled',
    cause: 'unmatched',
    detail: `Order ${order.id} matched nothing in the catalog.`,
  };
}

function driftOfSubscription(
  id: string,
  says: Says & { is: 'subscription' },
  stored: Stored['subscription'],
): Drift | null {
  if (!stored || !isEntitled(stored, grantsOfSubscription(stored))) {
    if (!stored?.hasGrants && !['active', 'past_due'].includes(says.status)) return silent('missing');
    return missing('subscription_drift', `${id} is ${says.status} in Stripe, which its access does not reflect.`);
  }
  const difference = [
    ['status', says.status, stored.status],
    ['period end', says.currentPeriodEnd, stored.currentPeriodEnd],
    ['cancellation date', says.cancelAt, stored.cancelAt],
    ['paused collection', says.collectionPaused ?? null, stored.collectionPaused],
    ['items', says.items, says.items && itemsText(stored.lines)],
  ].find(([, theirs, ours]) => theirs !== ours);
  if (!difference) return null;
  const [field, theirs, ours] = difference.map((text) => text ?? 'none');
  return {
    kind: 'subscription_drift',
    cause: 'differs',
    detail: `${id} has ${field} ${ours}, but ${theirs} in Stripe.`,
  };
}

function isEntitled({ entitled, hasGrants }: Progress, due: unknown[]): boolean {
  return entitled && (hasGrants || due.length === 0);
}

function hasAmountOf({ amount, currency }: Snapshot, order: OrderRecord): boolean {
  return order.amount === amount && order.currency === currency;
}

function moneyOf({ amount = 0, currency = 'usd' }: Snapshot): string {
  return formatMoney(amount, currency);
}

function silent(cause: Drift['cause']): Drift {
  return { kind: null, cause, detail: '' };
}

function missing(kind: FindingKind, detail: string): Drift {
  return { kind, cause: 'missing', detail };
}

function mismatch(order: OrderRecord, how: string): Drift {
  return { kind: 'amount_mismatch', cause: 'differs', detail: `Order ${order.id} ${how}.` };
}

function notInStripe(ours: string, what: string): Drift {
  const detail = `${ours}, but Stripe does not have ${what}. Check the account and mode of STRIPE_SECRET_KEY. Access was left as it is.`;
  return { kind: 'paid_without_charge', cause: 'beyond_repair', detail };
}

/** A sale that is held under its customer's id or its buyer's address, whose account a backfill may find this time. */
export function driftOfOwner(snapshot: Snapshot, stored: Stored, asksConfig: boolean): Drift | null {
  const sale = snapshot.subscriptionId ? stored.subscription : stored.order;
  const mayBeFound = sale && !sale.unmatched && (asksConfig ? isFallBack(sale) : sale.ownerSource === 'customer');
  return mayBeFound ? silent('fell_back') : null;
}
