import { Router } from 'express';
import { sharedStateReader } from '../billing/checkout/state-reader.js';
import type { Engine } from '../engine.js';
import { successRoutes } from './success-page.js';
import { type TokenCalls, tokenRoutes } from './token-routes.js';
import { Webhook } from './webhook.js';
import { webhookRoutes } from './webhook-routes.js';

export function apiRouter(engine: Engine, calls: TokenCalls): Router {
  engine.serveWebhooks();
  const { brand, successUrl: redirectTo } = engine.config;
  return Router().use(
    webhookRoutes(new Webhook(engine)),
    tokenRoutes(engine, calls),
    successRoutes({ brand, redirectTo, readState: sharedStateReader(engine.db) }),
  );
}
