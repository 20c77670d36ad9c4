import { expect, onTestFinished, test } from 'vitest';
import { createPaidonce } from '../src/index.js';
import { grantByHand } from '../src/ops/support/manual-access.js';
import { paidonce } from './support/operator.js';
import { PAID_ONCE, registeredOrder } from './support/orders.js';
import { buyAs, forThisTest, postEvent } from './support/purchases.js';
import { hoursAgo, LONG_LIVE, run } from './support/reconcile.js';
import { freshDatabase } from './support/services.js';
import { CATALOG, type TestShop, testShop } from './support/shop.js';
import { subscriber } from './support/subscribers.js';

const LIVE = { STRIPE_SECRET_KEY: 'sk_live_deployments' };

/** Another deployment, with a database of its own, on the same Stripe account. */
function beside({ env }: TestShop, more = {}) {
  const { STRIPE_API_URL, STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET } = env;
  const shared = { STRIPE_API_URL, STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET, ...more };
  return forThisTest(testShop(LONG_LIVE, { env: shared, timing: { reconcileMarginMs: 0 } }));
}

function processOn(shop: TestShop, env = {}) {
  const own = createPaidonce({ catalog: CATALOG, ...LONG_LIVE }, { env: { ...shop.env, LOG_LEVEL: 'silent', ...env } });
  onTestFinished(() => own.close());
  return own;
}

test('sales from test mode give nothing once the key is live, and manual grants stay', async () => {
  const shop = await forThisTest(testShop());
  const user = subscriber(shop);
  await shop.deliver([user, buyAs(shop, 'tester')]);
  await grantByHand(
    shop.engine,
    { accountId: 'staff', feature: 'pro', reason: 'staff', actor: 'test', expiresAt: null },
    1,
  );

  const live = processOn(shop, LIVE);
  await live.migrate();
  const accounts = [user.account, 'tester', 'staff'];
  expect(await Promise.all(accounts.map((account) => live.has(account, 'pro')))).toEqual([false, false, true]);
});

test("two deployments that register one order id each take, and fulfil, only their own order's payment", async () => {
  const staging = await forThisTest(testShop(LONG_LIVE, { env: LIVE }));
  const production = await beside(staging);
  const order = await registeredOrder(staging);
  const terms = {
    accountId: 'real_buyer',
    email: 'real@example.com',
    amount: 2000,
    currency: 'usd',
    items: [{ key: 'price_pro' }],
  };
  await production.paidonce.orders.put(order.id, terms);
  await order.charge();
  await staging.settled();
  for (const event of staging.stripe.undelivered()) await postEvent(staging, event, { url: production.url });
  await production.settled();

  expect(await order.result()).toMatchObject(PAID_ONCE);
  expect([(await production.paidonce.orders.get(order.id)).status, await production.features('real_buyer')]).toEqual([
    'pending',
    [],
  ]);
  expect((await production.paidonce.orders.paymentIntent(order.id)).id).not.toBe((await order.get()).paymentId);

  const stagingId = await staging.engine.deployment.id();
  const { skipped, findings } = await run(production);
  expect(skipped).toEqual({ [stagingId]: 1 });
  expect(findings).toMatchObject([{ kind: 'other_deployment', subject: stagingId }]);
});

test('a rebuilt database is told what it skipped, and takes its old id from PAIDONCE_DEPLOYMENT', async () => {
  const lost = await forThisTest(testShop(LONG_LIVE));
  const order = await registeredOrder(lost);
  await order.charge();
  await lost.settled();
  const id = await lost.engine.deployment.id();
  const renamed = await paidonce({ env: { ...lost.env, PAIDONCE_DEPLOYMENT: 'other' } }, ['backfill']);
  expect(renamed).toMatchObject({ code: 1, err: expect.stringContaining(`taken payments as ${id}`) });
  await lost.paidonce.close();

  const { url } = await freshDatabase();
  const rebuilt = { env: { ...lost.env, DATABASE_URL: url } };
  await paidonce(rebuilt, ['migrate']);
  expect((await paidonce(rebuilt, ['backfill'])).out).toContain(
    `Skipped 1 of Stripe's objects, which belong to the deployment ${id}.`,
  );
  const library = processOn(lost, { DATABASE_URL: url, PAIDONCE_DEPLOYMENT: id });
  const terms = { email: order.email, amount: 2000, currency: 'usd', items: [{ key: 'price_pro' }] };
  await library.orders.put(order.id, { accountId: 'returning', ...terms });
  const again = await paidonce({ env: { ...rebuilt.env, PAIDONCE_DEPLOYMENT: id } }, ['backfill']);
  expect(again.out).toContain('Now stored: 1 order and');
  expect(await library.has('returning', 'pro')).toBe(true);
});

test('Checkouts that the app marks are fulfilled only where they are named, and unmarked ones everywhere', async () => {
  const options = { env: { PAIDONCE_DEPLOYMENT: 'staging' }, timing: { reconcileMarginMs: 0 } };
  const shop = await forThisTest(testShop(LONG_LIVE, options));
  const accounts = ['staging', 'preview', 'unmarked'];
  for (const account of accounts) {
    const metadata = account === 'unmarked' ? {} : { paidonce_deployment: account };
    buyAs(shop, account, { metadata });
    shop.stripe.subscribe({ price: 'price_basic', account, metadata });
  }
  await shop.deliver();
  expect(await Promise.all(accounts.map(shop.features))).toEqual([['basic', 'pro'], [], ['basic', 'pro']]);

  // Neither a subscription's charge nor a refund carries the mark.
  const theirs = { price: 'price_basic', metadata: { paidonce_deployment: 'preview' } };
  shop.stripe.refund(shop.stripe.subscribe(theirs).charge);
  await shop.deliver();
  expect(await run(shop, { dryRun: true })).toMatchObject({ drifted: 0, findings: [] });

  // An invoice that is paid late is not among those that the run lists.
  const late = shop.stripe.subscribe({ ...theirs, via: 'api', daysUntilDue: 30, created: hoursAgo(100) });
  shop.stripe.payInvoice(late);
  await shop.deliver();
  expect((await run(shop)).findings).toEqual([]);
  expect(await shop.query('select kind from paidonce.findings')).toEqual([]);
});

test('an order that 0.1.0 registered keeps its key', async () => {
  const shop = await forThisTest(testShop({}, { worker: false }));
  const order = await registeredOrder(shop);
  await shop.query('update paidonce.orders set names_deployment = false');
  await order.intentId();
  expect(shop.stripe.requests.at(-1)).toMatchObject({ idempotencyKey: `pi:create:${order.id}:1` });
  expect(order.intents()[0].metadata).toEqual({ paidonce_order: order.id, paidonce_version: '1' });
});
