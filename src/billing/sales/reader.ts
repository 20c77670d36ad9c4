import type Stripe from 'stripe';
import type { Subject } from '../../ledger/routing.js';
import { idOf } from '../../platform/stripe/fields.js';
import { expanded, PAGE_SIZE, type Scope } from '../../platform/stripe/scope.js';
import { distinct } from '../../platform/values/lists.js';
import { isOwnIntent } from '../orders/intent.js';
import {
  type KnownParts,
  readSubscription,
  type SubscriptionHints,
  type SubscriptionReading,
} from '../subscriptions/read-subscription.js';
import type { Listed } from './listings.js';
import { Prices } from './prices.js';
import type { Purchase, SavedCard } from './purchase.js';
import {
  findInvoiceIds,
  linesOfInvoice,
  paymentsOf,
  purchaseOfInvoice,
  retrieveInvoice,
  subscriptionIdOf,
} from './read-invoice.js';
import { detailsOfCustomer, purchaseOfIntent, readPayment } from './read-payment.js';
import { findSession, purchaseOfSession, retrieveSession, savedCardOf } from './read-session.js';

/** A Session can stay open for a day, and its invoice follows at once. */
const SESSION_LIFETIME_SECONDS = 25 * 3600;
/** A SetupIntent that is made with its Session may be dated just before it. */
const MADE_TOGETHER_SECONDS = 60;

export type Reading =
  | { kind: 'purchase'; purchase: Purchase }
  | ({ kind: 'subscription' } & SubscriptionReading)
  | { kind: 'card'; card: SavedCard }
  | { kind: 'nothing'; why: string };

export interface Hints extends SubscriptionHints {
  /** The subscription that the event's payload names. It saves a read. */
  subscriptionId: string | null;
}

