import { DateTime, IANAZone } from 'luxon';
import type { IsoTime } from '../../platform/public-types.js';
import { shorten } from '../../platform/values/text.js';

export const DEFAULT_REPORT_TIME_ZONE = 'UTC';

/** One calendar month in one time zone. Times are Unix seconds, as in Stripe's `created` filter. */
export interface ReportMonth {
  /** `YYYY-MM` */
  label: string;
  timeZone: string;
  /** The month's first second: `created[gte]`. */
  start: number;
  /** The next month's first second: `created[lt]`. */
  end: number;
}

/** The fields of a balance transaction that the report reads, under Stripe's names, so that its objects fit as they are. */
interface BalanceRecord {
  amount: number;
  fee: number;
  fee_details?: { type: string; amount: number }[];
  net: number;
  currency: string;
  created: number;
  reporting_category: string;
}

const REPORT_COLUMNS = ['gross', 'refunds', 'disputes', 'fees', 'withheld_tax', 'other', 'net'] as const;
type ReportColumn = (typeof REPORT_COLUMNS)[number];

/** Signed minor units: money that left is negative. The others add up to `net`. */
export type Figures = Record<ReportColumn, number>;

export interface CurrencyReport {
  currency: string;
  totals: Figures;
  /** Every day of the month, from the first. */
  days: Figures[];
}

export interface Report {
  month: ReportMonth;
  /** In alphabetical order. */
  currencies: CurrencyReport[];
  /** When it was made, if the month had not ended by then. */
  unfinishedAt?: IsoTime;
}

/** An unresolved finding, as the report lists it. */
export interface ReportFinding {
  id: string | number;
  kind: string;
  stripeIds: string[];
  amount: number | null;
  currency: string | null;
  detail: string;
  openedAt: IsoTime | Date;
}

/** By reporting category, since `type` hides disputes among adjustments. The rest, payouts included, is `other`. */
const COLUMN_OF_CATEGORY = new Map<string, ReportColumn>([
  ['charge', 'gross'],
  ['charge_failure', 'gross'],
  ['partial_capture_reversal', 'gross'],
  ['refund', 'refunds'],
  ['refund_failure', 'refunds'],
  ['dispute', 'disputes'],
  ['dispute_reversal', 'disputes'],
  ['fee', 'fees'],
  ['network_cost', 'fees'],
  ['tax', 'fees'],
]);

/** Reads `YYYY-MM` and finds its bounds. Throws on a bad month or time zone. */
export function parseMonth(text: string, timeZone: string = DEFAULT_REPORT_TIME_ZONE): ReportMonth {
  const label = text.trim();
  if (!/^2\d{3}-(0[1-9]|1[0-2])$/.test(label)) {
    throw new RangeError(`${JSON.stringify(shorten(text, 40))} is not a month. Write it as YYYY-MM, such as 2026-03.`);
  }
  const first = DateTime.fromISO(label, { zone: zoneNamed(timeZone) });
  return { label, timeZone, start: firstSecondOf(first), end: firstSecondOf(first.plus({ months: 1 })) };
}

/** Where clocks change at midnight, a day can begin at 01:00, or have two midnights. */
function firstSecondOf(day: DateTime): number {
  const midnights = day.startOf('day').getPossibleOffsets();
  return Math.min(...midnights.map((midnight) => midnight.toUnixInteger()));
}

/** The last month that has ended in this time zone. */
export function previousMonth(now: Date, timeZone: string = DEFAULT_REPORT_TIME_ZONE): ReportMonth {
  const month = DateTime.fromJSDate(now, { zone: zoneNamed(timeZone) }).minus({ months: 1 });
  return parseMonth(String(month.toISODate()).slice(0, 7), timeZone);
}

function zoneNamed(name: string): IANAZone {
  const zone = IANAZone.create(name);
  if (zone.isValid) return zone;
  throw new RangeError(
    `${JSON.stringify(shorten(name, 40))} is not a time zone. Give one such as UTC or Europe/Berlin.`,
  );
}

/** Sums balance transactions as they stream past, in any order. It holds one row per currency and day. */
export class ReportAccumulator {
  private readonly dayStarts: number[];
  private readonly daysByCurrency = new Map<string, Figures[]>();

  constructor(private readonly month: ReportMonth) {
    const first = DateTime.fromSeconds(month.start, { zone: month.timeZone });
    this.dayStarts = Array.from({ length: first.daysInMonth ?? 0 }, (_, days) => firstSecondOf(first.plus({ days })));
  }

  /** A record from another month is left out. */
  add(record: BalanceRecord): void {
    if (record.created < this.month.start || record.created >= this.month.end) return;
    const days = this.daysByCurrency.get(record.currency) ?? this.dayStarts.map(noFigures);
    this.daysByCurrency.set(record.currency, days);
    const day = days[this.dayStarts.findLastIndex((start) => start <= record.created)] as Figures;
    day[COLUMN_OF_CATEGORY.get(record.reporting_category) ?? 'other'] += record.amount;
    // Under Managed Payments, Stripe counts the buyer's tax that it keeps and remits as part of its fee.
    const withheld = record.fee_details?.filter(({ type }) => type === 'withheld_tax') ?? [];
    const withheldTax = withheld.reduce((total, { amount }) => total + amount, 0);
    day.withheld_tax -= withheldTax;
    day.fees -= record.fee - withheldTax;
    day.net += record.net;
    // Zero by Stripe's definition of net. Should that ever not hold, the row still adds up.
    day.other += record.net - (record.amount - record.fee);
  }

  report(): Report {
    const currencies = [...this.daysByCurrency]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([currency, days]) => ({ currency, totals: sum(days), days: structuredClone(days) }));
    return { month: this.month, currencies };
  }
}

/** Few accounts have tax withheld, and only those get its column. */
export function columnsOf({ currencies }: Report): ReportColumn[] {
  const hasWithheldTax = currencies.some(({ totals }) => totals.withheld_tax !== 0);
  return REPORT_COLUMNS.filter((column) => column !== 'withheld_tax' || hasWithheldTax);
}

function noFigures(): Figures {
  return { gross: 0, refunds: 0, disputes: 0, fees: 0, withheld_tax: 0, other: 0, net: 0 };
}

function sum(days: Figures[]): Figures {
  const totals = noFigures();
  for (const day of days) {
    for (const column of REPORT_COLUMNS) totals[column] += day[column];
  }
  return totals;
}
