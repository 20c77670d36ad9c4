import type Stripe from 'stripe';
import type { OrderRecord } from '../../billing/sales/order.js';
import { paymentsOf, subscriptionIdOf } from '../../billing/sales/read-invoice.js';
import { readPayment } from '../../billing/sales/read-payment.js';
import { billingOfSubscription } from '../../billing/subscriptions/read-subscription.js';
import type { SubscriptionRecord } from '../../billing/subscriptions/subscription.js';
import type { IsoTime } from '../../platform/public-types.js';
import { isMissing } from '../../platform/stripe/errors.js';
import { DEPLOYMENT_METADATA_KEY, idOf, ORDER_METADATA_KEY } from '../../platform/stripe/fields.js';
import { expanded, PAGE_SIZE, type Scope } from '../../platform/stripe/scope.js';
import { fromUnix, toUnix } from '../../platform/values/time.js';
import { itemsText, type Snapshot } from './drift.js';
import type { List } from './run.js';

interface Period {
  since?: IsoTime;
  until: IsoTime;
}

interface Page<Item> {
  items: Item[];
  /** The last object, unless the list ends with it. Stripe lists the newest first. */
  next: { id: string; at: IsoTime } | null;
}

type Unplaced = Omit<Snapshot, 'stripeAccount'>;

export function pageParams(
  { since, until }: Period,
  cursor: string | null,
): { created: Stripe.RangeQueryParam; limit: number; starting_after?: string } {
  const created = { gte: since ? Math.max(0, toUnix(since)) : undefined, lte: toUnix(until) };
  return { created, limit: PAGE_SIZE, starting_after: cursor ?? undefined };
}

export function nextOf({ data, has_more }: Stripe.ApiList<{ id: string; created: number }>): Page<never>['next'] {
  const last = data.at(-1);
  return has_more && last ? { id: last.id, at: fromUnix(last.created) } : null;
}

/** One request's worth of a list. Subscriptions are all the live ones, however old. */
export function listSnapshots(
  scope: Scope,
  list: List,
  period: Period,
  cursor: string | null,
): Promise<Page<Snapshot>> {
  const { api, options, stripeAccount } = scope;
  const params = pageParams(list === 'subscriptions' ? { until: period.until } : period, cursor);
  const page = async <Item extends { id: string; created: number }>(
    request: Promise<Stripe.ApiList<Item>>,
    read: (item: Item) => Unplaced | null | Promise<Unplaced>,
  ): Promise<Page<Snapshot>> => {
    const listed = await request;
    const snapshots = await Promise.all(listed.data.map(read));
    return { items: snapshots.flatMap((each) => (each ? [{ ...each, stripeAccount }] : [])), next: nextOf(listed) };
  };
  switch (list) {
    case 'sessions': {
      const filter = { ...params, status: 'complete' as const, expand: ['data.setup_intent'] };
      return page(api.checkout.sessions.list(filter, options), ofSession);
    }
    case 'invoices': {
      const request = api.invoices.list({ ...params, status: 'paid', expand: ['data.payments'] }, options);
      return page(request, (invoice) => ofInvoice(scope, invoice));
    }
    case 'charges':
      return page(api.charges.list(params, options), ofCharge);
    case 'refunds':
      return page(api.refunds.list(params, options), ofAftermath);
    case 'disputes':
      return page(api.disputes.list(params, options), ofAftermath);
    case 'subscriptions':
      return page(api.subscriptions.list(params, options), ofSubscription);
  }
}

/** What Stripe says of a stored order's payment, which no list showed. */
export async function askAfterOrder(scope: Scope, order: OrderRecord): Promise<Snapshot> {
  const { id: orderId, paymentId, amount, currency, stripeAccount } = order;
  const payment = paymentId ? await readPayment(scope, paymentId).catch(nullIfMissing) : null;
  const state = order.status === 'paid' && payment?.state !== 'collected' ? undefined : payment?.state;
  return {
    orderId,
    paymentId,
    amount,
    currency,
    stripeAccount,
    objectId: paymentId ?? orderId,
    says: state ? { is: 'payment', state } : { is: 'noPayment' },
    subject: { kind: 'payment', id: paymentId ?? orderId },
    at: new Date().toISOString(),
  };
}

