import type { IsoTime } from '../platform/public-types.js';
import type { Urgency } from '../platform/stripe/client.js';
import { ORDER_METADATA_KEY } from '../platform/stripe/fields.js';
import { distinct } from '../platform/values/lists.js';
import { defaultOwner } from './owners.js';

/** What is to be read. `payment` is a PaymentIntent, or a Charge that has none. */
export type SubjectKind =
  | 'session'
  | 'setup'
  | 'payment'
  | 'charge'
  | 'refund'
  | 'dispute'
  | 'invoice'
  | 'subscription'
  | 'customer'
  | 'attempt'
  | 'write'
  | 'session write'
  | 'account';

export interface Subject {
  kind: SubjectKind;
  id: string;
}

/**
 * `now` starts a workflow at once. `secondary` waits, since another event usually does its work.
 * `burst` starts at once unless another event of its group just did. `renewal` waits for the period's payment.
 */
type Pace = 'now' | 'secondary' | 'burst' | 'renewal';

const each = (prefix: string, names: string[], kind: SubjectKind, pace: Pace): [string, [SubjectKind, Pace]][] =>
  names.map((name) => [`${prefix}.${name}`, [kind, pace]]);

const ROUTES = new Map([
  ...each(
    'checkout.session',
    ['completed', 'async_payment_succeeded', 'async_payment_failed', 'expired'],
    'session',
    'now',
  ),
  ...each(
    'payment_intent',
    ['succeeded', 'payment_failed', 'processing', 'requires_action', 'amount_capturable_updated', 'canceled'],
    'payment',
    'secondary',
  ),
  ...each('setup_intent', ['succeeded'], 'setup', 'secondary'),
  ...each('charge', ['refunded'], 'charge', 'burst'),
  ...each('charge.refund', ['updated'], 'refund', 'burst'),
  ...each('refund', ['created', 'updated', 'failed'], 'refund', 'burst'),
  ...each('charge.dispute', ['created', 'updated', 'closed'], 'dispute', 'burst'),
  ...each(
    'invoice',
    ['paid', 'payment_failed', 'payment_action_required', 'voided', 'marked_uncollectible', 'finalization_failed'],
    'invoice',
    'burst',
  ),
  ...each('customer.subscription', ['created', 'updated', 'deleted', 'paused', 'resumed'], 'subscription', 'burst'),
  ...each('customer', ['deleted'], 'customer', 'burst'),
]);

const TRIAL_WILL_END = 'customer.subscription.trial_will_end';
/** Events that matter only to a hook, and so cost nothing without one. */
const HOOK_ROUTES = new Map<string, [SubjectKind, Pace]>([[TRIAL_WILL_END, ['subscription', 'now']]]);

/** The event types that paidonce acts on, and so the ones to subscribe an endpoint to. */
export const EVENT_TYPES: readonly string[] = [...ROUTES.keys()];

/** The types that these hooks wait for. A business hook's name has no dot. */
export function hookedEventTypes(hookNames: Iterable<string>): string[] {
  return [...hookNames]
    .map((name) => (name === 'trialEnding' ? TRIAL_WILL_END : name))
    .filter((name) => name.includes('.'));
}

/** The types that paidonce acts on, and those that the config's hooks wait for. */
export function neededEventTypes(hookNames: Iterable<string>): string[] {
  return distinct([...EVENT_TYPES, ...hookedEventTypes(hookNames)]);
}

/** The thin twin of `invoice.paid` is `v1.invoice.paid`. */
export function plainType(eventType: string): string {
  return eventType.replace(/^v1\./, '');
}

function withThinTwin(type: string): string[] {
  return [type, `v1.${type}`];
}

/** The ids that a payload holds. They say where to look, and are never taken as the state of anything. */
export interface Envelope {
  id: string;
  type: string;
  apiVersion: string | null;
  createdAt: IsoTime;
  livemode: boolean;
  stripeAccount: string | null;
  /** The account that made the event, where Stripe says: the shop's own, a connected one, or another of its organisation. */
  contextAccount: string | null;
  objectId: string | null;
  objectCreatedAt: IsoTime | null;
  paymentId: string | null;
  chargeId: string | null;
  subscriptionId: string | null;
  customerId: string | null;
  clientReferenceId: string | null;
  email: string | null;
  metadata: Record<string, string>;
  isRenewal: boolean;
  /** An active subscription has moved on to its next period, which Stripe is about to charge, and nothing else has changed. */
  onlyBeginsPeriod: boolean;
  /** Only a bank account, which has a mandate, can be verified after its Checkout. A card's Session says it all. */
  isSetupWithoutMandate: boolean;
}

