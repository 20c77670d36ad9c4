import { Client } from 'pg';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { newAccount, type SellingShop, sellingShop, subscriber, successUrl } from './support/selling.js';

let shop: SellingShop;
beforeAll(async () => {
  shop = await sellingShop();
});
afterEach(() => shop.stripe.clearFaults());
afterAll(() => shop.stop());

const CREATE = { method: 'POST', path: '/v1/checkout/sessions' } as const;
/** The Session's own event is enough, and spares the wait for those that it covers. */
const deliver = ({ events }) => shop.deliver(events.filter(({ type }) => type.startsWith('checkout.session')));

test('a repeat gets the same Session, a paid one is processing, and then the thing is owned', async () => {
  const account = newAccount();
  const request = { price: 'guide', successUrl, email: 'reader@example.com' };
  const { body: first } = await shop.api('POST', `/api/accounts/${account}/checkout`, request);
  expect(first).toMatchObject({ status: 'open', url: expect.stringContaining(first.sessionId), clientSecret: null });
  shop.stripe.resetCounters();
  expect(await shop.checkout(account, { price: 'guide' })).toEqual(first);
  expect(shop.stripe.counters).toMatchObject({ reads: 1, writes: 0 });
  expect(shop.customersOf(account)).toMatchObject([{ email: 'reader@example.com' }]);

  // No webhook comes.
  shop.stripe.completeCheckout(first.sessionId);
  expect(await shop.checkout(account, request)).toMatchObject({
    status: 'processing',
    sessionId: first.sessionId,
    url: null,
  });
  await shop.settled();
  for (const price of ['guide', 'guide_eur'])
    expect(await shop.checkout(account, { price })).toMatchObject({ status: 'owned', price });
  expect(await shop.checkout(account, { lines: [{ price: 'price_maps' }, { price: 'guide' }] })).toMatchObject({
    status: 'owned',
    price: 'guide',
  });
  expect((await shop.checkout(account, { price: 'gift' })).status).toBe('open');
  expect(shop.mailsTo('reader@example.com')).toEqual(['receipt']);
  expect(shop.customersOf(account)).toHaveLength(1);
  expect(JSON.stringify([shop.logs, await shop.query('select * from paidonce.stripe_writes')])).not.toMatch(
    /\/pay\/|reader@/,
  );
});

test('another request for the same thing expires the Session, and other things keep theirs', async () => {
  const account = newAccount();
  const maps = await shop.checkout(account, { price: 'price_maps' });
  let last = maps;
  for (const input of [
    { price: 'guide' },
    { price: 'guide_eur' },
    { lines: [{ price: 'pass' }, { price: 'guide' }] },
    { price: 'pass', quantity: 2 },
  ]) {
    last = await shop.checkout(account, input);
    expect(shop.openSessions(account).map(({ id }) => id)).toEqual([maps.sessionId, last.sessionId]);
  }
  shop.stripe.expireCheckout(last.sessionId);
  expect((await shop.checkout(account, { price: 'pass', quantity: 2 })).sessionId).not.toBe(last.sessionId);
});

test('a bundle and its part are never payable at once, though the bundle may follow the part', async () => {
  const account = newAccount();
  const open = () => shop.openSessions(account).map(({ id }) => id);
  const atlas = await shop.checkout(account, { price: 'atlas' });
  for (const price of ['guide', 'bundle', 'guide']) {
    const { sessionId } = await shop.checkout(account, { price });
    expect(open()).toEqual([atlas.sessionId, sessionId]);
  }
  shop.stripe.completeCheckout(open()[1], { bankDebit: true });
  const { status, sessionId } = await shop.checkout(account, { price: 'bundle' });
  expect(status).toBe('open');
  shop.stripe.completeCheckout(sessionId, { bankDebit: true });
  expect(await shop.checkout(account, { price: 'price_maps' })).toMatchObject({ status: 'processing', sessionId });
});

test('a merge expires the Sessions through which the account would pay twice, and no other', async () => {
  const [visitor, member] = [newAccount(), newAccount()];
  await deliver(shop.stripe.buy({ account: member, lookupKey: 'guide' }));
  await shop.checkout(visitor, { price: 'guide' });
  await shop.checkout(member, { price: 'basic' });
  const kept = [await shop.checkout(visitor, { price: 'pro' }), await shop.checkout(visitor, { price: 'pass' })];
  await shop.paidonce.moveAccount(visitor, member);
  await shop.settled();
  const open = [...shop.openSessions(member), ...shop.openSessions(visitor)];
  expect(open.map(({ id }) => id)).toEqual(kept.map(({ sessionId }) => sessionId));
});

