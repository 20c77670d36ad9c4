import type { Engine } from '../engine.js';
import { deadWorkerCheck } from './dead-worker.js';
import { requireWebRequest } from './express-adapter.js';
import { readUpTo } from './request-body.js';
import { errorReply, MAX_EVENT_BYTES, type Reply, TOO_LARGE, Webhook } from './webhook.js';

/** The endpoint for servers that speak the web's `Request` and `Response`. A path that ends `/webhook/<name>` is named. */
export function webHandler(engine: Engine): (request: Request) => Promise<Response> {
  engine.serveWebhooks();
  const webhook = new Webhook(engine);
  const checkWorker = deadWorkerCheck(engine);
  const replyTo = async (request: Request): Promise<Reply> => {
    if (request.method !== 'POST') return errorReply(405, 'method_not_allowed', 'Stripe sends events by POST.');
    if (request.bodyUsed)
      return webhook.bodyAlreadyRead('Pass the Request on before anything calls its json() or text().');
    const body = await readUpTo(MAX_EVENT_BYTES, request);
    if (!body) return TOO_LARGE;
    const name = /\/stripe\/webhook\/([^/]+)\/?$/.exec(new URL(request.url).pathname)?.[1] ?? '';
    return webhook.receive(name, request.headers.get('stripe-signature') ?? undefined, body);
  };
  return async (request) => {
    requireWebRequest(request, 'paidonce.router');
    const { status, body } = await replyTo(request);
    if (status === 204) await checkWorker();
    return body ? Response.json(body, { status }) : new Response(null, { status });
  };
}
