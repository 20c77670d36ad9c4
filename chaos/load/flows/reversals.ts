// The ways in which money goes back after a sale.
import type Stripe from 'stripe';
import { atOnce, chance, soon, type Visit } from '../visit.js';

/** In Stripe's Dashboard, in part or in full. It may bounce. */
export async function refundInStripe(visit: Visit, charge: Stripe.Charge): Promise<void> {
  const { refund } = visit.stripe.refund(charge, chance(visit, 0.3) ? { amount: 333 } : {});
  await soon(visit);
  if (chance(visit, 0.2)) visit.stripe.bounceRefund(refund);
}

/** Through paidonce, with a double click and a later repeat. Most are partial, so that Stripe would allow a second. */
export async function refundByApi(visit: Visit, saleId: string): Promise<void> {
  const { selling } = visit.app;
  const order = await selling.awaitPaidOrder(saleId);
  if (!order) return;
  const amount = chance(visit, 0.8) ? 333 : undefined;
  await atOnce(2, () => selling.refund(order, 'ticket-1', amount));
  await soon(visit);
  if (amount && chance(visit, 0.3)) await selling.refund(order, 'ticket-2', amount);
  await selling.refund(order, 'ticket-1', amount);
}

/** It may stay open, or be won or lost. */
export async function chargeBack(visit: Visit, charge: Stripe.Charge | string): Promise<void> {
  const { dispute } = visit.stripe.dispute(charge);
  await soon(visit);
  if (chance(visit, 0.7)) visit.stripe.setDisputeStatus(dispute, chance(visit, 0.5) ? 'won' : 'lost');
}
