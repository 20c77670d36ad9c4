import type Stripe from 'stripe';
import type { InLine } from '../../ledger/queue.js';
import type { IsoTime } from '../../platform/public-types.js';
import { PAGE_SIZE, type Scope } from '../../platform/stripe/scope.js';
import { earliest, latest, toUnix } from '../../platform/values/time.js';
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

/** The pages on which Stripe lists these events' sales, each by id, among whatever lies between them. */
export type Listing = (scope: Scope, events: InLine[]) => AsyncIterable<Map<string, Listed>>;

/** Stripe makes a renewal's invoice within this time of its period's start. */
const BILLED_WITHIN_SECONDS = 3_600;
/** A page of the account's open invoices is read for each so many events, so that it never costs more than it saves. */
const EVENTS_PER_OPEN_PAGE = 20;

export async function* listSessions({ api, options }: Scope, events: InLine[]): ReturnType<Listing> {
  const filter = { ...pageAround(events, SESSION_EXPANSIONS), status: 'complete' } as const;
  for await (const page of pagesOf((starting_after) =>
    api.checkout.sessions.list({ ...filter, starting_after }, options),
  ))
    yield new Map(page.map((session) => [session.id, { session }]));
}

export async function* listSubscriptions(scope: Scope, events: InLine[]): ReturnType<Listing> {
  // Those that renew together were made over years, so the period picks them out from the others.
  const billed = events.every((event) => event.billedAt) ? rangeOf(events.map((event) => event.billedAt)) : undefined;
  const period = billed && { gte: billed.gte - BILLED_WITHIN_SECONDS, lte: billed.lte };
  const filter = { ...pageAround(events, SUBSCRIPTION_EXPANSIONS), current_period_start: period };
  const owing = subscriptionsOwing(scope, Math.ceil(events.length / EVENTS_PER_OPEN_PAGE)).catch(() => undefined);
  const list = (starting_after?: string): Stripe.ApiListPromise<Stripe.Subscription> =>
    scope.api.subscriptions.list({ ...filter, starting_after }, scope.options);
  for await (const page of pagesOf(list)) {
    const ids = await owing;
    yield new Map(
      page.map((subscription) => [
        subscription.id,
        { subscription, hasNothingOpen: ids?.has(subscription.id) === false },
      ]),
    );
  }
}

/** Those with an open invoice. Undefined where the account has too many to tell. */
async function subscriptionsOwing({ api, options }: Scope, maxPages: number): Promise<Set<string | null> | undefined> {
  const ids = new Set<string | null>();
  let pages = 0;
  for await (const page of pagesOf((starting_after) =>
    api.invoices.list({ status: 'open', limit: PAGE_SIZE, starting_after }, options),
  )) {
    for (const invoice of page) ids.add(subscriptionIdOf(invoice));
    if (++pages >= maxPages && page.length === PAGE_SIZE) return undefined;
  }
  return ids;
}

function pageAround(
  events: InLine[],
  expansions: string[],
): { created: Stripe.RangeQueryParam; expand: string[]; limit: number } {
  const created = rangeOf(events.map((event) => event.saleCreatedAt));
  return { created, expand: expansions.map((path) => `data.${path}`), limit: PAGE_SIZE };
}

function rangeOf(times: (IsoTime | null)[]): { gte: number; lte: number } {
  return { gte: toUnix(earliest(times) ?? ''), lte: toUnix(latest(times) ?? '') };
}

async function* pagesOf<Item extends { id: string }>(
  list: (after?: string) => Promise<Stripe.ApiList<Item>>,
): AsyncIterable<Item[]> {
  for (let page = await list(); ; page = await list(page.data.at(-1)?.id)) {
    yield page.data;
    if (!page.has_more) return;
  }
}