test('a buyer who pays just before the expiry gets no second Session', async () => {
  const account = newAccount();
  const { sessionId } = await shop.checkout(account, { price: 'pass' });
  const hold = shop.stripe.hold({ path: '/v1/checkout/sessions/*/expire' });
  const second = shop.checkout(account, { price: 'pass', quantity: 2 });
  await hold.arrived;
  shop.stripe.completeCheckout(sessionId);
  hold.release();
  expect(await second).toMatchObject({ status: 'processing', sessionId });
  await shop.settled();
  expect((await shop.checkout(account, { price: 'pass' })).status).toBe('open');
});

test('a bank debit is processing until it fails, also after a declined card or where it began elsewhere', async () => {
  const [account, other] = [newAccount(), newAccount()];
  const { sessionId } = await shop.checkout(account, { price: 'guide' });
  await shop.deliver(shop.stripe.completeCheckout(sessionId, { card: 'generic_decline' }));
  const debit = shop.stripe.completeCheckout(sessionId, { bankDebit: true });
  for (const _ of [1, 2]) {
    expect(await shop.checkout(account, { price: 'guide' })).toMatchObject({ status: 'processing', sessionId });
    await shop.settled();
  }
  await deliver(shop.stripe.failDebit(debit));
  expect((await shop.checkout(account, { price: 'guide' })).status).toBe('open');

  await deliver(shop.stripe.buy({ account: other, lookupKey: 'guide', bankDebit: true }));
  expect((await shop.checkout(other, { price: 'guide' })).status).toBe('processing');
});

test('an account has one plan in a group, and one trial', async () => {
  const account = newAccount();
  await shop.checkout(account, { price: 'basic' });
  await shop.checkout(account, { price: 'backup', trialDays: 7 });
  const { sessionId } = await shop.checkout(account, { price: 'pro', trialDays: 14 });
  expect(shop.openSessions(account)).toMatchObject([{ id: sessionId, amount_total: 0 }]);
  const signUp = shop.stripe.completeCheckout(sessionId);
  expect(signUp.subscription.metadata.account_id).toBe(account);
  expect((await shop.checkout(account, { price: 'basic' })).status).toBe('processing');
  await shop.settled();
  const subscription = { id: signUp.subscription.id, status: 'trialing', plan: 'pro' };
  expect(await shop.checkout(account, { price: 'basic' })).toMatchObject({
    status: 'subscribed',
    url: null,
    subscription,
  });
  await shop.checkout(account, { price: 'backup', trialDays: 7 });

  await shop.paidonce.subscriptions.cancel(subscription.id);
  expect((await shop.checkout(account, { price: 'pro' })).url).toContain('/portal/');
  await shop.paidonce.subscriptions.cancel(subscription.id, { now: true });
  await shop.settled();
  await shop.checkout(account, { price: 'pro', trialDays: 14 });
  expect(shop.openSessions(account).map((each) => each.amount_total)).toEqual([200, 3000]);
});

test('an embedded Session has a client secret, and further parameters pass through', async () => {
  const account = newAccount();
  const stripe = { ui_mode: 'embedded_page', metadata: { campaign: 'spring' }, allow_promotion_codes: true };
  const open = await shop.checkout(account, { price: 'guide', cancelUrl: 'https://shop.example', stripe });
  expect(open).toMatchObject({ status: 'open', url: null, clientSecret: expect.stringContaining('_secret_') });
  expect(shop.openSessions(account)).toMatchObject([{ return_url: successUrl, metadata: { campaign: 'spring' } }]);
});

test.each([
  ['price', { price: 'nothing' }],
  ['price', { price: 'price_nothing' }],
  ['price', { price: 'uncatalogued' }],
  ['price', { price: 'retired' }],
  ['price', {}],
  ['order', { price: 'guide', order: 'one' }],
  ['quantity', { price: 'guide', quantity: 0 }],
  ['trialDays', { price: 'guide', trialDays: 7 }],
  ['successUrl', { price: 'guide', successUrl: '/thanks' }],
  ['lines.1.price', { lines: [{ price: 'pass' }, { price: 'guide_eur' }] }],
  ['lines.1.price', { lines: [{ price: 'pass' }, { price: 'pass' }] }],
  ['stripe.customer', { price: 'guide', stripe: { customer: 'cus_1' } }],
  ['stripe.after_expiration', { price: 'guide', stripe: { after_expiration: { recovery: { enabled: true } } } }],
  ['stripe.metadata.paidonce_order', { price: 'guide', stripe: { metadata: { paidonce_order: 'one' } } }],
  ['stripe.metadata[account_id]', { price: 'guide', stripe: { 'metadata[account_id]': 'other' } }],
  ['stripe.subscription_data.trial_end', { price: 'pro', stripe: { subscription_data: { trial_end: 1 } } }],
  [
    'stripe.subscription_data.metadata.account_id',
    { price: 'pro', stripe: { subscription_data: { metadata: { account_id: 'other' } } } },
  ],
])('a bad %s is refused before anything is written: %j', async (field, input) => {
  shop.stripe.resetCounters();
  await expect(shop.checkout(newAccount(), input)).rejects.toMatchObject({ code: 'invalid_input', field });
  expect(shop.stripe.counters.writes).toBe(0);
});

