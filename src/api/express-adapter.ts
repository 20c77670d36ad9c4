import { Readable } from 'node:stream';
import type { Request as ExpressRequest, RequestHandler } from 'express';
import { PaidonceError } from '../platform/errors.js';

/** Serves a `Request` handler from Express. It imports only Express's types, so `paidonce/web` can offer it too. */
export function asMiddleware(
  handle: (request: Request, original: ExpressRequest) => Promise<Response>,
): RequestHandler {
  return (original, response, next) => {
    const gone = new AbortController();
    response.once('close', () => response.writableFinished || gone.abort());
    const serve = async (): Promise<void> => {
      const reply = await handle(webRequestOf(original, gone.signal), original);
      const body = Buffer.from(await reply.arrayBuffer());
      response.status(reply.status).setHeaders(reply.headers).end(body);
    };
    serve().catch(next);
  };
}

/** Names the mistake of mounting a `Request` handler in Express. */
export function requireWebRequest(request: Request, forExpress: string): void {
  if (typeof request?.headers?.get !== 'function')
    throw new PaidonceError('invalid_config', `This handler takes a web Request. In Express, use ${forExpress}.`);
}

function webRequestOf(original: ExpressRequest, signal: AbortSignal): Request {
  const { method, protocol, originalUrl } = original;
  const headers = new Headers();
  for (const [name, value = ''] of Object.entries(original.headers)) {
    // HTTP/2 has pseudo-headers, which `Headers` refuses.
    if (!name.startsWith(':')) headers.set(name, String(value));
  }
  const url = URL.parse(`${protocol}://${original.get('host')}${originalUrl}`) ?? `http://localhost${originalUrl}`;
  const body = method === 'GET' || method === 'HEAD' ? null : bodyOf(original);
  return new Request(url, { method, headers, body, signal, duplex: 'half' } as RequestInit);
}

// The app's own body parser may have run first, and then only its result is left.
function bodyOf(original: ExpressRequest): RequestInit['body'] {
  const { body, readableEnded } = original;
  if (!readableEnded) return Readable.toWeb(original) as unknown as ReadableStream;
  return typeof body === 'string' || Buffer.isBuffer(body) ? body.toString() : new URLSearchParams(body).toString();
}
