import { distinct, sumOf } from '../../platform/values/lists.js';

// In this folder, times are Unix seconds, as Stripe's are.

export type LotKind = 'pack' | 'allowance' | 'advance' | 'trial' | 'free' | 'grant';

export interface Loss {
  at: number;
  amount: number;
  why: 'refund' | 'chargeback' | 'withdrawal';
}

/** Credits that came together, and expire together. */
export interface Lot {
  kind: LotKind;
  /** The order that gave it, or the key that it is stored under. */
  key: string;
  amount: number;
  startsAt: number;
  endsAt: number | null;
  /** Up to this much of what is left at its end lasts longer. */
  rollover?: { amount: number; endsAt: number };
  /** Each takes at most what is left at its time, and so makes no debt. */
  cuts: Loss[];
  /** What `amount` already lacks, spent or not. It is kept for the history. */
  clawbacks?: Loss[];
  reason?: string | null;
  /** The balance's row that it is stored under, which after a merge may be a former one. */
  storedUnder?: number;
}

/** The lot with nothing left after this time. What was spent of it by then stays covered. */
export function withdrawnAt(lot: Lot, at: number | null): Lot {
  return at === null ? lot : { ...lot, cuts: [...lot.cuts, { at, amount: lot.amount, why: 'withdrawal' }] };
}

export function amountAfterCuts(lot: Lot): number {
  return Math.max(0, lot.amount - sumOf(lot.cuts));
}

/** The times at which these lots change the balance, in order. */
export function boundariesOf(lots: Lot[]): number[] {
  // A cut follows the spends of its second, so that second stands by itself.
  const times = lots.flatMap((lot) => [
    lot.startsAt,
    lot.endsAt,
    lot.rollover?.endsAt,
    ...lot.cuts.flatMap((cut) => [cut.at, cut.at + 1]),
  ]);
  return distinct(times).sort((first, second) => first - second);
}
