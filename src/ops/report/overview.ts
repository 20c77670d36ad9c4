import { DateTime } from 'luxon';
import { ledgerHealth } from '../../ledger/backlog.js';
import { isWorkerAlive } from '../../ledger/workers.js';
import type { Sql } from '../../platform/database/database.js';
import { presentTime } from '../../platform/database/server.js';
import type { IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { timeOrNull } from '../../platform/values/time.js';
import { DEFAULT_REPORT_TIME_ZONE } from './figures.js';

const DAYS_SHOWN = 30;
/** Enough for a steady 95th percentile, and few enough to read in a moment. */
const EVENTS_TIMED = 2_000;

/** What buyers paid in one currency, before Stripe's fees. Refunds count on the day of their payment. */
export interface Takings {
  currency: string;
  /** Oldest first, up to today. Amounts are in minor units. */
  days: { day: string; payments: number; paid: number; refunded: number }[];
}

export interface Overview {
  timeZone: string;
  /** The currency with the most payments first. */
  takings: Takings[];
  /** From a purchase's event to its access, over the latest purchases of those days. Null where there are none. */
  timeToAccess: { purchases: number; medianMs: number; p95Ms: number } | null;
  backlog: { unfinished: number; oldestSeconds: number; openFindings: number };
  isWorkerAlive: boolean;
  reconciledAt: IsoTime | null;
}

export async function readOverview(sql: Sql, timeZone = DEFAULT_REPORT_TIME_ZONE): Promise<Overview> {
  const today = DateTime.fromISO(await presentTime(sql), { zone: timeZone }).startOf('day');
  const days = Array.from({ length: DAYS_SHOWN }, (_, index) => today.minus({ days: DAYS_SHOWN - 1 - index }));
  const [takings, timeToAccess, health, alive] = await Promise.all([
    takingsOn(sql, days),
    timeToAccessOf(sql),
    ledgerHealth(sql),
    isWorkerAlive(sql),
  ]);
  const { unfinished, oldestSeconds, findings, reconciledAt } = health;
  const openFindings = findings.reduce((sum, { count }) => sum + count, 0);
  return {
    timeZone,
    takings,
    timeToAccess,
    backlog: { unfinished, oldestSeconds, openFindings },
    isWorkerAlive: alive,
    reconciledAt: timeOrNull(reconciledAt),
  };
}

// The condition is that of the index takings_by_time.
async function takingsOn(sql: Sql, days: DateTime[]): Promise<Takings[]> {
  const rows = await sql.query<{ place: number; currency: string; payments: number; paid: number; refunded: number }>(
    `select place, t.*
     from unnest($1::timestamptz[], $2::timestamptz[]) with ordinality as day (starts, ends, place), lateral (
       select currency, count(*) as payments, sum(collected)::bigint as paid, sum(amount_refunded)::bigint as refunded
       from paidonce.orders
       where paid_at >= starts and paid_at < ends and collected > 0
         and (unmatched is null or unmatched ->> 'reason' not in ('ignored', 'stranger', 'test'))
       group by currency) t`,
    [days.map((day) => day.toISO()), days.map((day) => day.plus({ days: 1 }).startOf('day').toISO())],
  );
  const takings = distinct(rows.map((row) => row.currency)).map((currency) => ({
    currency,
    days: days.map((day, index) => {
      const {
        payments = 0,
        paid = 0,
        refunded = 0,
      } = rows.find((row) => row.currency === currency && row.place === index + 1) ?? {};
      return { day: String(day.toISODate()), payments, paid, refunded };
    }),
  }));
  return takings.sort((first, second) => totalsOf(second).payments - totalsOf(first).payments);
}

export function totalsOf({ days }: Takings): Omit<Takings['days'][number], 'day'> {
  const sum = (column: 'payments' | 'paid' | 'refunded'): number => days.reduce((total, day) => total + day[column], 0);
  return { payments: sum('payments'), paid: sum('paid'), refunded: sum('refunded') };
}

// An operator's retry sets the time of entitlement anew, long after the buyer was served.
async function timeToAccessOf(sql: Sql): Promise<Overview['timeToAccess']> {
  const [timed] = await sql.query<NonNullable<Overview['timeToAccess']>>(
    `select count(*) as purchases, percentile_disc(0.5) within group (order by ms) as median_ms,
       percentile_disc(0.95) within group (order by ms) as p95_ms
     from (
       select urgent, retried_at, source, (extract(epoch from entitled_at - received_at) * 1000)::float8 as ms
       from paidonce.stripe_events where status = 'done' and received_at > now() - $1 * interval '1 day'
       order by received_at desc limit $2) latest
     where urgent and retried_at is null and ms is not null and source <> 'app'`,
    [DAYS_SHOWN, EVENTS_TIMED],
  );
  return timed?.purchases ? timed : null;
}
