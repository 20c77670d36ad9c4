// One-off purchases that the shop makes without `checkout`.
import type { CheckoutOptions, Purchase, SavedCard } from '../../../src/testing/simulator/index.js';
import type { Card } from '../app/orders.js';
import { chance, type Flow, HOUR_MS, soon, type Visit } from '../visit.js';
import { chargeBack, refundByApi, refundInStripe } from './reversals.js';

export function checkout(visit: Visit, options: CheckoutOptions = {}): Purchase {
  const line = chance(visit, 0.7) ? { price: 'price_pro' } : { price: 'price_seats', quantity: 1 + (visit.number % 3) };
  return visit.stripe.buy({ ...visit.buyer, ...line, ...options });
}

export const watchedCheckout: Flow = async (visit) => {
  const { session } = checkout(visit, { customer: true, declineFirst: chance(visit, 0.3) });
  await soon(visit);
  await visit.app.visitSuccessPage(session.id);
};

export const refunded: Flow = async (visit) => {
  const { charge } = checkout(visit);
  await soon(visit);
  await refundInStripe(visit, charge);
};

export const refundedByApi: Flow = (visit) => refundByApi(visit, checkout(visit).session.id);

export const disputed: Flow = async (visit) => {
  const { charge } = checkout(visit);
  await soon(visit);
  await chargeBack(visit, charge);
};

export const bankDebit: Flow = async (visit) => {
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
  const order = await app.orders.register({ id: `order-${number}`, ...buyer, amount: 1000 + number });
  await app.orders.charge(order, cardOf(saved, good));
  await soon(visit);
  // The good card again, as from a double click; or a new card after the decline.
  if (chance(visit, 0.5)) await app.orders.charge(order, cardOf(good ? saved : stripe.addCard(saved.customer), true));
};

// Dated an hour back, since reconciliation leaves alone what may still be on its way.
export const partlyUnsent: Flow = (visit) => {
  const { stripe, webhooks } = visit;
  const created = new Date(Date.now() - HOUR_MS);
  const { events, charge } = checkout(visit, { created });
  const afterwards = chance(visit, 0.4) ? stripe.refund(charge, { created }).events : [];
  webhooks.withhold([...events, ...afterwards].filter(() => chance(visit, 0.75)));
  visit.leaveToReconciliation();
};
