import type { IsoTime } from '../../platform/public-types.js';
import { fromUnix, timeOrNull } from '../../platform/values/time.js';
import type { AutoTopUpInput } from './input.js';
import type { Lot, LotKind } from './lot.js';
import type { Refreshed } from './refresh.js';
import type { TopUpStatus } from './top-up-rules.js';

/** A balance, and what it is made of. */
export interface CreditStatement {
  credit: string;
  /** Below zero where there is debt. */
  balance: number;
  /** In open holds, and so not in the balance. */
  held: number;
  /** What is left, in the order in which it will be spent. */
  lots: (LotSource & { kind: LotKind; amount: number; left: number; startsAt: IsoTime; expiresAt: IsoTime | null })[];
  /** When more are due, if the plan renews as it is. */
  nextRefill: { at: IsoTime; amount: number } | null;
  /** `orderId` names its last order, which the buyer can still pay if it was declined. */
  autoTopUp: (AutoTopUpInput & { status: TopUpStatus; orderId: string | null }) | null;
}

/** Where a lot came from: an order, or a grant's key and reason. */
export interface LotSource {
  orderId?: string;
  key?: string;
  reason?: string;
}

export function sourceOfLot({ kind, key, reason }: Lot): LotSource {
  if (kind === 'grant') return { key, reason: reason ?? undefined };
  return kind === 'free' || kind === 'advance' ? {} : { orderId: key };
}

export function statementOf({ facts, standing }: Refreshed): CreditStatement {
  const { balance, open, nextRefill } = standing;
  const settings = facts.topUp?.settings;
  const status = standing.topUp?.status;
  return {
    credit: facts.credit,
    balance,
    held: facts.row.held,
    lots: open.map(({ lot, left, endsAt }) => ({
      kind: lot.kind,
      amount: lot.amount,
      left,
      startsAt: fromUnix(lot.startsAt),
      expiresAt: timeOrNull(endsAt),
      ...sourceOfLot(lot),
    })),
    nextRefill: nextRefill && { at: fromUnix(nextRefill.at), amount: nextRefill.amount },
    autoTopUp:
      settings && status
        ? {
            below: settings.below,
            price: settings.price,
            maxPerMonth: settings.maxPerMonth,
            status: status === 'due' ? 'charging' : status,
            orderId: facts.topUp?.lastOrder?.id ?? null,
          }
        : null,
  };
}
