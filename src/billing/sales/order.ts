import type { Owner } from '../../ledger/owners.js';
import type { Dispute, IsoTime, Order, OrderStatus, Refund } from '../../platform/public-types.js';
import { later } from '../../platform/values/time.js';
import { type Match, type MatchedLine, type Unmatched, withoutMatch } from './catalog.js';
import { holdsMoneyBack, type PaymentState, type Purchase, refundedAmount } from './purchase.js';

/** An order as it is stored. */
export interface OrderRecord extends Order, Owner {
  lines: MatchedLine[];
  paymentState: PaymentState;
  chargeId: string | null;
  collected: number;
  refunds: Refund[];
  disputes: Dispute[];
  unmatched: Unmatched | null;
  /** Names the latest failure that happened while the buyer was away. Each gets one mail. */
  failureNotice: string | null;
  subscriptionEndedAt: IsoTime | null;
  registered: boolean;
  versionAt: IsoTime | null;
  /** The one payable PaymentIntent of a registered order's present version. */
  intentId: string | null;
  /** The number of the charge, capture or cancel attempt that is under way. */
  openAttempt: number | null;
  /** Its PaymentIntent and that intent's key name the deployment. An order from before they did keeps its key. */
  namesDeployment: boolean;
  /** How many keys for creating its PaymentIntent are known to hold a refusal. */
  spentKeys: number;
  /** Numbers the orders of a payment that paid several invoices. */
  paymentPart: number;
  movedFrom: string | null;
}

/** The event or job that prompted a read. Only its kind and time are used, never its payload's state. */
export interface Prompt {
  eventType: string;
  createdAt: IsoTime;
  /** An operator has retried it. */
  retried: boolean;
}

export function blankOrder(id: string, amount: number, currency: string): OrderRecord {
  return {
    id,
    amount,
    currency,
    accountId: null,
    ownerSource: null,
    status: 'pending',
    version: 1,
    amountRefunded: 0,
    discount: 0,
    shipping: 0,
    tax: 0,
    taxIncluded: 0,
    presentment: null,
    managedPayments: false,
    lines: [],
    email: null,
    name: null,
    locale: null,
    metadata: {},
    failure: null,
    paidAt: null,
    customerId: null,
    sessionId: null,
    paymentId: null,
    invoiceId: null,
    subscriptionId: null,
    billingReason: null,
    stripeAccount: null,
    paymentState: 'awaiting',
    chargeId: null,
    collected: 0,
    refunds: [],
    disputes: [],
    unmatched: null,
    failureNotice: null,
    subscriptionEndedAt: null,
    registered: false,
    versionAt: null,
    intentId: null,
    openAttempt: null,
    namesDeployment: false,
    spentKeys: 0,
    paymentPart: 0,
    movedFrom: null,
  };
}

/** The order of a purchase that the app did not register: Stripe says what was bought, and for how much. */
export function orderFromPurchase(
  stored: OrderRecord | undefined,
  purchase: Purchase,
  terms: Match & Owner,
  prompt: Prompt,
): OrderRecord {
  const { amount, currency, discount, shipping, tax, taxIncluded, metadata, billingReason } = purchase;
  const base = stored ?? blankOrder(purchase.id, amount, currency);
  // After a declined card the buyer can still correct their address, and the receipt must go to the new one.
  const buyer = base.paidAt ? {} : { email: purchase.email ?? base.email, name: purchase.name ?? base.name };
  const email = purchase.customerEmail ?? buyer.email ?? base.email;
  const money = { amount, currency, discount, shipping, tax, taxIncluded };
  // Credits may have been spent, so not even an operator's retry changes a line that gave some.
  const gaveCredits = (index: number): boolean =>
    Boolean(base.paidAt && !base.unmatched && base.lines[index]?.entry?.credits);
  const lines = terms.lines.map((line, index) => (gaveCredits(index) ? (base.lines[index] ?? line) : line));
  const bought = { ...base, ...buyer, ...money, email, metadata, billingReason, ...terms, lines };
  return followPayment(
    bought,
    {
      ...purchase,
      sessionId: purchase.sessionId ?? base.sessionId,
      paymentId: purchase.paymentId ?? base.paymentId,
      invoiceId: purchase.invoiceId ?? base.invoiceId,
    },
    prompt,
  );
}

