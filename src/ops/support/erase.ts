import { moveCredits } from '../../billing/credits/move-credits.js';
import { stopTopUps } from '../../billing/credits/top-up.js';
import { dropPayloadsMatching } from '../../ledger/payloads.js';
import type { Database, Sql, Transaction } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { distinct } from '../../platform/values/lists.js';
import { escapeRegExp } from '../../platform/values/text.js';
import { type ListedEvent, searchEvents, stuckEventsMentioning } from './event-list.js';
import { type FoundOrder, type FoundSubscription, searchOrders, searchSubscriptions } from './history-queries.js';
import { recordAction } from './manual-actions.js';
import { eventKeysOf, searchKeysOf, stripeIdsOfSales } from './search-keys.js';

const MAX_EVENTS = 1_000_000;

/** All that is stored about one buyer. */
interface Buyer {
  address: string | null;
  /** The accounts that were named, and not those that an address merely bought for. */
  accountIds: string[];
  customerIds: string[];
  orders: FoundOrder[];
  subscriptions: FoundSubscription[];
  events: ListedEvent[];
}

/** By address, account id or Stripe customer id. The other sales of the same Stripe customers are the buyer's too. */
export async function findBuyer(sql: Sql, typed: string): Promise<Buyer> {
  const { term, ...keys } = searchKeysOf(typed);
  const { address } = keys;
  const named = { ...keys, ids: term.startsWith('cus_') ? [term] : [] };
  const first = [...(await searchOrders(sql, named, null)), ...(await searchSubscriptions(sql, named, null))];
  const customerIds = distinct([...named.ids, ...first.map((sale) => sale.customerId)]);
  const accountIds = distinct([...keys.accountIds, ...first.filter(isOwnedByItsAddress).map((sale) => sale.accountId)]);
  const orders = await searchOrders(sql, { address, accountIds, ids: customerIds }, null);
  const subscriptions = await searchSubscriptions(sql, { address, accountIds, ids: customerIds }, null);
  const filed = eventKeysOf(orders, subscriptions);
  const mentions = address ? await stuckEventsMentioning(sql, address, MAX_EVENTS) : [];
  const eventIds = [...filed.eventIds, ...mentions.map((event) => event.eventId)];
  const groupKeys = [...filed.groupKeys, ...customerIds];
  const events = await searchEvents(sql, { ...filed, eventIds, groupKeys, accountIds }, MAX_EVENTS);
  // An address or customer with no order may still be in payloads, and in Stripe for a backfill to find.
  if (!address && customerIds.length + orders.length + events.length === 0) {
    throw new PaidonceError('not_found', `There is no account ${term}. Give an address, an account id or a cus_ id.`);
  }
  return { address, accountIds, customerIds, orders, subscriptions, events };
}

/** Removes a buyer's personal data for good, and counts the payloads dropped. Ids, amounts and statuses stay. */
export async function eraseBuyer(db: Database, buyer: Buyer, by: { reason?: string; actor: string }): Promise<number> {
  const { orders, subscriptions, events } = buyer;
  const sales = [...orders, ...subscriptions];
  const stripeIds = distinct([
    ...buyer.customerIds,
    ...stripeIdsOfSales(orders, subscriptions),
    ...events.map((each) => each.objectId),
  ]);
  const addresses = distinct([buyer.address, ...sales.map((sale) => sale.email)]);

  // First, so that nothing comes back meanwhile. The rows go last, so that a run cut short can be repeated.
  await recordErasure(db, [
    ...stripeIds,
    ...orders.map((order) => `order:${order.id}`),
    ...buyer.accountIds.map((id) => `account:${id}`),
  ]);
  const dropped = await dropPayloadsMatching(db, `"${anyOf([...stripeIds, ...addresses])}"`);
  await db.transaction(async (sql) => {
    const ids = (rows: { id: string }[]): string[] => rows.map((row) => row.id);
    await blankSales(
      sql,
      ids(orders),
      ids(subscriptions),
      events.map((event) => event.eventId),
    );
    await stopTopUps(sql, buyer.customerIds);
    await recordAction(sql, { action: 'erase', accountId: sales[0]?.accountId ?? null, ...by });
    await renameAccounts(
      sql,
      buyer.accountIds.filter((id) => id.includes('@')),
    );
    if (addresses.length > 0) await blankNotes(sql, `(?<![\\w.+-])${anyOf(addresses)}`);
  });
  return dropped;
}

function isOwnedByItsAddress({ accountId, email }: FoundOrder | FoundSubscription): boolean {
  return Boolean(email) && searchKeysOf(accountId ?? '').address?.toLowerCase() === email?.toLowerCase();
}

