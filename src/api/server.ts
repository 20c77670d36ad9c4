import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import express, { type RequestHandler, Router } from 'express';
import type { Engine } from '../engine.js';
import { isPrimary } from '../platform/database/server.js';
import { PaidonceError } from '../platform/errors.js';
import { replyToError } from './error-replies.js';

/** Longer than a load balancer keeps a connection idle, so that it is never ours that closes under a request. */
const KEEP_ALIVE_MS = 75_000;
/** How long a stop waits for requests under way. */
const STOP_PATIENCE_MS = 5_000;
const CLOSE_IDLE_EVERY_MS = 250;

export interface RunningServer {
  port: number;
  /** Answers the requests under way, and takes no more. */
  stop(): Promise<void>;
}

/** An HTTP server of paidonce's own, with these routes and the health checks. */
export async function listen(
  engine: Engine,
  routes: RequestHandler,
  port: number,
  host = engine.settings.host,
): Promise<RunningServer> {
  const app = express().disable('x-powered-by').disable('etag');
  app.use(routes, healthRoutes(engine));
  app.use((_request, _response, next) => next(new PaidonceError('not_found', 'There is no such route.')));
  app.use(replyToError(engine));
  let stopping = false;
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    if (stopping) response.setHeader('Connection', 'close');
    app(request, response);
  });
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new PaidonceError('invalid_config', `Cannot listen on port ${port} (${error.code}). Check HOST and PORT.`);
  });
  return {
    port: (server.address() as AddressInfo).port,
    stop: async () => {
      stopping = true;
      const closeIdle = setInterval(() => server.closeIdleConnections(), CLOSE_IDLE_EVERY_MS);
      const giveUp = setTimeout(() => server.closeAllConnections(), STOP_PATIENCE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(closeIdle);
      clearTimeout(giveUp);
    },
  };
}

/** A probe that waits longer than this has been given up on. */
const READY_DEADLINE_MS = 2_000;

/** Ready means able to record events. Temporal, Stripe and mail may all be down. */
function healthRoutes(engine: Engine): Router {
  const canRecord = async (): Promise<boolean> => {
    await engine.deployment.read();
    return isPrimary(engine.db, READY_DEADLINE_MS);
  };
  return Router()
    .get('/healthz', (_request, response) => {
      response.json({ status: 'ok' });
    })
    .get('/readyz', async (_request, response) => {
      // The query's own limit does not cover the wait for a connection.
      const tooLate = sleep(READY_DEADLINE_MS, false, { ref: false });
      const ready = await Promise.race([canRecord().catch(() => false), tooLate]);
      response.status(ready ? 200 : 503).json({ status: ready ? 'ok' : 'cannot record events' });
    });
}
