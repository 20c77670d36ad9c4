import type Stripe from 'stripe';
import type { Sql } from '../../platform/database/database.js';
import { sharedStatement } from '../../platform/database/shared-statement.js';
import type { LineItem } from '../../platform/public-types.js';
import { idOf } from '../../platform/stripe/fields.js';
import type { Scope } from '../../platform/stripe/scope.js';
import { currentTry, runInTry, untilAborted } from '../../platform/temporal/current-try.js';

/** A line of a Session, an invoice or a subscription. */
export function lineOf(
  price: Stripe.Price | null,
  description: string | null,
  quantity: number | null | undefined,
  amount: number | null,
): LineItem {
  return {
    description: description ?? price?.nickname ?? price?.lookup_key ?? price?.id ?? 'Item',
    quantity: quantity ?? 1,
    amount,
    priceId: price?.id ?? null,
    productId: idOf(price?.product),
    lookupKey: price?.lookup_key ?? null,
    metadata: price?.metadata ?? {},
  };
}

/** Long enough for a burst of invoices, and short enough that a price's new lookup key or metadata is soon seen. */
const KEEP_PRICES_MS = 60_000;

/** The prices and products that this process has lately read. They seldom change, and most sales share a few. */
export class RecentPrices {
  private readonly known = new Map<string, Promise<unknown>>();
  private since = 0;

  price({ api, options, stripeAccount }: Scope, id: string): Promise<Stripe.Price> {
    return this.get(`price ${stripeAccount} ${id}`, () => api.prices.retrieve(id, {}, options));
  }

  product({ api, options, stripeAccount }: Scope, id: string): Promise<Stripe.Product> {
    return this.get(`product ${stripeAccount} ${id}`, () => api.products.retrieve(id, {}, options));
  }

  private get<Value>(key: string, read: () => Promise<Value>): Promise<Value> {
    if (Date.now() - this.since > KEEP_PRICES_MS) {
      this.known.clear();
      this.since = Date.now();
    }
    // Others may share the read, so it does not end with the try that began it.
    const value = (this.known.get(key) as Promise<Value> | undefined) ?? runInTry(undefined, read);
    this.known.set(key, value);
    value.catch(() => this.known.delete(key));
    return untilAborted(value, currentTry()?.signal);
  }
}

/** The prices that one read has met. An invoice's line has only a price's id, and the rest takes a request. */
export class Prices {
  private readonly known: Map<string, Stripe.Price>;

  constructor(
    private readonly scope: Scope,
    private readonly recent: RecentPrices,
    expandedAlready: Stripe.Price[] = [],
  ) {
    this.known = new Map(expandedAlready.map((price) => [price.id, price]));
  }

  async get(id: string): Promise<Stripe.Price> {
    return this.known.get(id) ?? this.recent.price(this.scope, id);
  }
}

const REMEMBER = sharedStatement<{ id: string; lookupKey: string }>(
  () => `with seen as (
      select place, id, lookup_key, (select lookup_key from paidonce.prices where id = asked.id) as known
      from jsonb_to_recordset($1) as asked (place integer, id text, lookup_key text)),
    noted as (
      insert into paidonce.prices (id, lookup_key)
      select distinct on (id) id, lookup_key from seen where lookup_key is not null and lookup_key is distinct from known
      order by id on conflict (id) do update set lookup_key = excluded.lookup_key)
    select place, id, known as lookup_key from seen where known is not null`,
);

/**
 * Notes the lookup keys on these lines, and gives a way to put back those that Stripe has since moved to a new price.
 * Without that, a shop that raises its prices would no longer find its old subscribers' plans in the catalog.
 */
export async function rememberLookupKeys(
  sql: Sql,
  lines: LineItem[],
): Promise<<Line extends LineItem>(line: Line) => Line> {
  const seen = new Map(lines.flatMap(({ priceId, lookupKey }) => (priceId ? [[priceId, lookupKey]] : [])));
  const remembered = (await Promise.all([...seen].map(([id, lookupKey]) => REMEMBER(sql, { id, lookupKey })))).flat();
  const keys = new Map(remembered.map(({ id, lookupKey }) => [id, lookupKey]));
  return (line) => ({ ...line, lookupKey: line.lookupKey ?? keys.get(line.priceId ?? '') ?? null });
}
