import { afterAll, beforeAll, expect, test } from 'vitest';
import { type TestShop, testShop } from './support/shop.js';

let shop: TestShop;
beforeAll(async () => {
  shop = await testShop();
});
afterAll(() => shop.stop());

test('a signed payload, POSTed twice, is one order, one grant and one receipt', async () => {
  const { events } = shop.stripe.buy({ price: 'price_pro', account: 'user_1', email: 'one@example.com' });
  const body = JSON.stringify(events.find((event) => event.type === 'checkout.session.completed'));
  shop.stripe.drop(events);

  for (const _delivery of [1, 2]) {
    const headers = { 'stripe-signature': shop.stripe.sign(body) };
    const response = await fetch(`${shop.url}/api/stripe/webhook`, { method: 'POST', headers, body });
    expect(response.status).toBe(204);
  }
  await shop.settled();

  expect(await shop.ordersOf('user_1')).toMatchObject([{ status: 'paid', amount: '2000', currency: 'usd' }]);
  expect(await shop.paidonce.entitlements('user_1')).toEqual([{ feature: 'pro', quantity: 1, expiresAt: null }]);
  expect(shop.mailsTo('one@example.com')).toEqual(['receipt']);
});

test('the five events of a purchase cost one read of Stripe, no write and one workflow', async () => {
  shop.stripe.resetCounters();
  const { events } = shop.stripe.buy({ price: 'price_pro', account: 'user_2' });
  await shop.deliver(events, { parallel: true });

  const rows = await Promise.all(events.map((event) => shop.event(event.id)));
  expect(rows.map((row) => [row.event_type, row.status, row.outcome ?? row.covered_by])).toEqual([
    ['payment_intent.created', 'ignored', null],
    ['charge.succeeded', 'ignored', null],
    ['payment_intent.succeeded', 'covered', events[3].id],
    ['checkout.session.completed', 'done', 'paid $20.00, granted pro, receipt sent'],
    ['charge.updated', 'ignored', null],
  ]);
  expect(shop.stripe.counters).toMatchObject({ reads: 1, writes: 0 });
});
