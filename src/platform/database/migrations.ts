import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { PaidonceError } from '../errors.js';
import { lazy } from '../lazy.js';
import type { IsoTime } from '../public-types.js';
import { send } from './connection.js';
import { type Database, lockName, notMigrated, type Sql, sqlState, type Transaction } from './database.js';
import { requireFitServer } from './server.js';

/** The files of `migrations/` by name. The build puts them in one module, which a bundler takes along as it would no folder. */
const files = lazy(() => require('../../../dist/migrations.json') as Record<string, string>);
const NO_SUCH_COLUMN = '42703';
/** Every query queues behind a migration that waits for a table, so it soon gives way, and tries again. */
const LOCK_WAIT_MS = 250;
const LOCKS_PATIENCE_MS = 120_000;
/** A lock that was not had in time, and a deadlock. */
const LOCK_CONFLICTS = ['55P03', '40P01'];
const TABLES_IN_USE =
  "A long transaction, such as a backup's or a hook's, holds one of paidonce's tables. Nothing was changed. Run it again when that has ended.";
/** A second `migrate` waits this long for the first, which may be building an index on a large table. */
const MIGRATION_TIMEOUT_MS = 3_600_000;

export interface DeploymentRow {
  id: string;
  createdAt: IsoTime;
}

/** Applies what is missing, all or nothing, and gives the names applied. Safe to run twice, at once, or under load. */
export async function migrate(db: Database): Promise<string[]> {
  await requireFitServer(db);
  const deadline = Date.now() + LOCKS_PATIENCE_MS;
  for (;;) {
    try {
      const applied = await db.transaction(applyMissing);
      await readDeployment(db);
      return applied;
    } catch (error) {
      if (!LOCK_CONFLICTS.includes(sqlState(error) ?? '')) throw error;
      if (Date.now() > deadline) throw new PaidonceError('unavailable', TABLES_IN_USE);
      await sleep(LOCK_WAIT_MS * (1 + Math.random()));
    }
  }
}

async function applyMissing(sql: Transaction): Promise<string[]> {
  const { default: Postgrator } = await import('postgrator');
  await lockName(sql, 'migrate', MIGRATION_TIMEOUT_MS);
  await sql.query(`set local lock_timeout = ${LOCK_WAIT_MS}`);
  const migrator = new Postgrator({
    driver: 'pg',
    schemaTable: 'paidonce.migrations',
    execQuery: (text) => send(sql.client, { text }, MIGRATION_TIMEOUT_MS),
  });
  const migrations = Object.entries(files()).map(asMigration);
  Object.assign(migrator, { migrations, getMigrations: async () => migrations });
  if ((await migrator.getDatabaseVersion()) > latestVersion()) return [];
  return (await migrator.migrate()).map((migration) => `${migration.version} ${migration.name}`);
}

/** As Postgrator would read the file. */
function asMigration([filename, text]: [string, string]): object {
  const [version, action, name] = filename.split('.');
  const md5 = createHash('md5').update(text).digest('hex');
  return { version: Number(version), action, name, filename, md5, getSql: () => text };
}

/** Fails clearly unless the database has this code's schema, or a later one that this code can work on. */
export async function readDeployment(sql: Sql): Promise<DeploymentRow> {
  const [row] = await sql
    .query<DeploymentRow & { version: number; oldestSchema: number }>(
      `select id, created_at, oldest_schema, (select max(version) from paidonce.migrations) as version
       from paidonce.deployment`,
    )
    .catch((error) => (sqlState(error) === NO_SUCH_COLUMN ? [] : Promise.reject(error)));
  if (!row || row.version < latestVersion()) throw notMigrated();
  if (row.oldestSchema > latestVersion()) {
    throw new PaidonceError(
      'schema_mismatch',
      `The database has schema ${row.version}, from a newer paidonce, and needs one that knows schema ${row.oldestSchema}. ` +
        `This one knows ${latestVersion()}: upgrade it.`,
    );
  }
  return { id: row.id, createdAt: row.createdAt };
}

function latestVersion(): number {
  return Math.max(...Object.keys(files()).map((name) => Number.parseInt(name, 10)));
}
