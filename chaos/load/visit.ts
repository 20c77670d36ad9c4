import type { Simulator } from '../../src/testing/simulator/index.js';
import type { Random } from '../../src/testing/simulator/state/random.js';
import { pause } from '../testbed/waiting.js';
import type { App } from './app/app.js';
import type { WebhookSender } from './webhooks.js';

export interface Buyer {
  account: string;
  email: string;
  name: string;
}

/** One buyer's visit to the shop: a purchase and whatever follows it. */
export interface Visit {
  number: number;
  /** The address is this visit's own. The account may have other purchases. */
  buyer: Buyer;
  /** The same person with an account that no other visit uses, so that the answers to its calls are foreseeable. */
  member: Buyer;
  stripe: Simulator;
  app: App;
  webhooks: WebhookSender;
  random: Random;
  /** Says that only reconciliation can put this purchase right. */
  leaveToReconciliation(): void;
}

/** What happens in one kind of visit. */
export type Flow = (visit: Visit) => Promise<unknown> | unknown;

export const HOUR_MS = 3_600_000;
/** Short, so that a change often lands while the purchase before it is still being handled. */
const LONGEST_GAP_SECONDS = 3;

export function soon({ random }: Visit, withinSeconds = LONGEST_GAP_SECONDS): Promise<void> {
  return pause(random.fraction() * withinSeconds);
}

export function chance({ random }: Visit, share: number): boolean {
  return random.fraction() < share;
}

export function daysAgo(days: number): Date {
  return new Date(Date.now() - days * 24 * HOUR_MS);
}

/** Does something several times at once. */
export function atOnce<Result>(count: number, act: (index: number) => Promise<Result>): Promise<Result[]> {
  return Promise.all(Array.from({ length: count }, (_none, index) => act(index)));
}
