import { timeOf } from '../../platform/config/check-config.js';
import type { Allowance, CatalogEntry, Config } from '../../platform/config/config.js';
import type { IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { toUnix } from '../../platform/values/time.js';
import type { MatchedLine } from '../sales/catalog.js';

/** What a balance takes from the config. */
export interface CreditTerms {
  freeEachMonth: number;
  /** Sales' lots that start earlier do not count. */
  creditsFrom: number;
  lowBelow: number;
  /** Changes with any of those, so that no balance outlives the config that it was worked out under. */
  version: string;
  /** False where it is sure that the config does not name the credit. */
  known: boolean;
}

export type CreditConfig = Pick<Config, 'catalog' | 'freeCredits' | 'lowCredits' | 'creditsFrom'>;

export function allowanceOf(entry: CatalogEntry | null, credit: string): Allowance | undefined {
  const given = ownValue(entry?.credits, credit);
  return typeof given === 'number' ? { amount: given } : given;
}

export function creditsIn(lines: { entry: CatalogEntry | null }[]): string[] {
  return distinct(lines.flatMap((line) => Object.keys(line.entry?.credits ?? {})));
}

/** Those that the config names. A catalog function may give others. */
export function namedCredits({ catalog, freeCredits = {} }: CreditConfig): string[] {
  const entries = typeof catalog === 'function' ? [] : Object.values(catalog);
  return distinct([...creditsIn(entries.map((entry) => ({ entry }))), ...Object.keys(freeCredits)]).sort();
}

export function mayHaveCredits(config: CreditConfig): boolean {
  return typeof config.catalog === 'function' || namedCredits(config).length > 0;
}

export function termsOfCredit(config: CreditConfig, fulfilFrom: IsoTime, credit: string): CreditTerms {
  const freeEachMonth = ownValue(config.freeCredits, credit) ?? 0;
  const creditsFrom = toUnix(timeOf(config.creditsFrom) ?? fulfilFrom);
  const lowBelow = ownValue(config.lowCredits, credit) ?? 1;
  const known = typeof config.catalog === 'function' || namedCredits(config).includes(credit);
  return { freeEachMonth, creditsFrom, lowBelow, known, version: `${freeEachMonth} ${creditsFrom} ${lowBelow}` };
}

function ownValue<Value>(record: Record<string, Value> | undefined, key: string): Value | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** What an order's packs and whole periods give, for a receipt or a summary. A change of plan gives a share of these. */
export function creditsSold({
  lines,
}: {
  lines: MatchedLine[];
}): { credit: string; amount: number; every?: 'month' }[] {
  return lines.flatMap((line) =>
    creditsIn(line.proration ? [] : [line]).flatMap((credit) => {
      const { amount, trial = 0, every } = allowanceOf(line.entry, credit) as Allowance;
      const sold = { credit, amount: (line.inTrial ? trial : amount) * line.quantity };
      return sold.amount > 0 ? { ...sold, ...(every && line.billedAs && !line.inTrial && { every }) } : [];
    }),
  );
}