/** A row for the ledger. */
export interface Entry {
  eventId: string;
  eventType: string;
  apiVersion: string | null;
  createdAt: IsoTime;
  livemode: boolean;
  /** `webhook`, `webhook/<name>`, or the part of paidonce that made the row. */
  source: string;
  stripeAccount: string | null;
  objectId: string | null;
  objectCreatedAt: IsoTime | null;
  subjectKind: SubjectKind | null;
  subjectId: string | null;
  subscriptionId: string | null;
  groupKey: string | null;
  pace: Pace | 'never';
  /** A buyer is waiting, so it goes ahead of renewals and repairs. */
  urgent: boolean;
  /** It is a PaymentIntent's own event, and not one of its refunds or disputes. */
  aboutIntent: boolean;
  /** Best guesses at the owner, so that a stuck event can be found by account before Stripe has been read. */
  orderId: string | null;
  namedAccountId: string | null;
  fallbackAccountId: string | null;
}

export interface RoutingPolicy {
  /** Whether the Stripe key is a live one. */
  livemode: boolean;
  hasEventHook(eventType: string): boolean;
  /** Access outlasts a period's end by a day or more, so a new period need not be known at once. */
  hasGrace: boolean;
}

const NO_WORK = {
  objectCreatedAt: null,
  subjectKind: null,
  subjectId: null,
  subscriptionId: null,
  groupKey: null,
  pace: 'never',
  urgent: false,
  aboutIntent: false,
  orderId: null,
  namedAccountId: null,
  fallbackAccountId: null,
} as const;

/** How an event is to be handled: what is read for it, when, and which other events it may wait for. */
export function entryOfEvent(event: Envelope, source: string, policy: RoutingPolicy): Entry {
  const { id: eventId, type: eventType, apiVersion, createdAt, livemode, stripeAccount, objectId } = event;
  const type = plainType(eventType);
  const recorded = { ...NO_WORK, eventId, eventType, apiVersion, createdAt, livemode, source, stripeAccount, objectId };
  if (policy.livemode && !livemode) return recorded;
  const handled = policy.hasEventHook(type);
  const route = ROUTES.get(type) ?? (handled ? HOOK_ROUTES.get(type) : undefined);
  if (!route || !objectId || event.isSetupWithoutMandate) return handled ? { ...recorded, pace: 'now' } : recorded;

  const [kind, usualPace] = route;
  const subject = subjectOf(kind, objectId, event);
  const owner = defaultOwner(event);
  const orderId = event.metadata[ORDER_METADATA_KEY] ?? null;
  const mustRun = handled || livemode !== policy.livemode;
  const mayWaitForPayment = event.onlyBeginsPeriod && policy.hasGrace && source.startsWith('webhook');
  const pace = mustRun ? 'now' : mayWaitForPayment ? 'renewal' : paceOf(kind, usualPace, event);
  return {
    ...recorded,
    objectCreatedAt: event.objectCreatedAt,
    subjectKind: subject.kind,
    subjectId: subject.id,
    subscriptionId: kind === 'subscription' ? objectId : event.subscriptionId,
    groupKey: groupOf(kind, subject, event),
    pace,
    urgent: isBuyerWaiting(type, event),
    aboutIntent: kind === 'payment',
    orderId,
    namedAccountId: owner.ownerSource === 'named' ? owner.accountId : null,
    fallbackAccountId: kind === 'customer' ? objectId : owner.accountId,
  };
}

