import type { CatalogEntry } from '../../platform/config/config.js';
import type { Entitlement, LineItem } from '../../platform/public-types.js';
import { invalidInput } from '../../platform/values/input.js';
import { distinct } from '../../platform/values/lists.js';
import type { PricedLine } from './prices.js';

// What a Checkout may sell, and what counts as selling the same thing twice.

export interface OfferLine extends PricedLine {
  entry: CatalogEntry;
}

/** A trial is held like a thing on sale, so that two tabs cannot each have one. */
export const TRIAL = 'trial';

/** Begins the hold of a feature to own. Two things that merely share one are still two things. */
const FEATURE = 'feature:';
/** The group that plans share unless their entries name one. No entry can name it. */
const DEFAULT_GROUP = '';
/** Stripe's limit on a sign-up's recurring lines, and on its one-off ones. */
const MAX_SIGN_UP_LINES = 20;

export function groupOf(entry: CatalogEntry): string {
  return entry.group ?? DEFAULT_GROUP;
}

export function groupsOf(lines: OfferLine[]): string[] {
  return distinct(lines.filter((line) => line.recurring).map((line) => groupOf(line.entry)));
}

/** Refuses lines that Stripe would not bill together. */
export function checkLines(lines: PricedLine[]): void {
  for (const [index, { priceId, currency, field }] of lines.entries()) {
    if (lines.findIndex((line) => line.priceId === priceId) < index)
      throw invalidInput(field, 'is on an earlier line too. Give it one line, with a quantity');
    if (currency !== lines[0]?.currency) throw invalidInput(field, 'is in another currency than the first line');
  }
}

export function checkOffer(lines: OfferLine[], trialDays: number | undefined): void {
  checkLines(lines);
  const archived = lines.find((line) => !line.active);
  if (archived) throw invalidInput(archived.field, 'is archived in Stripe');
  const plans = lines.filter((line) => line.recurring).length;
  if (trialDays && plans === 0) throw invalidInput('trialDays', 'needs a recurring price');
  if (plans > 0 && Math.max(plans, lines.length - plans) > MAX_SIGN_UP_LINES)
    throw invalidInput('lines', `may hold ${MAX_SIGN_UP_LINES} recurring prices, and as many one-off ones beside them`);
}

/** The features that make a line a thing to be had once. Anything else is used up or adds up, and has none. */
export function featuresToOwn({ entry, recurring }: Pick<OfferLine, 'entry' | 'recurring'>): string[] {
  return !recurring && Array.isArray(entry.features) && !entry.days && !entry.credits && !entry.repeatable
    ? entry.features
    : [];
}

/** What a Session for these lines may have in common with another. */
export function holdsOf(lines: OfferLine[]): string[] {
  // One thing can have several prices: in two currencies, or before and after its lookup key moved.
  const ofOneOff = (line: OfferLine): (string | null)[] => [
    `price:${line.priceId}`,
    line.lookupKey && `key:${line.lookupKey}`,
    ...featuresToOwn(line).map((feature) => `${FEATURE}${feature}`),
  ];
  const groups = groupsOf(lines).map((group) => `group:${group}`);
  return distinct([...groups, ...lines.filter((line) => !line.recurring).flatMap(ofOneOff)]);
}

/** What a Session sells. */
export interface Wares {
  holds: string[];
  lines: OfferLine[];
}

/** Whether a buyer who has paid for `first` would pay twice for something in `second`. A bundle may follow its part. */
export function sellsAgain(first: Wares, second: Wares): boolean {
  const isInFirst = (hold: string): boolean => first.holds.includes(hold);
  const isGiven = (features: string[]): boolean =>
    features.length > 0 && features.every((feature) => isInFirst(`${FEATURE}${feature}`));
  return (
    second.holds.some((hold) => !hold.startsWith(FEATURE) && isInFirst(hold)) ||
    second.lines.map(featuresToOwn).some(isGiven)
  );
}

/** Whether two Sessions must not be payable at once, since they could be paid in either order. */
export function areRivals(first: Wares, second: Wares): boolean {
  return sellsAgain(first, second) || sellsAgain(second, first);
}

/** The first line all of whose features the account has for good. */
export function ownedLine(lines: OfferLine[], entitlements: Entitlement[]): OfferLine | undefined {
  const hasForGood = (feature: string): boolean =>
    entitlements.some((each) => each.feature === feature && each.quantity > 0 && each.expiresAt === null);
  return lines.find((line) => featuresToOwn(line).length > 0 && featuresToOwn(line).every(hasForGood));
}

/** A price as a caller would name it. */
export function nameOf({ lookupKey, priceId }: Pick<LineItem, 'lookupKey' | 'priceId'>): string {
  return lookupKey ?? priceId ?? '';
}
