import type { Sql } from '../../platform/database/database.js';
import { presentTime } from '../../platform/database/server.js';
import { later } from '../../platform/values/time.js';
import type { Recorded, SalesRecorded } from '../fulfilment/step-results.js';
import { matchSale } from '../sales/catalog.js';
import { findOwner } from '../sales/customers.js';
import { isFullyRefunded, keptMatch } from '../sales/order.js';
import { type InvoiceOrder, ordersOfInvoices } from '../sales/order-table.js';
import { rememberLookupKeys } from '../sales/prices.js';
import { holdsMoneyBack } from '../sales/purchase.js';
import { type Storing, storedOrderOf, storeOrder } from '../sales/store-purchase.js';
import { matchInvoice } from './invoice-lines.js';
import { DEFAULT_GRACE_DAYS, paidAccess } from './paid-access.js';
import type { SubscriptionReading } from './read-subscription.js';
import { orderOfInvoice, type SubscriptionRecord, saleOfSubscription, subscriptionFromState } from './subscription.js';
import type { SubscriptionInvoice } from './subscription-state.js';
import { findSubscription, writeSubscription } from './subscription-table.js';

/** Stores a subscription with the access that its invoices give, and an order for each of them that is paid. */
export async function storeSubscription(storing: Storing, reading: SubscriptionReading): Promise<SalesRecorded> {
  const { db, config, prompt, readVersion } = storing;
  const stored = await findSubscription(db, reading.subscription.id);
  const orders = await ordersOfInvoices(
    db,
    reading.paidInvoices.map((invoice) => invoice.id),
  );
  const { subscription: state, paidInvoices } = await withStoredFacts(db, reading, stored, orders);
  // Under a test clock, events are dated by that.
  const now = later(await presentTime(db), prompt.createdAt);
  const access = paidAccess(state, config.graceDays ?? DEFAULT_GRACE_DAYS, now);
  const sale = saleOfSubscription(state, access, stored);
  const earlier = [...(stored?.lines ?? []), ...(stored?.access ?? [])];
  const match = await matchSale(config, sale, earlier);
  const needed = state.endedAt === null || paidInvoices.length > 0;
  const owner = await findOwner(db, config, sale, { match, stored, needed });
  const subscription = subscriptionFromState(stored, state, access, { ...match, ...owner });

  const recorded: Recorded[] = [{ kind: 'subscription', id: state.id, customerId: state.customerId }];
  for (const invoice of paidInvoices) {
    const isDoneWith = orders.get(invoice.id)?.entitled && !reading.namedInvoiceIds.includes(invoice.id);
    if (isDoneWith && !invoice.aftermath) continue;
    const { stored: before, base } = await storedOrderOf(db, invoice);
    const lines =
      keptMatch(before, prompt)?.lines ?? (await matchInvoice(config, invoice, state, [...match.lines, ...earlier]));
    recorded.push(
      await storeOrder(storing, orderOfInvoice(base, invoice, lines, subscription, prompt), before, invoice),
    );
  }
  // Last, so that a read which has missed one of these orders' chargebacks is overtaken.
  await writeSubscription(db, subscription, { over: stored, readVersion });
  return { recorded, ignored: match.unmatched?.reason === 'ignored' };
}

/** Adds what a read of the subscription does not show: moved lookup keys, lapsed updates, chargebacks and refunds. */
async function withStoredFacts(
  db: Sql,
  reading: SubscriptionReading,
  stored: SubscriptionRecord | undefined,
  orders: Map<string, InvoiceOrder>,
): Promise<SubscriptionReading> {
  const { subscription, paidInvoices } = reading;
  const billed = [...subscription.invoices, ...paidInvoices].flatMap((invoice) => invoice.lines);
  const withKey = await rememberLookupKeys(db, [...billed, ...subscription.items]);
  const takenBack = (id: string): Pick<SubscriptionInvoice, 'chargedBack' | 'refunded'> => {
    const { aftermath, collected = 0 } = paidInvoices.find((invoice) => invoice.id === id) ?? {};
    const order = orders.get(id);
    return {
      chargedBack: (aftermath ?? order)?.disputes.some(holdsMoneyBack) ?? false,
      refunded: isFullyRefunded({ collected, amountRefunded: aftermath?.refundedShare ?? order?.amountRefunded ?? 0 }),
    };
  };
  return {
    ...reading,
    paidInvoices: paidInvoices.map((invoice) => ({ ...invoice, lines: invoice.lines.map(withKey) })),
    subscription: {
      ...subscription,
      items: subscription.items.map(withKey),
      invoices: subscription.invoices.map((invoice) => ({
        ...invoice,
        lines: invoice.lines.map(withKey),
        isOfPendingUpdate: invoice.isOfPendingUpdate || Boolean(stored?.pendingUpdateInvoiceIds.includes(invoice.id)),
        ...takenBack(invoice.id),
      })),
    },
  };
}
