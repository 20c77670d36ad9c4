import type { Timing } from '../platform/config/timing.js';
import { asRows, type Sql } from '../platform/database/database.js';
import { prepared } from '../platform/database/prepared.js';
import { ofAskedRows, sharedSelect, sharedStatement } from '../platform/database/shared-statement.js';
import type { IsoTime } from '../platform/public-types.js';
import type { Entry, SubjectKind } from './routing.js';

export type EventStatus = 'waiting' | 'pending' | 'done' | 'covered' | 'ignored' | 'terminated';

/** What starting a workflow takes. */
export interface Startable {
  eventId: string;
  /** The event id, unless another deployment in the namespace has taken that. */
  workflowId: string;
  eventType: string;
  status: EventStatus;
  accountId: string | null;
  objectId: string | null;
  stripeAccount: string | null;
  livemode: boolean;
  urgent: boolean;
  /** A step has failed since it arrived, or since an operator retried it. */
  hasFailed: boolean;
  /** Its workflow id may have been used before, and is to be used again. */
  restart: boolean;
}
export const STARTABLE = `event_id, coalesce(workflow_id, event_id) as workflow_id, event_type, status, account_id,
  object_id, stripe_account, livemode, urgent, last_error is not null as has_failed, restart`;

/** What the steps need to know of an event. */
export interface LedgerEvent extends Startable {
  createdAt: IsoTime;
  receivedAt: IsoTime;
  retriedAt: IsoTime | null;
  subjectKind: SubjectKind | null;
  subjectId: string | null;
  subscriptionId: string | null;
  source: string;
  attempts: number;
  /** Taken when it arrived. */
  version: number;
}
const LEDGER_EVENT = `${STARTABLE}, created_at, received_at, retried_at, subject_kind, subject_id, subscription_id, source,
  attempts, stamp as version`;

export interface NewEvent {
  entry: Entry;
  /** The JSON text as Stripe sent it. */
  payload: string | null;
  /** Of the span that its steps are to join. */
  traceparent?: string;
}

const BURST_WAITS = `
  -- Only a buyer paying the order's own intent has no charge or Session that is about to do the work.
  when pace = 'burst' and exists (
    select from paidonce.orders o
    where o.id = e.order_id and e.about_intent and (o.open_attempt is not null
      or o.intent_id is distinct from e.subject_id or o.payment_id = e.subject_id and o.paid_at is not null)
  ) then 'waiting'
  when pace = 'burst' and exists (
    select from paidonce.stripe_events s
    where s.group_key = e.group_key and s.received_at > now() - e.cover_cap_ms * interval '1 ms'
      and (s.status in ('pending', 'done') and s.received_at > now() - $2 * interval '1 ms'
        or s.status = 'pending' and s.entitled_at is null and not s.needs_person)
  ) then 'waiting'`;

// Only while the old period is what is stored. Otherwise the payment's event has come first.
const HELD_UNTIL = `(
  select least(e.created_at, now()) + e.renewal_wait_ms * interval '1 ms' from paidonce.subscriptions s
  where e.pace = 'renewal' and s.id = e.subscription_id and s.current_period_end <= e.created_at)`;

const ACCOUNT_GUESS = `
  case when status <> 'ignored' then coalesce(
    (select o.account_id from paidonce.orders o where o.id = a.order_id),
    named_account_id,
    (select o.account_id from paidonce.orders o where o.payment_id = a.subject_id and o.payment_part = 0),
    (select s.account_id from paidonce.subscriptions s where s.id = a.subscription_id),
    (select c.account_id from paidonce.customers c where c.id = a.fallback_account_id),
    fallback_account_id) end`;

