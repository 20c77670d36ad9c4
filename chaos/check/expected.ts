// What should be true, worked out from Stripe's objects and the app's own notes. It uses none of the product's code.
import type Stripe from 'stripe';
import type { Simulator } from '../../src/testing/simulator/index.js';
import type { App } from '../load/app/app.js';
import type { AgreedTopUp } from '../load/app/credits.js';
import { creditsOf, featuresOf, type Item } from './catalog.js';
import { allowancePaidFor, type Bill, type CreditSupply, planPaidFor } from './paid-plans.js';
import { type Owner, Payments, refundedShare, type Sale } from './sales.js';

export interface Expected {
  sales: Sale[];
  /** Quantities by account, then by feature. */
  access: Map<string, Record<string, number>>;
  /** By account. */
  credits: Map<string, CreditSupply>;
  /** By account, the PaymentIntents with which an auto top-up tried its card. */
  topUps: Map<string, Stripe.PaymentIntent[]>;
}

export const NO_CREDITS: CreditSupply = { sold: 0, granted: 0, refundable: 0 };

export function workOutExpected(stripe: Simulator, app: App): Expected {
  const expected = new Expectations(stripe);
  for (const session of stripe.all('checkout.session')) {
    if (session.status !== 'complete') continue;
    if (session.mode === 'payment') expected.checkout(session);
    else expected.subscription(session);
  }
  for (const order of app.orders.registered) expected.registered(order.id, order, 'price_pro');
  for (const topUp of app.credits.topUps) expected.autoTopUp(topUp);
  return expected;
}

export function intentsByOrder(stripe: Simulator): Map<string | undefined, Stripe.PaymentIntent[]> {
  return Map.groupBy(stripe.all('payment_intent'), (intent) => intent.metadata.paidonce_order);
}

export function invoicesBySubscription(stripe: Simulator): Map<unknown, Stripe.Invoice[]> {
  return Map.groupBy(stripe.all('invoice'), (invoice) => invoice.parent?.subscription_details?.subscription);
}

class Expectations implements Expected {
  readonly sales: Sale[] = [];
  readonly access = new Map<string, Record<string, number>>();
  readonly credits = new Map<string, CreditSupply>();
  readonly topUps = new Map<string, Stripe.PaymentIntent[]>();
  private readonly payments: Payments;
  private readonly invoices: Map<unknown, Stripe.Invoice[]>;
  private readonly invoicePayments: Map<unknown, Stripe.InvoicePayment[]>;
  private readonly intents: Map<string | undefined, Stripe.PaymentIntent[]>;
  /** Those of registered orders, by the account that their Stripe customer names. */
  private readonly triedIntents: Map<string | undefined, Stripe.PaymentIntent[]>;

  constructor(private readonly stripe: Simulator) {
    this.payments = new Payments(stripe.all('refund'), stripe.all('dispute'));
    this.invoices = invoicesBySubscription(stripe);
    this.invoicePayments = Map.groupBy(stripe.all('invoice_payment'), (payment) => payment.invoice);
    this.intents = intentsByOrder(stripe);
    this.triedIntents = Map.groupBy(
      stripe.all('payment_intent').filter((intent) => intent.metadata.paidonce_order && intent.latest_charge),
      ({ customer }) => stripe.get('customer', customer as string).metadata.account_id,
    );
  }

  checkout(session: Stripe.Checkout.Session): void {
    const intent = this.stripe.get('payment_intent', session.payment_intent as string);
    const sale = this.addSale(session.id, ownerOf(session), intent);
    for (const { price, quantity } of this.stripe.lineItems(session))
      this.giveOneOff(sale, { price: price?.id ?? '', quantity: quantity ?? 1 });
  }

  registered(id: string, owner: Owner, price: string): void {
    const intents = this.intents.get(id) ?? [];
    const tried = intents.find(({ status }) => status === 'succeeded') ?? intents.find((each) => each.latest_charge);
    this.giveOneOff(this.addSale(id, owner, tried), { price, quantity: 1 });
  }

  autoTopUp(topUp: AgreedTopUp): void {
    const intents = this.triedIntents.get(topUp.account) ?? [];
    this.topUps.set(topUp.account, intents);
    for (const id of new Set(intents.map((intent) => intent.metadata.paidonce_order as string)))
      this.registered(id, topUp, topUp.price);
  }

  subscription(session: Stripe.Checkout.Session): void {
    const owner = ownerOf(session);
    const subscription = this.stripe.get('subscription', session.subscription as string);
    const bills = (this.invoices.get(subscription.id) ?? []).map((invoice) => this.bill(invoice, owner));
    const plan = planPaidFor(subscription, bills, Date.now() / 1000);
    if (plan) this.giveFeatures(owner.account, plan);
    this.giveCredits(owner.account, allowancePaidFor(subscription, bills));
  }

  private bill(invoice: Stripe.Invoice, owner: Owner): Bill {
    const paid = this.invoicePayments.get(invoice.id)?.find(({ status }) => status === 'paid');
    const intent = paid && this.stripe.get('payment_intent', paid.payment.payment_intent as string);
    return { invoice, sale: intent && this.addSale(invoice.id, owner, intent) };
  }

  private addSale(id: string, owner: Owner, intent: Stripe.PaymentIntent | undefined): Sale {
    const sale = this.payments.sale(id, owner, intent);
    this.sales.push(sale);
    return sale;
  }

  private giveOneOff(sale: Sale, item: Item): void {
    if (!sale.collected) return;
    if (sale.status === 'paid') this.giveFeatures(sale.account, item);
    const sold = creditsOf(item);
    const granted = sale.status === 'disputed' ? 0 : sold - refundedShare(sale, sold);
    this.giveCredits(sale.account, { sold, granted, refundable: 0 });
  }

  private giveFeatures(account: string, item: Item): void {
    for (const [feature, amount] of featuresOf(item)) {
      const features = this.access.get(account) ?? {};
      this.access.set(account, { ...features, [feature]: (features[feature] ?? 0) + amount });
    }
  }

  private giveCredits(account: string, more: CreditSupply): void {
    if (more.sold === 0) return;
    const { sold, granted, refundable } = this.credits.get(account) ?? NO_CREDITS;
    this.credits.set(account, {
      sold: sold + more.sold,
      granted: granted + more.granted,
      refundable: refundable + more.refundable,
    });
  }
}

function ownerOf({ metadata, client_reference_id, customer_details }: Stripe.Checkout.Session): Owner {
  return { account: metadata?.account_id ?? client_reference_id ?? '', email: customer_details?.email ?? '' };
}
