import type { Exchange } from '../../testbed/balancer.js';
import { API_TOKEN, type Testbed } from '../../testbed/testbed.js';
import { pause } from '../../testbed/waiting.js';

export const RETRY_SECONDS = 1;
/** Longer than any fault and its backlog may last. The app then notes a surprise, and carries on. */
const PATIENCE_SECONDS = 150;

export interface Call {
  method: 'GET' | 'PUT' | 'POST';
  path: string;
  body?: object;
  /** The statuses that answer it. Default: 200. */
  expected?: number[];
  /** Gets every try, whether or not it was answered. */
  onTry?(exchange: Exchange): void;
}

/** Whether the request may have taken effect, or may yet, although the app was not told so. */
export function isInDoubt({ status, body }: Exchange): boolean {
  return status === 503 || (status === 0 && body !== 'ECONNREFUSED');
}

/** Calls the HTTP API, and repeats a request that got a 503 or no answer. */
export class ApiClient {
  /** Answers that no state of the system calls for. */
  readonly surprises: string[] = [];
  /** The answers, or lacks of one, after which it asked again. */
  readonly refusals: string[] = [];

  constructor(private readonly testbed: Testbed) {}

  /** Gives nothing after a surprise, or once the run is over. */
  async call<Body>(call: Call): Promise<{ status: number; body: Body } | undefined> {
    const { method, path, expected = [200], onTry } = call;
    const headers = { authorization: `Bearer ${API_TOKEN}` };
    const deadline = Date.now() + PATIENCE_SECONDS * 1000;
    while (!this.testbed.stopped.aborted) {
      const exchange = await this.testbed.balancer.send(method, path, headers, JSON.stringify(call.body));
      const { status, body } = exchange;
      onTry?.(exchange);
      if (expected.includes(status)) return { status, body: JSON.parse(body) };
      if ((status !== 0 && status !== 503) || Date.now() > deadline) {
        this.surprises.push(`${method} ${path}: ${status} ${body}`);
        break;
      }
      this.refusals.push(`${status} ${body}`);
      await pause(RETRY_SECONDS);
    }
    return undefined;
  }

  /** Reads a path until it shows what the app is waiting for. */
  async readUntil<Body>(path: string, isReady: (body: Body) => unknown): Promise<Body | undefined> {
    for (const deadline = Date.now() + PATIENCE_SECONDS * 1000; Date.now() < deadline;) {
      await pause(RETRY_SECONDS);
      const reply = await this.call<Body>({ method: 'GET', path, expected: [200, 404] });
      if (!reply) return undefined;
      if (reply.status === 200 && isReady(reply.body)) return reply.body;
    }
    this.surprises.push(`GET ${path} did not show what the app waited for within ${PATIENCE_SECONDS} s`);
    return undefined;
  }
}