/** Walks from any object of a purchase or subscription to the whole of it, so every way in ends at the same state. */
export class Reader {
  /** A completed sign-up stays as it is, so a read that was overtaken need not fetch it again. */
  private signUp: Stripe.Checkout.Session | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly hints: Hints,
  ) {}

  /** One reading, unless a payment has paid for several sales. `listed` is its sale, where a page has brought that. */
  async read({ kind, id }: Subject, listed: Listed = {}): Promise<Reading[]> {
    const { api, options } = this.scope;
    const { subscriptionId } = this.hints;
    switch (kind) {
      case 'session':
        return [
          await this.fromSession(
            listed.session ?? (this.signUp?.id === id ? this.signUp : await retrieveSession(this.scope, id)),
          ),
        ];
      case 'setup':
        return [await this.fromSetup(await api.setupIntents.retrieve(id, {}, options))];
      case 'payment':
      case 'charge':
        return this.fromPayment(id);
      case 'refund':
        return this.fromAftermath(await api.refunds.retrieve(id, {}, options));
      case 'dispute':
        return this.fromAftermath(await api.disputes.retrieve(id, {}, options));
      case 'invoice':
        return subscriptionId
          ? [await this.fromSubscription(subscriptionId, { invoices: [id], listed })]
          : this.fromInvoices([id], null);
      case 'subscription':
        return [await this.fromSubscription(id, { listed })];
      default:
        return [nothing('nothing to read')];
    }
  }

  private async fromSession(session: Stripe.Checkout.Session, payment?: Purchase): Promise<Reading> {
    if (session.mode === 'setup') {
      const card = savedCardOf(session);
      return card ? { kind: 'card', card } : nothing('no card was saved');
    }
    if (session.mode === 'subscription') {
      const id = idOf(session.subscription);
      if (!id) return nothing('no subscription was started');
      if (session.status === 'complete') this.signUp = session;
      return this.fromSubscription(id, { session, invoices: distinct([idOf(session.invoice)]), payment });
    }
    const intent = payment ? null : expanded(session.payment_intent);
    const paid = payment ?? (intent && (await purchaseOfIntent(this.scope, { ...intent, customer: session.customer })));
    return { kind: 'purchase', purchase: await purchaseOfSession(this.scope, session, paid) };
  }

  private async fromSetup(setup: Stripe.SetupIntent): Promise<Reading> {
    const session = setup.customer && (await this.sessionThatMade(setup, 'setup_intent'));
    return session ? this.fromSession(await retrieveSession(this.scope, session.id)) : nothing('no Checkout made it');
  }

  private async fromAftermath(object: Stripe.Refund | Stripe.Dispute): Promise<Reading[]> {
    const id = idOf(object.payment_intent) ?? idOf(object.charge);
    return id ? this.fromPayment(id) : [nothing('it belongs to no payment')];
  }

  private async fromPayment(id: string): Promise<Reading[]> {
    const payment = await readPayment(this.scope, id);
    const standsAlone: Reading[] = [{ kind: 'purchase', purchase: payment }];
    if (!payment.id.startsWith('pi_') || isOwnIntent(payment.metadata)) return standsAlone;
    const session = await this.sessionOfPayment(payment.id);
    if (session) return [await this.fromSession(session, payment)];
    const invoiceIds = await findInvoiceIds(this.scope, payment.id);
    return invoiceIds.length > 0 ? this.fromInvoices(invoiceIds, payment) : standsAlone;
  }

  // A subscription is read once for all its invoices, since storing one reading of it would overtake the next.
  private async fromInvoices(ids: string[], payment: Purchase | null): Promise<Reading[]> {
    const all = await Promise.all(ids.map((id) => retrieveInvoice(this.scope, id)));
    const of = (id: string | null): Stripe.Invoice[] => all.filter((invoice) => subscriptionIdOf(invoice) === id);
    return Promise.all([
      ...distinct(all.map(subscriptionIdOf)).map((id) => this.fromSubscription(id, { invoices: of(id), payment })),
      ...of(null).map((invoice) => this.fromOneOffInvoice(invoice, payment)),
    ]);
  }

  private async fromOneOffInvoice(invoice: Stripe.Invoice, read: Purchase | null): Promise<Reading> {
    if (invoice.status !== 'paid') return nothing('the invoice is not paid');
    let payment = read;
    if (!payment) {
      const paymentId = (await paymentsOf(this.scope, invoice))[0]?.id;
      payment = paymentId ? await readPayment(this.scope, paymentId) : null;
      const session = await (payment ? this.sessionOfPayment(payment.id) : this.sessionOfFreeInvoice(invoice));
      if (session)
        return this.fromSession({ ...session, invoice: invoice.id, customer: invoice.customer }, payment ?? undefined);
    }
    const details = {
      lines: await linesOfInvoice(this.scope, invoice, new Prices(this.scope, this.hints.prices)),
      customer: detailsOfCustomer(invoice.customer),
    };
    return { kind: 'purchase', purchase: await purchaseOfInvoice(this.scope, invoice, details, payment) };
  }

  private async fromSubscription(id: string, known: KnownParts): Promise<Reading> {
    return { kind: 'subscription', ...(await readSubscription(this.scope, id, known, this.hints)) };
  }

  private async sessionOfPayment(id: string): Promise<Stripe.Checkout.Session | undefined> {
    return id.startsWith('pi_')
      ? findSession(this.scope, { payment_intent: id, expand: ['data.line_items', 'data.customer'] })
      : undefined;
  }

  private async sessionOfFreeInvoice(invoice: Stripe.Invoice): Promise<Stripe.Checkout.Session | undefined> {
    return invoice.total === 0 ? this.sessionThatMade(invoice, 'invoice') : undefined;
  }

  // With no payment between them, only the customer leads back to the Checkout.
  private async sessionThatMade(
    made: Stripe.Invoice | Stripe.SetupIntent,
    field: 'invoice' | 'setup_intent',
  ): Promise<Stripe.Checkout.Session | undefined> {
    const customer = idOf(made.customer) ?? undefined;
    const created = { gte: made.created - SESSION_LIFETIME_SECONDS, lte: made.created + MADE_TOGETHER_SECONDS };
    const { api, options } = this.scope;
    for await (const session of api.checkout.sessions.list({ customer, created, limit: PAGE_SIZE }, options)) {
      if (idOf(session[field]) === made.id) return session;
    }
    return undefined;
  }
}

function nothing(why: string): Reading {
  return { kind: 'nothing', why };
}

export function metadataOf(reading: Reading): Record<string, string> {
  if (reading.kind === 'purchase') return reading.purchase.metadata;
  if (reading.kind === 'subscription')
    return { ...reading.subscription.checkout?.metadata, ...reading.subscription.metadata };
  return reading.kind === 'card' ? reading.card.metadata : {};
}
