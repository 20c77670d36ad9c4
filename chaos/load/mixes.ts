import { racingForOneOff, racingForPlan } from './flows/checkouts.js';
import { autoTopUp, packOfCredits, planWithCredits } from './flows/credits.js';
import {
  bankDebit,
  checkout,
  disputed,
  offSession,
  partlyUnsent,
  refunded,
  refundedByApi,
  watchedCheckout,
} from './flows/purchases.js';
import { changedByApi, changedInStripe, overdue, renewed, subscribed } from './flows/subscriptions.js';
import type { Flow } from './visit.js';

/** Flows, each with its weight. Those of `EVERYTHING` add up to a hundred. */
export type Mix = [Flow, number][];

export const CHECKOUTS: Mix = [[checkout, 1]];

/** All that 0.1.0 can do too. */
export const BASICS: Mix = [
  [checkout, 45],
  [watchedCheckout, 5],
  [refunded, 4],
  [disputed, 2],
  [bankDebit, 2],
  [offSession, 9],
  [subscribed, 3],
  [renewed, 2],
];

export const SELLING_AND_CREDITS: Mix = [
  [racingForOneOff, 3],
  [racingForPlan, 3],
  [changedByApi, 4],
  [changedInStripe, 3],
  [overdue, 1],
  [refundedByApi, 2],
  [packOfCredits, 4],
  [planWithCredits, 3],
  [autoTopUp, 3],
];

export const EVERYTHING_SENT: Mix = [...BASICS, ...SELLING_AND_CREDITS];

export const EVERYTHING: Mix = [...EVERYTHING_SENT, [partlyUnsent, 2]];
