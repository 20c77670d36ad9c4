import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { liveWorkers } from '../src/ledger/workers.js';
import { startDemoWorker } from '../src/testing/dev/demo-worker.js';
import { startShop } from '../src/testing/index.js';
import { forThisTest } from './support/purchases.js';
import { sharedServices } from './support/services.js';
import { testShop } from './support/shop.js';

const catalog = { price_pro: { features: ['pro'] } };

async function shopWith(config, options = {}) {
  const shop = await startShop({ catalog, ...config }, { services: sharedServices(), ...options });
  onTestFinished(() => shop.stop());
  return shop;
}

test("delivering twice shows up a side effect that the app runs outside paidonce's hooks", async () => {
  const ran = { hook: 0, middleware: 0 };
  const app = (router) => (request, response, next) => {
    ran.middleware++;
    router(request, response, next);
  };
  const shop = await shopWith({ hooks: { orderPaid: () => ran.hook++ } }, { app: (paidonce) => app(paidonce.router) });
  const { events } = shop.stripe.buy({ price: 'price_pro', account: 'user_1' });
  await shop.deliver(events[3], { times: 2 });

  expect(ran).toEqual({ hook: 1, middleware: 2 });
});

test("a test can click the app's own buttons, with dev's prices and a card that is declined", async () => {
  const prices = { pro: { amount: 1500, interval: 'month' }, team: { amount: 4000, interval: 'month' } };
  const shop = await shopWith({
    catalog: { pro: { features: ['pro'] }, team: { features: ['team'] } },
    dev: { prices },
  });
  const { sessionId } = await shop.paidonce.checkout('ada', { price: 'pro', successUrl: 'https://shop.example' });
  await shop.deliver(shop.stripe.completeCheckout(sessionId));
  const [{ id }] = (await shop.paidonce.billing('ada')).subscriptions;
  shop.stripe.failRenewals(id);
  expect(await shop.paidonce.subscriptions.change(id, { price: 'team' })).toMatchObject({ status: 'pending' });
});

test('ordinary mistakes are named', async () => {
  const shop = await shopWith({}, { worker: false, app: (paidonce) => express().use('/elsewhere', paidonce.router) });
  await expect(shop.deliver(shop.stripe.buy({ price: 'price_pro' }))).rejects.toThrow('Every event got 404');
  for (const by of [30, { months: 1 }]) await expect(shop.advance(by)).rejects.toThrow('advance takes');
  for (const buyer of [{ account: 7 }, { accountId: 'a' }]) expect(() => shop.stripe.buy(buyer)).toThrow('{ account }');
  expect(() => shop.stripe.addPrice('pro')).toThrow('addPrice takes');
  await expect(shop.paidonce.has(7, 'pro')).rejects.toThrow('is a number');
  await expect(shop.paidonce.checkout('a', { price: 'pro', success_url: '' })).rejects.toThrow('success_url is not');
  await expect(shop.paidonce.handler({ headers: {} })).rejects.toThrow('use paidonce.router');
  await shop.query('drop schema paidonce cascade');
  await expect(shop.paidonce.has('a', 'pro')).rejects.toThrow('Run `paidonce migrate`');
});

test("dev's demo worker stops once the app has one", async () => {
  const { paidonce, engine } = await testShop({}, { worker: false }).then(forThisTest);
  const printed = [];
  await (await startDemoWorker(engine.db, paidonce.startWorker, (line) => printed.push(line))).ready;
  await paidonce.startWorker();
  await expect.poll(() => printed).toEqual([expect.stringContaining('dev has stopped its own')]);
  await expect.poll(() => liveWorkers(engine.db)).toHaveLength(1);
});

test('a stuck event fails settled() with its cause', async () => {
  const shop = await shopWith({ hooks: { orderPaid: () => Promise.reject(new Error('no such table')) } });
  await shop.stripe.deliver(shop.stripe.buy({ price: 'price_pro' }));
  await expect.poll(() => shop.logs.some((line) => line.message === 'step failed' && line.attempt > 1)).toBe(true);

  await expect(shop.settled(0)).rejects.toThrow(/checkout.session.completed pending .*no such table/);
});
