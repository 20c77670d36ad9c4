import type Stripe from 'stripe';
import type { Config, Sale } from '../../platform/config/config.js';
import type { LineItem } from '../../platform/public-types.js';
import { isMissing } from '../../platform/stripe/errors.js';
import { expanded, type Scope } from '../../platform/stripe/scope.js';
import { invalidInput } from '../../platform/values/input.js';
import { distinct } from '../../platform/values/lists.js';
import { matchSale } from '../sales/catalog.js';
import { lineOf } from '../sales/prices.js';
import type { OfferLine } from './offer.js';

/** As many as one list of prices takes. */
const MAX_LOOKUP_KEYS = 10;

/** A line as the caller names it. `field` is where, for an error. */
export interface AskedLine {
  price: string;
  quantity?: number;
  field: string;
}

export interface PricedLine extends LineItem {
  priceId: string;
  field: string;
  currency: string;
  recurring: boolean;
  metered: boolean;
  active: boolean;
}

/** Finds each line's price in Stripe, by its id or lookup key. */
export async function priceLines({ api, options }: Scope, asked: AskedLine[]): Promise<PricedLine[]> {
  const names = distinct(asked.map((line) => line.price));
  const found = new Map<string | null, Stripe.Price>();
  const byId = async (id: string): Promise<void> => {
    const price = await api.prices
      .retrieve(id, { expand: ['product'] }, options)
      .catch((error) => (isMissing(error) ? undefined : Promise.reject(error)));
    if (price) found.set(id, price);
  };
  // A lookup key may look like an id, and the id of an old plan like a lookup key. The likelier is tried first.
  const looksLikeId = (name: string): boolean => name.startsWith('price_');
  await Promise.all(names.filter(looksLikeId).map(byId));
  const keys = names.filter((name) => !found.has(name));
  for (let from = 0; from < keys.length; from += MAX_LOOKUP_KEYS) {
    const lookup_keys = keys.slice(from, from + MAX_LOOKUP_KEYS);
    const { data } = await api.prices.list({ lookup_keys, expand: ['data.product'] }, options);
    for (const price of data) found.set(price.lookup_key, price);
  }
  await Promise.all(keys.filter((name) => !found.has(name) && !looksLikeId(name) && /^[\w-]+$/.test(name)).map(byId));
  return asked.map((line) => pricedLine(line, found.get(line.price)));
}

function pricedLine({ price: name, quantity, field }: AskedLine, price: Stripe.Price | undefined): PricedLine {
  if (!price) throw invalidInput(field, `${JSON.stringify(name)} is not the id or lookup key of a price in Stripe`);
  const product = expanded(price.product) as Stripe.Product | Stripe.DeletedProduct;
  const metered = price.recurring?.usage_type === 'metered';
  if (metered && quantity !== undefined) throw invalidInput(field, 'is billed by usage, and takes no quantity');
  const amount = price.unit_amount === null ? null : price.unit_amount * (quantity ?? 1);
  const line = lineOf(price, product.deleted ? null : product.name, quantity, amount);
  const active = price.active && !product.deleted && product.active;
  return { ...line, priceId: price.id, field, currency: price.currency, recurring: !!price.recurring, metered, active };
}

/** Looks the lines up as their sale will be, so that nothing is sold that would give nothing. */
export async function inCatalog(config: Config, lines: PricedLine[], metadata: Sale['metadata']): Promise<OfferLine[]> {
  const nobody = { clientReferenceId: null, customerId: null, customerMetadata: {}, email: null, stripeAccount: null };
  const match = await matchSale(config, { id: '', lines, metadata, ...nobody });
  return lines.map((line, index) => {
    const { entry, ignored } = match.lines[index] ?? {};
    if (!entry)
      throw invalidInput(line.field, ignored ? "is ruled out by the config's ignore" : 'is not in the catalog');
    return { ...line, entry };
  });
}
