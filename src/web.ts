import './platform/node-version.js';
import { type Calls, createCalls } from './calls.js';
import { Engine, type Options } from './engine.js';
import type { Config } from './platform/config/config.js';

// `paidonce/web`, for bundled apps. Nothing that it imports may lead to the worker, Express or the test kit.

export type * from './index.js';
export { defineConfig } from './platform/config/config.js';
export { PaidonceError } from './platform/errors.js';

/** Every call and `Request` handler. The worker runs elsewhere, as `paidonce serve --only worker`. */
export interface Paidonce extends Calls {
  /** Closes the connections that paidonce opened. */
  close(): Promise<void>;
}

/** Reads and checks the config and environment at the first call or request, so an app builds without its secrets. */
export function createPaidonce(config: Config, options: Options = {}): Paidonce {
  let engine: Engine | undefined;
  const opened = (): Engine => {
    engine ??= new Engine(config, options);
    return engine;
  };
  return { ...createCalls(opened), close: async () => engine?.close() };
}
