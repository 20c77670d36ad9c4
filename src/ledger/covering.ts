import type { Timing } from '../platform/config/timing.js';
import { asRows, type Database, type Transaction } from '../platform/database/database.js';
import { type Decision, decide, type WaitingEvent } from './cover-rules.js';

export interface Decided {
  eventId: string;
  eventType: string;
  status: Decision['status'];
  coveredBy: string | null;
}

/** Decides on the waiting events whose wait is over. Safe in several workers at once. */
export function decideWaiting(db: Database, limit: number, timing: Timing): Promise<Decided[]> {
  return db.transaction(async (sql) => {
    const due = await lockDue(sql, limit, timing.coverCapMs);
    if (due.length === 0) return [];
    const decisions = due.map((event) => {
      const decision = decide(event, timing);
      return { eventId: event.eventId, ...decision, ...('by' in decision && decision.by) };
    });
    return sql.query<Decided>(
      `update paidonce.stripe_events e
       set status = d.status, covered_by = d.entitled_by,
         order_id = coalesce(d.order_id, e.order_id), account_id = coalesce(d.account_id, e.account_id),
         processed_at = case when d.status = 'covered' then now() end,
         run_at = now() + coalesce(d.for_ms, 0) * interval '1 ms'
       from jsonb_to_recordset($1) as d (
         event_id text, status text, entitled_by text, order_id text, account_id text, for_ms float8)
       where e.event_id = d.event_id and e.event_id = any ($2)
       returning e.event_id, e.event_type, e.status, e.covered_by`,
      [asRows(decisions), due.map((event) => event.eventId)],
    );
  });
}

const SALES = `
  select 'payment' as "foundBy", o.entitled_by as "entitledBy", o.id as "orderId", o.account_id as "accountId",
    o.entitled_status as "orderStatus", o.entitled_stamp as "readVersion"
  from paidonce.orders o where e.subject_kind = 'payment' and o.payment_id = e.subject_id
  union all
  select 'invoice', o.entitled_by, o.id, o.account_id, o.entitled_status,
    case when o.subscription_id is not null then coalesce(s.entitled_stamp, 0) end
  from paidonce.orders o left join paidonce.subscriptions s on s.id = o.subscription_id
  where e.subject_kind = 'invoice' and o.invoice_id = e.subject_id
  union all
  select 'subscription', s.entitled_by, null, s.account_id, null, s.entitled_stamp
  from paidonce.subscriptions s where s.id = e.subscription_id
  union all
  select 'unpaid payment', s.entitled_by, null, s.account_id, null, s.entitled_stamp
  from paidonce.subscriptions s
  where e.subject_kind = 'payment' and s.customer_id = e.group_key and e.subject_id = any (s.unpaid_payment_ids)`;

// Siblings are released one at a time, a payment's last, as it covers the least. Those that are known to be about
// another of the customer's sales can cover nothing, and are not waited for.
const SIBLINGS_AHEAD = `
  select from paidonce.stripe_events s
  where s.group_key = e.group_key and s.received_at > e.received_at - $2 * interval '1 ms'
    and s.entitled_at is null and not s.needs_person and not coalesce(s.held_until > now(), false)
    and coalesce(s.subscription_id = e.subscription_id, s.subject_kind <> e.subject_kind or s.subject_id = e.subject_id, true)
    and (s.status = 'pending'
      or s.status = 'waiting' and (s.subject_kind = 'payment', s.stamp) < (e.subject_kind = 'payment', e.stamp))`;

function lockDue(sql: Transaction, limit: number, coverCapMs: number): Promise<WaitingEvent[]> {
  return sql.query<WaitingEvent>(
    `with due as materialized (
       select event_id, event_type, subject_kind, subject_id, subscription_id, group_key, stamp, received_at
       from paidonce.stripe_events
       where status = 'waiting' and run_at <= now()
       order by run_at limit $1 for update skip locked)
     select event_id, event_type, stamp as version, (extract(epoch from now() - received_at) * 1000)::float8 as age_ms,
       exists (${SIBLINGS_AHEAD}) as has_sibling_ahead,
       (select coalesce(json_agg(sale), '[]') from (${SALES}) sale where "entitledBy" is not null) as sales
     from due e`,
    [limit, coverCapMs],
  );
}
