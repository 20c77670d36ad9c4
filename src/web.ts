import './platform/node-version.js';
import { Basics, type Options, refuseFaults } from './basics.js';
import { type Calls, createCalls } from './calls.js';
import type { Engine } from './engine.js';
import type { Config } from './platform/config/config.js';
import type { Database } from './platform/database/database.js';
import { lazyAsync } from './platform/lazy.js';

// `paidonce/web`, for bundled apps. Nothing that it imports may lead to the worker, Express or the test kit.

export type * from './index.js';
export { defineConfig } from './platform/config/config.js';
export { PaidonceError } from './platform/errors.js';

/** Every call and `Request` handler. The worker runs elsewhere, as `paidonce serve --only worker`. */
export interface Paidonce extends Calls {
  /** Closes the connections that paidonce opened. */
  close(): Promise<void>;
}

/**
 * Reads the environment at the first call or request, so an app builds without its secrets. The config is checked at
 * the first call that uses it, which `has()` does not.
 */
export function createPaidonce(config: Config, options: Options = {}): Paidonce {
  let basics: Basics | undefined;
  let engine: Engine | undefined;
  const openDatabase = (): Database => {
    if (basics) return basics.db;
    const opened = new Basics(options);
    refuseFaults([...opened.faults.missing, ...opened.faults.wrong]);
    basics = opened;
    return opened.db;
  };
  const openEngine = lazyAsync(async () => {
    const loaded = await import('./engine.js');
    const opened = basics ?? new Basics(options);
    engine = new loaded.Engine(config, options, [], opened);
    basics = opened;
    return engine;
  });
  return { ...createCalls(openDatabase, openEngine), close: async () => (engine ?? basics)?.close() };
}
