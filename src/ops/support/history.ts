import { entitlementsOf } from '../../billing/access/grant-table.js';
import type { Settings } from '../../platform/config/settings.js';
import type { Sql } from '../../platform/database/database.js';
import { accountTag } from '../../platform/keys.js';
import type { Entitlement } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { type ListedEvent, searchEvents, stuckEventsMentioning } from './event-list.js';
import { findingsAbout, type ListedFinding } from './findings.js';
import {
  balancesOfAccounts,
  effectsOf,
  type FoundEffect,
  type FoundGrant,
  type FoundOrder,
  type FoundSubscription,
  grantsOfAccounts,
  searchOrders,
  searchSubscriptions,
} from './history-queries.js';
import { Links } from './links.js';
import { actionsAbout, type ManualAction } from './manual-actions.js';
import { eventKeysOf, searchKeysOf, stripeIdsOfSales } from './search-keys.js';

interface Purchases {
  orders: FoundOrder[];
  subscriptions: FoundSubscription[];
  /** Oldest first. */
  events: ListedEvent[];
  /** Some older ones are left out. */
  truncated: boolean;
}

export interface History extends Purchases {
  /** `searchAs` is the account's `AccountId` in the Temporal UI. */
  accounts: {
    accountId: string;
    searchAs: string;
    entitlements: Entitlement[];
    credits: { credit: string; balance: number }[];
  }[];
  grants: FoundGrant[];
  /** Mails, hooks and cancellations. */
  effects: FoundEffect[];
  findings: ListedFinding[];
  actions: ManualAction[];
}

export type InStripe<Sale> = Sale & { stripeUrl: string | null };
export type LinkedEvent = ListedEvent & { workflowUrl: string | null };

export interface LinkedHistory extends History {
  orders: InStripe<FoundOrder>[];
  subscriptions: InStripe<FoundSubscription>[];
  events: LinkedEvent[];
}

/** A purchase sends up to about this many events. */
const EVENTS_PER_ORDER = 10;

/** The newest `limit` orders and subscriptions that an id, account or address leads to, and their events. */
export async function findPurchases(sql: Sql, typed: string, limit: number): Promise<Purchases> {
  const { term, ...keys } = searchKeysOf(typed);
  const maxEvents = limit * EVENTS_PER_ORDER;
  const named = [
    ...(await searchEvents(sql, { eventIds: [term], objectIds: [term], groupKeys: [], accountIds: [] }, maxEvents)),
    ...(await stuckEventsMentioning(sql, term, maxEvents)),
  ];
  // An invoice's event leads to its own order, and not to all the subscription's others.
  const ids = distinct([...keys.ids, ...named.flatMap((event) => [event.orderId, event.objectId])]);
  const found = await searchOrders(sql, { ...keys, ids }, limit + 1);
  const orders = found.slice(0, limit);
  const subscriptionIds = [...orders, ...named].map((each) => each.subscriptionId);
  const subscriptions = await searchSubscriptions(sql, { ...keys, ids: distinct([...ids, ...subscriptionIds]) }, limit);

  const filed = eventKeysOf(orders, subscriptions);
  const events = await searchEvents(
    sql,
    {
      eventIds: distinct([...named.flatMap((event) => [event.eventId, event.coveredBy]), ...filed.eventIds]),
      objectIds: [...filed.objectIds, ...ids],
      groupKeys: [...filed.groupKeys, term],
      accountIds: keys.accountIds,
    },
    maxEvents + 1,
  );
  return {
    orders,
    subscriptions,
    events: events.slice(0, maxEvents).sort((first, second) => first.receivedAt.localeCompare(second.receivedAt)),
    truncated: found.length > limit || events.length > maxEvents,
  };
}

/** All that paidonce knows about an event, Stripe object, order, account or address. Null if that is nothing. */
export async function findHistory(sql: Sql, typed: string, limit: number): Promise<History | null> {
  const purchases = await findPurchases(sql, typed, limit);
  const { orders, subscriptions, events } = purchases;
  const { term, accountIds: typedAccounts } = searchKeysOf(typed);
  const sales = [...orders, ...subscriptions];
  // An event's account is a guess until its order is stored.
  const owners = distinct((sales.length > 0 ? sales : events).map((each) => each.accountId));
  const accountIds = distinct([...owners, ...typedAccounts]);
  const saleIds = sales.map((sale) => sale.id);
  const eventIds = events.map((event) => event.eventId);
  const ids = [term, ...saleIds, ...eventIds, ...stripeIdsOfSales(orders, subscriptions)];
  const maxRows = limit * EVENTS_PER_ORDER;

  const grants = await grantsOfAccounts(sql, accountIds, maxRows);
  const findings = await findingsAbout(sql, ids, accountIds, maxRows);
  const actions = (await actionsAbout(sql, ids, accountIds, maxRows)).reverse();
  const credits = await balancesOfAccounts(sql, accountIds);
  if ([sales, events, grants, credits, findings, actions].every((rows) => rows.length === 0)) return null;
  const accounts: History['accounts'] = [];
  for (const accountId of distinct([...owners, ...[...grants, ...credits].map((each) => each.accountId)])) {
    accounts.push({
      accountId,
      searchAs: accountTag(accountId),
      entitlements: await entitlementsOf(sql, accountId),
      credits: credits
        .filter((each) => each.accountId === accountId)
        .map(({ credit, balance }) => ({ credit, balance })),
    });
  }
  return { ...purchases, accounts, grants, effects: await effectsOf(sql, saleIds, eventIds), findings, actions };
}

export function withLinks(history: History, settings: Settings): LinkedHistory {
  // A command may run with no Stripe key, and then only the events tell the mode.
  const links = new Links(settings, history.events.findLast((event) => event.status !== 'ignored')?.livemode);
  return {
    ...history,
    orders: history.orders.map((order) => ({ ...order, stripeUrl: links.order(order) })),
    subscriptions: history.subscriptions.map((each) => ({ ...each, stripeUrl: links.inStripe(each.id, each) })),
    events: history.events.map((event) => ({ ...event, workflowUrl: links.workflow(event) })),
  };
}
