import type Stripe from 'stripe';
import type { Dunning, SimulatorOptions } from '../options.js';
import { missing } from './errors.js';
import { idOf, type Ref, type StripeObject } from './objects.js';
import { Random } from './random.js';
import { bisect, Store } from './store.js';

export const API_VERSION = '2026-12-16.endive';
export const HOUR = 3600;
export const DAY = 24 * HOUR;

/** Three retries, each so many days after the attempt before, as in a custom schedule in Stripe's Dashboard. */
const DEFAULT_DUNNING: Dunning = { retryDays: [3, 5, 7], endStatus: 'canceled', endInvoice: 'open', overdueDays: 30 };

export interface Timer {
  at: number;
  task:
    | 'renew'
    | 'collect'
    | 'cancel'
    | 'warnOfTrialEnd'
    | 'expireIncomplete'
    | 'expireSession'
    | 'releaseHold'
    | 'expireUpdate'
    | 'resumeCollection'
    | 'fallDue'
    | 'giveUp';
  id: string;
  account: string;
}

/** What happened to the intents that carry one `metadata.paidonce_order`. */
export interface MoneyTaken {
  /** Charges that collected money. */
  charges: number;
  /** Their total in minor units, before refunds. */
  amount: number;
  /** Confirm requests that reached a payment method, declined or not. Replays do not count. */
  confirms: number;
}

export interface Scope {
  account?: string;
  /** Unix seconds at which the work happens. */
  at?: number;
  request?: Stripe.Event.Request;
  /** Changes state without making events. */
  quiet?: boolean;
}

export type WithEvents<T> = T & { events: Stripe.Event[] };

export function toSeconds(time: Date | number | undefined): number | undefined {
  return time instanceof Date ? Math.floor(time.getTime() / 1000) : time;
}

/** All of the simulator's state. Work on it is synchronous, so the scope of the work in hand can live here too. */
export class World {
  readonly stores = new Map<string, Store>();
  /** Other accounts of the organisation, which the key cannot reach. */
  readonly siblings = new Set<string>();
  readonly moneyTaken = new Map<string, MoneyTaken>();
  readonly livemode: boolean;
  readonly dunning: Dunning;
  readonly anyPrice: boolean;
  readonly random: Random;
  accountId: string;
  timers: Timer[] = [];
  offsetSeconds = 0;
  url = '';
  onEvents: (events: Stripe.Event[]) => void = () => {};
  private scope: Scope = {};
  private events: Stripe.Event[] = [];
  private deferred: (() => void)[] = [];

  constructor(options: SimulatorOptions) {
    this.livemode = options.livemode ?? /^[sr]k_live_/.test(options.secretKey ?? '');
    this.dunning = { ...DEFAULT_DUNNING, ...options.dunning };
    this.anyPrice = options.anyPrice ?? false;
    this.random = new Random('ids', options.seed);
    this.accountId = `acct_${this.random.token(16)}`;
  }

  get mode(): 'live' | 'test' {
    return this.livemode ? 'live' : 'test';
  }

  /** The store of the account that the work in hand belongs to. */
  get store(): Store {
    return this.storeOf(this.scope.account);
  }

  storeOf(account = ''): Store {
    const key = account === this.accountId ? '' : account;
    return this.stores.getOrInsertComputed(key, () => new Store(key));
  }

  storeHolding(ref: Ref): Store {
    for (const store of this.stores.values()) if (store.entries.has(idOf(ref))) return store;
    throw missing('object', idOf(ref));
  }

  now(): number {
    return this.scope.at ?? Math.floor(Date.now() / 1000) + this.offsetSeconds;
  }

  id(prefix: string): string {
    const id = `${prefix}_${this.random.token(24)}`;
    // A seeded simulator that imported its own earlier state draws the same ids again.
    return this.store.entries.has(id) ? this.id(prefix) : id;
  }

  /** The fields that nearly every new object starts with. */
  stamp(prefix: string, id: string = this.id(prefix)): { id: string; created: number; livemode: boolean } {
    return { id, created: this.now(), livemode: this.livemode };
  }

  /** Runs one piece of work and hands over its events, even if it ends in an error, as a decline does. */
  act<T extends object>(scope: Scope, work: () => T): WithEvents<T> {
    const events: Stripe.Event[] = [];
    this.scope = scope;
    this.events = events;
    try {
      const result = work();
      for (const step of this.deferred) step();
      return { ...result, events };
    } finally {
      this.scope = {};
      this.deferred = [];
      if (events.length > 0) this.onEvents(events);
    }
  }

  /** Leaves a step until the rest of the work in hand is done. */
  defer(step: () => void): void {
    this.deferred.push(step);
  }

  emit<T extends object>(type: string, object: T, previous?: object, overrides?: object): T {
    if (this.scope.quiet) return object;
    const { account } = this.store;
    const event = {
      ...this.stamp('evt'),
      object: 'event',
      ...(account && { context: account }),
      ...(account && !this.siblings.has(account) && { account }),
      api_version: API_VERSION,
      data: previous ? { object, previous_attributes: previous } : { object },
      pending_webhooks: 1,
      request: this.scope.request ?? { id: null, idempotency_key: null },
      type,
      ...overrides,
    };
    this.events.push(this.store.add(event as unknown as Stripe.Event));
    return object;
  }

  /** Updates an object and announces it; an `.updated` event also says what the fields held before. */
  change<T extends StripeObject>(type: string, object: T, changes: Partial<T>): T {
    const before = this.store.get(object.object, object) as T;
    const changed = (Object.keys(changes) as (keyof T)[]).filter((field) => before[field] !== changes[field]);
    const previous = Object.fromEntries(changed.map((field) => [field, before[field] ?? null]));
    return this.emit(type, this.store.update(object, changes), type.endsWith('.updated') ? previous : undefined);
  }

  schedule(task: Timer['task'], ref: Ref, at: number): void {
    const position = bisect(this.timers, (timer) => timer.at <= at);
    this.timers.splice(position, 0, { at, task, id: idOf(ref), account: this.store.account });
  }

  countMoney(metadata: Stripe.Metadata, taken: Partial<MoneyTaken>): void {
    const order = metadata.paidonce_order;
    if (!order) return;
    const { charges = 0, amount = 0, confirms = 0 } = this.moneyTaken.get(order) ?? {};
    this.moneyTaken.set(order, {
      charges: charges + (taken.charges ?? 0),
      amount: amount + (taken.amount ?? 0),
      confirms: confirms + (taken.confirms ?? 0),
    });
  }
}
