// An app that embeds paidonce and its worker: main.ts router|handler|small-pool
import { createServer, type RequestListener } from 'node:http';
import { Readable } from 'node:stream';
import express from 'express';
import { Pool } from 'pg';
import { findConfigFile, loadConfigFile } from '../../src/platform/config/load.js';
import { variable } from '../support/baseline.js';
import { library } from '../support/library.js';

/** What Next.js, Hono and the like do between Node's server and a web handler. */
function adapt(handler: (request: Request) => Promise<Response>): RequestListener {
  return async (request, response) => {
    if (request.method !== 'POST') return void response.end();
    const headers = request.headers as Record<string, string>;
    const body = Readable.toWeb(request) as ReadableStream;
    const reply = await handler(
      new Request(`http://${headers.host}${request.url}`, {
        method: 'POST',
        headers,
        body,
        duplex: 'half',
      } as RequestInit),
    );
    response.statusCode = reply.status;
    response.end(await reply.text());
  };
}

async function main(): Promise<void> {
  const pool =
    process.argv[2] === 'small-pool' ? new Pool({ connectionString: variable('DATABASE_URL'), max: 2 }) : undefined;
  const paidonce = library().createPaidonce(await loadConfigFile(findConfigFile(process.cwd()) ?? ''), { pool });
  await (await paidonce.startWorker()).ready;
  const app =
    process.argv[2] === 'handler'
      ? adapt(paidonce.handler)
      : express()
          .use(paidonce.router)
          .get('/readyz', (_request, response) => void response.end());
  createServer(app).listen(Number(variable('PORT')), '127.0.0.1');
}

void main();
