import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { withConsole } from '../api/router.js';
import { listen } from '../api/server.js';
import { metricsRoute } from '../api/token-routes.js';
import type { Engine } from '../engine.js';
import { surviveHookLeaks } from '../ledger/effects/hook-leaks.js';
import { paidonceOn } from '../paidonce.js';
import type { Need } from '../platform/config/settings.js';
import { sqlState } from '../platform/database/database.js';
import { PaidonceError } from '../platform/errors.js';
import { openEngine } from './open-engine.js';
import { checkDatabase } from './open-ledger.js';

/** Under the 30 s after which Kubernetes and most hosts kill a process. Whatever is cut off runs again. */
const STOP_DEADLINE_MS = 27_000;
/** PostgreSQL's classes of error for a refused login and an unknown database. Waiting mends neither. */
const WRONG_LOGIN_OR_NAME = /^(28|3D)/;
/** On a large machine V8 lets garbage grow to three times the live heap, which adds over 100 MB under load. */
const HEAP_GROWTH_PERCENT = 60;

export async function serveCommand({ only }: { only?: 'api' | 'worker' }): Promise<void> {
  const stopAsked = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  const needs: Need[] = [
    'stripe',
    ...(only === 'worker' ? [] : ['webhooks' as const]),
    ...(only === 'api' ? [] : ['mail' as const]),
  ];
  const engine = await openEngine(needs);
  const { settings, log } = engine;
  await refuseWrongDatabase(engine);

  surviveHookLeaks(engine);
  const paidonce = paidonceOn(engine);
  const port = only === 'worker' ? settings.workerPort : settings.port;
  const routes = only === 'worker' ? metricsRoute(engine) : withConsole(paidonce, engine.config.console);
  const server = port === undefined ? undefined : await listen(engine, routes, port);
  if (server) log.info({ port: server.port }, 'listening');
  if (only !== 'api') await paidonce.startWorker();
  // Only now, since a changed flag makes V8 refuse Node's cached code.
  setFlagsFromString(`--heap-growing-percent=${HEAP_GROWTH_PERCENT}`);

  await stopAsked;
  log.info({}, 'stopping');
  setTimeout(() => {
    log.warn({}, 'stopped with work under way, which will run again');
    process.exit(0);
  }, STOP_DEADLINE_MS).unref();
  await server?.stop();
  await paidonce.close();
  log.info({}, 'stopped');
  // The config's own code may hold connections open.
  process.exit(0);
}

// A database that is down is no reason not to start: /readyz says so until it is back.
async function refuseWrongDatabase(engine: Engine): Promise<void> {
  await checkDatabase(engine.describe, () =>
    engine.deployment.read().catch((error) => {
      if (error instanceof PaidonceError || WRONG_LOGIN_OR_NAME.test(sqlState(error) ?? '')) throw error;
      engine.log.warn({ cause: engine.describe(error) }, 'the database cannot be reached yet');
    }),
  );
}
