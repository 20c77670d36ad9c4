// What should be true, worked out from Stripe's objects and the app's own notes. It uses none of the product's code.
import type Stripe from 'stripe';
import type { Simulator } from '../../src/testing/simulator/index.js';
import type { AppOrder } from '../load/app.js';

/** What one unit of each price gives, written out a second time on purpose. */
const GIVES: Record<string, [feature: string, amount: number]> = {
  price_pro: ['pro', 1],
  price_seats: ['seats', 5],
  price_plan: ['plan', 1],
  price_weekly: ['plan', 1],
};
/** No renewal of a run failed long enough ago for its grace to be over. */
const STATUSES_WITH_ACCESS = ['trialing', 'active', 'past_due'];

/** A Checkout, a registered order or a paid invoice. */
export interface Sale {
  /** Of its Session, order or invoice. */
  id: string;
  account: string;
  email: string;
  status: string;
  collected: boolean;
  amountRefunded: number;
  refunds: Stripe.Refund[];
  disputes: Stripe.Dispute[];
}

export interface Expected {
  sales: Sale[];
  /** Quantities by account, then by feature. */
  access: Map<string, Record<string, number>>;
}

export function workOutExpected(stripe: Simulator, appOrders: Iterable<AppOrder>): Expected {
  const expected = new Expectations(stripe);
  for (const session of stripe.all('checkout.session')) {
    if (session.mode === 'payment') expected.checkout(session);
    else expected.subscription(session);
  }
  for (const order of appOrders) expected.registered(order);
  return expected;
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function intentsByOrder(stripe: Simulator): Map<string | undefined, Stripe.PaymentIntent[]> {
  return groupBy(stripe.all('payment_intent'), (intent) => intent.metadata.paidonce_order);
}

class Expectations implements Expected {
  readonly sales: Sale[] = [];
  readonly access = new Map<string, Record<string, number>>();
  private readonly refunds;
  private readonly disputes;
  private readonly invoices;
  private readonly intents;

  constructor(private readonly stripe: Simulator) {
    this.refunds = groupBy(stripe.all('refund'), (refund) => refund.payment_intent);
    this.disputes = groupBy(stripe.all('dispute'), (dispute) => dispute.payment_intent);
    this.invoices = groupBy(stripe.all('invoice'), (invoice) => invoice.parent?.subscription_details?.subscription);
    this.intents = intentsByOrder(stripe);
  }

  checkout(session: Stripe.Checkout.Session): void {
    const buyer = buyerOf(session);
    const intent = this.stripe.get('payment_intent', session.payment_intent as string);
    if (this.sale({ id: session.id, ...buyer }, intent) !== 'paid') return;
    for (const { price, quantity } of this.stripe.lineItems(session)) this.give(buyer.account, price?.id, quantity);
  }

  registered({ id, account, email }: AppOrder): void {
    const intents = this.intents.get(id) ?? [];
    const tried = intents.find(({ status }) => status === 'succeeded') ?? intents.find((each) => each.latest_charge);
    if (this.sale({ id, account, email }, tried) === 'paid') this.give(account, 'price_pro', 1);
  }

  subscription(session: Stripe.Checkout.Session): void {
    const buyer = buyerOf(session);
    const { id, status, items } = this.stripe.get('subscription', session.subscription as string);
    for (const invoice of this.invoices.get(id) ?? []) {
      const paid = { status: 'paid', collected: true, amountRefunded: 0, refunds: [], disputes: [] };
      if (invoice.status === 'paid') this.sales.push({ id: invoice.id, ...buyer, ...paid });
    }
    if (!STATUSES_WITH_ACCESS.includes(status)) return;
    for (const { price, quantity } of items.data) this.give(buyer.account, price.id, quantity);
  }

  private sale(whose: Pick<Sale, 'id' | 'account' | 'email'>, intent: Stripe.PaymentIntent | undefined): string {
    const refunds = (intent && this.refunds.get(intent.id)) ?? [];
    const disputes = (intent && this.disputes.get(intent.id)) ?? [];
    const amountRefunded = refunds.reduce((sum, { status, amount }) => sum + (status === 'failed' ? 0 : amount), 0);
    const collected = intent?.status === 'succeeded';
    let status = 'paid';
    if (!collected) status = intent?.last_payment_error ? 'failed' : 'pending';
    else if (disputes.some((dispute) => dispute.status !== 'won')) status = 'disputed';
    else if (amountRefunded >= intent.amount) status = 'refunded';
    this.sales.push({ ...whose, status, collected, amountRefunded, refunds, disputes });
    return status;
  }

  private give(account: string, price = '', quantity?: number | null): void {
    const [feature, amount] = GIVES[price] ?? [price, 1];
    const features = this.access.get(account) ?? {};
    this.access.set(account, { ...features, [feature]: (features[feature] ?? 0) + amount * (quantity ?? 1) });
  }
}

function buyerOf(session: Stripe.Checkout.Session): Pick<Sale, 'account' | 'email'> {
  return { account: session.client_reference_id ?? '', email: session.customer_details?.email ?? '' };
}
