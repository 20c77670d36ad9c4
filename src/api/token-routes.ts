import express, { type Request, type RequestHandler, Router } from 'express';
import type { Selling } from '../billing/checkout/selling.js';
import type { Credits } from '../billing/credits/credits.js';
import type { Orders } from '../billing/orders/orders.js';
import { orderNotFound } from '../billing/orders/registered-order.js';
import type { Subscriptions } from '../billing/plans/subscriptions.js';
import type { Engine } from '../engine.js';
import { ledgerHealth } from '../ledger/backlog.js';
import type { Entitlement } from '../platform/public-types.js';
import { MAX_BODY, replyToError } from './error-replies.js';
import { isSameSecret } from './same-secret.js';

export interface TokenCalls extends Selling {
  orders: Orders;
  subscriptions: Subscriptions;
  credits: Credits;
  entitlements(accountId: string): Promise<Entitlement[]>;
  moveAccount(from: string, to: string): Promise<number>;
}

/** The routes behind the bearer token. Without a token there are none. */
export function tokenRoutes(engine: Engine, calls: TokenCalls): Router {
  const router = Router();
  const { apiToken } = engine.settings;
  if (!apiToken) return router;
  const { orders, subscriptions, credits } = calls;
  const guard = [requireToken(apiToken), express.json({ type: () => true, limit: MAX_BODY })];
  const route = (
    method: 'get' | 'put' | 'post' | 'delete',
    path: string,
    status: number,
    call: (id: string, body: never, request: Request) => Promise<object>,
  ): void => {
    router[method](path, ...guard, async (request, response) => {
      response.status(status).json(await call(String(request.params.id), request.body as never, request));
    });
  };
  route('put', '/api/orders/:id', 200, orders.put);
  route('get', '/api/orders/:id', 200, async (id) => (await orders.get(id)) ?? Promise.reject(orderNotFound()));
  route('post', '/api/orders/:id/payment-intent', 200, orders.paymentIntent);
  route('post', '/api/orders/:id/charge', 202, orders.charge);
  route('post', '/api/orders/:id/capture', 202, orders.capture);
  route('post', '/api/orders/:id/cancel', 202, orders.cancel);
  route('post', '/api/orders/:id/refund', 200, orders.refund);
  route('post', '/api/subscriptions/:id/preview', 200, subscriptions.preview);
  route('post', '/api/subscriptions/:id/change', 200, subscriptions.change);
  route('post', '/api/subscriptions/:id/cancel', 200, subscriptions.cancel);
  route('post', '/api/subscriptions/:id/resume', 200, subscriptions.resume);
  route('get', '/api/accounts/:id/billing', 200, calls.billing);
  route('get', '/api/accounts/:id/entitlements', 200, async (id) => ({ entitlements: await calls.entitlements(id) }));
  route('post', '/api/accounts/:id/checkout', 200, calls.checkout);
  route('post', '/api/accounts/:id/portal', 200, calls.portal);
  route('post', '/api/accounts/:id/move', 200, async (id, body?: { to: string }) => ({
    moved: await calls.moveAccount(id, body?.to as string),
  }));
  const credit = '/api/accounts/:id/credits/:name';
  const nameIn = (request: Request): string => String(request.params.name);
  route('get', credit, 200, (id, _body, request) => credits.statement(id, nameIn(request)));
  route('get', `${credit}/history`, 200, (id, _body, request) =>
    credits.history(id, nameIn(request), { cursor: (request.query.cursor as string) || undefined }),
  );
  for (const call of ['spend', 'hold', 'settle', 'grant'] as const) {
    route('post', `${credit}/${call}`, 200, (id, body: { amount: number } | undefined, request) => {
      const { amount, ...input } = body ?? {};
      return credits[call](id, nameIn(request), amount as number, input as never);
    });
  }
  route('put', `${credit}/auto-top-up`, 200, (id, body, request) => credits.setAutoTopUp(id, nameIn(request), body));
  route('delete', `${credit}/auto-top-up`, 200, (id, _body, request) =>
    credits.setAutoTopUp(id, nameIn(request), null),
  );
  return router.use(metricsRoute(engine), replyToError(engine));
}

export function metricsRoute({ settings, metrics, db }: Engine): Router {
  if (!settings.apiToken) return Router();
  return Router().get('/metrics', requireToken(settings.apiToken), async (_request, response) => {
    response.type(metrics.registry.contentType).send(await metrics.page(ledgerHealth(db)));
  });
}

function requireToken(token: string): RequestHandler {
  return (request, response, next) => {
    response.set('Cache-Control', 'no-store');
    const given = /^Bearer +(\S+)$/i.exec(request.get('authorization') ?? '')?.[1];
    if (isSameSecret(given, token)) return next();
    const error = { code: 'unauthorized', message: 'Send PAIDONCE_API_TOKEN as a bearer token.' };
    response.status(401).set('WWW-Authenticate', 'Bearer').json({ error });
  };
}
