import type { Refund } from '../../platform/public-types.js';
import { sumOf } from '../../platform/values/lists.js';
import { toUnix } from '../../platform/values/time.js';
import type { OrderRecord } from '../sales/order.js';
import { holdsMoneyBack, refundCounts } from '../sales/purchase.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import type { Loss } from './lot.js';

// What a balance takes from an account's orders and subscriptions.

export interface CreditOrder
  extends Pick<
    OrderRecord,
    'id' | 'lines' | 'subscriptionId' | 'collected' | 'amountRefunded' | 'refunds' | 'disputes'
  > {
  paidAt: number;
  /** For a test sale, when the shop went live. */
  retiredAt: number | null;
}

export interface CreditSubscription extends Pick<SubscriptionRecord, 'id' | 'access'> {
  /** It has been read again, and the entitlement step has yet to see that, or the invoices that came with it. */
  isBeingStored: boolean;
  trialStart: number | null;
  trialEnd: number | null;
  cancelAt: number | null;
  endedAt: number | null;
}

/** When the bank took the order's money back, if it still has it. */
export function chargedBackAt({ disputes }: CreditOrder): number | undefined {
  const dispute = disputes.find(holdsMoneyBack);
  return dispute && toUnix(dispute.createdAt);
}

/** Each refund's share of credits that the order gave. What is kept is rounded down. */
export function refundsOf({ refunds, amountRefunded, collected }: CreditOrder, amount: number): Loss[] {
  const counted = refunds.filter(refundCounts);
  if (amount <= 0 || collected === 0) return [];
  // Where one payment paid several invoices, the order bears only a part of each refund.
  const whole = BigInt(sumOf(counted)) * BigInt(collected);
  const lostTo = (some: Refund[]): number => {
    const lost = BigInt(amount) * BigInt(sumOf(some)) * BigInt(Math.min(amountRefunded, collected));
    return lost === 0n ? 0 : Number((lost + whole - 1n) / whole);
  };
  return counted.map(({ createdAt }, index) => ({
    at: toUnix(createdAt),
    amount: lostTo(counted.slice(0, index + 1)) - lostTo(counted.slice(0, index)),
    why: 'refund',
  }));
}
