import { DateTime } from 'luxon';
import type { PriceInterval } from '../sales/catalog.js';

export const MONTH: PriceInterval = { unit: 'month', count: 1 };

export interface TimeSpan {
  start: number;
  end: number;
}

export function plusIntervals(time: number, { unit, count }: PriceInterval, times = 1): number {
  return inUtc(time)
    .plus({ [unit]: count * times })
    .toSeconds();
}

/** The calendar month in UTC, such as `2027-01`, and when it ends. */
export function monthOf(time: number): { name: string; end: number } {
  const start = inUtc(time).startOf('month');
  return { name: start.toISO()?.slice(0, 'YYYY-MM'.length) ?? '', end: start.plus({ months: 1 }).toSeconds() };
}

/** A period that Stripe has rounded by less than this is still whole. */
const ROUNDING_SECONDS = 60;

/** Measured from either end, since a month from 31 January ends on 28 February, and the next on 31 March. */
export function isWholeInterval({ start, end }: TimeSpan, interval: PriceInterval): boolean {
  return (
    Math.abs(plusIntervals(start, interval) - end) < ROUNDING_SECONDS ||
    Math.abs(plusIntervals(end, interval, -1) - start) < ROUNDING_SECONDS
  );
}

/** The months of a period, from its start. Only where it is counted in days or weeks can the last reach past its end. */
export function monthsOf(period: TimeSpan, { unit, count }: PriceInterval): TimeSpan[] {
  const months = { year: 12 * count, month: count }[unit as string];
  const spans: TimeSpan[] = [];
  for (let start = period.start; start < period.end; start = (spans.at(-1) as TimeSpan).end) {
    const number = spans.length + 1;
    spans.push({ start, end: number === months ? period.end : plusIntervals(period.start, MONTH, number) });
  }
  return spans;
}

function inUtc(time: number): DateTime {
  return DateTime.fromSeconds(time, { zone: 'utc' });
}
