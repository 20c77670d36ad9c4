import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { styleText } from 'node:util';
import type { Orders } from '../../billing/orders/orders.js';
import type { Paidonce } from '../../paidonce.js';
import type { Config } from '../../platform/config/config.js';
import { nextVersion } from '../../platform/database/row-versions.js';
import { PaidonceError } from '../../platform/errors.js';
import type { DeliveryOptions, LineOptions, Simulator } from '../simulator/index.js';
import { givesAccess, lineOfKey } from './catalog.js';
import { checkOutcome, type Expected } from './expected.js';
import type { Print } from './feed.js';
import { TWICE_AND_SHUFFLED } from './kept-simulator.js';
import { outcomeFor, unfinishedSince } from './outcome.js';
import type { Stack } from './stack.js';

/** Longer than a hook may run by default. */
const SETTLE_TIMEOUT_MS = 45_000;
/** Time for three tries of a step. One that still fails then is not going to mend by itself. */
const FAILING_PATIENCE_MS = 6_000;
const SETTLE_POLL_MS = 50;

/** Who buys what. By default a new account buys the catalog's first entry. */
export interface Casting {
  account?: string;
  price?: string;
}

export interface Scenario {
  summary: string;
  play(stage: Stage): Promise<unknown>;
}

/** One play of a scenario: a new buyer, and steps whose outcome is shown and checked. */
export class Stage {
  readonly stripe: Simulator;
  readonly paidonce: Paidonce;
  readonly orders: Orders;
  readonly config: Config;
  /** The catalog key that is bought, and another to change to, which is the same where there is only one. */
  readonly key: string;
  readonly otherKey: string;
  readonly buyer: { account: string; email: string };
  /** The buyer and the line, as the simulator's actions take them. */
  readonly sale: Stage['buyer'] & LineOptions;
  /** For the scenarios that register an order. */
  readonly orderId: string;

  constructor(
    private readonly stack: Stack,
    { account, price }: Casting,
    private readonly print: Print,
  ) {
    if (!stack.simulation) {
      throw new PaidonceError('conflict', 'This dev uses Stripe, not the simulator. Use `stripe trigger` instead.');
    }
    const { stripe, keys } = stack.simulation;
    const tag = randomBytes(3).toString('hex');
    this.stripe = stripe;
    this.paidonce = stack.paidonce;
    this.orders = stack.paidonce.orders;
    this.config = stack.engine.config;
    this.key = price ?? keys[0];
    this.otherKey = keys.find((key) => key !== this.key) ?? this.key;
    this.buyer = { account: account ?? `user_${tag}`, email: `buyer_${tag}@example.com` };
    this.sale = { ...this.buyer, ...lineOfKey(this.key) };
    this.orderId = `order_${tag}`;
  }

  /** Tells what happens, does it, waits for its events to finish, and throws unless the outcome is as expected. */
  async step<Result>(caption: string, expected: Expected, action: () => Result | Promise<Result>): Promise<Result> {
    this.print(`\n${styleText('bold', caption)}`);
    const since = await nextVersion(this.stack.engine.db);
    const result = await action();
    const stuck = await this.settle(since);
    const outcome = await outcomeFor(this.stack, this.buyer.email);
    const { charges } = this.stripe.moneyTaken(this.orderId);
    const access = givesAccess(this.config, this.key) ? expected.access : undefined;
    const { lines, passed } = checkOutcome({ ...outcome, charges }, { ...expected, access }, this.config);
    this.print(lines.join('\n'));
    if (stuck) throw new PaidonceError('unavailable', stuck);
    if (!passed) throw new PaidonceError('conflict', `The outcome is not as expected.${this.likelyCause()}`);
    return result;
  }

  /** Has the events of one action of the simulator delivered in another way. */
  delivered<Result>(options: DeliveryOptions, action: () => Result): Result {
    this.stripe.autoDeliver({ ...TWICE_AND_SHUFFLED, ...options });
    try {
      return action();
    } finally {
      this.stripe.autoDeliver(TWICE_AND_SHUFFLED);
    }
  }

  /** Resolves to the reason, if an event does not finish. */
  private async settle(since: number): Promise<string | undefined> {
    let deadline = Date.now() + SETTLE_TIMEOUT_MS;
    for (let wasQuiet = false; ; await sleep(SETTLE_POLL_MS)) {
      if (!(await Promise.race([this.stripe.idle().then(() => true), sleep(SETTLE_POLL_MS, false)]))) {
        const { refusal } = this.stack.feed;
        if (refusal) deadline = Math.min(deadline, Date.now() + FAILING_PATIENCE_MS);
        if (Date.now() > deadline)
          return `${refusal ?? 'An event has no answer yet.'} Events are sent until it takes them.`;
        wasQuiet = false;
        continue;
      }
      const [event] = await unfinishedSince(this.stack.engine, since);
      // Twice, since the last step to finish may have made Stripe send more.
      if (!event && wasQuiet) return undefined;
      wasQuiet = !event;
      if (event?.lastError) deadline = Math.min(deadline, Date.now() + FAILING_PATIENCE_MS);
      if (!event || Date.now() < deadline) continue;
      return (
        `${event.eventType} is unfinished: ${event.lastError ?? 'it is still running'}\n` +
        `It is tried again for as long as dev runs: ${this.stack.servers.temporalUiUrl}/namespaces/default/workflows/${event.eventId}`
      );
    }
  }

  private likelyCause(): string {
    const { catalog, ignore, resolveAccount } = this.config;
    const rules = Object.entries({ catalog, ignore, resolveAccount }).filter(([, rule]) => rule);
    return ` Check what the config makes of ${this.key} (${rules.map(([name]) => name).join(', ')}).`;
  }
}