/** The same for a subscription that is stored as live. */
export async function askAfterSubscription(scope: Scope, { id, startedAt }: SubscriptionRecord): Promise<Snapshot> {
  const { api, options, stripeAccount } = scope;
  const subscription = await api.subscriptions.retrieve(id, {}, options).catch(nullIfMissing);
  if (subscription) return { ...ofSubscription(subscription), stripeAccount };
  const subject = { kind: 'subscription', id } as const;
  return { says: { is: 'noSubscription' }, objectId: id, subscriptionId: id, at: startedAt, subject, stripeAccount };
}

function nullIfMissing(error: unknown): null {
  if (isMissing(error)) return null;
  throw error;
}

function ofSession(session: Stripe.Checkout.Session): Unplaced | null {
  const { id, mode } = session;
  const about = {
    objectId: id,
    sessionId: id,
    at: fromUnix(session.created),
    subject: { kind: 'session', id } as const,
    deployment: session.metadata?.[DEPLOYMENT_METADATA_KEY],
  };
  const orderId = session.metadata?.[ORDER_METADATA_KEY];
  const subscriptionId = idOf(session.subscription);
  // A bank account may wait days to be verified, and cannot be charged until then.
  const isSaved = expanded(session.setup_intent)?.status === 'succeeded';
  if (mode === 'setup') return orderId && isSaved ? { ...about, orderId, says: { is: 'savedCard' } } : null;
  if (mode === 'subscription') return subscriptionId ? { ...about, subscriptionId, says: { is: 'signUp' } } : null;
  return {
    ...about,
    orderId,
    paymentId: idOf(session.payment_intent),
    invoiceId: idOf(session.invoice),
    says: { is: 'sale', paid: session.payment_status !== 'unpaid' },
    amount: session.amount_total ?? 0,
    currency: session.currency ?? undefined,
  };
}

async function ofInvoice(scope: Scope, invoice: Stripe.Invoice): Promise<Unplaced> {
  const { id, currency } = invoice;
  return {
    currency,
    objectId: id,
    invoiceId: id,
    subscriptionId: subscriptionIdOf(invoice),
    says: { is: 'sale', paid: true },
    subject: { kind: 'invoice', id },
    deployment: invoice.parent?.subscription_details?.metadata?.[DEPLOYMENT_METADATA_KEY],
    paymentId: (await paymentsOf(scope, invoice))[0]?.id,
    amount: Math.max(0, invoice.total),
    at: fromUnix(invoice.status_transitions.paid_at ?? invoice.created),
  };
}

function ofCharge(charge: Stripe.Charge): Unplaced | null {
  if (charge.status !== 'succeeded' || !charge.captured) return null;
  return {
    ...aboutPayment(charge, idOf(charge.payment_intent) ?? charge.id),
    says: { is: 'charge', refunded: charge.amount_refunded, disputed: charge.disputed },
    amount: charge.amount_captured,
    orderId: charge.metadata?.[ORDER_METADATA_KEY],
    deployment: charge.metadata?.[DEPLOYMENT_METADATA_KEY],
  };
}

function ofAftermath(object: Stripe.Refund | Stripe.Dispute): Unplaced | null {
  const paymentId = idOf(object.payment_intent) ?? idOf(object.charge);
  if (!paymentId) return null;
  return { ...aboutPayment(object, paymentId), says: { is: object.object, status: object.status ?? 'pending' } };
}

function aboutPayment(
  { id, amount, currency, created }: Stripe.Charge | Stripe.Refund | Stripe.Dispute,
  paymentId: string,
): Omit<Unplaced, 'says'> {
  return {
    objectId: id,
    paymentId,
    amount,
    currency,
    at: fromUnix(created),
    subject: { kind: 'payment', id: paymentId },
  };
}

function ofSubscription(subscription: Stripe.Subscription): Unplaced {
  const { id, status, items } = subscription;
  const lines = items.data.map((item) => ({ priceId: item.price.id, quantity: item.quantity ?? 1 }));
  return {
    objectId: id,
    subscriptionId: id,
    subject: { kind: 'subscription', id },
    at: fromUnix(subscription.created),
    deployment: subscription.metadata[DEPLOYMENT_METADATA_KEY],
    says: {
      is: 'subscription',
      status,
      ...billingOfSubscription(subscription, items.data),
      items: items.has_more ? null : itemsText(lines),
    },
  };
}
