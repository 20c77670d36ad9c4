import type Stripe from 'stripe';
import { expanded, PAGE_SIZE, type Scope, wholeList } from '../../platform/stripe/scope.js';
import { distinct } from '../../platform/values/lists.js';
import { earliest, fromUnix, timeOrNull } from '../../platform/values/time.js';
import type { Listed } from '../sales/listings.js';
import { lineOf, Prices, type RecentPrices } from '../sales/prices.js';
import type { Purchase } from '../sales/purchase.js';
import { purchaseOfInvoice } from '../sales/read-invoice.js';
import { detailsOfCustomer, isManaged } from '../sales/read-payment.js';
import { findSession, signUpOf } from '../sales/read-session.js';
import { readComingChanges } from './read-coming-changes.js';
import { InvoiceReader, isFirstInvoice } from './read-invoices.js';
import type { SubscriptionRecord } from './subscription.js';
import type { SubscriptionInvoice, SubscriptionItem, SubscriptionState } from './subscription-state.js';

const NON_PAYMENT: unknown[] = ['payment_failed', 'payment_disputed'];

export interface SubscriptionReading {
  subscription: SubscriptionState;
  /** Oldest first. */
  paidInvoices: Purchase[];
  /** The latest invoice, and those that the event is about. */
  namedInvoiceIds: string[];
}

export const SUBSCRIPTION_EXPANSIONS = ['customer', 'latest_invoice.payments'];

/** What has been read on the way to the subscription. */
export interface KnownParts {
  listed?: Listed;
  session?: Stripe.Checkout.Session;
  invoices?: (Stripe.Invoice | string)[];
  /** One that has paid each of those invoices. */
  payment?: Purchase | null;
}

export interface SubscriptionHints {
  /** A buyer is waiting for the sign-up that the event is about. */
  isSignUp: boolean;
  prices: RecentPrices;
  storedSubscription(id: string): Promise<Pick<SubscriptionRecord, 'sessionId' | 'problems'> | undefined>;
}

export async function readSubscription(
  scope: Scope,
  id: string,
  known: KnownParts,
  hints: SubscriptionHints,
): Promise<SubscriptionReading> {
  const expand = [...SUBSCRIPTION_EXPANSIONS, 'items.data.price.product'];
  const raw = known.listed?.subscription ?? (await scope.api.subscriptions.retrieve(id, { expand }, scope.options));
  const stored = await hints.storedSubscription(id);
  const items = await itemsWithProducts(scope, raw, hints.prices);
  // The owner is often only on the Session, whose own event may come last or never.
  const latest = expanded(raw.latest_invoice);
  const worthLooking = !stored || (!stored.sessionId && isFirstInvoice(latest));
  const session = known.session ?? (worthLooking ? await findSession(scope, { subscription: id }) : undefined);
  const state = stateOf(scope, raw, items, session);

  const prices = new Prices(
    scope,
    hints.prices,
    items.map((item) => item.price),
  );
  const comingChanges = await readComingChanges(scope, raw, items, prices);
  const reader = new InvoiceReader(scope, raw, prices, known.listed?.hasNothingOpen);
  const billing = await reader.readBilling(
    { ...state, comingChanges },
    stored?.problems.some(({ kind }) => kind === 'old_debt') ?? false,
  );
  const named = await Promise.all((known.invoices ?? []).map(async (invoice) => (await reader.get(invoice)).id));
  const customer = detailsOfCustomer(raw.customer);
  // An invoice does not say what it came to in the buyer's currency. Its payment does.
  const isConverted = (raw.presentment_details?.presentment_currency ?? raw.currency) !== raw.currency;
  const paidInvoices: Purchase[] = [];
  for (const invoice of reader.paid()) {
    // Later chargebacks are known from their events. One from before the first read is only on the payment.
    const payment =
      (named.includes(invoice.id) && known.payment) ||
      (isConverted || (!stored && !hints.isSignUp) ? 'payments' : null);
    const purchase = await purchaseOfInvoice(
      scope,
      invoice,
      { lines: await reader.linesOf(invoice), customer },
      payment,
    );
    paidInvoices.push({
      ...purchase,
      managedPayments: isManaged(raw),
      sessionId: isFirstInvoice(invoice) ? (session?.id ?? stored?.sessionId ?? null) : null,
    });
  }
  return {
    subscription: { ...state, ...billing, invoices: withPendingUpdate(raw, billing.invoices), comingChanges },
    paidInvoices,
    namedInvoiceIds: distinct([...named, latest?.id]),
  };
}

