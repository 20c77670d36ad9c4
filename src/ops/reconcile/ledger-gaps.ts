import { UNFINISHED } from '../../ledger/backlog.js';
import type { Envelope } from '../../ledger/routing.js';
import { asRows, type Sql } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';

// What catch-up and reconciliation ask of the ledger.

/** The ids of those that the ledger lacks. A thin twin has an id of its own, so it is known by its object and time. */
export async function unrecordedEvents(sql: Sql, events: Envelope[]): Promise<Set<string>> {
  const rows = await sql.query<{ id: string }>(
    `select id from jsonb_to_recordset($1) as l (id text, type text, object_id text, created_at timestamptz)
     where not exists (select from paidonce.stripe_events e where e.event_id = l.id)
       and not exists (
         select from paidonce.stripe_events e where e.object_id = l.object_id and e.event_type = 'v1.' || l.type
           and e.created_at between l.created_at - interval '5 s' and l.created_at + interval '5 s')`,
    [asRows(events.map(({ id, type, objectId, createdAt }) => ({ id, type, objectId, createdAt })))],
  );
  return new Set(rows.map((row) => row.id));
}

/** The types that catch-up has recorded since a time, of events that happened since another. */
export function caughtUpTypes(
  sql: Sql,
  recordedSince: IsoTime,
  createdSince: IsoTime,
): Promise<{ type: string; count: number }[]> {
  return sql.query(
    `select event_type as type, count(*) from paidonce.stripe_events
     where received_at >= $1 and source = 'catch-up' and created_at >= $2 group by 1 order by 2 desc, 1`,
    [recordedSince, createdSince],
  );
}

interface OwnWork {
  unfinished: number;
  /** Those that are not waiting for a person. */
  mayFinish: number;
  /** Those that have yet to fail or to be given a first try. */
  queued: number;
}

/** Counts the unfinished events and jobs that runs have recorded since a time. */
export async function ownWork(sql: Sql, since: IsoTime): Promise<OwnWork> {
  const [work] = await sql.query<OwnWork>(
    `select count(*) as unfinished, count(*) filter (where not needs_person) as may_finish,
       count(*) filter (where status = 'pending' and attempts = 0) as queued
     from paidonce.stripe_events
     where ${UNFINISHED} and received_at >= $1 and source in ('catch-up', 'reconcile', 'backfill')`,
    [since],
  );
  return work as OwnWork;
}

/** Whether any of the jobs has yet to give access, fail or be ended. */
export async function isAnyOnFirstPass(sql: Sql, jobIds: string[]): Promise<boolean> {
  const rows = await sql.query(
    `select from paidonce.stripe_events
     where event_id = any ($1) and status = 'pending' and entitled_at is null and last_error is null limit 1`,
    [jobIds],
  );
  return rows.length > 0;
}
