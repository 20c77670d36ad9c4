import { createConsole, type SupportConsole } from './api/console/support-console.js';
import { entitlementOf, entitlementsOf } from './billing/access/grant-table.js';
import type { Selling } from './billing/checkout/selling.js';
import type { Credits } from './billing/credits/credits.js';
import type { Orders } from './billing/orders/orders.js';
import type { Subscriptions } from './billing/plans/subscriptions.js';
import type { Engine } from './engine.js';
import { accountIdOf, guestAccount } from './ledger/owners.js';
import { createSupport, type Support } from './ops/support/support.js';
import type { ConsoleOptions } from './platform/config/console-options.js';
import type { Database } from './platform/database/database.js';
import { lazyCalls } from './platform/lazy.js';
import type { CheckoutOutcome, CheckoutState, Entitlement } from './platform/public-types.js';
import { checkText } from './platform/values/plain-text.js';

/** What both `paidonce` and `paidonce/web` offer. */
export interface Calls extends Selling {
  /** The webhook endpoint for Next.js, Hono and other servers that speak `Request` and `Response`. */
  readonly handler: (request: Request) => Promise<Response>;
  /** The success page, for the same servers. Serve it for GET at the path in your `success_url`. */
  readonly successPage: (request: Request) => Promise<Response>;
  /** What the operators' commands and the console do. It checks no rights. */
  readonly support: Support;
  /** The support console, as a `Request` handler with an Express `router`. */
  console(options: ConsoleOptions): SupportConsole;
  /** Registers orders, and takes their money. */
  readonly orders: Orders;
  /** Previews and changes plans, cancels and resumes. */
  readonly subscriptions: Subscriptions;
  /** Balances, spends and holds. */
  readonly credits: Credits;
  /** Whether the account has the feature now. */
  has(accountId: string, feature: string): Promise<boolean>;
  /** How much of the feature the account has now, 0 if none. */
  quantity(accountId: string, feature: string): Promise<number>;
  /** All that the account has now, by feature. */
  entitlements(accountId: string): Promise<Entitlement[]>;
  /** What has become of a Checkout, for a success page of your own. It grants nothing. */
  checkoutState(sessionId: string): Promise<CheckoutState>;
  /** The same state, with a reason where there is more to say, such as a refund or a payment that matched nothing. */
  checkoutOutcome(sessionId: string): Promise<CheckoutOutcome>;
  /** Hands a guest's purchases to an account, and counts them. Call it only once you have verified the address. */
  claimGuest(email: string, accountId: string): Promise<number>;
  /** Merges one account into another: its sales, access and Stripe customer. Counts the orders and subscriptions. */
  moveAccount(from: string, to: string): Promise<number>;
  /** Creates or updates the `paidonce` schema, and names the migrations applied. Safe to run twice or at once. */
  migrate(): Promise<string[]>;
}

/**
 * Nothing here asks for the database or the engine until a call is made. A serverless function pays for every import at
 * each cold start, so only what `has()` needs is imported at the top, and each other group of calls loads its own code.
 */
export function createCalls(db: () => Database, engine: () => Promise<Engine>): Calls {
  const checkoutOutcome: Calls['checkoutOutcome'] = async (sessionId) =>
    (await import('./billing/checkout/state.js')).checkoutOutcome(db(), checkText(sessionId, 'sessionId'));
  return {
    ...accessCalls(db, engine),
    ...lazyCalls(['handler'], async () => ({
      handler: (await import('./api/web-handler.js')).webHandler(await engine()),
    })),
    ...lazyCalls(['successPage'], async () => ({
      successPage: (await import('./api/success-page.js')).successPageOf(await engine()),
    })),
    ...lazyCalls(['checkout', 'portal', 'billing'], async () =>
      (await import('./billing/checkout/selling.js')).createSelling(await engine()),
    ),
    orders: lazyCalls(['put', 'get', 'paymentIntent', 'charge', 'capture', 'cancel', 'refund'], async () =>
      (await import('./billing/orders/orders.js')).createOrders(await engine()),
    ),
    subscriptions: lazyCalls(['preview', 'change', 'cancel', 'resume'], async () =>
      (await import('./billing/plans/subscriptions.js')).createSubscriptions(await engine()),
    ),
    credits: lazyCalls(
      ['balance', 'statement', 'spend', 'hold', 'settle', 'grant', 'history', 'setAutoTopUp'],
      async () => (await import('./billing/credits/credits.js')).createCredits(await engine()),
    ),
    support: createSupport(engine),
    console: (options) => createConsole(engine, options),
    checkoutOutcome,
    checkoutState: async (sessionId) => (await checkoutOutcome(sessionId)).state,
    migrate: async () => {
      const parts = await engine();
      const applied = await (await import('./platform/database/migrations.js')).migrate(parts.db);
      if (parts.deployment.livemode) await (await import('./billing/access/test-sales.js')).retireTestSales(parts);
      return applied;
    },
  };
}

type AccessCalls = Pick<Calls, 'has' | 'quantity' | 'entitlements' | 'claimGuest' | 'moveAccount'>;

function accessCalls(db: () => Database, engine: () => Promise<Engine>): AccessCalls {
  const quantity = async (accountId: string, feature: string): Promise<number> =>
    (await entitlementOf(db(), checkText(accountId, 'accountId'), checkText(feature, 'feature')))?.quantity ?? 0;
  const move = async (from: string, to: string): Promise<number> =>
    (await import('./billing/access/moving.js')).moveAccount(await engine(), from, to);
  return {
    quantity,
    has: async (accountId, feature) => (await quantity(accountId, feature)) > 0,
    entitlements: async (accountId) => entitlementsOf(db(), checkText(accountId, 'accountId')),
    claimGuest: async (email, accountId) =>
      move(guestAccount(checkText(email, 'email')), checkText(accountId, 'accountId')),
    moveAccount: async (from, to) => move(accountIdOf(checkText(from, 'from')), accountIdOf(checkText(to, 'to'))),
  };
}
