import { sumOf } from '../../platform/values/lists.js';
import { toUnix } from '../../platform/values/time.js';
import { MONTH, plusIntervals } from './calendar.js';
import { type CreditOrder, type CreditSubscription, chargedBackAt } from './credit-sales.js';
import { allowanceOf } from './credit-terms.js';
import { amountAfterCuts, type Lot } from './lot.js';
import { paidTimesOf, planLinesOf, shareOf, wholeCredits } from './paid-time.js';
import type { CreditFacts } from './standing.js';

/** A paid period's end, after which access goes on while the next one waits to be paid. */
export interface Renewal {
  at: number;
  /** What its first slice would give, on the terms last paid for. */
  amount: number;
  /** The allowance's share for the time by which access is extended. */
  advance: Lot;
}

export function renewalsOf(orders: CreditOrder[], subscription: CreditSubscription, credit: string): Renewal[] {
  const { id, access, cancelAt } = subscription;
  const paid = orders.filter((order) => order.subscriptionId === id && !chargedBackAt(order));
  const times = access?.length ? paidTimesOf(planLinesOf(paid), credit) : [];
  return [...Map.groupBy(access ?? [], (item) => item.paidThrough)].flatMap(([paidThrough, items]) => {
    const at = paidThrough ? toUnix(paidThrough) : 0;
    const ending = times.filter((time) => time.end === at);
    if (ending.length === 0 || (cancelAt !== null && cancelAt <= at)) return [];
    const until = Math.max(at, ...items.map((item) => toUnix(item.until)));
    const shares = ending.map((time) => {
      const extended = Math.min(until, plusIntervals(at, time.interval)) - at;
      return shareOf(time, extended, plusIntervals(at, time.allowance.every ? MONTH : time.interval) - at);
    });
    // More than the coming period gives, as after a downgrade, would be debt once that is paid.
    const coming = sumOf(
      items.map((item) => ({ amount: (allowanceOf(item.entry, credit)?.amount ?? 0) * item.quantity })),
    );
    const [key, amount] = [advanceKey(id, at), Math.min(wholeCredits(shares), coming)];
    const advance: Lot = { kind: 'advance', key, amount, startsAt: at, endsAt: until, cuts: [] };
    return { at, advance, amount: wholeCredits(ending.map((time) => shareOf(time, 1, 1))) };
  });
}

/** Stripe collects a renewal about an hour after its period begins. */
const COLLECTED_WITHIN_SECONDS = 7_200;

/** While Stripe is about to collect a period that gives this credit, the time by which it should have. */
export function collectionDueBy({ subscriptions, credit, now }: CreditFacts): number | undefined {
  const starts = subscriptions.flatMap(({ access, cancelAt }) =>
    (access ?? []).flatMap(({ entry, paidThrough }) => {
      const at = paidThrough && allowanceOf(entry, credit) ? toUnix(paidThrough) : null;
      return at === null || (cancelAt !== null && cancelAt <= at) ? [] : at;
    }),
  );
  return starts
    .map((at) => at + COLLECTED_WITHIN_SECONDS)
    .find((by) => now < by && by - COLLECTED_WITHIN_SECONDS <= now);
}

function advanceKey(subscriptionId: string | null, at: number): string {
  return `${subscriptionId}:${at}`;
}

/**
 * The advances that count, given those that access calls for now. One is stored once it has begun, since nothing in
 * Stripe tells afterwards how long it ran. Payment replaces it, and otherwise what was spent of it stays covered.
 */
export function advancesOf(
  { orders, subscriptions, now }: Pick<CreditFacts, 'orders' | 'subscriptions' | 'now'>,
  stored: Lot[],
  wanted: Lot[],
): Lot[] {
  const fresh = wanted.filter((lot) => lot.amount > 0 && !stored.some(({ key }) => key === lot.key));
  const unsettled = subscriptions.filter((subscription) => subscription.isBeingStored);
  const followed = stored.map((lot) => {
    if (unsettled.some(({ id }) => lot.key === advanceKey(id, lot.startsAt))) return lot;
    return follow(
      lot,
      wanted.find(({ key }) => key === lot.key),
      now,
    );
  });
  const awaited = stored.length + fresh.length > 0 ? awaitedRenewals(orders, subscriptions) : new Set();
  return [...followed, ...fresh].filter((lot) => awaited.has(lot.key));
}

/** The ends of paid periods that the subscription outlived, and that no paid period follows. Late news can undo one. */
function awaitedRenewals(orders: CreditOrder[], subscriptions: CreditSubscription[]): Set<string> {
  const lines = planLinesOf(orders);
  const endOf = new Map(subscriptions.map(({ id, endedAt }): [string | null, number | null] => [id, endedAt]));
  const outlived = lines.filter(
    ({ order, end }) => !chargedBackAt(order) && end < (endOf.get(order.subscriptionId) ?? end + 1),
  );
  const awaited = new Set(outlived.map(({ order, end }) => advanceKey(order.subscriptionId, end)));
  for (const { order, line, start } of lines)
    if (!line.proration) awaited.delete(advanceKey(order.subscriptionId, start));
  return awaited;
}

function follow(lot: Lot, wanted: Lot | undefined, now: number): Lot {
  const more = (wanted?.amount ?? 0) - amountAfterCuts(lot);
  const endsAt = Math.max(wanted?.endsAt ?? 0, Math.min(lot.endsAt ?? 0, now + 1));
  if (more > 0) return { ...lot, endsAt, amount: lot.amount + more };
  if (more === 0 || endsAt <= now) return lot;
  return { ...lot, endsAt, cuts: [...lot.cuts, { at: now, amount: -more, why: 'withdrawal' }] };
}
