import type Stripe from 'stripe';
import type { InLine } from '../../ledger/queue.js';
import type { IsoTime } from '../../platform/public-types.js';
import { PAGE_SIZE, type Scope } from '../../platform/stripe/scope.js';
import { earliest, fromUnix, latest, toUnix } from '../../platform/values/time.js';
import { SUBSCRIPTION_EXPANSIONS } from '../subscriptions/read-subscription.js';
import { subscriptionIdOf } from './read-invoice.js';
import { SESSION_EXPANSIONS } from './read-session.js';

/** One sale, as a page of a list has brought it. */
export interface Listed {
  session?: Stripe.Checkout.Session;
  subscription?: Stripe.Subscription;
  /** No invoice of the subscription is open, which spares the look for old debts. */
  hasNothingOpen?: boolean;
}

export interface ListedPage {
  sales: Map<string, Listed>;
  /** Its oldest row, where Stripe has more. */
  last?: { id: string; createdAt: IsoTime };
}

/** Gives the page that begins at the newest of these events' sales, or after a row, with whatever lies between them. */
export type Listing = (events: InLine[], afterId?: string) => Promise<ListedPage>;

/** Stripe makes a renewal's invoice within this time of its period's start. */
const BILLED_WITHIN_SECONDS = 3_600;
/** A page of the account's open invoices is read for each so many events, so that it never costs more than it saves. */
const EVENTS_PER_OPEN_PAGE = 20;

export function sessionListing({ api, options }: Scope): Listing {
  return async (events, afterId) => {
    const filter = { ...pageAround(events, afterId, SESSION_EXPANSIONS), status: 'complete' } as const;
    return pageOf(await api.checkout.sessions.list(filter, options), (session) => ({ session }));
  };
}

export function subscriptionListing(scope: Scope, all: InLine[]): Listing {
  const owing = subscriptionsOwing(scope, Math.ceil(all.length / EVENTS_PER_OPEN_PAGE)).catch(() => undefined);
  return async (events, afterId) => {
    // Those that renew together were made over years, so the period picks them out from the others.
    const billed = events.every((event) => event.billedAt) ? rangeOf(events.map((event) => event.billedAt)) : undefined;
    const period = billed && { gte: billed.gte - BILLED_WITHIN_SECONDS, lte: billed.lte };
    const filter = { ...pageAround(events, afterId, SUBSCRIPTION_EXPANSIONS), current_period_start: period };
    const [list, ids] = await Promise.all([scope.api.subscriptions.list(filter, scope.options), owing]);
    return pageOf(list, (subscription) => ({ subscription, hasNothingOpen: ids?.has(subscription.id) === false }));
  };
}

/** Those with an open invoice. Undefined where the account has too many to tell. */
async function subscriptionsOwing({ api, options }: Scope, maxPages: number): Promise<Set<string | null> | undefined> {
  const limit = maxPages * PAGE_SIZE;
  const open = await api.invoices.list({ status: 'open', limit: PAGE_SIZE }, options).autoPagingToArray({ limit });
  return open.length < limit ? new Set(open.map(subscriptionIdOf)) : undefined;
}

function pageAround(
  events: InLine[],
  afterId: string | undefined,
  expansions: string[],
): Stripe.PaginationParams & { created: Stripe.RangeQueryParam; expand: string[] } {
  const created = rangeOf(events.map((event) => event.saleCreatedAt));
  return { created, expand: expansions.map((path) => `data.${path}`), limit: PAGE_SIZE, starting_after: afterId };
}

function rangeOf(times: (IsoTime | null)[]): { gte: number; lte: number } {
  return { gte: toUnix(earliest(times) ?? ''), lte: toUnix(latest(times) ?? '') };
}

function pageOf<Item extends { id: string; created: number }>(
  { data, has_more }: Stripe.ApiList<Item>,
  listed: (item: Item) => Listed,
): ListedPage {
  const last = has_more ? data.at(-1) : undefined;
  return {
    sales: new Map(data.map((item) => [item.id, listed(item)])),
    last: last && { id: last.id, createdAt: fromUnix(last.created) },
  };
}
