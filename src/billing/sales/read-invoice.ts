import type Stripe from 'stripe';
import type { LineItem } from '../../platform/public-types.js';
import { idOf } from '../../platform/stripe/fields.js';
import { PAGE_SIZE, type Scope, wholeList } from '../../platform/stripe/scope.js';
import { distinct, sumOf } from '../../platform/values/lists.js';
import { fromUnix } from '../../platform/values/time.js';
import type { BilledLine, PriceInterval } from './catalog.js';
import { lineOf, type Prices } from './prices.js';
import { type Aftermath, type Purchase, refundedAmount } from './purchase.js';
import { type detailsOfCustomer, readPayment } from './read-payment.js';

export function retrieveInvoice({ api, options }: Scope, id: string): Promise<Stripe.Invoice> {
  return api.invoices.retrieve(id, { expand: ['payments', 'customer'] }, options);
}

export function subscriptionIdOf(invoice: Stripe.Invoice): string | null {
  // An invoice made by hand takes in waiting prorations, and then only its lines name the subscription.
  const [named, ...others] = distinct(invoice.lines.data.map((line) => idOf(detailsOf(line)?.subscription)));
  return idOf(invoice.parent?.subscription_details?.subscription) ?? (named && others.length === 0 ? named : null);
}

function detailsOf({
  parent,
}: Stripe.InvoiceLineItem):
  | Stripe.InvoiceLineItem.Parent.InvoiceItemDetails
  | Stripe.InvoiceLineItem.Parent.SubscriptionItemDetails
  | null {
  return parent?.subscription_item_details ?? parent?.invoice_item_details ?? null;
}

/** A payment does not name the invoices that it pays. Oldest first. */
export async function findInvoiceIds({ api, options }: Scope, intentId: string): Promise<string[]> {
  const payment = { type: 'payment_intent', payment_intent: intentId } as const;
  const listed = await Array.fromAsync(api.invoicePayments.list({ payment, limit: PAGE_SIZE }, options));
  return distinct(listed.reverse().map((each) => idOf(each.invoice)));
}

export function paymentIdOf({ payment }: Stripe.InvoicePayment): string | null {
  return idOf(payment.payment_intent) ?? idOf(payment.charge);
}

/** The payments that paid an invoice, oldest first. Credit and money from outside Stripe are not among them. */
export async function paymentsOf(scope: Scope, invoice: Stripe.Invoice): Promise<{ id: string; amount: number }[]> {
  const payments = await wholeList(invoice.payments, () =>
    scope.api.invoicePayments.list({ invoice: invoice.id, limit: PAGE_SIZE }, scope.options),
  );
  return payments.toReversed().flatMap((payment) => {
    const id = paymentIdOf(payment);
    return payment.status === 'paid' && id ? [{ id, amount: payment.amount_paid ?? 0 }] : [];
  });
}

/** A paid invoice. Its refunds and disputes are known only where one of its payments has been `read`, or all are to be. */
export async function purchaseOfInvoice(
  scope: Scope,
  invoice: Stripe.Invoice,
  { lines, customer }: { lines: BilledLine[]; customer: ReturnType<typeof detailsOfCustomer> },
  read: Purchase | 'payments' | null,
): Promise<Purchase> {
  const payments = await paymentsOf(scope, invoice);
  const readPayments =
    read &&
    (await Promise.all(
      payments.map(({ id }) => (read !== 'payments' && id === read.id ? read : readPayment(scope, id))),
    ));
  const taxOf = (behavior: string): number =>
    sumOf((invoice.total_taxes ?? []).filter((tax) => tax.tax_behavior === behavior));
  return {
    id: invoice.id,
    invoiceId: invoice.id,
    sessionId: null,
    paymentId: payments[0]?.id ?? null,
    chargeId: readPayments?.[0]?.chargeId ?? null,
    // A downgrade's invoice has a negative total, which becomes credit.
    amount: Math.max(0, invoice.total),
    currency: invoice.currency,
    discount: sumOf(invoice.total_discount_amounts ?? []),
    shipping: invoice.amount_shipping ?? 0,
    tax: taxOf('exclusive'),
    taxIncluded: taxOf('inclusive'),
    lines,
    billingReason: invoice.billing_reason,
    metadata: { ...invoice.parent?.subscription_details?.metadata, ...invoice.metadata },
    clientReferenceId: null,
    ...customer,
    email: invoice.customer_email,
    name: invoice.customer_name,
    stripeAccount: scope.stripeAccount,
    state: 'collected',
    // What was due is the total with the customer's balance applied. Money from outside Stripe may have paid it.
    collected: Math.max(sumOf(payments), invoice.amount_due),
    presentment: (readPayments?.length === 1 && readPayments[0]?.presentment) || null,
    managedPayments: readPayments?.[0]?.managedPayments ?? false,
    failure: null,
    buyerHasLeft: true,
    createdAt: fromUnix(invoice.created),
    paidAt: fromUnix(invoice.status_transitions.paid_at ?? invoice.created),
    aftermath: readPayments && aftermathOf(readPayments, payments),
  };
}

// Stripe does not say which of a payment's invoices a refund is for, so each takes its share.
function aftermathOf(payments: Purchase[], parts: { amount: number }[]): Aftermath {
  const shares = payments.map(({ aftermath, collected }, index) => {
    const share = Math.min(1, (parts[index]?.amount ?? 0) / collected || 1);
    return { amount: Math.round(share * refundedAmount(aftermath?.refunds ?? [])) };
  });
  return {
    refunds: payments.flatMap((payment) => payment.aftermath?.refunds ?? []),
    disputes: payments.flatMap((payment) => payment.aftermath?.disputes ?? []),
    refundedShare: sumOf(shares),
  };
}

export async function linesOfInvoice(scope: Scope, invoice: Stripe.Invoice, prices: Prices): Promise<BilledLine[]> {
  const items = await wholeList(invoice.lines, () =>
    scope.api.invoices.listLineItems(invoice.id, { limit: PAGE_SIZE }, scope.options),
  );
  return Promise.all(
    items.map(async (item) => {
      const priceId = idOf(item.pricing?.price_details?.price);
      const price = priceId ? await prices.get(priceId) : null;
      return {
        ...lineOf(price, item.description, item.quantity, item.amount),
        ...billingOf(item),
        interval: intervalOf(price),
      };
    }),
  );
}

function intervalOf(price: Stripe.Price | null): PriceInterval | undefined {
  const { interval: unit, interval_count: count = 1, usage_type: usage } = price?.recurring ?? {};
  return unit && usage !== 'metered' ? { unit, count } : undefined;
}

function billingOf(line: Stripe.InvoiceLineItem): Omit<BilledLine, keyof LineItem> {
  const itemId = line.parent?.subscription_item_details?.subscription_item;
  const details = detailsOf(line);
  const isCredit = line.amount < 0 || Boolean(details?.proration_details?.credited_items);
  return {
    itemId,
    billedAs: itemId || details?.proration || isCredit ? 'plan' : undefined,
    period: { start: fromUnix(line.period.start), end: fromUnix(line.period.end) },
    proration: details?.proration ? (isCredit ? 'credit' : 'charge') : undefined,
  };
}
