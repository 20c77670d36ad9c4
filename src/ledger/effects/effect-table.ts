import { asRow, type Sql } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import { ofAskedRows, sharedStatement } from '../../platform/database/shared-statement.js';
import type { Effect, SettledStatus } from './effect.js';

export interface OwedEffect {
  key: string;
  kind: string;
  name: string;
  revision: number | null;
}

export interface LeasedEffect extends OwedEffect {
  eventId: string;
  sourceId: string | null;
  recipient: string | null;
  facts: object;
  series: string | null;
  /** Tells this lease from a later one. */
  attempts: number;
}
const LEASED = 'key, kind, name, revision, event_id, source_id, recipient, facts, series, attempts';

const RECORD = sharedStatement<OwedEffect>(
  () => `with asked as (select * from jsonb_to_recordset($1) as (place integer, event_id text, effects jsonb)),
    recorded as (
      insert into paidonce.effects (key, kind, name, status, event_id, source_id, recipient, facts, note, series, revision)
      select key, kind, name, status, asked.event_id, source_id, recipient, facts, note, series, revision
      from asked, jsonb_populate_recordset(null::paidonce.effects, effects) order by key
      on conflict (key) do nothing returning event_id, key, kind, name, revision, status)
  select place, key, kind, name, revision
  from asked join (
    select event_id, key, kind, name, revision from recorded where status = 'owed'
    union all select event_id, key, kind, name, revision from paidonce.effects
    where event_id = any (array(select event_id from asked)) and status = 'owed') owed using (event_id)
  order by key`,
);

/** Records the effects that no event has recorded yet, and gives all that this event still has to carry out. */
export function recordEffects(
  sql: Sql,
  eventId: string,
  effects: (Effect & { skip: string | null })[],
): Promise<OwedEffect[]> {
  const rows = effects.map(({ skip, facts, recipient, ...effect }) =>
    skip ? { ...effect, status: 'skipped', note: skip } : { ...effect, status: 'owed', facts, recipient },
  );
  return RECORD(sql, { eventId, effects: rows.map(asRow) });
}

export type Lease =
  | { effect: LeasedEffect }
  | { effect?: undefined; status: SettledStatus }
  | { effect?: undefined; status: 'leased'; forMs: number };

const LEASE = sharedStatement<LeasedEffect>(
  (locking) => `update paidonce.effects set claimed_until = now() + lease_ms * interval '1 ms', attempts = attempts + 1
    ${ofAskedRows('effects', 'key', 'lease_ms float8, take_over boolean', locking)}
      and status = 'owed' and (claimed_until is null or take_over and claimed_until <= now())
    returning place, ${LEASED}`,
);

/** Only the holder of a lease carries an effect out, until the lease lapses and another takes it over. */
export async function leaseEffect(sql: Sql, key: string, leaseMs: number, takeOver: boolean): Promise<Lease> {
  const [effect] = await LEASE(sql, { id: key, leaseMs, takeOver });
  if (effect) return { effect };
  const [other] = await sql.query<{ status: 'owed' | SettledStatus; forMs: number | null }>(
    `select status, (extract(epoch from claimed_until - now()) * 1000)::bigint as for_ms from paidonce.effects where key = $1`,
    [key],
  );
  if (other?.status === 'owed') return { status: 'leased', forMs: other.forMs ?? 0 };
  return { status: other?.status ?? 'skipped' };
}

export async function releaseLease(sql: Sql, { key, attempts }: LeasedEffect, cause: string): Promise<void> {
  await sql.query(
    `update paidonce.effects set claimed_until = null, note = $3 where key = $1 and attempts = $2 and status = 'owed'`,
    [key, attempts, cause],
  );
}

const SETTLE = sharedStatement(
  (locking) => `update paidonce.effects e
    set status = asked.status, note = asked.note, done_at = now(), facts = null, claimed_until = null
    ${ofAskedRows('effects', 'key', 'status text, note text', locking)} and e.status = 'owed' returning place`,
);

/** False if it was settled already. In a transaction, a second caller waits here until the first has ended. */
export async function settleEffect(
  sql: Sql,
  key: string,
  status: SettledStatus,
  note: string | null = null,
): Promise<boolean> {
  return (await SETTLE(sql, { id: key, status, note })).length > 0;
}

export function statusesOf(sql: Sql, keys: string[]): Promise<{ key: string; status: 'owed' | SettledStatus }[]> {
  return sql.query(prepared('select key, status from paidonce.effects where key = any ($1)'), [keys]);
}

/**
 * The earlier effects of this one's series that have yet to run, oldest first. Those of terminated events are
 * skipped here for good, so that a later retry cannot run them out of order.
 */
export function effectsAheadOf(sql: Sql, key: string): Promise<{ key: string; eventId: string }[]> {
  return sql.query(
    `with earlier as (
       select f.key, f.event_id, f.revision, e.status = 'terminated' and coalesce(f.claimed_until <= now(), true) as ended
       from paidonce.effects own
       join paidonce.effects f on f.series = own.series and f.revision < own.revision and f.status = 'owed'
       join paidonce.stripe_events e on e.event_id = f.event_id
       where own.key = $1 and own.status = 'owed'),
     skipped as (
       update paidonce.effects set status = 'skipped', note = 'its workflow was ended', done_at = now(), facts = null
       where key in (select key from earlier where ended) and status = 'owed')
     select key, event_id from earlier where not ended order by revision`,
    [key],
  );
}

/** Skips what is still owed under this name about an order or subscription. A try that is under way may still finish. */
export async function skipOwed(sql: Sql, sourceId: string, name: string, note: string): Promise<void> {
  const owed = await sql.query<{ key: string }>(
    `select key from paidonce.effects where source_id = $1 and name = $2 and status = 'owed'`,
    [sourceId, name],
  );
  for (const { key } of owed) await settleEffect(sql, key, 'skipped', note);
}
