import { Router } from 'express';
import type { Engine } from '../engine.js';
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
