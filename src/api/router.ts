import { Router } from 'express';
import type { Engine } from '../engine.js';
import type { Paidonce } from '../paidonce.js';
import type { ConsoleOptions } from '../platform/config/console-options.js';
import { asMiddleware } from './express-adapter.js';
import { successPageOf } from './success-page.js';
import { type TokenCalls, tokenRoutes } from './token-routes.js';
import { Webhook } from './webhook.js';
import { webhookRoutes } from './webhook-routes.js';

export function apiRouter(engine: Engine, calls: TokenCalls): Router {
  engine.serveWebhooks();
  return Router().use(
    webhookRoutes(new Webhook(engine)),
    tokenRoutes(engine, calls),
    Router().get('/success', asMiddleware(successPageOf(engine))),
  );
}

export const CONSOLE_PATH = '/console';

/** paidonce's routes, and the console where there is a way to tell who may use it. */
export function withConsole(
  paidonce: Pick<Paidonce, 'router' | 'console'>,
  options: ConsoleOptions | undefined,
): Router {
  const routes = Router().use(paidonce.router);
  return options ? routes.all(CONSOLE_PATH, paidonce.console(options).router) : routes;
}
