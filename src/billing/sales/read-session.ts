import type Stripe from 'stripe';
import type { LineItem } from '../../platform/public-types.js';
import { idOf, ORDER_METADATA_KEY } from '../../platform/stripe/fields.js';
import { expanded, PAGE_SIZE, type Scope, wholeList } from '../../platform/stripe/scope.js';
import { fromUnix } from '../../platform/values/time.js';
import type { SignUp } from '../subscriptions/subscription-state.js';
import { lineOf } from './prices.js';
import type { PaymentState, Purchase, SavedCard } from './purchase.js';
import { detailsOfCustomer, isManaged, PAYMENT_EXPANSION } from './read-payment.js';

type Session = Stripe.Checkout.Session;

/** With these, one read holds all that a plain purchase needs. */
export const SESSION_EXPANSIONS = [
  'line_items',
  'customer',
  `payment_intent.${PAYMENT_EXPANSION}`,
  'setup_intent.latest_attempt',
];

export function retrieveSession({ api, options }: Scope, id: string): Promise<Session> {
  return api.checkout.sessions.retrieve(id, { expand: SESSION_EXPANSIONS }, options);
}

export async function findSession(
  { api, options }: Scope,
  filter: { payment_intent: string; expand: string[] } | { subscription: string },
): Promise<Session | undefined> {
  return (await api.checkout.sessions.list({ ...filter, limit: 1 }, options)).data[0];
}

/** A payment-mode Session, with its payment where it has one. */
export async function purchaseOfSession(scope: Scope, session: Session, payment: Purchase | null): Promise<Purchase> {
  const items = await wholeList(session.line_items, () =>
    scope.api.checkout.sessions.listLineItems(session.id, { limit: PAGE_SIZE }, scope.options),
  );
  const amount = session.amount_total ?? 0;
  const customer = detailsOfCustomer(session.customer);
  const state = stateOf(session, payment);
  const { amount_discount: discount = 0, amount_tax: allTax = 0 } = session.total_details ?? {};
  const shipping = session.total_details?.amount_shipping ?? 0;
  // Inclusive tax is the part of all tax that did not raise the total.
  const raisedBy = amount - ((session.amount_subtotal ?? amount) - discount + shipping);
  const tax = Math.min(allTax, Math.max(0, raisedBy));
  return {
    amount,
    discount,
    shipping,
    tax,
    taxIncluded: allTax - tax,
    state,
    id: session.id,
    sessionId: session.id,
    paymentId: payment?.paymentId ?? null,
    chargeId: payment?.chargeId ?? null,
    invoiceId: idOf(session.invoice),
    currency: session.currency ?? payment?.currency ?? items[0]?.currency ?? 'usd',
    lines: items.map(lineOfItem),
    metadata: { ...payment?.metadata, ...session.metadata },
    clientReferenceId: session.client_reference_id,
    ...customer,
    locale: localeOf(session) ?? customer.locale,
    billingReason: null,
    email: session.customer_details?.email ?? session.customer_email ?? payment?.email ?? null,
    name: session.customer_details?.name ?? null,
    stripeAccount: scope.stripeAccount,
    collected: payment?.collected ?? 0,
    presentment: payment?.presentment ?? null,
    managedPayments: isManaged(session),
    failure: payment?.failure ?? null,
    buyerHasLeft: session.status === 'complete',
    createdAt: fromUnix(session.created),
    paidAt: payment?.paidAt ?? null,
    aftermath: payment?.aftermath ?? { refunds: [], disputes: [] },
  };
}

function stateOf(session: Session, payment: Purchase | null): PaymentState {
  if (session.status === 'expired' && payment?.state !== 'collected') return 'canceled';
  if (payment) return payment.state;
  return session.status === 'complete' && session.payment_status !== 'unpaid' ? 'collected' : 'awaiting';
}

// An inline price can have no metadata, so a catalog function has only the item's own to go by.
function lineOfItem(item: Stripe.LineItem): LineItem {
  const line = lineOf(item.price, item.description, item.quantity, item.amount_subtotal);
  return { ...line, metadata: { ...line.metadata, ...item.metadata } };
}

export function signUpOf(session: Session): SignUp {
  const { id: sessionId, client_reference_id: clientReferenceId, metadata } = session;
  return { sessionId, clientReferenceId, metadata: metadata ?? {}, locale: localeOf(session) };
}

// With "auto" Checkout follows the browser, and does not say which language that was.
function localeOf({ locale }: Session): string | null {
  return locale && locale !== 'auto' ? locale : null;
}

/** Null unless the setup-mode Session did save a card. */
export function savedCardOf(session: Session): SavedCard | null {
  const setup = expanded(session.setup_intent);
  const paymentMethodId = idOf(setup?.payment_method);
  if (session.status !== 'complete' || setup?.status !== 'succeeded' || !paymentMethodId) return null;
  return {
    sessionId: session.id,
    orderId: session.metadata?.[ORDER_METADATA_KEY] ?? null,
    customerId: idOf(setup.customer) ?? idOf(session.customer),
    paymentMethodId,
    metadata: session.metadata ?? {},
    savedAt: fromUnix((expanded(setup.latest_attempt) ?? setup).created),
  };
}
