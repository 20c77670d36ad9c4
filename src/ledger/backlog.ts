import { LAST_RECONCILIATION } from '../platform/database/checkpoints.js';
import type { Sql } from '../platform/database/database.js';
import type { IsoTime } from '../platform/public-types.js';
import { textOf } from '../platform/stripe/fields.js';
import type { LedgerHealth } from '../platform/telemetry/metrics.js';
import { objectOfPayload } from './payloads.js';
import { PAYMENT_EVENT_TYPES, saysBuyerPaid } from './routing.js';

/** Spelled so that each part has its partial index. */
export const UNFINISHED = `(status = 'waiting' or status = 'pending' and started_at is null
  or status = 'pending' and started_at is not null)`;

/** From when an unfinished event has been waited for. */
export const DUE_SINCE = 'greatest(coalesce(retried_at, received_at), held_until)';

/** Bounds the payloads that one look at a long backlog opens. */
const MAX_PAYMENTS_EXAMINED = 1_000;

/** Events that have been unfinished for too long. */
export interface Overdue {
  count: number;
  /** When the latest of them became overdue. */
  latestAt: IsoTime;
  /** The latest of them, and why it last failed. */
  eventId: string;
  lastError: string | null;
}

const OLDER = `select *, ${DUE_SINCE} + $1 * interval '1 ms' as latest_at
  from paidonce.stripe_events
  where ${UNFINISHED} and ${DUE_SINCE} < now() - $1 * interval '1 ms'`;

export async function overdueEvents(sql: Sql, afterMs: number): Promise<Overdue | undefined> {
  const text = `select count(*) over (), latest_at, event_id, last_error from (${OLDER}) e order by latest_at desc limit 1`;
  return (await sql.query<Overdue>(text, [afterMs]))[0];
}

/** Those of them that say a buyer has paid, where nothing has given access yet. */
export async function overduePayments(sql: Sql, afterMs: number, fulfilFrom: IsoTime): Promise<Overdue | undefined> {
  const unserved = await sql.query<
    Omit<Overdue, 'count'> & { eventType: string; urgent: boolean; payload: string | null }
  >(
    `select latest_at, event_id, last_error, event_type, urgent,
       -- As text, since the json operators refuse some payloads that the column holds.
       case when subject_kind = 'session' then payload::text end as payload
     from (${OLDER} and entitled_at is null and created_at >= $2 and event_type = any ($3)
       order by urgent desc, latest_at desc limit $4) e
     where not exists (
       select from paidonce.orders o
       where (o.session_id = e.subject_id or o.payment_id = e.subject_id or o.invoice_id = e.subject_id)
         and o.entitled_status in ('paid', 'refunded', 'disputed', 'unmatched'))
     order by latest_at desc`,
    [afterMs, fulfilFrom, PAYMENT_EVENT_TYPES, MAX_PAYMENTS_EXAMINED],
  );
  const paid = unserved.filter((event) => {
    const paymentStatus = textOf(objectOfPayload(event.payload).payment_status);
    return saysBuyerPaid({ ...event, paymentStatus });
  });
  const [first] = paid;
  return first && { count: paid.length, latestAt: first.latestAt, eventId: first.eventId, lastError: first.lastError };
}

/** Reads only unfinished rows, so its time does not grow with the ledger. */
export async function ledgerHealth(sql: Sql): Promise<LedgerHealth> {
  const [health] = await sql.query<LedgerHealth>(
    `select count(*) as unfinished, count(*) filter (where needs_person) as needing_person,
       coalesce(extract(epoch from now() - min(${DUE_SINCE})), 0)::float8 as oldest_seconds,
       (select count(*) from paidonce.stripe_events where status = 'terminated') as terminated,
       (select extract(epoch from at)::float8 from paidonce.checkpoints where name = $1) as reconciled_at,
       (select coalesce(json_agg(f), '[]') from (
          select kind, urgency, count(*) from paidonce.findings where closed_at is null group by 1, 2) f) as findings
     from paidonce.stripe_events where ${UNFINISHED} and ${DUE_SINCE} <= now()`,
    [LAST_RECONCILIATION],
  );
  return health as LedgerHealth;
}
