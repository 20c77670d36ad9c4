import { createHmac } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type Stripe from 'stripe';
import type { Random } from './state/random.js';
import { thinTwin } from './thin-events.js';

/** A webhook endpoint that the simulator sends events to. */
export interface EndpointOptions {
  /** Several URLs are servers behind one endpoint, tried in turn. */
  url: string | string[];
  /** Default: the simulator's `webhookSecret`. */
  secret?: string;
  /** Setting a name again replaces that endpoint. Each endpoint gets its own copy of an event. */
  name?: string;
  /** True: connected accounts' events only. False: the platform's only. Default: both. */
  connect?: boolean;
  /** Default: `['*']`. */
  enabledEvents?: string[];
  disabled?: boolean;
  /** Told of the answer to each POST. A status of 0 is no answer. */
  onReply?: (event: Stripe.Event, status: number) => void;
}

/** How events are sent: repeated, shuffled, late or not at all. */
export interface DeliveryOptions {
  /** Copies of each event. The whole batch is sent, then sent again. */
  times?: number;
  shuffle?: boolean;
  /** The wait before each POST, or a range to draw it from. */
  delayMs?: number | [least: number, most: number];
  /** Events never to send: a probability, a list of types, or a test. */
  drop?: number | string[] | ((event: Stripe.Event) => boolean);
  /** True for all at once, or how many at a time. Default: one by one. */
  parallel?: boolean | number;
  /** Sends the `v2.core.event` twin instead, or as well. */
  thin?: boolean | 'both';
  /** Repeats a POST, with back-off, until the answer is 2xx. Default: false, but true for automatic delivery. */
  untilAcknowledged?: boolean;
  /** The name of the only endpoint to send to. */
  to?: string;
}

interface Endpoint extends Omit<EndpointOptions, 'url'> {
  urls: string[];
  secret: string;
  name: string;
  enabledEvents: string[];
  created: number;
  turn: number;
}

interface Parcel {
  event: Stripe.Event;
  payload: { id: string };
  endpoint: string;
}

/** Milliseconds, as in the Stripe CLI; Stripe publishes no figure of its own. */
const REPLY_TIMEOUT = 30_000;
/** Milliseconds. Stripe waits minutes to hours, which no test can. */
const RETRY_WAIT = { first: 50, longest: 1000 };
/** Milliseconds; below Node's five seconds on the server side, so that no POST meets a closing connection. */
const IDLE_CONNECTION = 4000;

export function signatureHeader(
  payload: string | Buffer,
  secret: string,
  timestamp = Math.floor(Date.now() / 1000),
): string {
  return `t=${timestamp},v1=${createHmac('sha256', secret).update(`${timestamp}.`).update(payload).digest('hex')}`;
}

function accepts({ connect, enabledEvents, disabled }: Endpoint, event: Stripe.Event): boolean {
  if (disabled || (connect !== undefined && connect !== Boolean(event.account))) return false;
  return enabledEvents.includes('*') || enabledEvents.includes(event.type);
}

/** Signs events and POSTs them to the endpoints. */
export class Delivery {
  readonly endpoints = new Map<string, Endpoint>();
  /** Events that have been neither sent nor dropped. */
  readonly unsent: Map<string, Stripe.Event> = new Map();
  readonly acknowledged = new Set<string>();
  automatic: DeliveryOptions | undefined;
  private readonly inFlight = new Set<Promise<unknown>>();
  private readonly closing = new AbortController();
  private readonly agents = {
    http: new http.Agent({ keepAlive: true, timeout: IDLE_CONNECTION }),
    https: new https.Agent({ keepAlive: true, timeout: IDLE_CONNECTION }),
  };
  private failure: unknown;

