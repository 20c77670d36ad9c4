import type { IncomingHttpHeaders } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivery } from '../delivery.js';
import { SimulatorError } from '../state/errors.js';
import type { World } from '../state/world.js';
import { expand, parseExpansions } from './expand.js';
import type { FaultKind, Faults } from './faults.js';
import { IdempotencyKeys, type Reply } from './idempotency.js';
import { INTENT_ROUTES } from './intent-routes.js';
import { Params } from './params.js';
import { PLAN_ROUTES } from './plan-routes.js';
import { READ_ROUTES } from './read-routes.js';
import { SHOP_ROUTES } from './shop-routes.js';
import { type LoggedRequest, Traffic } from './traffic.js';

const ROUTES = [...READ_ROUTES, ...INTENT_ROUTES, ...SHOP_ROUTES, ...PLAN_ROUTES];
/** Milliseconds; long enough to overlap other work, short enough for a test. */
const DEFAULT_SLOW_REPLY = 1000;

const SERVER_ERROR: Reply = {
  status: 500,
  body: { error: { type: 'api_error', message: 'An unknown error occurred.' } },
};
const STORED_ERROR: Reply = { ...SERVER_ERROR, headers: { 'Stripe-Should-Retry': 'false' } };
const STORED_REFUSAL: Reply = {
  status: 400,
  body: {
    error: { type: 'invalid_request_error', code: 'testmode_charges_only', message: 'The account is not activated.' },
  },
};
const RATE_LIMITED: Reply = {
  status: 429,
  body: { error: { type: 'invalid_request_error', code: 'rate_limit', message: 'Request rate limit exceeded.' } },
  headers: { 'Stripe-Rate-Limited-Reason': 'global-rate' },
};
const LOCK_TIMEOUT: Reply = {
  status: 429,
  body: {
    error: { type: 'invalid_request_error', code: 'lock_timeout', message: 'Another request is using this object.' },
  },
};

export interface Incoming {
  method: string;
  path: string;
  /** The query and the body. */
  form: string;
  headers: IncomingHttpHeaders;
  requestId: string;
}

function refusal(error: unknown): Reply {
  if (error instanceof SimulatorError) return { status: error.status, body: error.body };
  throw error;
}

/** Stripe stores a result once work has begun, but not a refusal of the parameters. */
function isStored(reply: Reply): boolean {
  const { status, body } = reply;
  return (
    reply === STORED_REFUSAL ||
    (status !== 400 && status !== 404) ||
    'payment_intent' in (body as { error: object }).error
  );
}

/** Stripe's API: authentication, faults and idempotency around the routes. */
export class Api {
  readonly keys = new IdempotencyKeys();
  readonly traffic = new Traffic();

  constructor(
    private readonly world: World,
    private readonly delivery: Delivery,
    private readonly faults: Faults,
    private readonly secretKey: string,
  ) {}

  /** Resolves to nothing where the connection is to be cut. */
  async answer(incoming: Incoming): Promise<Reply | undefined> {
    const { method, path, headers } = incoming;
    const account = (headers['stripe-context'] ?? headers['stripe-account']) as string | undefined;
    const request: LoggedRequest = {
      method,
      path,
      params: Params.parse(incoming.form).values,
      idempotencyKey: headers['idempotency-key'] as string | undefined,
      connectedAccount: account?.split('/').at(-1),
      at: Date.now(),
      status: 0,
      replayed: false,
    };
    this.traffic.record(request);
    const fault = this.faults.draw(request);
    if (fault?.kind === 'outage') return undefined;
    if (this.faults.latencyMs > 0) await sleep(this.faults.latencyMs);
    const reply = await this.process(incoming, request, fault?.kind).catch(refusal);
    const rowsMs = this.faults.latencyPerRowMs * ((reply.body as { data?: object[] }).data?.length ?? 0);
    if (rowsMs > 0) await sleep(rowsMs);
    await this.faults.pause('after', request);
    if (fault?.kind === 'slow') await sleep(fault.delayMs ?? DEFAULT_SLOW_REPLY, undefined, { ref: false });
    if (fault?.kind === 'lost_reply') return undefined;
    request.status = reply.status;
    if (reply.status === 429) this.traffic.counters.rateLimited++;
    return reply;
  }

  private async process(incoming: Incoming, request: LoggedRequest, fault?: FaultKind): Promise<Reply> {
    this.authorise(incoming.headers.authorization, request.connectedAccount);
    if (fault === 'rate_limit') return RATE_LIMITED;
    if (fault === 'lock_timeout') return LOCK_TIMEOUT;
    if (fault === 'error_before') return SERVER_ERROR;
    const stored = this.keys.begin(request, this.world.now());
    request.replayed = stored !== undefined;
    if (stored) return stored;
    let reply: Reply | undefined;
    try {
      await this.faults.pause('before', request);
      if (fault === 'refusal_stored') reply = STORED_REFUSAL;
      else if (fault !== 'error_stored') reply = this.work(request, incoming.requestId);
      if (!reply || fault === 'error_after') reply = request.idempotencyKey ? STORED_ERROR : SERVER_ERROR;
      return reply;
    } finally {
      this.keys.finish(request, reply && isStored(reply) ? reply : undefined);
    }
  }

  private authorise(authorization: string | undefined, account: string | undefined): void {
    if (authorization !== `Bearer ${this.secretKey}`) {
      throw new SimulatorError(401, authorization ? 'Invalid API Key provided.' : 'You did not provide an API key.');
    }
    const { accountId, stores, siblings } = this.world;
    if (account && account !== accountId && (!stores.has(account) || siblings.has(account))) {
      throw new SimulatorError(403, `The provided key does not have access to account '${account}'.`, {
        code: 'account_invalid',
      });
    }
  }

  private work(request: LoggedRequest, requestId: string): Reply {
    const { world, delivery } = this;
    const scope = {
      account: request.connectedAccount,
      request: { id: requestId, idempotency_key: request.idempotencyKey ?? null },
    };
    try {
      const route = ROUTES.find(({ method, path }) => method === request.method && path.test(request.path));
      if (!route) throw new SimulatorError(404, `The simulator has no ${request.method} ${request.path}.`);
      const params = new Params(request.params);
      params.allowOnly(route.params);
      const expansions = parseExpansions(params.texts('expand'));
      const id = route.path.exec(request.path)?.[1] ?? '';
      const { result } = world.act(scope, () => ({ result: route.answer({ world, delivery, params, id }) }));
      const plain = 'has_more' in result ? { ...result, url: request.path } : result;
      const store = world.storeOf(scope.account);
      return { status: 200, body: expansions.reduce((body, path) => expand(store, body, path) as object, plain) };
    } catch (error) {
      return refusal(error);
    }
  }
}
