import type { Allowance } from '../../platform/config/config.js';
import { toUnix } from '../../platform/values/time.js';
import type { MatchedLine, PriceInterval } from '../sales/catalog.js';
import type { TimeSpan } from './calendar.js';
import type { CreditOrder } from './credit-sales.js';
import { allowanceOf } from './credit-terms.js';

// The time that a subscription's invoices have paid for, line by line.

/** One invoice line for a subscription's item. */
export interface PlanLine extends TimeSpan {
  order: CreditOrder;
  line: MatchedLine;
  interval: PriceInterval;
}

/** Time that was bought, or with a negative quantity given back. */
export interface PaidTime extends PlanLine {
  quantity: number;
  /** The line that bought it, whose terms hold for giving it back too. */
  bought: PlanLine;
  allowance: Allowance;
}

/** Oldest first. A trial's and a metered item's are left out. */
export function planLinesOf(orders: CreditOrder[]): PlanLine[] {
  return orders
    .flatMap((order) =>
      order.lines.flatMap((line) => {
        const { itemId, period, interval, inTrial } = line;
        if (!itemId || !period || !interval || inTrial) return [];
        return { order, line, interval, start: toUnix(period.start), end: toUnix(period.end) };
      }),
    )
    .sort((first, second) => first.start - second.start);
}

/** The lines that bear on a credit. An unused-time line gives back only what was granted for its price and time. */
export function paidTimesOf(lines: PlanLine[], credit: string): PaidTime[] {
  const bought = lines.flatMap((each): PaidTime | [] => {
    const allowance = each.line.proration === 'credit' ? undefined : allowanceOf(each.line.entry, credit);
    return allowance ? { ...each, allowance, bought: each, quantity: each.line.quantity } : [];
  });
  const priceOf = ({ line }: PlanLine): string => `${line.itemId} ${line.priceId}`;
  const byPrice = Map.groupBy(bought, priceOf);
  const givenBack = new Map(bought.map((time): [PaidTime, PaidTime[]] => [time, []]));
  for (const unused of lines.filter(({ line }) => line.proration === 'credit')) {
    const left = (time: PaidTime): number =>
      (givenBack.get(time) ?? []).reduce(
        (sum, back) => sum + (overlap(back, unused) > 0 ? back.quantity : 0),
        time.quantity,
      );
    const running = (byPrice.get(priceOf(unused)) ?? []).filter(
      (time) => time.start <= unused.start && unused.start < time.end && left(time) > 0,
    );
    // A charge from the same moment is what replaces the unused time, unless a second change has undone just that.
    const time =
      running.find((each) => left(each) === unused.line.quantity) ??
      running.find((each) => each.start < unused.start || !each.line.proration);
    if (!time) continue;
    const quantity = -Math.min(unused.line.quantity, left(time));
    givenBack.get(time)?.push({ ...time, ...unused, end: Math.min(unused.end, time.end), quantity });
  }
  return [...bought, ...[...givenBack.values()].flat()];
}

export function overlap(first: TimeSpan, second: TimeSpan): number {
  return Math.min(first.end, second.end) - Math.max(first.start, second.start);
}

/** Shares are summed in parts this fine, and rounded down once. */
const PARTS_OF_ONE = 10n ** 18n;

export function shareOf({ allowance, quantity }: PaidTime, seconds: number, ofSeconds: number): bigint {
  return (BigInt(allowance.amount) * BigInt(quantity) * BigInt(seconds) * PARTS_OF_ONE) / BigInt(ofSeconds);
}

export function wholeCredits(shares: bigint[]): number {
  // Each division has dropped less than one part, so a sum that is whole comes out so.
  return Number(shares.reduce((sum, share) => sum + share + 1n, 0n) / PARTS_OF_ONE);
}
