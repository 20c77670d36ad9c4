import type { Catalog, CatalogEntry, Config, Sale } from '../../platform/config/config.js';
import type { LineItem } from '../../platform/public-types.js';
import { type BilledLine, type MatchedLine, matchSale, soldAs } from '../sales/catalog.js';
import { isTrial } from './paid-access.js';
import type { SubscriptionState } from './subscription-state.js';

/** Only `'*'`, or a function that matches everything, knows this line. */
const UNKNOWN_LINE: LineItem = {
  description: 'Unknown item',
  quantity: 1,
  amount: 100,
  priceId: 'price_unknown',
  productId: 'prod_unknown',
  lookupKey: null,
  metadata: {},
};

/**
 * The lines of a subscription's invoice, with their terms. `plans` are the subscription's items as they were matched.
 * A catalog function that throws on a line must not hold up the subscription, so that is a finding instead.
 */
export function matchInvoice(
  config: Config,
  invoice: Sale & { lines: BilledLine[] },
  state: SubscriptionState,
  plans: MatchedLine[],
): Promise<MatchedLine[]> {
  const entryOf = async (line: LineItem, catalog = config.catalog): Promise<CatalogEntry | null> =>
    (await matchSale({ ...config, catalog }, { ...invoice, lines: [line] })).lines[0]?.entry ?? null;

  // It grants only what the catalog names for it: under an entry that matches everything, a set-up fee would give the plan for ever.
  const matchOneTime = async (line: BilledLine): Promise<MatchedLine> => {
    const named = withoutWildcard(config.catalog);
    const entry = await entryOf(line, named);
    return soldAs(line, entry && !(await entryOf(UNKNOWN_LINE, named).catch(() => null)) ? entry : null);
  };
  // The subscription holds the plan's features, so only its credits are kept here.
  const matchPlan = async (line: BilledLine): Promise<MatchedLine> => {
    if (!line.interval || !line.itemId || line.proration === 'credit') return { ...line, entry: null };
    const matched = plans.find((plan) => plan.priceId === line.priceId && plan.entry);
    const credits = (matched?.entry ?? (await entryOf(line)))?.credits;
    // A trial that is ended in its first second has no length, but keeps its line.
    const inTrial = line.amount === 0 && (isTrial(line, state) || line.period?.start === state.trialStart);
    return { ...line, entry: credits ? { credits } : null, ...(inTrial && { inTrial }) };
  };
  return Promise.all(
    invoice.lines.map((line: BilledLine) =>
      (line.billedAs ? matchPlan(line) : matchOneTime(line)).catch(() => ({
        ...line,
        entry: null,
        unanswered: true as const,
      })),
    ),
  );
}

function withoutWildcard(catalog: Catalog): Catalog {
  if (typeof catalog === 'function') return catalog;
  const { '*': _everything, ...named } = catalog;
  return named;
}
