import { expect, test, vi } from 'vitest';
import { StripeClients } from '../src/platform/stripe/client.js';
import { explainStripeError } from '../src/platform/stripe/errors.js';
import { startSimulator } from '../src/testing/simulator/index.js';
import { PAID_ONCE, registeredOrder } from './support/orders.js';
import { testShop } from './support/shop.js';

/** The burst takes over ten seconds by design, and several times that on a busy machine. */
const PATIENCE_MS = 120_000;
vi.setConfig({ testTimeout: PATIENCE_MS });

test.concurrent('a burst longer than any timeout causes no 429, failed step or repeated read', async (context) => {
  const shop = await testShop({}, { env: { STRIPE_MAX_RPS: '4' }, timing: { coverWaitMs: 3_000 } });
  context.onTestFinished(shop.stop);
  // A little room, as a busy machine hands requests to the simulator in bunches.
  shop.stripe.setRateLimit(6);
  const orders = await Promise.all([1, 2, 3].map(() => registeredOrder(shop)));
  const purchases = Array.from({ length: 36 }, () => shop.stripe.buy({ price: 'price_pro' }));
  shop.stripe.autoDeliver();
  await Promise.all([shop.stripe.deliver(purchases, { parallel: true }), ...orders.map((order) => order.charge())]);
  await shop.settled(PATIENCE_MS);

  expect(shop.stripe.counters).toEqual({
    reads: expect.toSatisfy((reads) => reads <= 36 + 3),
    writes: 3 * 3,
    rateLimited: 0,
  });
  expect(shop.logs.filter((line) => line.message === 'step failed')).toEqual([]);
  expect(shop.inbox.received({ kind: 'receipt' })).toHaveLength(36 + 3);
  for (const order of orders) expect(await order.result()).toMatchObject(PAID_ONCE);
});

async function clientsAt(maxRps: number, context) {
  const stripe = await startSimulator({});
  context.onTestFinished(() => stripe.close());
  const clients = new StripeClients({
    secretKey: () => stripe.secretKey,
    apiUrl: stripe.url,
    maxRps,
    onResponse: () => {},
  });
  const create = (urgency, amount: number) => clients.at(urgency).v1.paymentIntents.create({ amount, currency: 'usd' });
  return { stripe, clients, create };
}

test.concurrent('a 429 is repeated under the same key, after a growing pause', async (context) => {
  const { stripe, create } = await clientsAt(5, context);
  stripe.fail({ kind: 'rate_limit', times: 2 });
  await create('urgent', 100);
  const [first, second, third] = stripe.requests;
  expect(stripe.requests.map((request) => request.status)).toEqual([429, 429, 200]);
  expect([second.idempotencyKey, third.idempotencyKey]).toEqual([first.idempotencyKey, first.idempotencyKey]);
  expect(third.at - second.at).toBeGreaterThanOrEqual(490);
});

test.concurrent.for([
  ['lock_timeout', 0, /locked/],
  ['rate_limit', 1, /STRIPE_MAX_RPS/],
])('a 429 for a %s pauses other calls %i times', async ([kind, pauses, cause], context) => {
  const { stripe, clients, create } = await clientsAt(100, context);
  const pause = vi.spyOn(clients.limiter, 'pause');
  stripe.fail({ kind, times: 1 });
  await create('urgent', 100);
  expect(stripe.requests.map((request) => request.status)).toEqual([429, 200]);
  expect(pause).toHaveBeenCalledTimes(pauses);

  stripe.fail({ kind });
  expect((await create('urgent', 100).catch(explainStripeError)).message).toMatch(cause);
});

test.concurrent('a call that moves money goes ahead of the queue', async (context) => {
  const { stripe, create } = await clientsAt(2, context);
  const queued = [create('urgent', 100), create('background', 400), create('urgent', 300), create('immediate', 200)];
  await Promise.all(queued);
  expect(stripe.requests.map((request) => request.params.amount)).toEqual(['100', '200', '300', '400']);
});

test.concurrent.for([3, 17, 20])(
  'no second holds more than %i calls, whatever their urgency',
  async (maxRps, context) => {
    const { create } = await clientsAt(maxRps, context);
    const start = performance.now();
    await Promise.all(Array.from({ length: maxRps + 1 }, (_, n) => create(n % 2 ? 'urgent' : 'background', 100)));
    expect(performance.now() - start).toBeGreaterThan(1_000);
  },
);

test('only background calls may take long', () => {
  const clients = new StripeClients({
    secretKey: () => 'sk_test_1',
    apiUrl: undefined,
    maxRps: 1,
    onResponse: () => {},
  });
  expect(['background', 'normal'].map((urgency) => clients.at(urgency).getApiField('timeout'))).toEqual([
    80_000, 10_000,
  ]);
});
