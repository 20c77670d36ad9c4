import PQueue from 'p-queue';
import type { Pool } from 'pg';
import { Database } from './database.js';

/** For each transactional hook. It holds a connection for as long as it runs. */
export const CONNECTIONS_PER_HOOK = 2;

/** A queue, as far as it is used. Declarations cannot name p-queue, an ES module, under `module: node16`. */
export interface Places {
  add<Result>(work: () => Promise<Result>, options: { signal: AbortSignal }): Promise<Result>;
}

/** Where users' transactional hooks get their connections, so that they cannot take those that all else needs. */
export interface HookConnections {
  db: Database;
  /** A hook holds a place for as long as it holds a connection. */
  places: Places;
}

/** A pool for hooks alone, with enough for each. */
export function wholePool(pool: Pool): HookConnections {
  return { db: new Database(pool), places: new PQueue() };
}

/** The app has chosen how many connections it can afford, so hooks get half of those and no more are opened. */
export function halfOfPool(pool: Pool): HookConnections {
  return { db: new Database(pool), places: new PQueue({ concurrency: Math.max(1, Math.floor(pool.options.max / 2)) }) };
}