function anyOf(texts: string[]): string {
  return `(?:${texts.map(escapeRegExp).join('|') || '(?!)'})`;
}

// The triggers in the schema do the blanking, now and on every later write. Here they are told whom to blank.

/** Notes whom to forget, as hashes. Orders and accounts are named `order:<id>` and `account:<id>`. */
async function recordErasure(sql: Sql, names: string[]): Promise<void> {
  await sql.query(
    `insert into paidonce.erasures (key) select distinct paidonce.erasure_key(name) from unnest($1::text[]) name
     on conflict (key) do update set erased_at = excluded.erased_at`,
    [names],
  );
}

/** Blanks orders and subscriptions and their mails, and drops what would otherwise keep a copy for ever. */
async function blankSales(
  sql: Transaction,
  orderIds: string[],
  subscriptionIds: string[],
  eventIds: string[],
): Promise<void> {
  const touch = `set email = null, moved_from = case when moved_from not like '%@%' then moved_from end,
    stamp = nextval('paidonce.stamps') where id = any ($1)`;
  await sql.query(`update paidonce.subscriptions ${touch}`, [subscriptionIds]);
  await sql.query(`update paidonce.orders ${touch}`, [orderIds]);
  // The state before a change may name the account by its address.
  await sql.query('update paidonce.orders set changed_from = null where id = any ($1)', [orderIds]);
  const sourceIds = [...orderIds, ...subscriptionIds];
  await sql.query(
    `update paidonce.effects f set status = 'skipped', note = 'buyer erased', facts = null, done_at = now()
     where status = 'owed' and (source_id = any ($1) or event_id = any ($2)) and (kind = 'mail' or kind = 'hook'
       and exists (select from paidonce.stripe_events e where e.event_id = f.event_id and e.status = 'terminated'))`,
    [sourceIds, eventIds],
  );
  await sql.query('update paidonce.effects set recipient = null where source_id = any ($1)', [sourceIds]);
}

/** Gives accounts that are named by an address their pseudonym, wherever no trigger does. */
async function renameAccounts(sql: Transaction, accountIds: string[]): Promise<void> {
  const renamed = 'paidonce.erased_account(account_id)';
  await sql.query(
    `delete from paidonce.announced_access
     where account_id in (select ${renamed} from unnest($1::text[]) account_id)`,
    [accountIds],
  );
  await sql.query('delete from paidonce.customers where account_id = any ($1)', [accountIds]);
  await sql.query(
    `update paidonce.stripe_events
     set account_id = ${renamed}, subject_id = case when subject_kind = 'account' then ${renamed} else subject_id end
     where account_id = any ($1)`,
    [accountIds],
  );
  const pseudonyms = await sql.query<{ accountId: string; pseudonym: string }>(
    `select account_id, ${renamed} as pseudonym from unnest($1::text[]) account_id`,
    [accountIds],
  );
  for (const { accountId, pseudonym } of pseudonyms) await moveCredits(sql, accountId, pseudonym);
  for (const table of ['grants', 'announced_access', 'findings', 'manual_actions', 'stripe_writes']) {
    await sql.query(`update paidonce.${table} set account_id = ${renamed} where account_id = any ($1)`, [accountIds]);
  }
}

/** Takes what matches a regular expression out of operators' notes. */
async function blankNotes(sql: Transaction, pattern: string): Promise<void> {
  for (const [table, column] of [
    ['manual_actions', 'reason'],
    ['findings', 'resolution'],
    ['credit_lots', 'reason'],
  ]) {
    await sql.query(
      `update paidonce.${table} set ${column} = regexp_replace(${column}, $1, '[erased]', 'gi') where ${column} ~* $1`,
      [pattern],
    );
  }
}

/** What an erasure reaches, and what it leaves running. */
export function reachOfErasure({
  accountIds,
  orders,
  subscriptions,
  events,
}: Buyer): Record<'orders' | 'subscriptions' | 'renamedAccounts' | 'stillBilling' | 'unfinished', string[]> {
  const owners = [...orders, ...subscriptions].map((sale) => sale.accountId);
  return {
    orders: orders.map((order) => order.id),
    subscriptions: subscriptions.map((subscription) => subscription.id),
    renamedAccounts: accountIds.filter((id) => id.includes('@') && owners.includes(id)),
    stillBilling: subscriptions.filter((each) => !each.endedAt).map((each) => each.id),
    unfinished: events.filter(({ status }) => status === 'waiting' || status === 'pending').map((each) => each.eventId),
  };
}
