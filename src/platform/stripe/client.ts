import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type Stripe from 'stripe';
import { lazy } from '../lazy.js';
import { inThisTrace } from '../telemetry/tracing.js';
import { currentTry } from '../temporal/current-try.js';
import { LOCK_TIMEOUT } from './errors.js';
import { stripeSdk } from './sdk.js';

/** Stripe answers in well under a second. The SDK's own 80 s would hide a silent connection for minutes. */
const REQUEST_TIMEOUT_MS = 10_000;
/** A page of 100 expanded invoices can take far longer, and no buyer waits for it. */
const PAGE_TIMEOUT_MS = 80_000;
/** The allowance is spread over this many windows a second, so that an urgent call never waits out a whole second. */
const WINDOWS_PER_SECOND = 5;
/** Calls reach Stripe closer together than they left, so the allowance is spread over a little more than a second. */
const STRETCHED_SECOND_MS = 1_040;
const BACK_OFF_MS = [250, 500, 1_000];
const FORBIDDEN = 403;
const RATE_LIMITED = 429;
/** Another request with the same idempotency key is still running. */
const KEY_IN_USE = 409;

/**
 * `immediate`: it moves money, so it goes first, and Temporal is asked just before it is sent. `urgent`: a buyer
 * is waiting, or access is to be taken away. `page`: one list in place of many such reads.
 * `retry`: it has failed before, and gets only what fresh work leaves.
 * `background`: reconciliation and backfill, which get what is left after that.
 */
export type Urgency = 'immediate' | 'page' | 'urgent' | 'normal' | 'retry' | 'background';
const PRIORITIES: Record<Urgency, number> = { immediate: 5, page: 4, urgent: 3, normal: 2, retry: 1, background: 0 };

export interface StripeOptions {
  /** Asked for on first use, since a process that never calls Stripe needs no key. */
  secretKey(): string;
  apiUrl: string | undefined;
  maxRps: number;
  onResponse(method: string, status: number): void;
}

/** Clients that share one rate limiter. */
export class StripeClients {
  private readonly limiter: PQueue;
  private readonly clients = new Map<Urgency, Stripe>();
  private readonly transport = lazy(() => stripeSdk().createNodeHttpClient());
  private backingOff = 0;
  private ownAccount: Promise<string | null> | undefined;

  constructor(private readonly options: StripeOptions) {
    const intervalCap = Math.max(1, Math.floor(options.maxRps / WINDOWS_PER_SECOND));
    // Only whole windows, or a second could hold part of one more and exceed the allowance.
    const windows = options.maxRps < 1 ? options.maxRps : Math.floor(options.maxRps / intervalCap);
    this.limiter = new PQueue({ intervalCap, interval: STRETCHED_SECOND_MS / windows, strict: true });
  }

  get maxRps(): number {
    return this.options.maxRps;
  }

  at(urgency: Urgency): Stripe {
    const client = this.clients.get(urgency) ?? this.create(PRIORITIES[urgency]);
    this.clients.set(urgency, client);
    return client;
  }

  /** The key's own account, read once. Null where the key may not read it. */
  ownAccountId(): Promise<string | null> {
    this.ownAccount ??= this.at('urgent')
      .v1.accounts.retrieveCurrent()
      .then(
        (account) => account.id,
        (error) => {
          if (error.statusCode === FORBIDDEN) return null;
          this.ownAccount = undefined;
          throw error;
        },
      );
    return this.ownAccount;
  }

  /** About how long a call made now would wait for its turn. */
  waitMs(urgency: Urgency): number {
    const ahead = Object.values(PRIORITIES)
      .filter((priority) => priority >= PRIORITIES[urgency])
      .reduce((sum, priority) => sum + this.limiter.sizeBy({ priority }), 0);
    return (1000 * ahead) / this.options.maxRps;
  }

  private create(priority: number): Stripe {
    const url = this.options.apiUrl ? new URL(this.options.apiUrl) : undefined;
    const secure = url?.protocol !== 'http:';
    return new (stripeSdk())(this.options.secretKey(), {
      ...(url && { host: url.hostname, port: url.port || (secure ? 443 : 80), protocol: secure ? 'https' : 'http' }),
      timeout: [PRIORITIES.page, PRIORITIES.background].includes(priority) ? PAGE_TIMEOUT_MS : REQUEST_TIMEOUT_MS,
      maxNetworkRetries: 1,
      telemetry: false,
      httpClient: {
        getClientName: () => this.transport().getClientName(),
        makeRequest: (...request) => this.send(priority, request),
      },
    });
  }

  // At the transport, so that pages and the SDK's retries are counted, and a 429 is repeated with the same key.
  private async send(priority: number, request: Request): Promise<Response> {
    for (let tries = 0; ; tries++) {
      const response = await this.sendInTurn(priority, request);
      const status = response.getStatusCode();
      this.options.onResponse(request[3], status);
      const backOffMs = BACK_OFF_MS[tries];
      if ((status !== RATE_LIMITED && status !== KEY_IN_USE) || backOffMs === undefined) return failingLoudly(response);
      const reply = await response.toJSON().catch(() => undefined);
      const waitMs = backOffMs * (1 + Math.random() / 2);
      // A lock is about one object, and says nothing of the account's rate.
      await (status === RATE_LIMITED && reply?.error?.code !== LOCK_TIMEOUT
        ? this.holdAllCalls(waitMs)
        : sleep(waitMs));
    }
  }

  // A try that is given up loses its place, or leaves its answer unused.
  private sendInTurn(priority: number, request: Request): Promise<Response> {
    const attempt = currentTry();
    const movesMoney = priority === PRIORITIES.immediate && request[3] !== 'GET';
    const send = async (): Promise<Response> => {
      if (movesMoney) await attempt?.confirmWanted();
      const response = await this.transport().makeRequest(...request);
      // An unread answer would keep its connection.
      if (attempt?.signal.aborted) await response.toJSON();
      return response;
    };
    return this.limiter.add(inThisTrace(send), { priority, signal: attempt?.signal });
  }

  private async holdAllCalls(ms: number): Promise<void> {
    this.backingOff++;
    this.limiter.pause();
    await sleep(ms);
    if (--this.backingOff === 0) this.limiter.start();
  }
}

type Transport = ReturnType<typeof Stripe.createNodeHttpClient>;
type Request = Parameters<Transport['makeRequest']>;
type Response = Awaited<ReturnType<Transport['makeRequest']>>;

// The SDK takes any JSON without an `error` key for success, a proxy's 503 included.
function failingLoudly(response: Response): Response {
  if (response.getStatusCode() < 300) return response;
  const read = response.toJSON.bind(response);
  response.toJSON = async () => ({ error: { type: 'api_error' }, ...(await read()) });
  return response;
}
