import { isDeepStrictEqual } from 'node:util';
import type { Allowance } from '../../platform/config/config.js';
import { isWholeInterval, MONTH, monthsOf, plusIntervals, type TimeSpan } from './calendar.js';
import { type CreditOrder, refundsOf } from './credit-sales.js';
import { allowanceOf } from './credit-terms.js';
import type { Lot } from './lot.js';
import { overlap, type PaidTime, type PlanLine, paidTimesOf, shareOf, wholeCredits } from './paid-time.js';

interface Slice extends TimeSpan {
  /** When the next one would end. */
  nextEnd: number;
  shares: Share[];
}

interface Share {
  time: PaidTime;
  value: bigint;
  startsAt: number;
  /** Where it was billed with a later invoice, the slice that its time lies in. */
  from?: Slice;
}

/** The lots that one subscription's paid lines give, by their slice: one for each period, or for each month of it. */
export function slicesOf(lines: PlanLine[], credit: string, creditsFrom: number): Map<string, Lot> {
  const calendar = new SliceCalendar(lines);
  for (const time of paidTimesOf(lines, credit)) {
    const renewal = calendar.renewalBilling(time);
    const billedIn =
      renewal && calendar.slicesFor(renewal, allowanceOf(renewal.line.entry, credit) ?? time.allowance)[0];
    for (const [index, { slice, length }] of calendar.slicesFor(time.bought, time.allowance).entries()) {
      // A backdated line reaches back beyond its period.
      const start = index === 0 ? time.start : Math.max(time.start, slice.start);
      const seconds = overlap(time, { start, end: slice.end });
      if (seconds <= 0 || start < creditsFrom) continue;
      const share = { time, value: shareOf(time, seconds, length), startsAt: start };
      if (billedIn) billedIn.slice.shares.push({ ...share, startsAt: billedIn.slice.start, from: slice });
      else slice.shares.push(share);
    }
  }
  const slices = [...calendar.slices].filter(([, slice]) => slice.shares.length > 0);
  const amounts = amountsOf(slices.map(([, slice]) => slice));
  const endOfNext = new Map(slices.map(([, { start, end }]) => [start, end]));
  return new Map(
    slices.map(([id, slice]) => [id, lotOfSlice(slice, amounts.get(slice) ?? 0, endOfNext.get(slice.end))]),
  );
}

/** Unused time that outweighs the period that it was billed with comes off the slice that it lies in. */
function amountsOf(slices: Slice[]): Map<Slice, number> {
  const amounts = new Map(slices.map((slice) => [slice, wholeCredits(slice.shares.map((share) => share.value))]));
  for (const slice of slices.toSorted((first, second) => second.start - first.start)) {
    const deficit = Math.min(0, amounts.get(slice) ?? 0);
    const earlier = slice.shares.find((share) => share.from && share.value < 0n)?.from;
    if (earlier) amounts.set(earlier, (amounts.get(earlier) ?? 0) + deficit);
    if (deficit < 0) amounts.set(slice, 0);
  }
  return amounts;
}

function lotOfSlice({ shares, end, nextEnd }: Slice, amount: number, endOfNext = nextEnd): Lot {
  const atEnd = shares.filter(({ time }) => time.end >= end);
  const rollover = atEnd.reduce((sum, { time }) => sum + (time.allowance.rollover ?? 0) * time.quantity, 0);
  const byOrder = [...Map.groupBy(shares, (share) => share.time.order)];
  const first = shares.reduce((earliest, share) => (share.startsAt < earliest.startsAt ? share : earliest));
  return {
    kind: 'allowance',
    key: first.time.order.id,
    amount,
    startsAt: first.startsAt,
    endsAt: end,
    rollover: rollover > 0 ? { amount: rollover, endsAt: endOfNext } : undefined,
    cuts: byOrder.flatMap(([order, own]) => refundsOf(order, wholeCredits(own.map((share) => share.value)))),
  };
}

/** Lays a subscription's lines on its billing periods. */
class SliceCalendar {
  readonly slices = new Map<string, Slice>();
  private readonly periods: PlanLine[];
  private readonly renewals: Map<CreditOrder, PlanLine[]>;

  constructor(lines: PlanLine[]) {
    const unprorated = lines.filter(({ line }) => !line.proration);
    this.periods = unprorated.filter((line) => isWholeInterval(line, line.interval));
    this.renewals = Map.groupBy(unprorated, (line) => line.order);
  }

  /** The line for a later period on the same invoice, if this one is a proration that waited for that. */
  renewalBilling({ order, line, end }: PlanLine): PlanLine | undefined {
    return line.proration && this.renewals.get(order)?.find((renewal) => renewal.start >= end);
  }

  /** Each with the length that the whole allowance is for. */
  slicesFor(line: PlanLine, { every }: Allowance): { slice: Slice; length: number }[] {
    const period = this.periodOf(line);
    return (every ? monthsOf(period, line.interval) : [period]).map(({ start, end: fullEnd }) => {
      const end = Math.min(fullEnd, period.end);
      const slice = this.slices.getOrInsertComputed(`${start} ${end}`, () => ({
        start,
        end,
        nextEnd: plusIntervals(end, every ? MONTH : line.interval),
        shares: [],
      }));
      return { slice, length: fullEnd - start };
    });
  }

  private periodOf({ start, end, interval }: PlanLine): TimeSpan {
    const around = this.periods.findLast(
      (period) => period.start <= start && end <= period.end && isDeepStrictEqual(period.interval, interval),
    );
    return around ?? { start: plusIntervals(end, interval, -1), end };
  }
}
