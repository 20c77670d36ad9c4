import type Stripe from 'stripe';
import { idOf } from '../../platform/stripe/fields.js';
import { expanded, PAGE_SIZE, type Scope } from '../../platform/stripe/scope.js';
import { addDays, earliest, fromUnix, timeOrNull } from '../../platform/values/time.js';
import type { BilledLine } from '../sales/catalog.js';
import type { Prices } from '../sales/prices.js';
import { isInFlight } from '../sales/purchase.js';
import { linesOfInvoice, paymentIdOf, retrieveInvoice } from '../sales/read-invoice.js';
import { readLastTry } from '../sales/read-payment.js';
import { closesThePast } from './invoice-standing.js';
import type { SubscriptionInvoice, SubscriptionState } from './subscription-state.js';

/** Why an invoice is uncollectible when Stripe gave up on it. For the other reasons the shop has waived it. */
const REASONS_FOR_GIVING_UP: unknown[] = ['max_payment_attempts', 'payment_not_received'];
const STATUSES_AFTER_FAILURE = ['past_due', 'unpaid'];
/** Invoices are large, and the last paid period is nearly always among the newest few. */
const RECENT_INVOICES = 10;

const PURPOSES: Record<string, SubscriptionInvoice['purpose']> = {
  subscription: 'period',
  subscription_create: 'period',
  subscription_cycle: 'period',
  subscription_update: 'change',
};

type Billing = Pick<SubscriptionState, 'invoices' | 'debts'>;

export function isFirstInvoice(invoice: Stripe.Invoice | null): boolean {
  return invoice?.billing_reason === 'subscription_create';
}

/** Reads as few of one subscription's invoices as its access depends on. */
export class InvoiceReader {
  /** Those that have been read, by id. */
  private readonly read = new Map<string, Stripe.Invoice>();
  private readonly lines = new Map<string, Promise<BilledLine[]>>();

  constructor(
    private readonly scope: Scope,
    private readonly subscription: Stripe.Subscription,
    private readonly prices: Prices,
    private readonly hasNothingOpen = false,
  ) {}

  /** At most one list for a renewal, unless the subscription `hadDebts`. */
  async readBilling(state: Omit<SubscriptionState, keyof Billing>, hadDebts: boolean): Promise<Billing> {
    const latest = expanded(this.subscription.latest_invoice);
    if (!latest) return { invoices: [], debts: [] };
    const periodStart = earliest(state.items.map((item) => item.period.start)) ?? state.startedAt;
    const closes = (invoice: SubscriptionInvoice): boolean => closesThePast(invoice, state, periodStart);
    const newest = await this.factsOf(latest);
    // What an ended subscription was paid matters only where Stripe ended it for not paying.
    if (isFirstInvoice(latest) || (state.endedAt && !state.endedForNonPayment))
      return { invoices: [newest], debts: [] };
    if (closes(newest)) return { invoices: [newest], debts: await this.debtsAmong(await this.listOpen(), [newest]) };

    const invoices: SubscriptionInvoice[] = [];
    const listing = this.list({ limit: RECENT_INVOICES });
    for await (const invoice of listing) {
      const isUnchanged = invoice.id === latest.id && invoice.status === latest.status;
      const facts = isUnchanged ? newest : await this.factsOf(invoice);
      invoices.push(facts);
      if (closes(facts)) break;
    }
    // A renewal's draft is read again within the hour, when it is paid, and older debts can wait for that.
    const { data: recent, has_more: hasOlder } = await listing;
    const looksFurther = hasOlder && (hadDebts || newest.status !== 'draft');
    return { invoices, debts: await this.debtsAmong(looksFurther ? await this.listOpen() : recent, invoices) };
  }

  async get(invoice: Stripe.Invoice | string): Promise<Stripe.Invoice> {
    const id = idOf(invoice) ?? '';
    const found = this.read.get(id) ?? (typeof invoice === 'string' ? await retrieveInvoice(this.scope, id) : invoice);
    this.read.set(id, found);
    return found;
  }

  /** The paid ones among those read, oldest first. */
  paid(): Stripe.Invoice[] {
    const paid = [...this.read.values()].filter((invoice) => invoice.status === 'paid');
    return paid.reverse().sort((first, second) => first.created - second.created);
  }

