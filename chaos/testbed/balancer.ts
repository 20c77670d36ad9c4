import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Instance } from './instance.js';

/** Stripe publishes no figure. This is well above the time in which paidonce promises some answer. */
const REPLY_TIMEOUT_MS = 10_000;
/** Below Node's five seconds on a server's side, so that no request meets a closing connection. */
const IDLE_CONNECTION_MS = 4_000;

export interface Exchange {
  instance: string;
  from: number;
  to: number;
  /** 0 where no answer came. */
  status: number;
  body: string;
}

/** Sends each request to the next API in turn. It has no health checks, so a dead API still gets its share. */
export class Balancer {
  private readonly agent = new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS });
  private turn = 0;

  constructor(
    private readonly instances: Instance[],
    private readonly onReply: (path: string, exchange: Exchange) => void,
  ) {}

  async send(method: string, path: string, headers: Record<string, string>, body?: string): Promise<Exchange> {
    const apis = this.instances.filter((instance) => instance.inRotation);
    const { name, url } = apis[this.turn++ % apis.length] as Instance;
    const from = Date.now();
    const reply = await new Promise<Pick<Exchange, 'status' | 'body'>>((resolve, reject) => {
      const options = { method, agent: this.agent, headers: { 'content-type': 'application/json', ...headers } };
      request(`${url}${path}`, { ...options, signal: AbortSignal.timeout(REPLY_TIMEOUT_MS) }, (response) => {
        text(response).then((body) => resolve({ status: response.statusCode ?? 0, body }), reject);
      })
        .on('error', reject)
        .end(body);
    }).catch((error: NodeJS.ErrnoException) => ({ status: 0, body: error.code ?? error.name }));
    const exchange = { instance: name, from, to: Date.now(), ...reply };
    this.onReply(path, exchange);
    return exchange;
  }

  close(): void {
    this.agent.destroy();
  }
}
