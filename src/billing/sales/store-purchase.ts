import type { Config } from '../../platform/config/config.js';
import type { Sql } from '../../platform/database/database.js';
import { ORDER_METADATA_KEY } from '../../platform/stripe/fields.js';
import type { Recorded, SalesRecorded } from '../fulfilment/step-results.js';
import { afterPayment, mayPayRegistered } from '../orders/registered-order.js';
import { isStranger, matchSale } from './catalog.js';
import { findOwner } from './customers.js';
import { blankOrder, isWorthStoring, keptMatch, type OrderRecord, orderFromPurchase, type Prompt } from './order.js';
import { dropUnmatchedOrder, findOrder, findOrdersOfPurchase, type StoredOrder, writeOrder } from './order-table.js';
import { rememberLookupKeys } from './prices.js';
import type { Purchase } from './purchase.js';

/** One read of Stripe, on its way into the tables. A write throws `Overtaken` where a newer one has come between. */
export interface Storing {
  db: Sql;
  config: Config;
  prompt: Prompt;
  /** Taken before Stripe was read. */
  readVersion: number;
}

/** Stores a purchase as an order of its own, or as the payment of the registered order that it names. */
export async function storePurchase(storing: Storing, read: Purchase): Promise<SalesRecorded> {
  const { db, config, prompt } = storing;
  const purchase = { ...read, lines: read.lines.map(await rememberLookupKeys(db, read.lines)) };
  const { stored, base } = await storedOrderOf(db, purchase);
  const registered = stored?.registered ? stored : await orderNamedBy(db, config, purchase);
  if (registered && mayPayRegistered(stored, prompt))
    return { recorded: await payRegistered(storing, registered, purchase, stored?.registered ? undefined : stored) };

  const match = keptMatch(stored, prompt) ?? (await matchSale(config, purchase, stored?.lines));
  const ignored = match.unmatched?.reason === 'ignored';
  if (!isWorthStoring(purchase, match, stored))
    return { recorded: [], ignored, note: 'not paid, and it would give nothing here' };
  const owner = await findOwner(db, config, purchase, { match, stored, needed: purchase.state === 'collected' });
  const order = orderFromPurchase(base, purchase, { ...match, ...owner }, prompt);
  return { recorded: [await storeOrder(storing, order, stored, purchase)], ignored };
}

/** The purchase's order, if it is stored, and the row to build on either way. */
export async function storedOrderOf(db: Sql, purchase: Purchase): Promise<{ stored?: StoredOrder; base: OrderRecord }> {
  const found = await findOrdersOfPurchase(db, purchase);
  const isAnotherInvoice = ({ invoiceId }: OrderRecord): boolean =>
    invoiceId !== null && purchase.invoiceId !== null && invoiceId !== purchase.invoiceId;
  const [stored, ...others] = found.filter((order) => !isAnotherInvoice(order));
  // A payment seen before Stripe listed its Session or invoice has a row of its own.
  for (const other of others) await dropUnmatchedOrder(db, other.id);
  const paymentPart = Math.max(-1, ...found.filter(isAnotherInvoice).map((order) => order.paymentPart)) + 1;
  return { stored, base: stored ?? { ...blankOrder(purchase.id, purchase.amount, purchase.currency), paymentPart } };
}

export async function storeOrder(
  { db, readVersion }: Storing,
  order: OrderRecord,
  over: StoredOrder | undefined,
  { aftermath }: Purchase,
): Promise<Recorded> {
  await writeOrder(db, order, { over, readVersion, partial: !aftermath });
  return { kind: 'order', id: order.id, customerId: order.customerId };
}

async function payRegistered(
  storing: Storing,
  registered: StoredOrder,
  purchase: Purchase,
  storedAside: StoredOrder | undefined,
): Promise<Recorded[]> {
  const { order, setAside } = afterPayment(registered, purchase, storedAside, storing.prompt);
  if (order && !setAside && storedAside) await dropUnmatchedOrder(storing.db, storedAside.id);
  const recorded = order ? [await storeOrder(storing, order, registered, purchase)] : [];
  return setAside ? [await storeOrder(storing, setAside, storedAside, purchase)] : recorded;
}

async function orderNamedBy(db: Sql, config: Config, purchase: Purchase): Promise<StoredOrder | undefined> {
  const id = purchase.metadata[ORDER_METADATA_KEY];
  if (!id || isStranger(config, purchase.stripeAccount)) return undefined;
  const order = await findOrder(db, id);
  return order?.registered ? order : undefined;
}
