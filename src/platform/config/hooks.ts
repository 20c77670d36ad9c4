import type { QueryResult, QueryResultRow } from 'pg';
import type Stripe from 'stripe';
import type { Dispute, Entitlement, OpenInvoice, Order, Refund, Subscription } from '../public-types.js';

/** What each business hook is told. The records are as they were when the hook became owed. */
export interface HookFacts {
  /** Once ever per order, when its money is first seen to be collected. */
  orderPaid: { order: Order };
  /** Once per refund. */
  orderRefunded: { order: Order; refund: Refund };
  /** Once per chargeback. */
  orderDisputed: { order: Order; dispute: Dispute };
  /** Once per failed payment of an order, and once per failed invoice of a subscription. */
  paymentFailed:
    | { order: Order; subscription?: undefined; invoice?: undefined }
    | { order?: undefined; subscription: Subscription; invoice: OpenInvoice };
  /** Once each time a balance falls below its level. */
  creditsLow: { accountId: string; credit: string; balance: number; below: number };
  /** Once per trial, three days before its end, or at once for a shorter one. */
  trialEnding: { subscription: Subscription };
  /** When an order's status, owner or refunded amount changes. `before` is null the first time. */
  orderChanged: { before: Order | null; after: Order; revision: number };
  /** When an account's entitlements change, by expiry too. */
  accessChanged: { accountId: string; before: Entitlement[]; after: Entitlement[]; revision: number };
  /** When a subscription's owner, status, plan, items, period, collection or scheduled cancellation changes. */
  subscriptionChanged: { subscription: Subscription; revision: number };
}

/** These tell of a state, so each runs in order for one account, subscription or order. */
export const STATE_HOOKS = ['accessChanged', 'subscriptionChanged', 'orderChanged'] as const;

/** What every hook gets beside its facts. */
export interface HookContext {
  /** The same on every try. Pass it to outside services. */
  idempotencyKey: string;
  /** Aborts when the hook's time is up, or an operator ends its workflow. */
  signal: AbortSignal;
  /** A client that keeps to paidonce's share of Stripe's rate limit. */
  stripe: Stripe;
}

/** Runs SQL in the transaction that also records the hook as done. */
export interface HookTransaction {
  query<Row extends QueryResultRow = QueryResultRow>(text: string, values?: unknown[]): Promise<QueryResult<Row>>;
}

/** A plain async function runs at least once. The writes of a `transaction` happen exactly once. */
export type Hook<Facts> =
  | ((input: Facts & HookContext) => unknown)
  | { run: (input: Facts & HookContext) => unknown; timeoutSeconds?: number }
  | { transaction: (input: Facts & HookContext, sql: HookTransaction) => unknown; timeoutSeconds?: number };

/** Your own code, by the business fact or Stripe event that calls for it. Each is retried until it succeeds. */
export type Hooks = { [Name in keyof HookFacts]?: Hook<HookFacts[Name]> } & {
  /** A hook for any Stripe event type, run once per event. The payload has the endpoint's API version. */
  events?: { [Type in Stripe.Event['type']]?: Hook<{ event: Extract<Stripe.Event, { type: Type }> }> };
};

/** Long enough for a slow outside call, short enough that a hung one is soon retried. */
const DEFAULT_HOOK_TIMEOUT_SECONDS = 30;

export interface NamedHook {
  transactional: boolean;
  timeoutMs: number;
  run(input: object, sql?: HookTransaction): unknown;
}

/** Every configured hook in one form, by its name or, for an event hook, its event type. */
export function namedHooks({ events, ...business }: Hooks = {}): Map<string, NamedHook> {
  const hooks = Object.entries({ ...business, ...events }) as [string, Hook<object> | undefined][];
  return new Map(hooks.flatMap(([name, hook]) => (hook ? [[name, nameHook(hook)]] : [])));
}

function nameHook(hook: Hook<object>): NamedHook {
  if (typeof hook === 'function') return nameHook({ run: hook });
  const timeoutMs = (hook.timeoutSeconds ?? DEFAULT_HOOK_TIMEOUT_SECONDS) * 1000;
  return 'transaction' in hook
    ? { transactional: true, timeoutMs, run: hook.transaction as NamedHook['run'] }
    : { transactional: false, timeoutMs, run: hook.run as NamedHook['run'] };
}
