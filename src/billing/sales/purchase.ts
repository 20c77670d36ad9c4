import type { Sale } from '../../platform/config/config.js';
import type { Dispute, IsoTime, PaymentFailure, Presentment, Refund } from '../../platform/public-types.js';
import { sumOf } from '../../platform/values/lists.js';

/** Where the money is. `processing` is under way: a bank debit, or a voucher or transfer that the buyer has in hand. */
export type PaymentState =
  'awaiting' | 'requires_action' | 'processing' | 'authorised' | 'collected' | 'failed' | 'canceled';

export function isInFlight(state: PaymentState): boolean {
  return state === 'processing' || state === 'authorised';
}

/** Whether an intent in this state can still be confirmed. */
export function isPayable(state: PaymentState): boolean {
  return state === 'awaiting' || state === 'failed' || state === 'requires_action';
}

/** Stripe's present state of one purchase, whether it was reached by its Session, payment or invoice. */
export interface Purchase extends Sale {
  sessionId: string | null;
  paymentId: string | null;
  invoiceId: string | null;
  chargeId: string | null;
  name: string | null;
  /** The Stripe customer's present address, which goes before the one that the buyer gave with the purchase. */
  customerEmail: string | null;
  locale: string | null;
  billingReason: string | null;
  amount: number;
  currency: string;
  discount: number;
  shipping: number;
  tax: number;
  taxIncluded: number;
  state: PaymentState;
  /** What the buyer paid. A partial capture or the customer's balance makes it differ from `amount`. */
  collected: number;
  /** Null where the buyer paid in `currency`, or the payment was not read. */
  presentment: Presentment | null;
  managedPayments: boolean;
  failure: PaymentFailure | null;
  /** The buyer has left the payment page, so only a mail can tell them of a failure. */
  buyerHasLeft: boolean;
  /** When the payment was made. Null where Stripe has no such time, as for a free Checkout. */
  paidAt: IsoTime | null;
  createdAt: IsoTime;
  /** Null where the payment itself was not read. */
  aftermath: Aftermath | null;
}

export interface Aftermath {
  refunds: Refund[];
  disputes: Dispute[];
  /** The purchase's share of the refunds, where its payment paid other invoices too. */
  refundedShare?: number;
}

/** A completed setup-mode Checkout. */
export interface SavedCard {
  sessionId: string;
  orderId: string | null;
  customerId: string | null;
  paymentMethodId: string;
  savedAt: IsoTime;
  metadata: Record<string, string>;
}

/** Our own status for the refund by which older API versions release the rest of a partial capture. */
export const RELEASED = 'released';

export function refundCounts(refund: Refund): boolean {
  return !['failed', 'canceled', RELEASED].includes(refund.status);
}

/** Inquiries and blocked disputes take no money. */
export function isChargeback({ status, caseType }: Dispute): boolean {
  return !status.startsWith('warning_') && !(status === 'prevented' && caseType === 'block');
}

/** Any status but `won`, one that Stripe adds later included, means that we do not have the money. */
export function holdsMoneyBack(dispute: Dispute): boolean {
  return isChargeback(dispute) && dispute.status !== 'won';
}

export function refundedAmount(refunds: Refund[]): number {
  return sumOf(refunds.filter(refundCounts));
}