  linesOf(invoice: Stripe.Invoice): Promise<BilledLine[]> {
    const lines = this.lines.get(invoice.id) ?? linesOfInvoice(this.scope, invoice, this.prices);
    this.lines.set(invoice.id, lines);
    return lines;
  }

  private list(filter: Stripe.InvoiceListParams): Stripe.ApiListPromise<Stripe.Invoice> {
    const { api, options } = this.scope;
    return api.invoices.list({ ...filter, subscription: this.subscription.id, expand: ['data.payments'] }, options);
  }

  private async listOpen(): Promise<Stripe.Invoice[]> {
    return this.hasNothingOpen ? [] : Array.fromAsync(this.list({ status: 'open', limit: PAGE_SIZE }));
  }

  // An old debt bears on no access, so its lines are not read.
  private debtsAmong(listed: Stripe.Invoice[], invoices: SubscriptionInvoice[]): Promise<SubscriptionInvoice[]> {
    const oldest = this.read.get(invoices.at(-1)?.id ?? '')?.created ?? 0;
    const older = listed.filter(
      ({ id, status, created }) =>
        status === 'open' && created <= oldest && !invoices.some((invoice) => invoice.id === id),
    );
    return Promise.all(older.map(async (invoice) => this.invoiceOf(invoice, await this.collectionOf(invoice), [])));
  }

  private async factsOf(invoice: Stripe.Invoice): Promise<SubscriptionInvoice> {
    this.read.set(invoice.id, invoice);
    return this.invoiceOf(invoice, await this.collectionOf(invoice), await this.linesOf(invoice));
  }

  private async collectionOf(invoice: Stripe.Invoice): Promise<SubscriptionInvoice['collection']> {
    const { status, attempt_count: attempts, payments } = invoice;
    if (status === 'paid' || status === 'draft') return 'untried';
    const soFar = attempts > 0 ? 'failed' : 'untried';
    if (status === 'uncollectible')
      return REASONS_FOR_GIVING_UP.includes(invoice.status_details?.uncollectible?.reason) ? 'given up' : soFar;
    // The PaymentIntent with which Stripe itself collects the invoice.
    const intentId = idOf(payments?.data.find((payment) => payment.is_default)?.payment.payment_intent);
    if (!intentId || (status === 'void' && !invoice.attempted)) return soFar;
    const { state, debitFailed } = await readLastTry(this.scope, intentId);
    if (status === 'void') return debitFailed ? 'debit failed' : soFar;
    if (state === 'awaiting') return soFar;
    // A debit that follows a failure earns no more time. A single attempt may be the debit itself, so the status tells.
    const isRetry = attempts > (STATUSES_AFTER_FAILURE.includes(this.subscription.status) ? 0 : 1);
    return (isInFlight(state) || state === 'collected') && !isRetry ? 'under way' : 'failed';
  }

  private invoiceOf(
    invoice: Stripe.Invoice,
    collection: SubscriptionInvoice['collection'],
    lines: BilledLine[],
  ): SubscriptionInvoice {
    const status = (invoice.status ?? 'draft') as SubscriptionInvoice['status'];
    const { days_until_due: daysUntilDue } = this.subscription;
    const createdAt = fromUnix(invoice.created);
    const hold = invoice.last_finalization_error
      ? 'by an error'
      : invoice.auto_advance === false
        ? 'by the shop'
        : null;
    return {
      id: invoice.id,
      status,
      collection,
      lines,
      purpose: PURPOSES[invoice.billing_reason ?? ''] ?? 'other',
      held: status === 'draft' ? hold : null,
      // A draft that is to be sent may have no due date yet.
      dueAt: timeOrNull(invoice.due_date) ?? addDays(createdAt, status === 'draft' ? (daysUntilDue ?? 0) : 0),
      hasDueDate: invoice.due_date !== null,
      isOfPendingUpdate: false,
      chargedBack: false,
      refunded: false,
      amount: status === 'void' ? invoice.amount_due : invoice.amount_remaining,
      currency: invoice.currency,
      payUrl: status === 'void' ? null : (invoice.hosted_invoice_url ?? null),
      paymentIds: (invoice.payments?.data ?? []).flatMap((payment) => paymentIdOf(payment) ?? []),
    };
  }
}
