import type Stripe from 'stripe';
import type { IsoTime } from '../public-types.js';
import { toUnix } from '../values/time.js';

/** Stripe's largest page. */
export const PAGE_SIZE = 100;

/** A client, in the context of the platform or of one connected account. */
export interface Scope {
  api: Stripe['v1'];
  stripeAccount: string | null;
  options: Stripe.RequestOptions;
}

export function scopeOf(stripe: Stripe, stripeAccount: string | null): Scope {
  return { api: stripe.v1, stripeAccount, options: stripeAccount ? { stripeContext: stripeAccount } : {} };
}

/** An embedded list holds only its first few items, so a longer one is read in full. */
export async function wholeList<Item>(
  embedded: Stripe.ApiList<Item> | null | undefined,
  list: () => AsyncIterable<Item>,
): Promise<Item[]> {
  return embedded && !embedded.has_more ? embedded.data : Array.fromAsync(list());
}

/** The object in a field that the request asked Stripe to expand. */
export function expanded<Item extends object>(field: string | Item | null | undefined): Item | null {
  if (typeof field === 'string') throw new Error(`Stripe did not expand ${field}, as it was asked to.`);
  return field ?? null;
}

/** Allows for our clock being ahead of Stripe's. */
const SEARCH_MARGIN_SECONDS = 300;

/** The filter for a list that holds whatever we have made since a time by our own clock. */
export function madeSince(time: IsoTime): { created: Stripe.RangeQueryParam; limit: number } {
  return { created: { gte: toUnix(time) - SEARCH_MARGIN_SECONDS }, limit: PAGE_SIZE };
}
