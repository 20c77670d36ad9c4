import { Pool } from 'pg';
import { describe, expect, test, vi } from 'vitest';
import { sharedStateReader } from '../src/billing/checkout/state-reader.js';
import { createPaidonce } from '../src/index.js';
import { command } from './support/command.js';
import { buyAs, eventOf, eventually, expectFulfilledOnce, untilEvent } from './support/purchases.js';
import { CATALOG, shopFor } from './support/shop.js';

/** A transactional hook that asks `has()`, and then keeps its connection until it is released. */
function slowHook(context) {
  const { promise: released, resolve: release } = Promise.withResolvers<void>();
  context.onTestFinished(release);
  const begun = [];
  const transaction = async ({ paidonce }) => {
    begun.push(await paidonce.has('first', 'pro'));
    await released;
  };
  return { hook: { transaction }, begun, release };
}

describe.concurrent('one bad thing costs only itself', () => {
  test('slow transactional hooks take no connection from buyers or has()', async (context) => {
    const shop = await shopFor(context, {}, { worker: false });
    const { hook, begun, release } = slowHook(context);
    const hooks = { orderPaid: hook, orderChanged: hook, accessChanged: hook };
    const env = { ...shop.env, DATABASE_POOL_SIZE: '4', LOG_LEVEL: 'error' };
    const paidonce = createPaidonce({ catalog: CATALOG, hooks }, { env });
    await paidonce.startWorker();
    await shop.stripe.deliver(['first', 'second'].map((account) => eventOf(buyAs(shop, account))));
    await eventually(() => expect(begun).toHaveLength(6));

    await shop.stripe.deliver(eventOf(buyAs(shop, 'third')));
    await eventually(async () => expect(await paidonce.has('third', 'pro')).toBe(true));
    release();
    await shop.settled();
    await paidonce.close();
  });

  test("hooks leave half of an app's pool, so that one which calls has() cannot deadlock", async (context) => {
    const shop = await shopFor(context, {}, { worker: false });
    const { hook, begun, release } = slowHook(context);
    const pool = new Pool({ connectionString: shop.env.DATABASE_URL, max: 2 });
    const hooks = { orderPaid: hook, accessChanged: hook };
    const paidonce = createPaidonce({ catalog: CATALOG, hooks }, { env: { ...shop.env, LOG_LEVEL: 'error' }, pool });
    await paidonce.startWorker();
    await shop.stripe.deliver(eventOf(buyAs(shop, 'first')));
    await eventually(() => expect(begun).toEqual([true]));

    const body = JSON.stringify(eventOf(buyAs(shop, 'second')));
    const headers = { 'stripe-signature': shop.stripe.sign(body) };
    expect((await paidonce.handler(new Request(shop.url, { method: 'POST', headers, body }))).status).toBe(204);
    await eventually(async () => expect(await paidonce.has('second', 'pro')).toBe(true));
    expect(begun).toEqual([true]);
    release();
    await shop.settled();
    expect(begun).toHaveLength(4);
    await paidonce.close();
    await pool.end();
  });

  test('under serve, an error that a hook leaks is shown, and other buyers go on', async (context) => {
    const shop = await shopFor(context, {}, { worker: false });
    const source = `export default { catalog: ${JSON.stringify(CATALOG)}, hooks: {
      async orderPaid({ order }) {
        if (order.accountId === 'during') Promise.reject(new Error('the CRM is down'));
        if (order.accountId === 'after') setTimeout(() => { throw new Error('a late fault'); }, 300);
        await new Promise((resolve) => setTimeout(resolve, 20));
      } } };`;
    const serve = command(context, ['serve', '--only', 'worker'], shop.env, { 'paidonce.config.mjs': source });
    const [during, after] = ['during', 'after'].map((account) => eventOf(buyAs(shop, account)));
    await shop.stripe.deliver([during, after]);
    await untilEvent(shop, during, { last_error: expect.stringContaining('orderPaid hook failed: the CRM is down') });
    await eventually(() => expect(serve.logs()).toContainEqual(expect.objectContaining({ cause: 'a late fault' })));

    const other = eventOf(buyAs(shop, 'other'));
    await shop.stripe.deliver(other);
    await untilEvent(shop, other, { status: 'done' });
    await expectFulfilledOnce(shop, 'other');
  });

  test("one customer's many subscriptions are one finding, until at most one is left", async (context) => {
    const shop = await shopFor(context);
    const open = () => shop.query('select stripe_ids, detail from paidonce.findings where closed_at is null');
    const subscribe = () => shop.stripe.subscribe({ price: 'price_pro', account: 'agency', customer: 'cus_agency' });
    const [first, ...others] = Array.from({ length: 8 }, subscribe);
    await shop.deliver();
    const ids = others.map(({ subscription }) => subscription.id).sort();
    expect(await open()).toEqual([
      { stripe_ids: [first.subscription.id, ...ids].sort(), detail: expect.stringContaining('and 5 more bill') },
    ]);

    await shop.deliver(shop.stripe.cancel(first));
    expect(await open()).toMatchObject([{ stripe_ids: ids }]);
    await shop.deliver(others.slice(1).flatMap((each) => shop.stripe.cancel(each).events));
    expect(await open()).toEqual([]);
  });

  test("an event waits for no event about another of its customer's subscriptions", async (context) => {
    const shop = await shopFor(context);
    const [stalled, other] = [1, 2].map(() => shop.stripe.subscribe({ price: 'price_pro', customer: 'cus_agency' }));
    shop.stripe.fail({ kind: 'error_before', path: `*${stalled.subscription.id}*` });
    await shop.stripe.deliver(eventOf(stalled, 'customer.subscription.created'));
    const event = eventOf(other, 'customer.subscription.created');
    await shop.stripe.deliver(event);
    await untilEvent(shop, event, { status: 'done' });
  });

  test('success pages that ask together share one query, and each gets its own state', async (context) => {
    const shop = await shopFor(context);
    const { session } = buyAs(shop, 'watching');
    await shop.deliver();
    const query = vi.fn((text, values) => shop.engine.db.query(text, values));
    const readNews = sharedStateReader({ query } as never);
    const read = async (id) => (await readNews(id)).outcome.state;
    const ids = [...Array.from({ length: 1_999 }, (_each, index) => `cs_${index}`), session.id];
    expect(await Promise.all(ids.map(read))).toEqual([...Array(1_999).fill('confirming'), 'paid']);
    expect(await read(session.id)).toBe('paid');
    expect(query).toHaveBeenCalledTimes(2);
  });
});