/** Brings an order in line with what has happened to its money. */
export function followPayment(order: OrderRecord, purchase: Purchase, prompt: Prompt): OrderRecord {
  const { sessionId, paymentId, invoiceId, stripeAccount, collected, state, aftermath } = purchase;
  const { refunds, disputes } = aftermath ?? order;
  const followed: OrderRecord = {
    ...order,
    sessionId,
    paymentId,
    invoiceId,
    stripeAccount,
    collected,
    refunds,
    disputes,
    amountRefunded: aftermath ? (aftermath.refundedShare ?? refundedAmount(refunds)) : order.amountRefunded,
    presentment: aftermath ? purchase.presentment : order.presentment,
    managedPayments: purchase.managedPayments,
    chargeId: purchase.chargeId ?? order.chargeId,
    customerId: purchase.customerId ?? order.customerId,
    email: order.email ?? purchase.email,
    name: order.name ?? purchase.name,
    locale: purchase.locale ?? order.locale,
    paymentState: state,
    failure: failureAfter(order, purchase),
    failureNotice: state === 'failed' && purchase.buyerHasLeft ? (purchase.chargeId ?? paymentId) : order.failureNotice,
    paidAt: order.paidAt ?? (state === 'collected' ? timeOfPayment(order, purchase, prompt) : null),
  };
  return { ...followed, status: statusOf(followed) };
}

// An attempt that left no trace on the intent has put its failure on the order, where an older one must not replace it.
function failureAfter(order: OrderRecord, { state, chargeId, failure }: Purchase): OrderRecord['failure'] {
  const nothingNew = state === 'awaiting' || (state === order.paymentState && chargeId === order.chargeId);
  return (nothingNew && order.failure) || failure;
}

export function statusOf(order: OrderRecord): OrderStatus {
  if (order.unmatched) return 'unmatched';
  if (order.paymentState === 'collected') {
    if (order.disputes.some(holdsMoneyBack)) return 'disputed';
    return isFullyRefunded(order) ? 'refunded' : 'paid';
  }
  if (order.paymentState === 'canceled') return 'canceled';
  // While a new attempt runs, the intent still shows the previous one's failure.
  if (order.openAttempt !== null) return 'pending';
  if (order.paymentState === 'requires_action') return 'requires_action';
  return order.failure ? 'failed' : 'pending';
}

export function isFullyRefunded(order: Pick<OrderRecord, 'collected' | 'amountRefunded'>): boolean {
  return order.collected > 0 && order.amountRefunded >= order.collected;
}

// Stripe dates a charge from when it began, which for a bank debit is days before the money came.
function timeOfPayment(before: OrderRecord, purchase: Purchase, prompt: Prompt): IsoTime {
  const cameLater =
    before.paymentState === 'processing' ||
    before.paymentState === 'authorised' ||
    prompt.eventType === 'checkout.session.async_payment_succeeded' ||
    (purchase.paidAt === null && prompt.eventType === 'checkout.session.completed');
  const began = purchase.paidAt ?? purchase.createdAt;
  return cameLater ? later(began, prompt.createdAt) : began;
}

export function publicOrder(order: OrderRecord): Order {
  return {
    id: order.id,
    accountId: order.accountId,
    status: order.status,
    version: order.version,
    amount: order.amount,
    amountRefunded: order.amountRefunded,
    currency: order.currency,
    discount: order.discount,
    shipping: order.shipping,
    tax: order.tax,
    taxIncluded: order.taxIncluded,
    presentment: order.presentment,
    managedPayments: order.managedPayments,
    lines: order.lines.map(withoutMatch),
    email: order.email,
    name: order.name,
    locale: order.locale,
    metadata: order.metadata,
    failure: order.failure,
    paidAt: order.paidAt,
    customerId: order.customerId,
    sessionId: order.sessionId,
    paymentId: order.paymentId,
    invoiceId: order.invoiceId,
    subscriptionId: order.subscriptionId,
    billingReason: order.billingReason,
    stripeAccount: order.stripeAccount,
  };
}

/** What was paid for stays as it was sold, unless an operator retries the event after changing the catalog. */
export function keptMatch(stored: OrderRecord | undefined, { retried }: Prompt): Match | undefined {
  const setAside = stored?.unmatched && 'orderId' in stored.unmatched;
  const settled = stored?.paidAt && !stored.unmatched && !retried;
  return stored && (setAside || settled) ? { lines: stored.lines, unmatched: stored.unmatched } : undefined;
}

/** Another product's abandoned Checkouts are not kept. */
export function isWorthStoring(purchase: Purchase, match: Match, stored: OrderRecord | undefined): boolean {
  return !match.unmatched || purchase.state === 'collected' || stored !== undefined;
}
