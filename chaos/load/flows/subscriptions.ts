import type Stripe from 'stripe';
import type { SignUp } from '../../../src/testing/simulator/index.js';
import { chance, daysAgo, type Flow, soon, type Visit } from '../visit.js';
import { chargeBack } from './reversals.js';

const TEAM = { price: 'price_team', quantity: 1 };

export const subscribed: Flow = async (visit) => {
  const { stripe, buyer } = visit;
  const { subscription } = stripe.subscribe({ ...buyer, price: 'price_plan' });
  await soon(visit);
  if (chance(visit, 0.3)) stripe.changeItems(subscription, { quantity: 3 });
  await soon(visit);
  if (chance(visit, 0.3)) stripe.cancel(subscription);
};

// Begun a period ago, so that its renewal is due without moving the clock for everyone.
export const renewed: Flow = (visit) => {
  const { stripe, buyer } = visit;
  const { subscription } = stripe.subscribe({
    ...buyer,
    price: 'price_weekly',
    interval: 'week',
    created: daysAgo(7.1),
  });
  if (chance(visit, 0.4)) stripe.failRenewals(subscription.customer as string);
  stripe.advance({});
};

/** The renewal failed so long ago that the grace is over, though Stripe is still retrying. Some buyers then pay. */
export const overdue: Flow = async (visit) => {
  const { stripe, buyer } = visit;
  const { subscription } = stripe.subscribe({ ...buyer, price: 'price_plan', created: daysAgo(40) });
  stripe.failRenewals(subscription.customer as string);
  stripe.advance({});
  await soon(visit);
  if (chance(visit, 0.3)) stripe.payInvoice(subscription);
};

/** A third of the way through its first or second month of the basic plan. */
export function runningPlan(visit: Visit): SignUp {
  const created = daysAgo(chance(visit, 0.7) ? 10 : 40);
  const signUp = visit.stripe.subscribe({ ...visit.member, price: 'price_basic', created });
  visit.stripe.advance({});
  return signUp;
}

export function latestInvoice({ stripe }: Visit, { subscription }: SignUp): Stripe.Invoice {
  return stripe.get('invoice', stripe.get('subscription', subscription).latest_invoice as string);
}

/** The PaymentIntent that paid an invoice. */
export function paymentOf({ stripe }: Visit, { id }: Stripe.Invoice): string {
  const payment = stripe.all('invoice_payment').findLast(({ invoice, status }) => invoice === id && status === 'paid');
  if (!payment) throw new Error(`Nothing has paid ${id}.`);
  return payment.payment.payment_intent as string;
}

/** An upgrade through paidonce, from two or three tabs, which may want different seats. The card may decline it. */
export const changedByApi: Flow = async (visit) => {
  const { stripe, app, member } = visit;
  const signUp = runningPlan(visit);
  const { id, customer } = signUp.subscription;
  await app.selling.awaitSubscription(member.account);
  if (chance(visit, 0.5)) stripe.failRenewals(customer as string);
  const targets = chance(visit, 0.4) ? [TEAM, { ...TEAM, quantity: 2 }, TEAM] : [TEAM, TEAM];
  await Promise.all(targets.map((target) => app.selling.changePlan(id, target)));
  await soon(visit);
  const repeat = app.selling.changePlan(id, TEAM);
  if (latestInvoice(visit, signUp).status === 'open' && chance(visit, 0.4)) stripe.payInvoice(id);
  await repeat;
};

/** An upgrade in Stripe's Dashboard, which shows on the subscription even where its invoice is declined. */
export const changedInStripe: Flow = async (visit) => {
  const { stripe } = visit;
  const signUp = runningPlan(visit);
  const period = latestInvoice(visit, signUp);
  if (chance(visit, 0.5)) stripe.failRenewals(signUp.subscription.customer as string);
  await soon(visit);
  stripe.changeItems(signUp, TEAM);
  await soon(visit);
  const change = latestInvoice(visit, signUp);
  if (change.status === 'paid') await chargeBack(visit, paymentOf(visit, chance(visit, 0.5) ? change : period));
  else if (chance(visit, 0.3)) stripe.payInvoice(change);
};
