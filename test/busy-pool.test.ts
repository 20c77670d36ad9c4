import { expect, onTestFinished, test } from 'vitest';
import { testShop } from './support/shop.js';

test('events are acknowledged while other work holds every pooled connection', async () => {
  const shop = await testShop({}, { worker: false });
  const { db } = shop.engine;
  await shop.engine.deployment.read();
  const { promise: released, resolve: release } = Promise.withResolvers<void>();
  const holders = Array.from({ length: 20 }, () => db.transaction(() => released));
  onTestFinished(async () => {
    release();
    await Promise.allSettled(holders);
    await shop.stop();
  });

  const statuses = await shop.stripe.deliver(shop.stripe.buy({ price: 'price_pro' }));

  expect(statuses).toEqual([204, 204, 204, 204, 204]);
  expect(await shop.query('select from paidonce.stripe_events')).toHaveLength(5);
});