/** Commits events together, and gives those that are new. */
export function recordEvents(
  sql: Sql,
  events: NewEvent[],
  { coverWaitMs, startGraceMs, coverCapMs, renewalWaitMs }: Timing,
  timeoutMs?: number,
): Promise<Startable[]> {
  const groupsSeen = new Set<string | null>();
  const entries = events.map(({ entry, traceparent }, index) => {
    const pace = entry.pace === 'burst' && groupsSeen.has(entry.groupKey) ? 'secondary' : entry.pace;
    if (pace === 'now' || pace === 'burst') groupsSeen.add(entry.groupKey);
    return { ...entry, pace, payloadAt: index + 1, coverCapMs, renewalWaitMs, traceparent };
  });
  // Behind a pooler, planning the subqueries takes longer than the insert, so a batch gets only those that it needs.
  const has = (...paces: string[]): boolean => entries.some((entry) => paces.includes(entry.pace));
  return sql.query<Startable>(
    prepared(`with arrived as materialized (
       select e.*, case
           when pace = 'never' then 'ignored'
           when pace in ('secondary', 'renewal') then 'waiting'
           ${has('burst') ? BURST_WAITS : ''}
           else 'pending' end as status,
         ${has('renewal') ? HELD_UNTIL : 'null::timestamptz'} as held_until
       from jsonb_to_recordset($1) as e (
         event_id text, event_type text, api_version text, created_at timestamptz, livemode boolean, source text,
         stripe_account text, object_id text, subject_kind text, subject_id text, subscription_id text, group_key text,
         pace text, urgent boolean, about_intent boolean, order_id text, named_account_id text, fallback_account_id text,
         payload_at integer, cover_cap_ms float8, renewal_wait_ms float8, traceparent text, object_created_at timestamptz)
     )
     insert into paidonce.stripe_events (
       event_id, event_type, api_version, created_at, livemode, source, stripe_account, object_id, subject_kind,
       subject_id, subscription_id, group_key, urgent, order_id, status, traceparent, object_created_at, held_until,
       payload, processed_at, run_at, account_id)
     select
       event_id, event_type, api_version, created_at, livemode, source, stripe_account, object_id, subject_kind,
       subject_id, subscription_id, group_key, urgent, order_id, status, traceparent, object_created_at, held_until,
       nullif(((select string_to_array($4, chr(30))))[payload_at], '')::json,
       case when status = 'ignored' then now() end,
       greatest(now() + case when status = 'waiting' then $2::float8 else $3::float8 end * interval '1 ms', held_until),
       ${has('now', 'secondary', 'burst', 'renewal') ? ACCOUNT_GUESS : 'null'}
     from arrived a
     order by event_id -- one order for all, so that two processes' batches cannot deadlock
     on conflict (event_id) do nothing
     returning ${STARTABLE}`),
    // JSON holds no raw control character, so one can part the payloads, which then need no escaping.
    [asRows(entries), coverWaitMs, startGraceMs, events.map((event) => event.payload).join('\x1e')],
    timeoutMs,
  );
}

const BEGIN = sharedStatement<LedgerEvent & { readVersion: number }>(
  (locking) => `update paidonce.stripe_events
    set attempts = attempts + 1, status = 'pending', restart = false, started_at = coalesce(started_at, now()),
      run_at = now() + recheck_ms * interval '1 ms'
    ${ofAskedRows('stripe_events', 'event_id', 'recheck_ms float8', locking)}
    returning place, ${LEDGER_EVENT}, nextval('paidonce.stamps') as read_version`,
);

/** Notes that a workflow is at work on the event, and takes the version that its read of Stripe goes by. */
export async function beginEvent(
  sql: Sql,
  id: string,
  { recheckMs }: Timing,
): Promise<(LedgerEvent & { readVersion: number }) | undefined> {
  return (await BEGIN(sql, { id, recheckMs }))[0];
}

const FIND = sharedSelect<LedgerEvent>(
  'id text',
  `select ${LEDGER_EVENT} from paidonce.stripe_events where event_id = asked.id`,
);

export async function findEvent(sql: Sql, id: string): Promise<LedgerEvent | undefined> {
  return (await FIND(sql, { id }))[0];
}

/** Null once it has been pruned. */
export async function payloadOf(sql: Sql, eventId: string): Promise<object | null> {
  const [row] = await sql.query<{ payload: object | null }>(
    'select payload from paidonce.stripe_events where event_id = $1',
    [eventId],
  );
  return row?.payload ?? null;
}

export async function traceparentOfEvent(sql: Sql, eventId: string): Promise<string | null> {
  const text = prepared('select traceparent from paidonce.stripe_events where event_id = $1');
  return (await sql.query<{ traceparent: string | null }>(text, [eventId]))[0]?.traceparent ?? null;
}

export async function keepTraceparent(sql: Sql, eventId: string, traceparent: string): Promise<void> {
  await sql.query('update paidonce.stripe_events set traceparent = $2 where event_id = $1 and traceparent is null', [
    eventId,
    traceparent,
  ]);
}

const MARK_ENTITLED = sharedStatement(
  (locking) => `update paidonce.stripe_events e
    set entitled_at = now(), order_id = coalesce(asked.order_id, e.order_id),
      account_id = coalesce(asked.account_id, e.account_id), last_error = null, needs_person = false
    ${ofAskedRows('stripe_events', 'event_id', 'order_id text, account_id text', locking)} returning place`,
);

export async function markEntitled(
  sql: Sql,
  id: string,
  orderId: string | null,
  accountId: string | null,
): Promise<void> {
  await MARK_ENTITLED(sql, { id, orderId, accountId });
}

export async function markFailing(sql: Sql, eventId: string, cause: string, needsPerson: boolean): Promise<void> {
  await sql.query(
    `update paidonce.stripe_events set last_error = $2, needs_person = $3 where event_id = $1 and status = 'pending'`,
    [eventId, cause, needsPerson],
  );
}

const MARK_DONE = sharedStatement(
  (locking) => `update paidonce.stripe_events
    set status = 'done', processed_at = now(), outcome = asked.outcome, last_error = null, needs_person = false,
      covered_by = null
    ${ofAskedRows('stripe_events', 'event_id', 'outcome text', locking)} and status <> 'done' and not restart returning place`,
);

/** False if it was done already, or a retry was asked for meanwhile, which stands. */
export async function markDone(sql: Sql, id: string, outcome: string): Promise<boolean> {
  return (await MARK_DONE(sql, { id, outcome })).length > 0;
}
