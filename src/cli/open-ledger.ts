import { type LedgerCalls, ledgerCalls } from '../ops/support/ledger-calls.js';
import { missingVariables, readSettings, secretsOf } from '../platform/config/settings.js';
import { Database, openPool } from '../platform/database/database.js';
import { readDeployment } from '../platform/database/migrations.js';
import { PaidonceError } from '../platform/errors.js';
import { type Describe, errorDescriber } from '../platform/telemetry/log.js';
import { joinDevUnlessSetUp } from './join-dev.js';

/**
 * Runs a command that needs only the database. It loads neither the config nor any SDK, so it starts quickly, and it
 * works while another variable is wrong, which is when it is needed most.
 */
export async function withLedger(use: (support: LedgerCalls) => Promise<void>): Promise<void> {
  await joinDevUnlessSetUp();
  const { settings, faults } = readSettings(process.env);
  if (!settings.databaseUrl) {
    throw new PaidonceError('invalid_config', [...missingVariables(process.env, ['database']), ...faults].join('\n'));
  }
  const pool = openPool(settings.databaseUrl, () => {}, settings.databasePoolSize);
  const db = new Database(pool);
  try {
    await checkDatabase(errorDescriber(secretsOf(settings)), () => readDeployment(db));
    await use(ledgerCalls({ db, settings }));
  } finally {
    await pool.end();
  }
}

/** Names the database as the cause, where a first use of it fails. */
export async function checkDatabase<Result>(describe: Describe, use: () => Promise<Result>): Promise<Result> {
  try {
    return await use();
  } catch (error) {
    if (error instanceof PaidonceError) throw error;
    throw new PaidonceError('unavailable', `The database in DATABASE_URL cannot be used: ${describe(error)}`);
  }
}
