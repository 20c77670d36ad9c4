import { describe, expect, test } from 'vitest';
import { createPaidonce } from '../src/index.js';
import { envelopeOf } from '../src/ledger/envelope.js';
import { eventOf, eventually } from './support/purchases.js';
import { run } from './support/reconcile.js';
import { shopFor, type TestShop } from './support/shop.js';
import { ofType, subscriber } from './support/subscribers.js';

const SESSIONS = '/v1/checkout/sessions';
/** So low that reads queue however slow the machine is. */
const SLOW = { STRIPE_MAX_RPS: '3' };

const many = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_none, index) => make(index));
const buy = (shop: TestShop, index: number, secondsAgo = index) =>
  shop.stripe.buy({ price: 'price_pro', account: `user_${index}`, created: new Date(Date.now() - 1000 * secondsAgo) });
const countOf = async (shop: TestShop, from: string) =>
  Number((await shop.query(`select count(*) from paidonce.${from}`))[0].count);
const requestsTo = (shop: TestShop, path: string) => shop.stripe.requests.filter((request) => request.path === path);

/** The events wait in the ledger, so that the worker meets them all at once. */
async function startOn(shop: TestShop, events, paidonce = shop.paidonce) {
  await shop.stripe.deliver(events, { parallel: 8 });
  shop.stripe.drop();
  shop.stripe.resetCounters();
  return paidonce.startWorker();
}

describe.concurrent('at the rate limit', () => {
  test('pages serve a burst, and a refund in mid-page is never undone', async (context) => {
    const shop = await shopFor(context, { mail: false }, { env: SLOW });
    const { stripe } = shop;
    const purchases = many(50, (index) => buy(shop, index));
    const page = stripe.hold({ path: SESSIONS, when: 'after' });
    await stripe.deliver(
      purchases.map((purchase) => eventOf(purchase)),
      { parallel: 50 },
    );
    await page.arrived;
    // Stripe has answered "paid" for all of these. The last in line is on the page, and far from its turn.
    const { created } = requestsTo(shop, SESSIONS)[0].params as { created: { gte: string; lte: string } };
    const onPage = ({ session }) => session.created >= Number(created.gte) && session.created <= Number(created.lte);
    const refunded = purchases.findLast(onPage);
    await stripe.deliver(ofType(stripe.refund(refunded).events, 'charge.refunded'));
    await eventually(async () => expect(await countOf(shop, `orders where status = 'refunded'`)).toBe(1));
    page.release();
    await shop.settled();

    expect(await shop.ordersOf(refunded.session.client_reference_id)).toMatchObject([{ status: 'refunded' }]);
    expect(await countOf(shop, 'entitlements')).toBe(49);
    expect(await countOf(shop, `stripe_events where status = 'done' and attempts > 0`)).toBe(51);
    expect(stripe.counters.reads).toBeLessThan(45);
  });

  test('a sparse burst costs no more reads than one each', async (context) => {
    const shop = await shopFor(context, { mail: false }, { env: { STRIPE_MAX_RPS: '8' }, worker: false });
    const purchases = many(1_100, (index) => buy(shop, index)).filter((_purchase, index) => index % 25 === 0);
    await startOn(
      shop,
      purchases.map((purchase) => eventOf(purchase)),
    );
    await shop.settled();
    expect(await countOf(shop, 'entitlements')).toBe(44);
    expect(shop.stripe.counters.reads).toBeLessThanOrEqual(44);
  });

  test('a backfill reads through pages too', async (context) => {
    const shop = await shopFor(context, {}, { env: SLOW });
    many(50, (index) => buy(shop, index, 3_600 + index));
    await run(shop, { kind: 'backfill' });
    expect(await countOf(shop, 'entitlements')).toBe(50);
    expect(shop.stripe.counters.reads).toBeLessThan(30);
  });
});

test('a renewal is one workflow, and in a burst its old debts are still found', async (context) => {
  const timing = { renewalWaitMs: 600_000 };
  const shop = await shopFor(context, { mail: false }, { worker: false, timing });
  const { stripe } = shop;
  const users = many(40, () => subscriber(shop, { via: 'api', dunning: { retryDays: [90], endStatus: 'past_due' } }));
  const worker = await startOn(shop, ofType(stripe.undelivered(), 'invoice.paid'));
  await shop.settled();
  await worker.stop();
  await shop.query(`update paidonce.stripe_events set received_at = received_at - interval '1 month'`);
  const debtor = users.at(-1);
  stripe.failRenewals(debtor);
  stripe.addItem(debtor, { price: 'price_basic' });
  stripe.succeedRenewals(debtor);
  stripe.drop();

  const { events } = stripe.advanceToRenewal(debtor);
  const starts = ofType(events, 'customer.subscription.updated').filter((event) => envelopeOf(event).onlyBeginsPeriod);
  expect(starts).toHaveLength(39);
  await stripe.deliver(starts, { parallel: 8 });
  const held = await shop.query(`select from paidonce.stripe_events where run_at > now() + interval '9 minutes'`);
  expect(held).toHaveLength(39);
  expect(
    await (await fetch(`${shop.url}/metrics`, { headers: { authorization: 'Bearer token-for-tests' } })).text(),
  ).toMatch(/^paidonce_events_unfinished 0$/m);
  const limited = createPaidonce(shop.engine.config, {
    env: { ...shop.env, ...SLOW, LOG_LEVEL: 'silent' },
    timing: shop.engine.timing,
  });
  context.onTestFinished(() => limited.close());
  await startOn(shop, ofType(events, 'invoice.paid'), limited);
  await shop.settled();

  expect(await countOf(shop, `orders where billing_reason = 'subscription_cycle'`)).toBe(40);
  expect(await countOf(shop, `stripe_events where status = 'covered'`)).toBe(39);
  expect(await debtor.findings()).toEqual(['old_debt']);
  expect(stripe.counters.reads).toBeLessThan(40);
});

test('a price is read once for many invoices', async (context) => {
  const shop = await shopFor(context, { mail: false });
  for (const account of ['a', 'b', 'c']) {
    const { events } = shop.stripe.invoice({ price: 'price_pro', metadata: { account_id: account } });
    await shop.deliver(ofType(events, 'invoice.paid'));
    expect(await shop.features(account)).toEqual(['pro']);
  }
  expect(requestsTo(shop, '/v1/prices/price_pro')).toHaveLength(1);
});