/** A row for work that paidonce sets itself. Its type is `paidonce.<kind>`. With no subject it reads nothing. */
export function entryOfJob(
  job: Pick<Entry, 'eventId' | 'livemode' | 'source' | 'createdAt'> & Partial<Entry>,
  kind: string,
  subject: Subject | null,
): Entry {
  return {
    ...NO_WORK,
    apiVersion: null,
    stripeAccount: null,
    objectId: null,
    eventType: `paidonce.${kind}`,
    pace: 'now',
    subjectKind: subject?.kind ?? null,
    subjectId: subject?.id ?? null,
    ...job,
  };
}

/** Events about one registered order wait for one another under this key. */
export function groupOfOrder(orderId: string): string {
  return `order:${orderId}`;
}

/** A payment's refund and dispute events wait for one another under this key. */
export function groupAfterPayment(paymentId: string): string {
  return `after:${paymentId}`;
}

function isAfterPayment(kind: SubjectKind): boolean {
  return kind === 'charge' || kind === 'refund' || kind === 'dispute';
}

function subjectOf(kind: SubjectKind, objectId: string, event: Envelope): Subject {
  if (!isAfterPayment(kind)) return { kind, id: objectId };
  if (event.paymentId) return { kind: 'payment', id: event.paymentId };
  return event.chargeId ? { kind: 'charge', id: event.chargeId } : { kind, id: objectId };
}

function paceOf(kind: SubjectKind, usual: Pace, event: Envelope): Pace {
  // A payment through Elements has no Session to speak for it.
  if (kind === 'payment' && event.metadata[ORDER_METADATA_KEY]) return 'burst';
  // A one-off invoice is usually a Checkout's.
  return kind === 'invoice' && !event.subscriptionId ? 'secondary' : usual;
}

// An invoice's payment names neither its invoice nor its subscription, so the customer is all that links them.
function groupOf(kind: SubjectKind, subject: Subject, event: Envelope): string {
  if (isAfterPayment(kind)) return groupAfterPayment(subject.id);
  const orderId = event.metadata[ORDER_METADATA_KEY];
  if (kind === 'payment' && orderId) return groupOfOrder(orderId);
  return event.customerId ?? event.paymentId ?? subject.id;
}

function isBuyerWaiting(type: string, event: Envelope): boolean {
  // A thin event names no customer or billing reason, and most paid invoices are renewals.
  if (type === 'invoice.paid') return event.customerId !== null && !event.isRenewal;
  if (type === 'payment_intent.succeeded') return ORDER_METADATA_KEY in event.metadata;
  return type === 'checkout.session.completed' || type === 'customer.subscription.created';
}

const CHECKOUT_PAID_TYPES = ['checkout.session.completed', 'checkout.session.async_payment_succeeded'];
const PAID_TYPES = [...CHECKOUT_PAID_TYPES, 'invoice.paid', 'payment_intent.succeeded'];

/** The types, thin twins included, that `saysBuyerPaid` can be true of. */
export const PAYMENT_EVENT_TYPES: readonly string[] = PAID_TYPES.flatMap(withThinTwin);

/** Whether an event of those types says that a buyer has paid and waits for access. A renewal has its grace. */
export function saysBuyerPaid(event: { eventType: string; urgent: boolean; paymentStatus: string | null }): boolean {
  const isFirstPayment = event.urgent || CHECKOUT_PAID_TYPES.includes(plainType(event.eventType));
  return isFirstPayment && event.paymentStatus !== 'unpaid' && event.paymentStatus !== 'no_payment_required';
}

/** Refunds, chargebacks and cancellations. They go beside buyers, so that no rush of those can starve them. */
export const WITHDRAWAL_TYPES: readonly string[] = [...ROUTES]
  .filter(([type, [kind]]) => ['charge', 'refund', 'dispute'].includes(kind) || /\.(deleted|paused)$/.test(type))
  .flatMap(([type]) => withThinTwin(type));

/** Its place at Stripe's rate limiter. What paidonce finds for itself gets only what live events leave. */
export function urgencyOf({ urgent, source, eventType }: Pick<Entry, 'urgent' | 'source' | 'eventType'>): Urgency {
  if (urgent) return 'urgent';
  if (['catch-up', 'reconcile', 'backfill'].includes(source)) return 'background';
  return WITHDRAWAL_TYPES.includes(eventType) ? 'urgent' : 'normal';
}
