import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { markForRetry } from '../src/ledger/queue.js';
import { buyAs, eventOf, eventually, expectFulfilledOnce, forThisTest, untilEvent } from './support/purchases.js';
import { type TestShop, testShop } from './support/shop.js';

describe.concurrent('a config of functions', () => {
  const users = new Map([['known@example.com', 'user_known']]);
  const entries = new Map([['Pro', { features: ['pro'] }]]);
  const pro = { price: undefined, description: 'Pro' };
  let shop: TestShop;
  beforeAll(async () => {
    shop = await testShop(
      {
        catalog: async (line) => entries.get(line.description),
        ignore: async (sale) => sale.metadata.app === 'other',
        resolveAccount: async (sale) => (sale.clientReferenceId ? sale.defaultAccountId : users.get(sale.email)),
        mail: { templates: { receipt: ({ order }) => ({ subject: `Enjoy, ${order.accountId}` }) } },
      },
      { timing: { ownerPatienceMs: 500 } },
    );
  });
  afterAll(() => shop.stop());

  test('matches inline prices, resolves the account and rewords the receipt', async () => {
    await shop.deliver(shop.stripe.buy({ ...pro, email: 'known@example.com' }));
    await expectFulfilledOnce(shop, 'user_known', 'known@example.com');
    expect(await shop.inbox.read({ to: 'known@example.com' })).toMatchObject([{ subject: 'Enjoy, user_known' }]);
  });

  test('"not yet" is asked again, becomes a finding, and is fulfilled once answered', async () => {
    const purchase = shop.stripe.buy({ ...pro, email: 'late@example.com' });
    await shop.stripe.deliver(purchase);
    await eventually(async () =>
      expect(await shop.openFindings(purchase.session.id)).toMatchObject([{ kind: 'owner_unknown' }]),
    );
    expect(await shop.event(eventOf(purchase).id)).toMatchObject({
      status: 'pending',
      last_error: expect.stringContaining('resolveAccount'),
    });
    expect(shop.mailsTo('late@example.com')).toEqual([]);

    users.set('late@example.com', 'user_late');
    await shop.settled();
    await expectFulfilledOnce(shop, 'user_late', 'late@example.com');
    expect(await shop.openFindings(purchase.session.id)).toEqual([]);

    users.delete('late@example.com');
    await shop.deliver(shop.stripe.refund(purchase));
    expect(await shop.ordersOf('user_late')).toMatchObject([{ status: 'refunded' }]);
  });

  test("another product's sale needs no owner and is no finding", async () => {
    const purchase = shop.stripe.buy({ ...pro, metadata: { app: 'other' }, email: 'theirs@example.com' });
    await shop.deliver(purchase);
    expect(await shop.event(eventOf(purchase).id)).toMatchObject({
      outcome: expect.stringContaining('nothing granted: '),
    });
    expect([await shop.openFindings(purchase.session.id), shop.mailsTo('theirs@example.com')]).toEqual([[], []]);
  });

  test('an unusable entry waits for a person', async () => {
    entries.set('Broken', { features: 'pro' });
    const purchase = buyAs(shop, 'broken', { ...pro, description: 'Broken' });
    await shop.stripe.deliver(purchase);
    await untilEvent(shop, eventOf(purchase), {
      needs_person: true,
      last_error: expect.stringContaining('catalog function'),
    });
    entries.set('Broken', { features: ['pro'] });
    await shop.settled();
    await expectFulfilledOnce(shop, 'broken');
  });

  test('an unmatched order is fulfilled by a retry once the catalog has it, and then stays as sold', async () => {
    const purchase = buyAs(shop, 'added', { ...pro, description: 'New' });
    await shop.deliver(purchase);
    entries.set('New', { features: ['pro'] });
    await markForRetry(shop.engine.db, [eventOf(purchase).id]);
    await shop.settled();
    expect(await shop.openFindings(purchase.session.id)).toEqual([]);

    entries.set('New', { features: ['less'] });
    await shop.deliver(shop.stripe.emit('checkout.session.completed', purchase.session));
    await expectFulfilledOnce(shop, 'added');
  });
});

describe('fulfilFrom', () => {
  test('with a test key it is the first migrate, and a live event waits for a live key', async () => {
    const paid = [];
    const shop = await forThisTest(
      testShop({
        catalog: { '*': { features: ['pro'] } },
        hooks: { orderPaid: ({ order }) => paid.push(order.accountId) },
      }),
    );
    await shop.deliver([buyAs(shop, 'before', { created: new Date(Date.now() - 3_600_000) }), buyAs(shop, 'after')]);
    await expectFulfilledOnce(shop, 'after');
    expect([await shop.features('before'), shop.mailsTo('before@example.com'), paid]).toEqual([['pro'], [], ['after']]);

    shop.stripe.resetCounters();
    const live = shop.stripe.emit('checkout.session.completed', buyAs(shop, 'live').session, {
      overrides: { livemode: true },
    });
    expect(await shop.stripe.deliver(live)).toEqual([204]);
    await untilEvent(shop, live.event, { status: 'pending', last_error: expect.stringContaining('live event') });
    await expect.poll(() => shop.logs.map((line) => line.alert)).toContain('needs_person');
    expect(shop.stripe.counters.reads).toBe(0);
  });

  test('in the future it gives a shadow run, and a live key ignores test events', async () => {
    const paid = [];
    const config = { fulfilFrom: '2999-01-01', hooks: { orderPaid: ({ order }) => paid.push(order.id) } };
    const shop = await forThisTest(testShop(config, { env: { STRIPE_SECRET_KEY: 'sk_live_simulated' } }));
    await shop.deliver(buyAs(shop, 'shadow'));
    expect([await shop.features('shadow'), shop.inbox.received(), paid]).toEqual([['pro'], [], []]);

    const sandbox = shop.stripe.emit('checkout.session.completed', buyAs(shop, 'test').session, {
      overrides: { livemode: false },
    });
    expect(await shop.deliver(sandbox)).toEqual([204]);
    expect(await shop.event(sandbox.event.id)).toMatchObject({ status: 'ignored' });
    expect(await shop.ordersOf('test')).toEqual([]);
  });
});

test.each([
  ['receipts', { mail: { templates: { receipt: false } } }, {}, ['refund']],
  ['all mail', { mail: false }, { SMTP_URL: undefined, MAIL_FROM: undefined }, []],
])('%s can be switched off', async (_name, config, env, mails) => {
  const shop = await forThisTest(testShop(config, { env }));
  const purchase = buyAs(shop, 'quiet');
  await shop.deliver(purchase);
  await shop.deliver(shop.stripe.refund(purchase, { amount: 100 }));
  expect([await shop.features('quiet'), shop.mailsTo('quiet@example.com')]).toEqual([['pro'], mails]);
});
