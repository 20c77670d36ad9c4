import { DateTime } from 'luxon';
import type Stripe from 'stripe';
import type { Line } from '../options.js';
import { invalid } from '../state/errors.js';
import type { World } from '../state/world.js';
import { isMetered } from './catalog.js';
import { itemNamed, itemsOf } from './subscription-items.js';

type Item = Stripe.SubscriptionItem;

function nameOf(world: World, { price }: Item): string {
  return world.store.find('product', price.product)?.name ?? price.id;
}

/** The invoice line for an item's present period, or for a share of its price. */
export function lineOfItem(world: World, item: Item, share = 1): Line {
  const { price, quantity = 0 } = item;
  return {
    price,
    quantity,
    subtotal: Math.round((price.unit_amount ?? 0) * quantity * share),
    description: `${quantity} × ${nameOf(world, item)}`,
    period: { start: item.current_period_start, end: item.current_period_end },
    subscriptionItem: item.id,
  };
}

/** The lines that bill a new period in advance. As in Stripe, the newest item is first. */
export function periodLines(world: World, items: Item[]): Line[] {
  const licensed = items.filter((item) => !isMetered(item.price));
  return licensed.sort((a, b) => b.created - a.created).map((item) => lineOfItem(world, item));
}

export function reportUsage(world: World, subscription: Stripe.Subscription, units: number, name?: string): void {
  const metered = itemsOf(world, subscription).filter((item) => isMetered(item.price));
  const item = name ? itemNamed(world, subscription, name) : metered[0];
  if (!item || !metered.includes(item)) throw invalid('Usage can only be reported for a metered item.');
  const notes = world.store.notes(subscription);
  notes.usage = { ...notes.usage, [item.id]: (notes.usage?.[item.id] ?? 0) + units };
}

/** The lines that bill the metered ones of these items in arrears, up to now. Their counts start again. */
export function takeUsage(world: World, subscription: Stripe.Subscription, items: Item[]): Line[] {
  const { usage = {} } = world.store.notes(subscription);
  const share = subscription.status === 'trialing' ? 0 : 1;
  return items
    .filter((item) => isMetered(item.price))
    .map((item) => {
      const used = { ...item, quantity: usage[item.id] ?? 0, current_period_end: world.now() };
      delete usage[item.id];
      return lineOfItem(world, used, share);
    });
}

function proration(world: World, item: Item, sign: 1 | -1, now: number): Line {
  const { current_period_start: start, current_period_end: end, quantity } = item;
  const what = `${quantity === 1 ? '' : `${quantity} × `}${nameOf(world, item)}`;
  const date = DateTime.fromSeconds(now, { zone: 'utc', locale: 'en-US' }).toFormat('dd LLL yyyy');
  return {
    ...lineOfItem(world, item, (sign * Math.max(end - now, 0)) / (end - start)),
    description: `${sign > 0 ? 'Remaining' : 'Unused'} time on ${what} after ${date}`,
    period: { start: now, end },
    proration: true,
  };
}

/** The charge for what is left of an item's period. */
export function remainingTime(world: World, item: Item, at: number): Line {
  return proration(world, item, 1, at);
}

/** The latest line that billed the item for the present moment. A pending update's invoice bills a change not yet made. */
function debitOf(world: World, subscription: Stripe.Subscription, item: Item): Line['credits'] {
  const pendingInvoice = subscription.pending_update && world.store.notes(subscription).pendingInvoice;
  const isDebit = (line: Stripe.InvoiceLineItem): boolean =>
    line.parent?.subscription_item_details?.subscription_item === item.id &&
    line.amount >= 0 &&
    line.period.end > world.now();
  const debit = world.store
    .list('invoice', 'subscription', item.subscription)
    .filter((invoice) => invoice.status !== 'void' && invoice.id !== pendingInvoice)
    .flatMap((invoice) => world.store.notes(invoice).invoiceLines ?? [])
    .findLast(isDebit);
  return debit && { invoice: debit.invoice as string, invoice_line_items: [debit.id] };
}

/** The credit for what is left of an item's period. Flexible mode gives none for time that was never billed. */
export function unusedTime(world: World, subscription: Stripe.Subscription, item: Item, at: number): Line[] {
  const { unbilled = [] } = world.store.notes(subscription);
  // A debit that waits for the next invoice is not a line yet, so there is nothing to name.
  if (unbilled.some((line) => line.subscriptionItem === item.id)) return [proration(world, item, -1, at)];
  const credits = debitOf(world, subscription, item);
  return credits || subscription.billing_mode.type === 'classic'
    ? [{ ...proration(world, item, -1, at), credits }]
    : [];
}
