import type Stripe from 'stripe';
import { sum } from './lists.js';

/** A Checkout, a registered order, a top-up or a paid invoice, as Stripe has its payment now. */
export interface Sale {
  /** Of its Session, order or invoice. */
  id: string;
  account: string;
  email: string;
  status: string;
  collected: boolean;
  amount: number;
  amountRefunded: number;
  refunds: Stripe.Refund[];
  disputes: Stripe.Dispute[];
}

export type Owner = Pick<Sale, 'account' | 'email'>;

/** Works out where each payment stands after its refunds and disputes. */
export class Payments {
  private readonly refunds: Map<unknown, Stripe.Refund[]>;
  private readonly disputes: Map<unknown, Stripe.Dispute[]>;

  constructor(refunds: Stripe.Refund[], disputes: Stripe.Dispute[]) {
    this.refunds = Map.groupBy(refunds, (refund) => refund.payment_intent);
    this.disputes = Map.groupBy(disputes, (dispute) => dispute.payment_intent);
  }

  sale(id: string, { account, email }: Owner, intent: Stripe.PaymentIntent | undefined): Sale {
    const refunds = (intent && this.refunds.get(intent.id)) ?? [];
    const disputes = (intent && this.disputes.get(intent.id)) ?? [];
    const amountRefunded = sum(refunds, ({ status, amount }) => (status === 'failed' ? 0 : amount));
    const collected = intent?.status === 'succeeded';
    let status = 'paid';
    if (!collected) status = intent?.last_payment_error ? 'failed' : 'pending';
    else if (disputes.some((dispute) => dispute.status !== 'won')) status = 'disputed';
    else if (amountRefunded >= intent.amount) status = 'refunded';
    return { id, account, email, status, collected, amount: intent?.amount ?? 0, amountRefunded, refunds, disputes };
  }
}

/** The share of these credits that the sale's refunds take back. What is kept is rounded down. */
export function refundedShare({ amount, amountRefunded }: Sale, credits: number): number {
  return Math.ceil((credits * amountRefunded) / amount);
}
