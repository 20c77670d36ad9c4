import { asRows, type Sql, snakeCase, sqlState } from './database.js';
import { prepared } from './prepared.js';
import { sharedStatement } from './shared-statement.js';

const UNIQUE_VIOLATION = '23505';

// One sequence numbers every write of a sale, and the start of every read of Stripe. Its columns are named "stamp".

export interface Versioned {
  /** Fresh with each write. */
  rowVersion: number;
  /** The version taken before the last read of Stripe that covered the whole object. */
  readVersion: number;
}

export const VERSION_COLUMNS = 'stamp as row_version, read_stamp as read_version';

/** Someone wrote the row after our read of Stripe began, so what we read may be the older state. */
export class Overtaken extends Error {
  constructor() {
    super('Another event about the same object keeps changing it. This one reads Stripe again.');
  }
}

export async function nextVersion(sql: Sql): Promise<number> {
  const [row] = await sql.query<{ version: number }>(`select nextval('paidonce.stamps') as version`);
  return row?.version ?? 0;
}

export interface Write {
  /** The row that the new state was worked out from. */
  over: Versioned | undefined;
  /** The version taken before Stripe was read. Leave it out for a write that does not come from Stripe. */
  readVersion?: number;
  /** The read left part of the object out, and so cannot cover that part's events. */
  partial?: boolean;
}

/** Writes a row, unless it has changed since it was loaded or since Stripe was read. Then it throws `Overtaken`. */
export async function writeVersioned(
  sql: Sql,
  table: string,
  record: object,
  { over, readVersion, partial }: Write,
): Promise<void> {
  if (over && readVersion !== undefined && over.rowVersion > readVersion) throw new Overtaken();
  const { rowVersion: _rowVersion, readVersion: _readVersion, ...values } = record as Versioned;
  const fields = { ...values, readStamp: (partial ? undefined : readVersion) ?? over?.readVersion ?? 0 };
  const columns = Object.keys(fields).map(snakeCase);
  const source = `jsonb_populate_recordset(null::paidonce.${table}, $1) new`;
  const written = over
    ? sql.query(
        prepared(`update paidonce.${table} old
         set (${columns}, stamp) = (${columns.map((column) => `new.${column}`)}, nextval('paidonce.stamps'))
         from ${source} where old.id = $3 and old.stamp = $2 returning true`),
        [asRows([fields]), over.rowVersion, (record as { id: string }).id],
      )
    : insertOf(table, columns)(sql, fields);
  const rows = await written.catch((error) => (sqlState(error) === UNIQUE_VIOLATION ? [] : Promise.reject(error)));
  if (rows.length === 0) throw new Overtaken();
}

const inserts = new Map<string, (sql: Sql, fields: object) => Promise<unknown[]>>();

function insertOf(table: string, columns: string[]): (sql: Sql, fields: object) => Promise<unknown[]> {
  const name = `${table} (${columns})`;
  // Of two callers with one id, only the first has written it. All insert in one order, so that none deadlocks.
  const text = (): string => `with asked as (
      select distinct on (id) * from jsonb_populate_recordset(null::paidonce.${table}, $1) with ordinality order by id),
    written as (insert into paidonce.${name} select ${columns} from asked on conflict do nothing returning id)
    select ordinality as place from asked join written using (id)`;
  const insert = inserts.get(name) ?? sharedStatement(text);
  inserts.set(name, insert);
  return insert;
}

/** Each conflict means that another write got through, so a few rounds nearly always do. */
const MAX_ROUNDS = 8;

export async function untilNotOvertaken<Result>(attempt: (round: number) => Promise<Result>): Promise<Result> {
  for (let round = 0; ; round++) {
    try {
      return await attempt(round);
    } catch (error) {
      if (!(error instanceof Overtaken) || round >= MAX_ROUNDS) throw error;
    }
  }
}