function withPendingUpdate(
  subscription: Stripe.Subscription,
  newestFirst: SubscriptionInvoice[],
): SubscriptionInvoice[] {
  const waiting = subscription.pending_update && newestFirst.find((invoice) => invoice.purpose === 'change');
  return newestFirst.map((invoice) => ({ ...invoice, isOfPendingUpdate: invoice === waiting }));
}

// In a list, a product lies one level deeper than Stripe expands.
async function itemsWithProducts(
  scope: Scope,
  { id, items }: Stripe.Subscription,
  prices: RecentPrices,
): Promise<Stripe.SubscriptionItem[]> {
  const filter = { subscription: id, limit: PAGE_SIZE, expand: ['data.price.product'] };
  const withProduct = async ({ price, ...item }: Stripe.SubscriptionItem): Promise<Stripe.SubscriptionItem> => {
    const product = typeof price.product === 'string' ? await prices.product(scope, price.product) : price.product;
    return { ...item, price: { ...price, product } };
  };
  return Promise.all(
    (await wholeList(items, () => scope.api.subscriptionItems.list(filter, scope.options))).map(withProduct),
  );
}

function stateOf(
  { stripeAccount }: Scope,
  subscription: Stripe.Subscription,
  items: Stripe.SubscriptionItem[],
  session: Stripe.Checkout.Session | undefined,
): Omit<SubscriptionState, 'invoices' | 'debts' | 'comingChanges'> {
  const { id, status, metadata } = subscription;
  const customer = expanded(subscription.customer) as Stripe.Customer | Stripe.DeletedCustomer;
  return {
    id,
    status,
    metadata,
    stripeAccount,
    ...billingOfSubscription(subscription, items),
    checkout: session ? signUpOf(session) : null,
    items: items.map((item) => itemOf(item, subscription.currency)),
    customerId: customer.id,
    customerMetadata: customer.deleted ? {} : customer.metadata,
    email: customer.deleted ? null : (customer.email ?? expanded(subscription.latest_invoice)?.customer_email ?? null),
    name: customer.deleted ? null : (customer.name ?? null),
    locale: detailsOfCustomer(subscription.customer).locale,
    startedAt: fromUnix(subscription.created),
    endedAt: timeOrNull(subscription.ended_at),
    endedForNonPayment: NON_PAYMENT.includes(subscription.cancellation_details?.reason),
    trialStart: timeOrNull(subscription.trial_start),
    trialEnd: timeOrNull(subscription.trial_end),
  };
}

export function billingOfSubscription(
  subscription: Stripe.Subscription,
  items: Stripe.SubscriptionItem[],
): Pick<SubscriptionState, 'currentPeriodEnd' | 'cancelAt' | 'collectionPaused'> {
  const currentPeriodEnd = earliest(items.map((item) => fromUnix(item.current_period_end)));
  // Flexible billing sets only the time, and classic billing may set only the flag.
  const cancelAt = timeOrNull(subscription.cancel_at) ?? (subscription.cancel_at_period_end ? currentPeriodEnd : null);
  return { currentPeriodEnd, cancelAt, collectionPaused: subscription.pause_collection?.behavior ?? null };
}

// A metered item has no quantity, and counts as one.
function itemOf(item: Stripe.SubscriptionItem, currency: string): SubscriptionItem {
  const { id: itemId, price, quantity } = item;
  const product = expanded(price.product) as Stripe.Product | Stripe.DeletedProduct;
  // With usage, tiers, packages or another currency, only the invoice knows the amount.
  const isPerUnit =
    price.recurring?.usage_type !== 'metered' && !price.transform_quantity && price.currency === currency;
  const amount = isPerUnit && price.unit_amount !== null ? price.unit_amount * (quantity ?? 1) : null;
  const period = { start: fromUnix(item.current_period_start), end: fromUnix(item.current_period_end) };
  return { ...lineOf(price, product.deleted ? null : product.name, quantity, amount), itemId, period };
}
