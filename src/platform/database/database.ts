import { Pool, type PoolClient } from 'pg';
import { PaidonceError } from '../errors.js';
import { currentTry } from '../temporal/current-try.js';
import { type Connection, QUERY_TIMEOUT_MS, runStatement, send, withConnection } from './connection.js';
import { prepared } from './prepared.js';
import { BEGIN } from './values.js';

const CONNECT_TIMEOUT_MS = 5_000;
const NO_SUCH_TABLE = '42P01';

/** Runs SQL. Rows come back with camelCase keys, numbers for bigints, and ISO text for times. */
export interface Sql {
  query<Row = never>(text: string, values?: unknown[], timeoutMs?: number): Promise<Row[]>;
}

export interface Transaction extends Sql {
  /** The connection itself, for SQL that is not ours. */
  client: PoolClient;
  /** Where several callers are in one transaction, what they have in common. */
  shared?: Sql;
  /** Throws if another of those callers holds the name. */
  hold?(name: string): void;
}

interface TransactionLimits {
  /** The server ends a transaction that sits idle for this long, so a frozen process cannot keep its locks. */
  idleMs?: number;
  lockWaitMs?: number;
}

export function openPool(connectionString: string | undefined, onError: (error: Error) => void, max: number): Pool {
  const pool = new Pool({
    connectionString,
    max,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    allowExitOnIdle: true,
    fallback_application_name: 'paidonce',
  });
  return pool.on('error', onError);
}

/** Relies on no session state, so it works through a pooler in transaction mode. */
export class Database implements Sql {
  constructor(
    private readonly pool: Pool,
    private readonly spare = pool,
  ) {}

  /** For the endpoint. Where the worker has taken every connection, it uses the spare one, and so never queues. */
  readonly atOnce: Sql = {
    query: (text, values, timeoutMs) =>
      runAlone(this.pool.idleCount > this.pool.waitingCount ? this.pool : this.spare, text, values, timeoutMs),
  };

  query<Row = never>(text: string, values?: unknown[], timeoutMs?: number): Promise<Row[]> {
    return runAlone<Row>(this.pool, text, values, timeoutMs);
  }

  transaction<Result>(work: (sql: Transaction) => Promise<Result>, limits: TransactionLimits = {}): Promise<Result> {
    return withConnection(this.pool, async (connection) => {
      await begin(connection, limits);
      const result = await work({
        client: connection.client,
        query: (text, values, timeoutMs) => run(connection, text, values, timeoutMs),
      });
      // A try that has been given up may have waited for a lock, and its successor is at work by now.
      currentTry()?.signal.throwIfAborted();
      await commit(connection);
      return result;
    });
  }
}

export function notMigrated(): PaidonceError {
  return new PaidonceError('schema_mismatch', 'The database lacks migrations. Run `paidonce migrate`.');
}

export function sqlState(error: unknown): string | undefined {
  const { code, severity } = Object(error) as { code?: string; severity?: string };
  return severity ? code : undefined;
}

/** Waits for other transactions that hold the same name, and holds it until this one ends. */
export async function lockName(sql: Transaction, name: string, timeoutMs?: number): Promise<void> {
  sql.hold?.(name);
  await sql.query(
    prepared('select pg_advisory_xact_lock(hashtextextended($1, 0))'),
    [`paidonce:${storable(name)}`],
    timeoutMs,
  );
}

/** Records as one JSON parameter with snake_case keys, for `jsonb_populate_recordset`. */
export function asRows(records: object[]): string {
  return asJson(records.map(asRow));
}

export function asRow(record: object): object {
  return renameKeys(record, snakeCase);
}

export function asJson(value: unknown): string {
  const json = JSON.stringify(value);
  // JSON.stringify escapes both of the things that PostgreSQL's text cannot hold.
  if (!/\\u(0000|d[89a-f])/.test(json)) return json;
  return JSON.stringify(value, (_key, item) => {
    if (typeof item === 'string') return storable(item);
    return item?.constructor === Object ? renameKeys(item, storable) : item;
  });
}

function storable(text: string): string {
  return text.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** One statement by itself. Where the connection's settings are unusual, it needs a transaction to have ours. */
function runAlone<Row>(pool: Pool, text: string, values?: unknown[], timeoutMs?: number): Promise<Row[]> {
  const use = async (connection: Connection): Promise<Row[]> => {
    if (connection.hasUsualSettings) return run<Row>(connection, text, values, timeoutMs);
    await begin(connection, {}, timeoutMs);
    const rows = await run<Row>(connection, text, values, timeoutMs);
    await commit(connection, timeoutMs);
    return rows;
  };
  return withConnection(pool, use, timeoutMs);
}

async function begin({ client }: Connection, limits: TransactionLimits, timeoutMs?: number): Promise<void> {
  const { idleMs = QUERY_TIMEOUT_MS, lockWaitMs } = limits;
  const idle = `set local idle_in_transaction_session_timeout = ${Math.ceil(idleMs)}`;
  const lockWait = lockWaitMs ? `set local lock_timeout = ${lockWaitMs}` : '';
  await send(client, { text: `${BEGIN}; ${idle}; ${lockWait}` }, timeoutMs);
}

async function commit({ client }: Connection, timeoutMs?: number): Promise<void> {
  const { command } = await send(client, { text: 'commit' }, timeoutMs);
  if (command !== 'COMMIT') throw new Error('A statement failed, so the transaction was rolled back.');
}

async function run<Row>(connection: Connection, text: string, values?: unknown[], timeoutMs?: number): Promise<Row[]> {
  const { rows, fields } = await runStatement(connection, text, values, timeoutMs).catch((error) => {
    throw NO_SUCH_TABLE === sqlState(error) && error.message.includes('paidonce.') ? notMigrated() : error;
  });
  const keys = fields.map((field) => camelCase(field.name));
  return rows.map((row) => Object.fromEntries(keys.map((key, index) => [key, row[index]])) as Row);
}

function renameKeys(record: object, rename: (key: string) => string): object {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [rename(key), value]));
}

const camelCase = remembered((name) => name.replace(/_([a-z])/g, (_match, letter: string) => letter.toUpperCase()));

export const snakeCase = remembered((name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));

// Column names are few, and each purchase converts hundreds.
function remembered(convert: (name: string) => string): (name: string) => string {
  const known = new Map<string, string>();
  return (name) => known.get(name) ?? (known.set(name, convert(name)).get(name) as string);
}

/** For statements that go through a whole run's rows, or all orders. */
export const LONG_QUERY_MS = 300_000;