test('a request that Stripe refuses, or fails on for good, does not block the next', async () => {
  const account = newAccount();
  await expect(shop.checkout(account, { price: 'guide', stripe: { typo: 1 } })).rejects.toMatchObject({
    field: 'typo',
  });
  shop.stripe.fail({ ...CREATE, kind: 'error_stored', times: 1 });
  await expect(shop.checkout(account, { price: 'guide' })).rejects.toMatchObject({ code: 'unavailable' });
  shop.stripe.fail({ ...CREATE, kind: 'error_after', times: 1 });
  const { sessionId } = await shop.checkout(account, { price: 'guide' });
  expect(shop.openSessions(account)).toMatchObject([{ id: sessionId }]);
});

test('a known customer is reused, a deleted one is replaced, and a move takes its Sessions along', async () => {
  const [account, target] = [newAccount(), newAccount()];
  const earlier = shop.stripe.buy({ account, price: 'price_maps', customer: true });
  await deliver(earlier);
  await shop.checkout(account, { price: 'pass' });
  await shop.paidonce.moveAccount(account, target);
  await shop.checkout(target, { price: 'pass' });
  expect(shop.openSessions(account)).toEqual([]);
  expect(shop.openSessions(target)).toMatchObject([{ customer: earlier.customer.id }]);

  shop.stripe.deleteCustomer(earlier.customer);
  const { sessionId } = await shop.checkout(target, { price: 'guide' });
  expect(shop.customersOf(target)).toMatchObject([{ id: shop.stripe.get('checkout.session', sessionId).customer }]);
});

test('Sessions that are paid after a move sell to the new account, and only once', async () => {
  const [account, target] = [newAccount(), newAccount()];
  const opened = [await shop.checkout(account, { price: 'guide' }), await shop.checkout(account, { price: 'pro' })];
  await shop.paidonce.moveAccount(account, target);
  const [purchase, signUp] = opened.map(({ sessionId }) => shop.stripe.completeCheckout(sessionId));
  await deliver({ events: [...purchase.events, ...signUp.events] });
  expect((await shop.checkout(target, { price: 'guide' })).status).toBe('owned');
  expect((await shop.checkout(target, { price: 'basic' })).status).toBe('subscribed');
  // They are read again, now that their writes are gone.
  await shop.paidonce.orders.refund(purchase.session.id, { key: 'one', amount: 1 });
  await shop.paidonce.subscriptions.cancel(signUp.subscription.id);
  await shop.settled();
  expect([await shop.features(account), await shop.features(target)]).toEqual([[], ['guide', 'pro']]);
});

async function order() {
  const id = newAccount();
  const terms = { accountId: id, email: `${id}@example.com`, amount: 4200, currency: 'usd', items: [{ key: 'guide' }] };
  const put = (changes = {}) => shop.paidonce.orders.put(id, { ...terms, ...changes });
  await put();
  const { customer, paymentMethod } = shop.stripe.createCustomer({});
  const charge = () => shop.paidonce.orders.charge(id, { customer: customer.id, paymentMethod: paymentMethod.id });
  return { id, put, charge, checkout: (input = {}) => shop.checkout(id, { order: id, ...input }) };
}

test("an order's Session gives way to a new amount, a charge and a client secret", async () => {
  const { id, put, charge, checkout } = await order();
  await expect(shop.checkout('other', { order: id })).rejects.toMatchObject({ field: 'order' });
  await expect(checkout({ stripe: { allow_promotion_codes: true } })).rejects.toThrow("change the order's amount");
  await checkout();
  await put({ amount: 3900 });
  expect(shop.openSessions(id)).toEqual([]);
  await checkout();
  expect(shop.openSessions(id)).toMatchObject([{ amount_total: 3900 }]);
  await charge();
  await shop.settled();
  expect(shop.openSessions(id)).toEqual([]);
  expect((await checkout()).status).toBe('owned');

  const other = await order();
  await other.checkout();
  await shop.paidonce.orders.paymentIntent(other.id);
  await expect(other.checkout()).rejects.toMatchObject({ code: 'conflict' });
  expect(shop.openSessions(other.id)).toEqual([]);
});

