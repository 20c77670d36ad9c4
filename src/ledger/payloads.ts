import type { Sql } from '../platform/database/database.js';
import type { IsoTime } from '../platform/public-types.js';
import { type Fields, fields } from '../platform/stripe/fields.js';

// An unfinished event keeps its payload, which the config's hook for its type may still need.
const DROPPABLE = `payload is not null and status not in ('waiting', 'pending')`;

/** Reading every stored payload of a large shop takes minutes. */
const FULL_SCAN_TIMEOUT_MS = 3_600_000;

/** The Stripe object in a stored payload. It has no fields if the event was thin, or its payload has been dropped. */
export function objectOfPayload(payload: string | null): Fields {
  return fields(JSON.parse(payload ?? 'null')?.data?.object);
}

/** Drops one batch of the payloads that were received from `from` on and are over `days` old, oldest first. */
async function dropOldPayloads(
  sql: Sql,
  { from, days, limit }: { from: IsoTime | null; days: number; limit: number },
): Promise<{ dropped: number; reached: IsoTime | null }> {
  const [batch] = await sql.query<{ dropped: number; reached: IsoTime | null }>(
    `with dropped as (
       update paidonce.stripe_events set payload = null
       where event_id = any (array(
         select event_id from paidonce.stripe_events
         where received_at >= coalesce($1::timestamptz, '-infinity') and received_at < now() - $2 * interval '1 day'
           and ${DROPPABLE} and status <> 'terminated' -- a retry may still need it for its hook
         order by received_at limit $3 for update skip locked))
       returning received_at)
     select count(*) as dropped, max(received_at) as reached from dropped`,
    [from, days, limit],
  );
  return batch ?? { dropped: 0, reached: null };
}

/** Drops every payload that matches a regular expression, in either case, and counts them. */
export async function dropPayloadsMatching(sql: Sql, pattern: string): Promise<number> {
  const rows = await sql.query(
    `update paidonce.stripe_events set payload = null where ${DROPPABLE} and payload::text ~* $1 returning true`,
    [pattern],
    FULL_SCAN_TIMEOUT_MS,
  );
  return rows.length;
}

/** Three times as long as Stripe keeps an event, which leaves time to look into a monthly statement. */
const DEFAULT_KEEP_PAYLOAD_DAYS = 90;
/** Rows per statement: a few tens of milliseconds of locks. */
const BATCH = 1_000;

/** Drops the payloads of finished events past the config's `keepPayloadDays`, and counts them. The rows still dedupe. */
export async function pruneOldPayloads(db: Sql, days = DEFAULT_KEEP_PAYLOAD_DAYS): Promise<number> {
  let total = 0;
  let from: IsoTime | null = null;
  for (;;) {
    const { dropped, reached } = await dropOldPayloads(db, { from, days, limit: BATCH });
    total += dropped;
    if (dropped < BATCH) return total;
    from = reached;
  }
}
