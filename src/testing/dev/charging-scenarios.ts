import type { ChargeInput } from '../../billing/orders/input.js';
import type { Order } from '../../platform/public-types.js';
import { ORDER_METADATA_KEY } from '../../platform/stripe/fields.js';
import type { Behaviour, CheckoutOptions, FaultKind } from '../simulator/index.js';
import type { Expected } from './expected.js';
import { FAILED, FULFILLED, PENDING } from './purchase-scenarios.js';
import type { Scenario, Stage } from './stage.js';

/** In cents. */
const AMOUNT = 2000;
const AMOUNT_WITH_COUPON = 1500;
const PAID_ONCE: Expected = { ...FULFILLED, charges: 1 };

function put({ orders, orderId, buyer, key }: Stage, amount = AMOUNT): Promise<Order> {
  return orders.put(orderId, {
    accountId: buyer.account,
    email: buyer.email,
    amount,
    currency: 'usd',
    items: [{ key }],
  });
}

function register(stage: Stage): Promise<Order> {
  return stage.step(`The app registers ${stage.orderId}.`, PENDING, () => put(stage));
}

function savedCard({ stripe, buyer }: Stage, card?: Behaviour): ChargeInput {
  const { customer, paymentMethod } = stripe.createCustomer({ email: buyer.email, card });
  return { customer: customer.id, paymentMethod: paymentMethod.id };
}

function checkoutOfOrder({ sale, orderId }: Stage): CheckoutOptions {
  return { ...sale, amount: AMOUNT, metadata: { [ORDER_METADATA_KEY]: orderId } };
}

/** A scenario that starts with a registered order. */
function withOrder(summary: string, play: Scenario['play']): Scenario {
  return { summary, play: (stage) => register(stage).then(() => play(stage)) };
}

function charge(stage: Stage, caption: string, expected: Expected, card?: Behaviour): Promise<Order> {
  return stage.step(caption, expected, () => stage.orders.charge(stage.orderId, savedCard(stage, card)));
}

function authorise(stage: Stage): Promise<Order> {
  return stage.step('The app has a saved card authorised.', { ...PENDING, charges: 0 }, () =>
    stage.orders.charge(stage.orderId, { ...savedCard(stage), capture: 'manual' }),
  );
}

function payWithElements(stage: Stage, expected: Expected): Promise<unknown> {
  return stage.step("The buyer pays the order's PaymentIntent.", expected, async () => {
    const { id } = await stage.orders.paymentIntent(stage.orderId);
    stage.stripe.pay(id);
  });
}

function chargeThrough(stage: Stage, kind: FaultKind, caption: string): Promise<Order> {
  // Twice, to outlast the SDK's own retry.
  stage.stripe.fail({ kind, method: 'POST', path: '/v1/payment_intents/*/confirm', times: 2 });
  return charge(stage, caption, PAID_ONCE);
}

export const CHARGING: Record<string, Scenario> = {
  charge: withOrder('Five calls at once charge a saved card once.', (stage) => {
    const card = savedCard(stage);
    return stage.step('The app asks five times at once to charge a saved card.', PAID_ONCE, () =>
      Promise.allSettled(Array.from({ length: 5 }, () => stage.orders.charge(stage.orderId, card))),
    );
  }),
  'charge-declined': withOrder('A saved card is declined: one mail, and no retry.', (stage) =>
    charge(stage, 'The app charges a card that lacks the funds.', { ...FAILED, charges: 0 }, 'insufficient_funds'),
  ),
  'charge-3ds': withOrder('The bank wants the buyer, who finishes the same payment.', async (stage) => {
    const waiting: Expected = { orders: ['requires_action'], access: false, mails: ['action-required'], charges: 0 };
    await charge(stage, 'The app charges a card that needs authentication.', waiting, 'authentication_required');
    await payWithElements(stage, { ...PAID_ONCE, mails: ['action-required', 'receipt'] });
  }),
  'charge-reply-lost': withOrder("Stripe's reply to a charge is lost.", (stage) =>
    chargeThrough(stage, 'lost_reply', 'The app charges a card. Stripe takes the money, and its reply is lost.'),
  ),
  'charge-500': withOrder('A 500 hides a charge that worked.', (stage) =>
    chargeThrough(stage, 'error_after', 'The app charges a card. Stripe takes the money, and answers 500.'),
  ),
  'charge-429': withOrder('A charge meets the rate limit, and backs off.', (stage) =>
    chargeThrough(stage, 'rate_limit', 'The app charges a card. Stripe answers 429 twice.'),
  ),
  elements: withOrder('The buyer pays through Stripe Elements.', (stage) => payWithElements(stage, PAID_ONCE)),
  coupon: withOrder('The amount changes after a first try.', async (stage) => {
    await stage.step('The buyer opens the payment form, then enters a coupon.', PENDING, async () => {
      await stage.orders.paymentIntent(stage.orderId);
      await put(stage, AMOUNT_WITH_COUPON);
    });
    await payWithElements(stage, PAID_ONCE);
  }),
  'setup-checkout': withOrder('A setup-mode Checkout saves a card, which is charged once.', (stage) =>
    stage.step('The buyer saves a card in a Checkout that names the order.', PAID_ONCE, () =>
      stage.stripe.setUpCard({ ...stage.buyer, metadata: checkoutOfOrder(stage).metadata }),
    ),
  ),
  capture: withOrder('A payment is authorised, then captured.', async (stage) => {
    await authorise(stage);
    await stage.step('The app captures it.', PAID_ONCE, () => stage.orders.capture(stage.orderId));
  }),
  release: withOrder('A payment is authorised, then cancelled.', async (stage) => {
    await authorise(stage);
    await stage.step('The app cancels it.', { ...PENDING, orders: ['canceled'], charges: 0 }, () =>
      stage.orders.cancel(stage.orderId),
    );
  }),
  'paid-twice': withOrder('Two Checkouts pay one order: the second is a finding.', async (stage) => {
    const pay = (): unknown => stage.stripe.buy(checkoutOfOrder(stage));
    await stage.step('The buyer pays in a Checkout that names the order.', FULFILLED, pay);
    await stage.step(
      'The buyer pays again in another tab.',
      { ...FULFILLED, orders: ['paid', 'unmatched'], finding: true },
      pay,
    );
  }),
};