  constructor(
    private readonly random: Random,
    private readonly defaultSecret: string,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  setEndpoint({ url, ...options }: EndpointOptions, created: number): void {
    const { name = 'default', secret = this.defaultSecret, enabledEvents = ['*'] } = options;
    const urls = [url].flat().map((address) => new URL(address).href);
    this.endpoints.set(name, { ...options, name, secret, enabledEvents, urls, created, turn: 0 });
  }

  /** Takes the events of one action or API call. */
  offer(events: Stripe.Event[]): void {
    if (this.automatic && this.endpoints.size > 0)
      this.sendInBackground(events, { untilAcknowledged: true, ...this.automatic });
    else for (const event of events) this.unsent.set(event.id, event);
  }

  /** Resolves to the last HTTP status of each POST, in sending order; 0 where none came. */
  async send(events: readonly Stripe.Event[], options: DeliveryOptions): Promise<number[]> {
    if (options.to ? !this.endpoints.has(options.to) : this.endpoints.size === 0) {
      throw new Error(
        `There is no endpoint${options.to ? ` named ${options.to}` : ''} to deliver to: call setEndpoint first.`,
      );
    }
    for (const event of events) this.unsent.delete(event.id);
    const parcels = this.pack(events, options);
    const statuses: number[] = [];
    const queue = parcels.entries();
    const lanes = options.parallel === true ? parcels.length : Math.min(options.parallel || 1, parcels.length);
    const sending = Promise.all(
      Array.from({ length: lanes }, async () => {
        for (const [position, parcel] of queue) statuses[position] = await this.sendParcel(parcel, options);
      }),
    );
    this.inFlight.add(sending);
    await sending.finally(() => this.inFlight.delete(sending));
    return statuses;
  }

  async sendBeforeRedirect(events: Stripe.Event[], patienceMs: number): Promise<void> {
    const unsent = events.filter((event) => this.unsent.has(event.id));
    const sent = unsent.length > 0 && this.endpoints.size > 0 ? this.send(unsent, {}) : this.idle();
    await Promise.race([sent, sleep(patienceMs, undefined, { ref: false })]);
  }

  async idle(): Promise<void> {
    while (this.inFlight.size > 0) await Promise.allSettled(this.inFlight);
    if (this.failure) throw this.failure;
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.agents.http.destroy();
    this.agents.https.destroy();
    await Promise.allSettled(this.inFlight);
  }

  private sendInBackground(events: Stripe.Event[], options: DeliveryOptions): void {
    this.send(events, options).catch((error: unknown) => {
      this.failure = error;
    });
  }

  private isDropped(event: Stripe.Event, drop: DeliveryOptions['drop'] = []): boolean {
    if (typeof drop === 'number') return this.random.fraction() < drop;
    return Array.isArray(drop) ? drop.includes(event.type) : drop(event);
  }

  private pack(events: readonly Stripe.Event[], { drop, thin, times = 1, shuffle, to }: DeliveryOptions): Parcel[] {
    const endpoints = [...this.endpoints.values()].filter(({ name }) => !to || name === to);
    const once = events
      .filter((event) => !this.isDropped(event, drop))
      .flatMap((event) => {
        const payloads = thin === 'both' ? [event, thinTwin(event)] : [thin ? thinTwin(event) : event];
        const takers = endpoints.filter((endpoint) => accepts(endpoint, event));
        return takers.flatMap(({ name }) => payloads.map((payload) => ({ event, payload, endpoint: name })));
      });
    const parcels = Array.from({ length: times }, () => once).flat();
    return shuffle ? this.random.shuffled(parcels) : parcels;
  }

  private async sendParcel(parcel: Parcel, { delayMs = 0, untilAcknowledged }: DeliveryOptions): Promise<number> {
    const { signal } = this.closing;
    const body = JSON.stringify(parcel.payload, null, 2);
    let wait = typeof delayMs === 'number' ? delayMs : delayMs[0] + this.random.fraction() * (delayMs[1] - delayMs[0]);
    for (let attempt = 0; ; attempt++) {
      // The wait is rejected only by closing, which the next line deals with.
      if (wait > 0) await sleep(wait, undefined, { signal }).catch(() => {});
      if (signal.aborted) return 0;
      const endpoint = this.endpoints.get(parcel.endpoint) as Endpoint;
      const status = await this.post(endpoint, body);
      endpoint.onReply?.(parcel.event, status);
      const acknowledged = status >= 200 && status < 300;
      if (acknowledged) this.acknowledged.add(parcel.payload.id);
      if (acknowledged || !untilAcknowledged) return status;
      wait = Math.min(RETRY_WAIT.first * 2 ** attempt, RETRY_WAIT.longest);
    }
  }

  private post(endpoint: Endpoint, body: string): Promise<number> {
    const url = endpoint.urls[endpoint.turn++ % endpoint.urls.length] as string;
    const [client, agent] = url.startsWith('https:') ? [https, this.agents.https] : [http, this.agents.http];
    const headers = {
      'Content-Type': 'application/json; charset=utf-8',
      'Stripe-Signature': signatureHeader(body, endpoint.secret),
      'User-Agent': 'Stripe/1.0 (simulated)',
    };
    return new Promise((resolve) => {
      const request = client.request(url, { method: 'POST', agent, headers, timeout: REPLY_TIMEOUT }, (response) => {
        response.on('close', () => resolve(response.statusCode ?? 0)).resume();
      });
      request.on('timeout', () => request.destroy()).on('error', () => resolve(0));
      request.end(body);
    });
  }
}
