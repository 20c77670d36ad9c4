import type { Finding } from '../../ledger/findings/finding.js';
import { distinct } from '../../platform/values/lists.js';
import { groupOf } from '../checkout/offer.js';
import { creditsIn } from '../credits/credit-terms.js';
import { belongsToShop, featureAmounts, type MatchedLine } from '../sales/catalog.js';
import type { SubscriptionRecord } from './subscription.js';
import { isRunning } from './subscription-state.js';

/** More would bury the sentence. The finding's ids name them all. */
const MAX_NAMED = 3;

/** One finding for an account's subscriptions that bill it twice for something. */
export function findingsOfDuplicates(subscriptions: SubscriptionRecord[]): Finding[] {
  const byAge = subscriptions
    .filter(willBillAgain)
    .sort((a, b) => a.startedAt.localeCompare(b.startedAt) || a.id.localeCompare(b.id));
  const billedFor = Map.groupBy(byAge.flatMap(thingsBilledBy), (thing) => thing);
  const twins = byAge.filter((each) => thingsBilledBy(each).some((thing) => (billedFor.get(thing)?.length ?? 0) > 1));
  return twins.length > 0 ? [findingOfTwins(twins)] : [];
}

/** Its prices, and each feature and credit within its plan's group. */
function thingsBilledBy({ lines }: SubscriptionRecord): string[] {
  const thingsOf = (line: MatchedLine): unknown[][] => {
    const { entry } = line;
    const features = entry ? featureAmounts(entry).map(([name]) => ['feature', name]) : [];
    const given = [...features, ...creditsIn([line]).map((name) => ['credit', name])];
    return [['price', line.priceId], ...given.map((thing) => [...thing, entry && groupOf(entry)])];
  };
  return distinct(lines.flatMap(thingsOf).map((thing) => JSON.stringify(thing)));
}

// Resubscribing while the old plan runs out is no fault: only one of the two will bill again.
function willBillAgain({ status, cancelAt, unmatched }: SubscriptionRecord): boolean {
  return belongsToShop({ unmatched }) && isRunning(status) && status !== 'unpaid' && cancelAt === null;
}

function findingOfTwins(oldestFirst: SubscriptionRecord[]): Finding {
  const ids = oldestFirst.map((each) => each.id);
  const stripeIds = ids.toSorted();
  const more = ids.length > MAX_NAMED ? ` and ${ids.length - MAX_NAMED} more` : '';
  return {
    kind: 'duplicate_subscription',
    // The oldest two, so that it stays one finding while others join or leave.
    subject: ids.slice(0, 2).sort().join('+'),
    stripeIds,
    accountId: oldestFirst[0]?.accountId ?? null,
    detail: `${stripeIds.slice(0, MAX_NAMED).join(' and ')}${more} bill one account for the same thing.`,
    orderId: null,
    amount: null,
    currency: null,
    urgency: 'alert',
  };
}
