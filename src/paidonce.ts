import type { Router } from 'express';
import { apiRouter } from './api/router.js';
import type { Options } from './basics.js';
import { type Calls, createCalls } from './calls.js';
import { Engine } from './engine.js';
import type { Config } from './platform/config/config.js';
import { lazy } from './platform/lazy.js';
import type { Worker } from './platform/public-types.js';

/** The routes to mount, the questions to ask about access, and the worker to start. */
export interface Paidonce extends Calls {
  /** The webhook endpoint, the success page and the token's routes. Mount it before any body parser. */
  readonly router: Router;
  /** Starts the worker in this process. It does not wait for Temporal. */
  startWorker(): Promise<Worker>;
  /** Stops the workers and closes the connections that paidonce opened. */
  close(): Promise<void>;
}

declare module './platform/config/hooks.js' {
  interface HookContext {
    /** The library, to ask about the present state. */
    paidonce: Paidonce;
  }
}

/** Checks the config and environment, and connects to nothing until it is used. */
export function createPaidonce(config: Config, options: Options = {}): Paidonce {
  return paidonceOn(new Engine(config, options));
}

/** For commands and tests, which need the engine too. */
export function paidonceOn(engine: Engine): Paidonce {
  const workers: Worker[] = [];
  const calls = createCalls(
    () => engine.db,
    async () => engine,
  );
  const router = lazy(() => apiRouter(engine, calls));
  const paidonce: Paidonce = {
    ...calls,
    get router(): Router {
      return router();
    },
    // A server that lacks a secret fails as it starts, and not at its first event.
    get handler(): Calls['handler'] {
      engine.serveWebhooks();
      return calls.handler;
    },
    startWorker: async () => {
      engine.require('stripe', 'mail');
      // Loaded only here, so that an API process carries none of the worker's native code.
      const worker = (await import('./worker/worker.js')).startWorker(engine, paidonce);
      workers.push(worker);
      return worker;
    },
    close: async () => {
      await Promise.all(workers.map((worker) => worker.stop()));
      await engine.close();
    },
  };
  return paidonce;
}
