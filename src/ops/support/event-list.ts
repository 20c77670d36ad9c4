import { UNFINISHED } from '../../ledger/backlog.js';
import type { EventStatus } from '../../ledger/events.js';
import type { Sql } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';

export const EVENT_STATUSES: EventStatus[] = ['waiting', 'pending', 'done', 'covered', 'ignored', 'terminated'];

/** An event as an operator sees it. */
export interface ListedEvent {
  eventId: string;
  workflowId: string;
  eventType: string;
  status: EventStatus;
  source: string;
  livemode: boolean;
  stripeAccount: string | null;
  objectId: string | null;
  accountId: string | null;
  orderId: string | null;
  subscriptionId: string | null;
  createdAt: IsoTime;
  receivedAt: IsoTime;
  startedAt: IsoTime | null;
  retriedAt: IsoTime | null;
  processedAt: IsoTime | null;
  attempts: number;
  coveredBy: string | null;
  outcome: string | null;
  lastError: string | null;
  needsPerson: boolean;
}

/** It has work left to do, or would have if it were retried. */
export function isOutstanding({ status }: ListedEvent): boolean {
  return status === 'waiting' || status === 'pending' || status === 'terminated';
}

const SELECT = `select event_id, coalesce(workflow_id, event_id) as workflow_id,
  event_type, status, source, livemode, stripe_account, object_id, account_id, order_id,
  subscription_id, created_at, received_at, started_at, retried_at, processed_at, attempts, covered_by, outcome,
  last_error, needs_person from paidonce.stripe_events`;

/** Payloads have no index, so only this many of a backlog are searched: some tens of milliseconds. */
const MAX_PAYLOADS_SEARCHED = 5_000;

export interface EventFilter {
  status?: EventStatus;
  type?: string;
  account?: string;
  since?: Date;
  until?: Date;
}

const FILTER = `($1::text is null or status = $1) and ($1 is distinct from 'pending' or ${UNFINISHED})
  and ($2::text is null or event_type = $2)
  and ($3::text is null or account_id = $3)
  and ($4::timestamptz is null or received_at >= $4) and ($5::timestamptz is null or received_at < $5)`;

function filterValues({ status, type, account, since, until }: EventFilter): unknown[] {
  return [status, type, account, since, until];
}

/** Newest first. */
export function listEvents(sql: Sql, filter: EventFilter, limit: number): Promise<ListedEvent[]> {
  return sql.query(`${SELECT} where ${FILTER} order by received_at desc limit $6`, [...filterValues(filter), limit]);
}

/** With `unmatched`, only the event that last handled each order or subscription that the catalog fell short of. */
export async function retryableEventIds(
  sql: Sql,
  filter: EventFilter & { unmatched?: boolean },
  limit: number,
): Promise<string[]> {
  const unmatched = `and event_id in (
    select entitled_by from paidonce.orders where unmatched ->> 'reason' in ('catalog', 'stranger')
      or id in (select order_id from paidonce.findings where closed_at is null and kind = 'unknown_line')
    union select entitled_by from paidonce.subscriptions where unmatched ->> 'reason' in ('catalog', 'stranger')
      or id in (select subject from paidonce.findings where closed_at is null and kind = 'unknown_plan'))`;
  const rows = await sql.query<{ eventId: string }>(
    `select event_id from paidonce.stripe_events
     where ${FILTER} and status <> 'ignored' ${filter.unmatched ? unmatched : ''} order by received_at limit $6`,
    [...filterValues(filter), limit],
  );
  return rows.map((row) => row.eventId);
}

export function eventsWithIds(sql: Sql, ids: string[]): Promise<ListedEvent[]> {
  return sql.query(`${SELECT} where event_id = any ($1) order by received_at, event_id`, [ids]);
}

export interface EventKeys {
  eventIds: string[];
  objectIds: string[];
  groupKeys: string[];
  accountIds: string[];
}

/** The events that any of the keys points to: those that need attention first, then the newest. */
export function searchEvents(sql: Sql, keys: EventKeys, limit: number): Promise<ListedEvent[]> {
  return sql.query(
    `${SELECT} where event_id = any ($1) or object_id = any ($2) or group_key = any ($3) or account_id = any ($4)
     order by event_id = any ($1) desc, status in ('waiting', 'pending', 'terminated') desc, received_at desc limit $5`,
    [keys.eventIds, keys.objectIds, keys.groupKeys, keys.accountIds, limit],
  );
}

/** Before Stripe has been read there is no order, and only the payload ties an event to an address or a second id. */
export function stuckEventsMentioning(sql: Sql, text: string, limit: number): Promise<ListedEvent[]> {
  return sql.query(
    `${SELECT} where event_id = any (array(
       select event_id from paidonce.stripe_events where entitled_at is null and (${UNFINISHED} or status = 'terminated')
       order by urgent desc, received_at desc limit $3))
     and (order_id = $1 or strpos(lower(payload::text), lower(to_json($1::text)::text)) > 0 and $1 ~ '@|^[a-z]+_')
     limit $2`,
    [text, limit, MAX_PAYLOADS_SEARCHED],
  );
}
