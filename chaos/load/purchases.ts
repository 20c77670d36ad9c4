import type { CheckoutOptions, Purchase, SavedCard, Simulator } from '../../src/testing/simulator/index.js';
import type { Random } from '../../src/testing/simulator/state/random.js';
import { pause } from '../testbed/waiting.js';
import type { App, Card } from './app.js';
import type { WebhookSender } from './webhooks.js';

/** One purchase and whatever follows it. Its buyer's address is its own; its account may have other purchases. */
export interface Visit {
  number: number;
  buyer: { account: string; email: string; name: string };
  stripe: Simulator;
  app: App;
  webhooks: WebhookSender;
  random: Random;
  /** Says that only reconciliation can put this purchase right. */
  leaveToReconciliation(): void;
}

export type Flow = (visit: Visit) => Promise<unknown> | unknown;

/** Short, so that a change often lands while the purchase before it is still being handled. */
const LONGEST_GAP_SECONDS = 3;
const HOUR_MS = 3_600_000;

const soon = ({ random }: Visit): Promise<void> => pause(random.fraction() * LONGEST_GAP_SECONDS);
const chance = ({ random }: Visit, share: number): boolean => random.fraction() < share;

export function checkout(visit: Visit, options: CheckoutOptions = {}): Purchase {
  const line = chance(visit, 0.7) ? { price: 'price_pro' } : { price: 'price_seats', quantity: 1 + (visit.number % 3) };
  return visit.stripe.buy({ ...visit.buyer, ...line, ...options });
}

const watchedCheckout: Flow = async (visit) => {
  const { session } = checkout(visit, { customer: true, declineFirst: chance(visit, 0.3) });
  await soon(visit);
  await visit.app.visitSuccessPage(session.id);
};

export const refunded: Flow = async (visit) => {
  const { charge } = checkout(visit);
  await soon(visit);
  const { refund } = visit.stripe.refund(charge, chance(visit, 0.3) ? { amount: 500 } : {});
  await soon(visit);
  if (chance(visit, 0.2)) visit.stripe.bounceRefund(refund);
};

const disputed: Flow = async (visit) => {
  const { charge } = checkout(visit);
  await soon(visit);
  const { dispute } = visit.stripe.dispute(charge);
  await soon(visit);
  if (chance(visit, 0.7)) visit.stripe.setDisputeStatus(dispute, chance(visit, 0.5) ? 'won' : 'lost');
};

const bankDebit: Flow = async (visit) => {
  const { paymentIntent } = checkout(visit, { bankDebit: true });
  await soon(visit);
  if (chance(visit, 0.7)) visit.stripe.settle(paymentIntent);
  else visit.stripe.failDebit(paymentIntent);
};

export const offSession: Flow = async (visit) => {
  const { stripe, app, buyer, number } = visit;
  const cardOf = ({ customer, paymentMethod }: SavedCard, good: boolean): Card => ({
    customer: customer.id,
    paymentMethod: paymentMethod.id,
    good,
  });
  const good = chance(visit, 0.75);
  const saved = stripe.createCustomer({ email: buyer.email, card: good ? 'succeeds' : 'insufficient_funds' });
  const order = await app.register({ id: `order-${number}`, ...buyer, amount: 1000 + number });
  await app.charge(order, cardOf(saved, good));
  await soon(visit);
  // The good card again, as from a double click; or a new card after the decline.
  if (chance(visit, 0.5)) await app.charge(order, cardOf(good ? saved : stripe.addCard(saved.customer), true));
};

const subscribed: Flow = async (visit) => {
  const { stripe, buyer } = visit;
  const { subscription } = stripe.subscribe({ ...buyer, price: 'price_plan' });
  await soon(visit);
  if (chance(visit, 0.3)) stripe.changeItems(subscription, { quantity: 3 });
  await soon(visit);
  if (chance(visit, 0.3)) stripe.cancel(subscription);
};

// Begun a period ago, so that its renewal is due without moving the clock for everyone.
const renewed: Flow = (visit) => {
  const { stripe, buyer } = visit;
  const created = new Date(Date.now() - (7 * 24 + 2) * HOUR_MS);
  const { subscription } = stripe.subscribe({ ...buyer, price: 'price_weekly', interval: 'week', created });
  if (chance(visit, 0.4)) stripe.failRenewals(subscription.customer as string);
  stripe.advance({});
};

// Dated an hour back, since reconciliation leaves alone what may still be on its way.
const partlyUnsent: Flow = (visit) => {
  const { stripe, webhooks } = visit;
  const created = new Date(Date.now() - HOUR_MS);
  const { events, charge } = checkout(visit, { created });
  const afterwards = chance(visit, 0.4) ? stripe.refund(charge, { created }).events : [];
  webhooks.withhold([...events, ...afterwards].filter(() => chance(visit, 0.75)));
  visit.leaveToReconciliation();
};

/** Flows, each with its share of a hundred purchases. */
export type Mix = [Flow, number][];

export const CHECKOUTS: Mix = [[checkout, 100]];

export const EVERYTHING_SENT: Mix = [
  [checkout, 62],
  [watchedCheckout, 7],
  [refunded, 6],
  [disputed, 3],
  [bankDebit, 2],
  [offSession, 12],
  [subscribed, 4],
  [renewed, 2],
];

export const EVERYTHING: Mix = [...EVERYTHING_SENT, [partlyUnsent, 2]];
