import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Delivery } from '../delivery.js';
import { API_VERSION, type World } from '../state/world.js';
import type { Api } from './api.js';
import { invoicePage, portalPage } from './billing-pages.js';
import { payPage } from './pay-page.js';

/** Milliseconds; clients give up an idle connection first, so none is closed under a request. */
const KEEP_ALIVE = 600_000;
/** The pages that a buyer sees, by the first part of their path. */
const PAGES = new Map(Object.entries({ pay: payPage, invoice: invoicePage, portal: portalPage }));

interface Parts {
  world: World;
  api: Api;
  delivery: Delivery;
  beforeRequest?: () => Promise<void>;
}

function send(response: ServerResponse, status: number, headers: Record<string, string>, body: string): void {
  response.writeHead(status, { ...headers, 'Content-Length': Buffer.byteLength(body) }).end(body);
}

async function respond(
  { world, api, delivery, beforeRequest }: Parts,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method = 'GET', url = '/', headers } = request;
  const [path = '', ...query] = url.split('?');
  const body = method === 'GET' ? '' : await text(request);
  const [, section = '', id = ''] = path.split('/');
  const page = PAGES.get(section);
  if (page) {
    const submitted = method === 'POST' ? new URLSearchParams(body) : undefined;
    const { status, html = '', location } = await page(world, delivery, id, submitted);
    return send(
      response,
      status,
      location ? { Location: location } : { 'Content-Type': 'text/html; charset=utf-8' },
      html,
    );
  }
  await beforeRequest?.();
  const requestId = `req_${randomUUID().replaceAll('-', '').slice(0, 14)}`;
  const reply = await api.answer({ method, path, form: `${query.join('?')}&${body}`, headers, requestId });
  if (!reply) return void request.socket.destroy();
  const standard = {
    'Content-Type': 'application/json',
    Date: new Date(world.now() * 1000).toUTCString(),
    'Request-Id': requestId,
    'Stripe-Version': API_VERSION,
  };
  send(response, reply.status, { ...standard, ...reply.headers }, JSON.stringify(reply.body));
}

export async function listen(parts: Parts, port: number): Promise<Server> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE }, (request, response) => {
    respond(parts, request, response).catch((error: Error) => {
      const failure = { error: { type: 'api_error', message: `The simulator failed: ${error.message}` } };
      send(response, 500, { 'Content-Type': 'application/json' }, JSON.stringify(failure));
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server;
}
