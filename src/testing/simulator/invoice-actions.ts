import type Stripe from 'stripe';
import { resolveBasket } from './model/catalog.js';
import { collect, followInvoice } from './model/collection.js';
import { ensureCustomer } from './model/customers.js';
import { latestCharge } from './model/intents.js';
import { payInvoice, payTogether, unpaidInvoice, writeOff } from './model/invoice-closing.js';
import { draftInvoice, finalizeInvoice, intentOfInvoice } from './model/invoices.js';
import type { Behaviour, InvoiceOptions, InvoicePaymentWay } from './options.js';
import { PaymentActions, type Target } from './payment-actions.js';
import { invalid } from './state/errors.js';
import type { WithEvents } from './state/world.js';

/** An invoice after an action, its payment if it has one, and the events. */
export type InvoiceChange = WithEvents<{
  invoice: Stripe.Invoice;
  paymentIntent?: Stripe.PaymentIntent;
  charge?: Stripe.Charge;
}>;
/** Several invoices, the one payment that paid them, and the events. */
export type JointPayment = WithEvents<{
  invoices: Stripe.Invoice[];
  paymentIntent: Stripe.PaymentIntent;
  charge: Stripe.Charge;
}>;

type InvoiceTarget = Target<'invoice' | 'subscription'>;

function fieldOf(target: InvoiceTarget): 'invoice' | 'subscription' {
  return typeof target === 'object' && 'subscription' in target && target.subscription ? 'subscription' : 'invoice';
}

/** What happens to invoices, a subscription's or not. */
export class InvoiceActions extends PaymentActions {
  /** From now on, automatic charges of this customer's invoices fail. A subscription stands for its customer. */
  failRenewals(customer: Target<'customer'>, declineCode: Behaviour = 'insufficient_funds'): void {
    this.noteOnCustomer(customer, { behaviour: declineCode });
  }

  /** From now on they succeed, starting with the next retry. */
  succeedRenewals(customer: Target<'customer'>): void {
    this.failRenewals(customer, 'succeeds');
  }

  /** From now on, this customer's renewals cannot be finalized, and stay drafts. */
  failFinalization(customer: Target<'customer'>, code = 'customer_tax_location_invalid'): void {
    this.noteOnCustomer(customer, { finalizationError: code });
  }

  /** From now on they can. Those that failed wait for `finalizeInvoice`. */
  succeedFinalization(customer: Target<'customer'>): void {
    this.noteOnCustomer(customer, { finalizationError: undefined });
  }

  /** An invoice with no subscription or Session, paid by card unless `paid` says otherwise. */
  invoice(options: InvoiceOptions = {}): InvoiceChange {
    const { world } = this;
    return this.create(options, () => {
      const bill = {
        customer: ensureCustomer(world, options),
        lines: resolveBasket(world, options, false),
        metadata: options.metadata,
      };
      const open = finalizeInvoice(world, draftInvoice(world, { ...bill, adjustments: options, reason: 'manual' }));
      const { paid = 'card' } = options;
      return this.describeInvoice(paid && open.status === 'open' ? payInvoice(world, open, paid) : open);
    });
  }

  /** Pays a draft or open invoice; given a subscription or a result that holds one, its latest invoice. */
  payInvoice(invoice: InvoiceTarget, way: InvoicePaymentWay = 'card'): InvoiceChange {
    return this.changeInvoice(invoice, (id) => payInvoice(this.world, id, way));
  }

  /** One card payment pays several open invoices of one customer. */
  payInvoices(invoices: [Target<'invoice'>, ...Target<'invoice'>[]]): JointPayment {
    const ids = invoices.map((invoice) => this.change('invoice', invoice, (id) => ({ id })).id);
    return this.change('invoice', invoices[0], () => {
      const paid = payTogether(this.world, ids);
      for (const invoice of paid.invoices) followInvoice(this.world, invoice);
      return { ...paid, charge: latestCharge(this.world, paid.paymentIntent) as Stripe.Charge };
    });
  }

  /** Finalizes a subscription's draft, and charges or sends it. It is named as for `payInvoice`. */
  finalizeInvoice(invoice: InvoiceTarget): InvoiceChange {
    return this.change(fieldOf(invoice), invoice, (id) => {
      const draft = this.invoiceNamed(id);
      if (draft.status !== 'draft') throw invalid(`Invoice ${draft.id} is already finalized.`);
      collect(this.world, this.world.store.update(unpaidInvoice(this.world, draft), { auto_advance: true }));
      return this.describeInvoice(this.invoiceNamed(draft.id));
    });
  }

  /** Voids an unpaid invoice, or marks it uncollectible. It is named as for `payInvoice`. */
  writeOffInvoice(invoice: InvoiceTarget, status: 'void' | 'uncollectible' = 'void'): InvoiceChange {
    return this.changeInvoice(invoice, (id) => writeOff(this.world, unpaidInvoice(this.world, id), status));
  }

  private changeInvoice(target: InvoiceTarget, work: (id: string) => Stripe.Invoice): InvoiceChange {
    return this.change(fieldOf(target), target, (id) => {
      const invoice = work(this.invoiceNamed(id).id);
      followInvoice(this.world, invoice);
      return this.describeInvoice(invoice);
    });
  }

  private invoiceNamed(id: string): Stripe.Invoice {
    return this.world.store.get('invoice', this.world.store.find('subscription', id)?.latest_invoice ?? id);
  }

  private noteOnCustomer(
    target: Target<'customer'>,
    notes: { behaviour?: Behaviour; finalizationError?: string },
  ): void {
    this.change('customer', target, (id) => {
      const { store } = this.world;
      return Object.assign(store.notes(store.get('customer', store.find('subscription', id)?.customer ?? id)), notes);
    });
  }

  private describeInvoice(invoice: Stripe.Invoice): Omit<InvoiceChange, 'events'> {
    const paymentIntent = intentOfInvoice(this.world, invoice);
    return { invoice, paymentIntent, charge: latestCharge(this.world, paymentIntent) };
  }
}