test('an order that was paid in Checkout is not charged, even before its webhook', async () => {
  const { id, put, charge, checkout } = await order();
  shop.stripe.completeCheckout((await checkout()).sessionId);
  await charge();
  await shop.settled();
  await expect(put({ amount: 1 })).rejects.toMatchObject({ code: 'conflict' });
  expect(shop.stripe.moneyTaken(id)).toMatchObject({ charges: 1, amount: 4200 });
  expect(await shop.paidonce.orders.get(id)).toMatchObject({ status: 'paid', sessionId: expect.any(String) });
});

test('billing shows the plan and the paid orders without asking Stripe, and the portal is of its customer', async () => {
  const { account, id, customer } = await subscriber(shop, { price: 'pro' });
  await deliver(shop.stripe.expireCheckout((await shop.checkout(account, { price: 'pass' })).sessionId));
  shop.stripe.resetCounters();
  expect((await shop.api('GET', `/api/accounts/${account}/billing`)).body).toMatchObject({
    subscriptions: [
      { id, status: 'active', plan: 'pro', renewsAt: expect.any(String), endsAt: null, unpaidInvoice: null },
    ],
    orders: [{ status: 'paid', amount: 3000, subscriptionId: id }],
    entitlements: [{ feature: 'pro' }],
  });
  expect(shop.stripe.counters.reads).toBe(0);

  const portal = (of, flow?) =>
    shop.api('POST', `/api/accounts/${of}/portal`, { returnUrl: 'https://shop.example', flow });
  const { url } = (await portal(account, 'subscription_cancel')).body;
  const flow = { type: 'subscription_cancel', subscription_cancel: { subscription: id } };
  expect(shop.stripe.all('billing_portal.session').at(-1)).toMatchObject({ url, customer: customer.id, flow });
  expect((await portal('stranger')).status).toBe(404);
  expect((await portal('stranger', flow)).status).toBe(404);
  expect((await portal(account, 'everything')).body.error.field).toBe('flow');
});

test('what is bought twice outside these calls is one finding for the account', async () => {
  const account = newAccount();
  const open = async () =>
    (await shop.query('select kind from paidonce.findings where account_id = $1 and closed_at is null', [account])).map(
      ({ kind }) => kind,
    );
  const buy = async (lookupKey: string) => {
    const purchase = shop.stripe.buy({ lookupKey, account });
    await deliver(purchase);
    return purchase;
  };
  const first = await buy('guide');
  for (const key of ['gift', 'pass', 'pass']) await buy(key);
  expect(await open()).toEqual([]);
  const extras = [await buy('guide_eur'), await buy('guide')];
  expect(await open()).toEqual(['duplicate_purchase']);
  await shop.deliver([shop.stripe.refund(first), shop.stripe.refund(extras[0])]);
  expect(await open()).toEqual([]);

  for (const lookupKey of ['pro', 'basic', 'backup']) await deliver(shop.stripe.subscribe({ lookupKey, account }));
  expect(await open()).toEqual([]);
  await deliver(shop.stripe.subscribe({ lookupKey: 'yearly', account }));
  expect(await open()).toEqual(['duplicate_subscription']);
});

test('two purchases of one thing that are fulfilled at the same moment are found too', async () => {
  const account = newAccount();
  const holder = await new Client(shop.env.DATABASE_URL).connect();
  onTestFinished(() => holder.end());
  // Neither can commit until both are under way.
  await holder.query('begin; lock table paidonce.effects in exclusive mode');
  const delivered = Promise.all([1, 2].map(() => deliver(shop.stripe.buy({ lookupKey: 'guide', account }))));
  const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
  await expect.poll(() => shop.query(waiting)).toHaveLength(2);
  await holder.query('commit');
  await delivered;
  const findings = await shop.query('select kind from paidonce.findings where account_id = $1', [account]);
  expect(findings).toEqual([{ kind: 'duplicate_purchase' }]);
});

test('a new buyer can be charged tax', async () => {
  const stripe = { automatic_tax: { enabled: true }, tax_id_collection: { enabled: true } };
  expect(await shop.checkout(newAccount(), { price: 'guide', stripe })).toMatchObject({ status: 'open' });
});
