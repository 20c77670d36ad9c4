import { randomUUID } from 'node:crypto';
import { charge } from '../../src/billing/fulfilment/charge.js';
import { ReadAhead } from '../../src/billing/fulfilment/read-ahead.js';
import { RecentPrices } from '../../src/billing/sales/prices.js';
import type { Behaviour } from '../../src/testing/simulator/options.js';
import type { TestShop } from './shop.js';

const ORDER_AMOUNT = 2000;
export const CREATE = { method: 'POST', path: '/v1/payment_intents' } as const;
/** The last point before a charge decides to confirm. */
export const SET_PAYER = { method: 'POST', path: /payment_intents\/\w+$/, when: 'after' } as const;
export const CONFIRM = { method: 'POST', path: '/v1/payment_intents/*/confirm' } as const;

type TestOrder = Awaited<ReturnType<typeof registeredOrder>>;

/** A registered order with a buyer of its own, whose saved card behaves as given. The account has the order's id. */
export async function registeredOrder(shop: TestShop, behaviour?: Behaviour) {
  const id = `order_${randomUUID().slice(0, 8)}`;
  const email = `${id}@example.com`;
  const path = `/api/orders/${id}`;
  const terms = { accountId: id, email, amount: ORDER_AMOUNT, currency: 'usd', items: [{ key: 'price_pro' }] };
  const { customer, paymentMethod } = shop.stripe.createCustomer({ email, card: behaviour });
  const card = { customer: customer.id, paymentMethod: paymentMethod.id };
  const put = (changes = {}) => shop.api('PUT', path, { ...terms, ...changes });
  const post = (action: string, body?: unknown) => shop.api('POST', `${path}/${action}`, body);
  const get = async () => (await shop.api('GET', path)).body;
  await put();
  return {
    ...{ id, email, card, put, post, get },
    /** What a Checkout needs to name this order. */
    checkout: { price: 'price_pro', email, metadata: { paidonce_order: id } },
    charge: (changes = {}) => post('charge', { ...card, ...changes }),
    intentId: async (): Promise<string> => (await post('payment-intent')).body.id,
    intents: () => shop.stripe.all('payment_intent').filter((intent) => intent.metadata.paidonce_order === id),
    /** The order's status, what the simulator has taken for it, and what its buyer has got. */
    result: async () => ({
      status: (await get()).status,
      ...shop.stripe.moneyTaken(id),
      features: await shop.features(id),
      mails: shop.mailsTo(email),
    }),
  };
}

/** Runs the order's open attempt here and now, as a second worker would. */
export async function runChargeStep(shop: TestShop, order: TestOrder) {
  const open = 'select event_id from paidonce.payment_attempts where order_id = $1 and outcome is null';
  const parts = { ...shop.engine, stopping: new AbortController().signal };
  const [attempt] = await shop.query<{ event_id: string }>(open, [order.id]);
  await charge({ ...parts, readAhead: new ReadAhead(parts), recentPrices: new RecentPrices() }, attempt.event_id);
}

export const PAID_ONCE = { status: 'paid', charges: 1, amount: ORDER_AMOUNT, features: ['pro'], mails: ['receipt'] };
export const DECLINED_ONCE = { status: 'failed', charges: 0, confirms: 1, features: [], mails: ['payment-failed'] };
