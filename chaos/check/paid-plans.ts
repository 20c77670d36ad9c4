// What a subscription of one item gives, by its invoices alone. The items that Stripe shows may never have been paid for.
import type Stripe from 'stripe';
import { creditsOf, type Item } from './catalog.js';
import { sum } from './lists.js';
import { refundedShare, type Sale } from './sales.js';

const GRACE_SECONDS = 7 * 86_400;
const RUNNING = ['active', 'past_due'];

/** With a sale if it has been paid. */
export interface Bill {
  invoice: Stripe.Invoice;
  sale?: Sale;
}

/** What one account's sales give of the shop's one credit. */
export interface CreditSupply {
  /** Before any refund, chargeback or change took some back. No account can ever have had more. */
  sold: number;
  /** What stands now. Spending beyond it is debt. */
  granted: number;
  /** What the refunds of a plan take from that, as far as it is unspent. */
  refundable: number;
}

export function itemOf({ pricing, quantity }: Stripe.InvoiceLineItem): Item {
  return { price: pricing?.price_details?.price as string, quantity: quantity ?? 1 };
}

/** The line that charges for time, where a change's invoice also credits unused time. */
export function chargeLine({ lines }: Stripe.Invoice): Stripe.InvoiceLineItem {
  return lines.data.find(({ amount }) => amount > 0) as Stripe.InvoiceLineItem;
}

export function isChange({ billing_reason }: Stripe.Invoice): boolean {
  return billing_reason === 'subscription_update';
}

function stands({ sale }: Bill): boolean {
  return sale !== undefined && sale.status !== 'disputed';
}

/** The plan that gives access now, if any. The bills come oldest first, and `now` is in Unix seconds. */
export function planPaidFor({ status }: Stripe.Subscription, bills: Bill[], now: number): Item | undefined {
  const periods = bills.filter(({ invoice }) => !isChange(invoice));
  const lastPaid = periods.findLast(({ sale }) => sale);
  if (!RUNNING.includes(status) || !lastPaid || !stands(lastPaid)) return undefined;
  const line = chargeLine((bills.findLast(stands) ?? lastPaid).invoice);
  const graceFrom = periods[periods.indexOf(lastPaid) + 1]?.invoice.created ?? line.period.end;
  return now < graceFrom + GRACE_SECONDS ? itemOf(line) : undefined;
}

/** The credits of the present period: each paid line's allowance, by the share of the period that it covers. */
export function allowancePaidFor({ items }: Stripe.Subscription, bills: Bill[]): CreditSupply {
  const { current_period_start: start, current_period_end: end } = items.data[0] as Stripe.SubscriptionItem;
  const standing = bills.filter(stands);
  const linesOf = (some: Bill[]): Stripe.InvoiceLineItem[] =>
    some.flatMap(({ invoice }) => invoice.lines.data).filter(({ period }) => period.end === end);
  // Unused time gives back only what was granted for it.
  const counts = ({ amount, parent }: Stripe.InvoiceLineItem): boolean => {
    const credited = parent?.subscription_item_details?.proration_details?.credited_items?.invoice;
    return amount > 0 || standing.some(({ invoice }) => invoice.id === credited);
  };
  const creditsIn = (lines: Stripe.InvoiceLineItem[]): number =>
    Math.floor(
      sum(lines, (line) => Math.sign(line.amount) * creditsOf(itemOf(line)) * (end - line.period.start)) /
        (end - start),
    );
  const givenBy = (some: Bill[]): number => creditsIn(linesOf(some).filter(counts));
  return {
    sold: creditsIn(linesOf(bills.filter(({ sale }) => sale)).filter(({ amount }) => amount > 0)),
    granted: givenBy(standing),
    refundable: sum(standing, (bill) => refundedShare(bill.sale as Sale, givenBy([bill]))),
  };
}
