import type { IsoTime } from '../public-types.js';
import type { Sql } from './database.js';

/** The checkpoints that hold the time of the last good run of each kind. */
export const LAST_CATCH_UP = 'catch-up';
export const LAST_RECONCILIATION = 'reconciliation';

export async function checkpointOf(sql: Sql, name: string): Promise<IsoTime | undefined> {
  return (await sql.query<{ at: IsoTime }>('select at from paidonce.checkpoints where name = $1', [name]))[0]?.at;
}

/** Moves a checkpoint on, by default to now. It never moves back. */
export async function setCheckpoint(sql: Sql, name: string, at?: IsoTime): Promise<void> {
  await sql.query(
    `insert into paidonce.checkpoints as old (name, at) values ($1, coalesce($2, now()))
     on conflict (name) do update set at = greatest(old.at, excluded.at)`,
    [name, at],
  );
}

/** Moves a checkpoint to now if it is before `news` and has rested long enough. Of several callers, one gets true. */
export async function renewCheckpoint(sql: Sql, name: string, news: IsoTime, restMs: number): Promise<boolean> {
  const rows = await sql.query(
    `insert into paidonce.checkpoints as old (name, at) values ($1, now())
     on conflict (name) do update set at = now() where old.at < $2 and old.at < now() - $3 * interval '1 ms'
     returning true`,
    [name, news, restMs],
  );
  return rows.length > 0;
}

/** True if there was such a checkpoint. */
export async function dropCheckpoint(sql: Sql, name: string): Promise<boolean> {
  return (await sql.query('delete from paidonce.checkpoints where name = $1 returning true', [name])).length > 0;
}

export async function checkpointsStartingWith(sql: Sql, prefix: string): Promise<string[]> {
  const text = 'select name from paidonce.checkpoints where starts_with(name, $1) order by at';
  return (await sql.query<{ name: string }>(text, [prefix])).map((row) => row.name);
}

/** Stores a time unless it is still ahead or an earlier one is stored, and gives what is stored then. */
export async function keepEarliest(sql: Sql, name: string, at: IsoTime): Promise<IsoTime | undefined> {
  await sql.query(
    `insert into paidonce.checkpoints as old (name, at) select $1, $2 where $2::timestamptz <= now()
     on conflict (name) do update set at = least(old.at, excluded.at)`,
    [name, at],
  );
  return checkpointOf(sql, name);
}
