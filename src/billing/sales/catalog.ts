import { areCredits } from '../../platform/config/check-config.js';
import {
  type Catalog,
  type CatalogEntry,
  type Config,
  MAX_PASS_DAYS,
  type Sale,
} from '../../platform/config/config.js';
import { askConfig } from '../../platform/config/config-calls.js';
import { NeedsPerson } from '../../platform/errors.js';
import type { IsoTime, LineItem } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';

export interface PriceInterval {
  unit: string;
  count: number;
}

export interface BilledLine extends LineItem {
  /** Set on an invoice's line that grants nothing itself: a subscription's item, a proration or a credit. */
  billedAs?: 'plan';
  /** The subscription's item that an invoice's line bills, and for what time. */
  itemId?: string;
  period?: { start: IsoTime; end: IsoTime };
  /** What its price is billed in advance for. A metered price has none. */
  interval?: PriceInterval;
  /** A proration charges for the rest of a period, or credits its unused time. */
  proration?: 'charge' | 'credit';
}

export interface MatchedLine extends BilledLine {
  /** What one unit gives. Null where the catalog does not know the line. */
  entry: CatalogEntry | null;
  /** The config's `ignore` says that another product owns it. */
  ignored?: true;
  /** The catalog function failed on it. */
  unanswered?: true;
  /** It is an invoice's line for a free trial. */
  inTrial?: true;
  /** The days of the whole line, for a pass whose quantity multiplies those. */
  days?: number;
}

/** Why a sale gives nothing. */
export type Unmatched =
  | { reason: 'catalog' | 'ignored' | 'stranger' }
  | { reason: 'test'; at?: number }
  | { reason: 'duplicate' | 'mismatch'; orderId: string };

export interface Match {
  lines: MatchedLine[];
  unmatched: Unmatched | null;
}

/** A sale that the catalog merely lacks is still this shop's. One that is unmatched for any other reason is not. */
export function belongsToShop({ unmatched }: Pick<Match, 'unmatched'>): boolean {
  return !unmatched || unmatched.reason === 'catalog';
}

/** A connected account can name any price or order it likes, so only the config makes it ours. */
export function isStranger(config: Config, stripeAccount: string | null): boolean {
  return stripeAccount !== null && !config.connectedAccounts?.includes(stripeAccount);
}

/** Looks each line up. One that has left the catalog keeps its `earlier` entry, so retiring a price locks nobody out. */
export async function matchSale(config: Config, sale: Sale, earlier: MatchedLine[] = []): Promise<Match> {
  const stranger = isStranger(config, sale.stripeAccount);
  const { ignore } = config;
  const ignoredKeys = Array.isArray(ignore) ? ignore : [];
  const ignoredWhole = typeof ignore === 'function' && (await askConfig('ignore function', () => ignore(sale)));
  const lines: MatchedLine[] = [];
  for (const line of sale.lines) {
    if (ignoredWhole || keysOf(line).some((key) => ignoredKeys.includes(key))) {
      lines.push({ ...line, entry: null, ignored: true });
      continue;
    }
    const entry = stranger ? null : await findEntry(config.catalog, line);
    lines.push(soldAs(line, entry ?? earlier.find((old) => sameProduct(old, line))?.entry ?? null));
  }
  if (lines.some((line) => line.entry)) return { lines, unmatched: null };
  const ignored = ignoredWhole || (lines.length > 0 && lines.every((line) => line.ignored));
  return { lines, unmatched: { reason: ignored ? 'ignored' : stranger ? 'stranger' : 'catalog' } };
}

/** A line with the terms that it is sold on, which are stored with it. */
export function soldAs(line: BilledLine, entry: CatalogEntry | null): MatchedLine {
  const stacks = entry?.days && Array.isArray(entry.features);
  return { ...line, entry, ...(stacks && { days: Math.min((entry.days ?? 0) * line.quantity, MAX_PASS_DAYS) }) };
}

export async function findEntry(catalog: Catalog, line: LineItem): Promise<CatalogEntry | null> {
  if (typeof catalog === 'function') return checkedEntry(await askConfig('catalog function', () => catalog(line)));
  const key = [...keysOf(line), '*'].find((candidate) => Object.hasOwn(catalog, candidate));
  return key === undefined ? null : (catalog[key] ?? null);
}

/** The amount of each feature in one unit. */
export function featureAmounts({ features = [] }: CatalogEntry): [feature: string, amount: number][] {
  return Array.isArray(features) ? [...new Set(features)].map((feature) => [feature, 1]) : Object.entries(features);
}

/** True only where it is sure that nothing gives the feature, and so never of a catalog function. */
export function lacksFeature(catalog: Catalog, feature: string): boolean {
  if (typeof catalog === 'function') return false;
  return !Object.values(catalog).some((entry) => featureAmounts(entry).some(([name]) => name === feature));
}

export function withoutMatch({
  description,
  quantity,
  amount,
  priceId,
  productId,
  lookupKey,
  metadata,
}: LineItem): LineItem {
  return { description, quantity, amount, priceId, productId, lookupKey, metadata };
}

function keysOf(line: LineItem): string[] {
  return [line.priceId, line.lookupKey, line.productId].filter((key) => key !== null);
}

function sameProduct(first: LineItem, second: LineItem): boolean {
  return first.priceId !== null && first.priceId === second.priceId;
}

// A catalog object is checked at start. A function's answers can only be checked as they come.
function checkedEntry(entry: CatalogEntry | null | undefined): CatalogEntry | null {
  if (!entry) return null;
  const valid =
    typeof (entry.features ?? entry.credits ?? undefined) === 'object' &&
    entry.features !== null &&
    (entry.credits === undefined || areCredits(entry.credits)) &&
    featureAmounts(entry).every(([name, amount]) => typeof name === 'string' && name !== '' && isCount(amount)) &&
    (entry.days == null || (typeof entry.days === 'number' && entry.days > 0 && entry.days <= MAX_PASS_DAYS));
  const selling = { group: entry.group ? String(entry.group) : undefined, repeatable: entry.repeatable || undefined };
  if (valid) return { features: entry.features, credits: entry.credits, days: entry.days ?? undefined, ...selling };
  throw new NeedsPerson(
    "The catalog function returned an unusable entry. Return { features: ['name'] }, { features: { name: 5 } } or { credits: { name: 500 } }, " +
      `with days above 0 and up to ${MAX_PASS_DAYS} for a pass, or null for an unknown line.`,
  );
}

function isCount(amount: number): boolean {
  return Number.isSafeInteger(amount) && amount >= 0;
}

export function unknownLines(lines: MatchedLine[]): string {
  const unknown = lines.filter((line) => !line.entry && !line.ignored);
  return distinct(unknown.map((line) => line.priceId ?? 'a line with no price'))
    .slice(0, 10)
    .join(', ');
}

/** Why a sale gives nothing, in words that hold only ids. */
export function whyUnmatched(unmatched: Unmatched, lines: MatchedLine[]): string {
  switch (unmatched.reason) {
    case 'catalog':
      return lines.length > 0
        ? `the catalog lacks ${unknownLines(lines)}`
        : 'it has no lines to look up in the catalog';
    case 'ignored':
      return "the config's ignore gives it to another product";
    case 'stranger':
      return 'connectedAccounts lacks its Stripe account';
    case 'test':
      return 'it is from test mode, and the key is a live one';
    case 'duplicate':
      return `order ${unmatched.orderId} was paid already`;
    case 'mismatch':
      return `its amount or currency is not that of order ${unmatched.orderId}`;
  }
}
