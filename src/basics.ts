import type { Pool } from 'pg';
import {
  type Environment,
  missingVariables,
  readSettings,
  type Settings,
  secretsOf,
} from './platform/config/settings.js';
import type { Timing } from './platform/config/timing.js';
import { Database, openPool } from './platform/database/database.js';
import { PaidonceError } from './platform/errors.js';
import { type Describe, errorDescriber, jsonLogger, type Logger } from './platform/telemetry/log.js';

/** What `createPaidonce` takes beside the config. */
export interface Options {
  /** The environment variables to read. Default `process.env`. */
  env?: Environment;
  /** The app's own `pg` pool, in place of `DATABASE_URL`. paidonce leaves it open. */
  pool?: Pool;
  /** The app's own logger. Default: JSON lines on standard output. */
  logger?: Logger;
  /** Shorter waits, for tests. */
  timing?: Partial<Timing>;
}

/** The settings, the log and the database: all that `has()` needs, and what the engine is built on. It connects to nothing. */
export class Basics {
  readonly env: Environment;
  readonly settings: Settings;
  /** What is wrong with the environment. Whoever builds on this refuses to go on unless it is empty. */
  readonly faults: { missing: string[]; wrong: string[] };
  readonly log: Logger;
  readonly describe: Describe;
  readonly db: Database;
  private readonly ownPools: Pool[] = [];

  constructor({ env = process.env, pool, logger }: Options) {
    const { settings, faults } = readSettings(env);
    this.env = env;
    this.settings = settings;
    this.faults = { missing: pool ? [] : missingVariables(env, ['database']), wrong: faults };
    this.log = logger ?? jsonLogger(settings.logLevel);
    this.describe = errorDescriber(secretsOf(settings));
    this.db = pool ? new Database(pool) : new Database(this.openPool(settings.databasePoolSize), this.openPool(1));
  }

  /** A pool of paidonce's own, which `close` ends. */
  openPool(size: number): Pool {
    const onError = (error: Error): void =>
      this.log.warn({ cause: this.describe(error) }, 'lost a database connection');
    const pool = openPool(this.settings.databaseUrl, onError, size);
    this.ownPools.push(pool);
    return pool;
  }

  async close(): Promise<void> {
    await Promise.all(this.ownPools.map((pool) => pool.ending || pool.end()));
  }
}

/** Names all of these faults of the set-up in one error. */
export function refuseFaults(faults: string[]): void {
  if (faults.length === 0) return;
  throw new PaidonceError(
    'invalid_config',
    `paidonce is not set up correctly:\n${faults.map((fault) => `  - ${fault}`).join('\n')}`,
  );
}
