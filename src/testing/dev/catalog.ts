import { featureAmounts } from '../../billing/sales/catalog.js';
import { type Catalog, type CatalogEntry, type Config, sendOf } from '../../platform/config/config.js';
import { distinct } from '../../platform/values/lists.js';
import type { LineOptions } from '../simulator/index.js';

const DEMO_PRICE = 'price_demo';
const DEMO_ENTRY: CatalogEntry = { features: ['pro'] };
const INTERVALS = new Map<string, LineOptions['interval']>([
  ['weekly', 'week'],
  ['monthly', 'month'],
  ['yearly', 'year'],
  ['annual', 'year'],
]);
/** The connected account whose sales count as the shop's. */
export const PARTNER_ACCOUNT = 'acct_dev_partner';

/** Stands in where the working folder has no config. */
export const DEMO_CONFIG: Config = {
  brand: { name: 'Demo Shop' },
  catalog: {
    price_pro: { features: ['pro'] },
    price_team: { features: { pro: 1, seats: 5 } },
    price_pass: { features: ['pro'], days: 30 },
  },
};

export interface Simulated {
  config: Config;
  /** The catalog keys that can be bought. Scenarios buy the first. */
  keys: [string, ...string[]];
  /** Where this differs from the user's config, in words. */
  notes: string[];
}

/** The user's config as it runs against the simulator: with something to buy, and nothing held back by date. */
export function simulatedConfig(own: Config): Simulated {
  const [first, ...others] = keysToBuy(own);
  const notes = [];
  if (!first)
    notes.push(
      `dev cannot tell what this catalog sells, so it adds ${DEMO_PRICE}. \`trigger --price\` buys one of yours.`,
    );
  if (own.fulfilFrom) notes.push('fulfilFrom is set aside here, so that every simulated purchase gets its mail.');
  const config = {
    ...own,
    catalog: first ? own.catalog : withDemoPrice(own.catalog),
    // Scenarios date subscriptions back, to reach a renewal without moving anyone's clock.
    fulfilFrom: '1970-01-01',
    connectedAccounts: [...(own.connectedAccounts ?? []), PARTNER_ACCOUNT],
  };
  return { config, keys: [first ?? DEMO_PRICE, ...others], notes };
}

/** Mail goes to dev's inbox, and never through the user's provider to a made-up address. */
export function withLocalMail(own: Config): Config {
  return sendOf(own) ? { ...own, mail: { ...own.mail, send: undefined } } : own;
}

/** A price for each key that the config names. One that looks like an id may be a lookup key too, so it is both. */
export function pricesOf({ catalog, dev }: Config, keysToBuy: string[]): LineOptions[] {
  const named = [...keysToBuy, ...Object.keys(catalog), ...Object.keys(dev?.prices ?? {})];
  return distinct(named.filter((key) => key !== '*')).map((key) => {
    const { amount, name, interval = intervalInName(key) } = dev?.prices?.[key] ?? {};
    const line = lineOfKey(key);
    return { ...line, lookupKey: line.product ? undefined : key, amount, interval, description: name };
  });
}

function intervalInName(key: string): LineOptions['interval'] {
  const words = key
    .replace(/(?<=[a-z])(?=[A-Z][a-z])/g, '_')
    .toLowerCase()
    .split(/[^a-z]+/);
  return words.map((word) => INTERVALS.get(word)).find(Boolean);
}

/** The line of a sale that a catalog key matches. */
export function lineOfKey(key: string): LineOptions {
  if (key.startsWith('price_')) return { price: key };
  return key.startsWith('prod_') ? { product: key } : { lookupKey: key };
}

/** Whether what this key buys gives a feature, as far as the config tells. */
export function givesAccess({ catalog }: Config, key: string): boolean {
  const entry = typeof catalog === 'function' ? undefined : (catalog[key] ?? catalog['*']);
  return !entry?.credits || hasFeature(entry);
}

function hasFeature(entry: CatalogEntry): boolean {
  return featureAmounts(entry).some(([, amount]) => amount > 0);
}

// Scenarios are mostly about access, so credits alone are bought only where nothing gives a feature.
function keysToBuy({ catalog, ignore }: Config): string[] {
  if (typeof catalog === 'function') return [];
  const keysOf = (gives: (entry: CatalogEntry) => unknown): string[] =>
    Object.entries(catalog)
      .filter(([, entry]) => gives(entry))
      .map(([key]) => (key === '*' ? DEMO_PRICE : key))
      .filter((key) => !(Array.isArray(ignore) && ignore.includes(key)));
  const withFeatures = keysOf(hasFeature);
  return withFeatures.length > 0 ? withFeatures : keysOf((entry) => entry.credits);
}

function withDemoPrice(catalog: Catalog): Catalog {
  if (typeof catalog !== 'function') return { ...catalog, [DEMO_PRICE]: DEMO_ENTRY };
  return (line) => ([line.priceId, line.lookupKey].includes(DEMO_PRICE) ? DEMO_ENTRY : catalog(line));
}
