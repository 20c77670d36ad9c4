import { Pool } from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createPaidonce } from '../src/index.js';
import { eraseBuyer, findBuyer } from '../src/ops/support/erase.js';
import { CREDIT_CATALOG, type CreditShop, creditShop, PLANS } from './support/credits.js';
import { eventually } from './support/purchases.js';
import { run } from './support/reconcile.js';

let shop: CreditShop;
const lows = [];
const lowsOf = ({ account }) => lows.filter((low) => low.accountId === account).map((low) => low.balance);

beforeAll(async () => {
  const hooks = { creditsLow: ({ accountId, credit, balance }) => void lows.push({ accountId, credit, balance }) };
  shop = await creditShop({ hooks, freeCredits: { minutes: 50 }, lowCredits: { tokens: 100 } });
  shop.stripe.addPrice({ price: 'price_pack', amount: 1000 });
});
afterAll(() => shop.stop());

/** Another process of the same shop, with no worker. */
function alongside(config: object, env = {}) {
  const paidonce = createPaidonce({ catalog: CREDIT_CATALOG, ...config } as never, { env: { ...shop.env, ...env } });
  onTestFinished(() => paidonce.close());
  return paidonce;
}

describe('spending', () => {
  test('200 spends at once on 100 credits take 100, and a key gives its first answer for good', async () => {
    const user = shop.holder();
    await user.grant(100);
    const answers = await Promise.all(Array.from({ length: 200 }, (_none, n) => user.spend(1, `k${n}`)));
    const accepted = answers.filter((answer) => answer.ok).map((answer) => answer.balance);
    expect(accepted).toEqual(Array.from({ length: 100 }, (_none, n) => 99 - n));
    expect(await user.spend(1, 'k0')).toEqual({ ok: true, balance: 99 });
    await expect(user.spend(2, 'k0')).rejects.toMatchObject({ code: 'conflict' });
    // A refusal has used up nothing.
    await user.grant(5);
    expect(await Promise.all([user.spend(3, 'k199'), user.spend(3, 'k199'), user.spend(3), user.spend(2)])).toEqual([
      { ok: true, balance: 2 },
      { ok: true, balance: 2 },
      { ok: false, balance: 2 },
      { ok: true, balance: 0 },
    ]);
    const history = await user.history();
    expect(history).toHaveLength(104);
    expect(history.reduce((sum, entry) => sum + entry.amount, 0)).toBe(0);
  });

  test.for([
    ['spend', ['tokns', 1, { key: 'a' }], 'name'],
    ['spend', ['constructor', 1, { key: 'a' }], 'name'],
    ...[0, -1, 1.5, 2 ** 53, '1', Number.NaN].map((amount) => ['spend', ['tokens', amount, { key: 'a' }], 'amount']),
    ['spend', ['tokens', 1], 'key'],
    ['spend', ['tokens', 1, { key: ' ' }], 'key'],
    ['spend', ['tokens', 1, { key: 'a', sql: 'begin' }], 'sql'],
    ['hold', ['tokens', 1, { key: 'a' }], 'seconds'],
    ['settle', ['tokens', -1, { key: 'a' }], 'amount'],
    ['grant', ['tokens', 1, { key: 'a' }], 'reason'],
    ['grant', ['tokens', 1, { key: 'a', reason: 'b', expiresAt: '2020-01-01' }], 'expiresAt'],
    ['history', ['tokens', { cursor: "1'" }], 'cursor'],
    ['setAutoTopUp', ['tokens', { below: 1, price: 'price_pack' }], 'maxPerMonth'],
    ['setAutoTopUp', ['minutes', { below: 1, price: 'price_pack', maxPerMonth: 1 }], 'price'],
  ])('%s(%j) names its fault, and changes nothing', async ([call, args, field]) => {
    await shop.credits.grant('careful', 'tokens', 10, { key: 'once', reason: 'a test' });
    await expect(shop.credits[call]('careful', ...args)).rejects.toMatchObject({ code: 'invalid_input', field });
    expect(
      await shop.query(`select credit, balance from paidonce.credit_balances where account_id = 'careful'`),
    ).toEqual([{ credit: 'tokens', balance: 10 }]);
  });

  test("a spend commits or rolls back with the caller's transaction, and holds up no other account", async () => {
    const [user, other] = [shop.holder(), shop.holder()];
    await Promise.all([user.grant(500), other.grant(500)]);
    // Neither the connection's parsers nor its settings have a say, also where the balance is worked out on it.
    const pool = new Pool({ connectionString: shop.env.DATABASE_URL, options: '-c datestyle=SQL,DMY' });
    const sql = await pool.connect();
    onTestFinished(() => {
      sql.release();
      return pool.end();
    });
    await sql.query('begin');
    expect(await shop.credits.spend(user.account, 'tokens', 450, { key: 'a', sql })).toEqual({ ok: true, balance: 50 });
    expect(await shop.credits.spend(user.account, 'minutes', 5, { key: 'a', sql })).toEqual({ ok: true, balance: 45 });
    expect(await shop.credits.balance(user.account, 'tokens', { sql })).toBe(50);
    const [blocked, free] = [user.spend(300), other.spend(1)];
    expect(await free).toEqual({ ok: true, balance: 499 });
    await sql.query('rollback');
    expect(await blocked).toEqual({ ok: true, balance: 200 });
    await sql.query('begin');
    await shop.credits.spend(user.account, 'tokens', 20, { key: 'a', sql });
    await sql.query('commit');
    expect(await user.balance()).toBe(180);
    expect(lowsOf(user)).toEqual([]);
  });

  test('a hold is settled once, for at most its amount, or lapses', async () => {
    const user = shop.holder();
    await user.grant(1000);
    expect(await user.hold(600, 'a')).toEqual({ ok: true, balance: 400 });
    expect(await user.hold(600, 'b')).toEqual({ ok: false, balance: 400 });
    await expect(user.settle(601, 'a')).rejects.toMatchObject({ field: 'amount' });
    await expect(user.settle(1, 'b')).rejects.toMatchObject({ code: 'not_found' });
    await expect(user.spend(600, 'a')).rejects.toMatchObject({ code: 'conflict' });
    expect(await user.settle(250, 'a')).toEqual({ ok: true, balance: 750 });
    await user.hold(700, 'c', 60);
    expect(await user.settle(250, 'a')).toEqual({ ok: true, balance: 750 });
    await expect(user.settle(0, 'a')).rejects.toMatchObject({ code: 'conflict' });
    expect(await user.statement()).toMatchObject({ balance: 50, held: 700 });
    await shop.advance({ minutes: 2 });
    expect(await user.settle(700, 'c')).toEqual({ ok: false, balance: 750 });
    expect((await user.history()).map(({ kind, amount }) => `${kind} ${amount}`)).toEqual([
      'grant 1000',
      'hold -600',
      'release 350',
      'hold -700',
      'lapse 700',
    ]);
    expect(lowsOf(user)).toEqual([]);
  });

  test('releasing a hold revives no expired credits', async () => {
    const user = shop.holder();
    await user.grant(300, { expiresAt: new Date(shop.stripe.now().getTime() + 60_000) });
    await user.grant(1000);
    await user.hold(500, 'a');
    expect(await user.after({ minutes: 2 })).toBe(800);
    expect(await user.settle(100, 'a')).toEqual({ ok: true, balance: 1000 });
    await user.spend(1);
    expect(await user.settle(100, 'a')).toEqual({ ok: true, balance: 1000 });
  });

  test('every call has its route', async () => {
    const { account, buy, sync } = shop.holder();
    buy({ price: 'price_short' });
    await sync();
    const call = async (method, path, body?) =>
      shop.api(method, `/api/accounts/${account}/credits/tokens${path}`, body);
    const ok = (body) => ({ status: 200, body });
    expect(await call('POST', '/grant', { amount: 10, key: 'a', reason: 'sorry' })).toEqual(
      ok({ ok: true, balance: 310 }),
    );
    expect(await call('POST', '/spend', { amount: 311, key: 'a' })).toEqual(ok({ ok: false, balance: 310 }));
    expect(await call('POST', '/hold', { amount: 50, key: 'a', seconds: 9 })).toEqual(ok({ ok: true, balance: 260 }));
    expect(await call('POST', '/settle', { amount: 20, key: 'a' })).toEqual(ok({ ok: true, balance: 290 }));
    expect(await call('POST', '/spend', { amount: 1, key: 'a' })).toMatchObject({ status: 409 });
    expect(await call('POST', '/spend')).toMatchObject({ status: 400, body: { error: { field: 'key' } } });
    const lots = [
      { kind: 'pack', left: 280 },
      { kind: 'grant', left: 10, reason: 'sorry', expiresAt: null },
    ];
    expect(await call('GET', '')).toMatchObject(ok({ balance: 290, lots, nextRefill: null }));
    expect((await call('GET', '/history')).body.entries[0]).toMatchObject({ kind: 'release', amount: 30 });
    const autoTopUp = { below: 5, price: 'price_pack', maxPerMonth: 1 };
    expect(await call('PUT', '/auto-top-up', autoTopUp)).toMatchObject(
      ok({ autoTopUp: { ...autoTopUp, status: 'on' } }),
    );
    expect(await call('DELETE', '/auto-top-up')).toMatchObject(ok({ autoTopUp: null }));
    expect((await shop.paidonce.billing(account)).credits).toEqual([
      { credit: 'images', balance: 0 },
      { credit: 'minutes', balance: 50 },
      { credit: 'tokens', balance: 290 },
    ]);
  });
});

describe('packs', () => {
  test('a pack keeps its unrefunded share, a bounced refund does not count, and later lots pay debt', async () => {
    const user = shop.holder();
    const pack = user.buy();
    expect(await user.sync()).toBe(1000);
    await user.spend(600);
    shop.stripe.refund(pack, { amount: 400 });
    expect(await user.sync()).toBe(0);
    const rest = shop.stripe.refund(pack);
    expect(await user.sync()).toBe(-600);
    expect(await user.spend(1)).toEqual({ ok: false, balance: -600 });
    // Stripe's times are whole seconds, so a pack bought in the second of a spend would be the one to pay for it.
    expect(await user.after({ days: 1 })).toBe(-600);
    user.buy({ price: 'price_short', quantity: 3 });
    expect(await user.sync()).toBe(300);
    expect(await user.after({ days: 11 })).toBe(0);
    shop.stripe.bounceRefund(rest);
    // The first pack has its 600 back, and they were spent.
    expect(await user.sync()).toBe(0);
    expect((await user.history()).map(({ kind, amount }) => `${kind} ${amount}`).sort()).toEqual([
      'expiry -900',
      'pack 1000',
      'pack 900',
      'refund -400',
      'spend -600',
    ]);
  });

  test('a chargeback takes a pack away until it is won', async () => {
    const user = shop.holder();
    const dispute = shop.stripe.dispute(user.buy({ price: 'price_bundle' }));
    expect(await user.sync()).toBe(0);
    shop.stripe.setDisputeStatus(dispute, 'won');
    expect(await user.sync()).toBe(100);
    expect(await shop.credits.balance(user.account, 'images')).toBe(5);
    const again = await shop.paidonce.checkout(user.account, {
      price: 'price_bundle',
      successUrl: 'https://a.example',
    });
    expect(again.status).toBe('open');
  });

  test('a later catalog alters no lot, and only lots from creditsFrom count', async () => {
    const user = shop.holder();
    const { events } = user.buy();
    await user.sync();
    shop.engine.config.catalog.price_pack = { credits: { tokens: 7 } };
    onTestFinished(() => void Object.assign(shop.engine.config.catalog, CREDIT_CATALOG));
    await shop.query(
      'update paidonce.stripe_events set retried_at = now(), status = $2, restart = true, started_at = null where event_id = $1',
      [events.find((event) => event.type === 'checkout.session.completed').id, 'pending'],
    );
    await shop.settled();
    user.buy();
    await user.grant(20);
    expect(await user.sync()).toBe(1027);
    const later = alongside({ creditsFrom: new Date(shop.stripe.now().getTime() + 60_000) });
    expect(await later.credits.spend(user.account, 'tokens', 21, { key: 'a' })).toEqual({ ok: false, balance: 20 });
    // The runbook moves fulfilFrom on after a restore.
    expect(await alongside({ fulfilFrom: new Date() }).credits.balance(user.account, 'tokens')).toBe(1027);
  });

  test('a merge brings lots, spends, keys and open holds along, and erasing keeps the balance', async () => {
    const [guest, user] = [shop.holder('email:ada@example.com'), shop.holder()];
    guest.buy();
    await Promise.all([
      guest.sync(),
      guest.grant(5, { key: 'welcome', reason: 'for ada@example.com' }),
      user.grant(500, { key: 'welcome' }),
    ]);
    await Promise.all([guest.spend(300, 'a'), guest.hold(100, 'b'), user.spend(50, 'c')]);
    await eraseBuyer(shop.engine.db, await findBuyer(shop.engine.db, 'ada@example.com'), { actor: 'a test' });
    const [{ account_id: pseudonym }] = await shop.query(
      `select * from paidonce.credit_balances where account_id like 'erased:%'`,
    );
    await shop.paidonce.moveAccount(pseudonym as string, user.account);
    expect([await guest.balance(), await user.balance()]).toEqual([0, 1055]);
    expect(await user.spend(300, 'a')).toMatchObject({ ok: true });
    expect(await user.settle(10, 'b')).toEqual({ ok: true, balance: 1145 });
    const history = await user.history();
    expect(history.reduce((sum, entry) => sum + entry.amount, 0)).toBe(1145);
    expect(JSON.stringify(history)).not.toContain('ada@');
  });
});

describe('auto top-up', () => {
  const topUps = async ({ account }) =>
    (await shop.ordersOf(account)).filter((order) => order.registered).map((order) => order.status);
  const status = (user, wanted: string) =>
    eventually(async () => expect((await user.statement()).autoTopUp.status).toBe(wanted)).then(() => shop.settled());

  async function toppedUp(maxPerMonth: number) {
    const user = shop.holder();
    const pack = user.buy();
    await user.sync();
    const set = () =>
      shop.credits.setAutoTopUp(user.account, 'tokens', { below: 200, price: 'price_pack', maxPerMonth });
    await set();
    return { ...user, pack, set };
  }

  test('charges once for a crossing however many spends race, and keeps to its cap', async () => {
    const user = await toppedUp(2);
    const other = alongside({ lowCredits: { tokens: 100 }, creditsFrom: await shop.engine.deployment.fulfilFrom() });
    const spend = (n: number) => (n % 2 ? shop : other).credits.spend(user.account, 'tokens', 10, { key: `k${n}` });
    await Promise.all(Array.from({ length: 95 }, (_none, n) => spend(n)));
    await status(user, 'on');
    expect([await user.balance(), await topUps(user)]).toEqual([1050, ['paid']]);
    await user.spend(1000);
    await status(user, 'on');
    await user.spend(1000);
    await status(user, 'capped');
    expect(await topUps(user)).toEqual(['paid', 'paid']);
    await eventually(() => expect(lowsOf(user)).toHaveLength(3));
    expect(shop.mailsTo(user.email)).toEqual(['receipt', 'receipt', 'receipt']);
    await shop.advance({ days: 31 });
    await eventually(async () => expect(await user.balance()).toBe(1050));
  });

  test('pauses at a decline, and then takes the newest card', async () => {
    const user = await toppedUp(9);
    shop.stripe.addCard(user.customer, 'insufficient_funds');
    await user.spend(900);
    await status(user, 'declined');
    await user.spend(50);
    expect(shop.mailsTo(user.email)).toEqual(['receipt', 'payment-failed']);
    shop.stripe.addCard(user.customer);
    await user.set();
    await status(user, 'on');
    expect([await user.balance(), await topUps(user)]).toEqual([1050, ['failed', 'paid']]);
  });

  test.for([
    ['clawback', (pack) => shop.stripe.refund(pack, { amount: 900 })],
    ['chargeback', (pack) => shop.stripe.dispute(pack)],
  ])('never charges to cover a %s', async ([why, takeBack]) => {
    const user = await toppedUp(9);
    takeBack(user.pack);
    await user.sync();
    await user.spend(10);
    await eventually(() => expect(lowsOf(user)).toHaveLength(1));
    await status(user, why);
    expect(await topUps(user)).toEqual([]);
  });

  test('waits for the payment after a trial, and stops when its buyer is erased', async () => {
    const user = shop.holder();
    user.subscribe({ ...PLANS.rolling, trialDays: 1 });
    await user.sync();
    await shop.credits.setAutoTopUp(user.account, 'tokens', { below: 50, price: 'price_pack', maxPerMonth: 9 });
    await shop.advance({ days: 1, minutes: 5 });
    expect(await user.statement()).toMatchObject({ balance: 0, autoTopUp: { status: 'on' } });
    expect(await user.after({ hours: 1 })).toBe(1000);
    await eraseBuyer(shop.engine.db, await findBuyer(shop.engine.db, user.email), { actor: 'a test' });
    expect([await topUps(user), (await user.statement()).autoTopUp]).toEqual([[], null]);
  });

  test('stays stopped when a chargeback is lost after it was set, and buys nothing before creditsFrom', async () => {
    const user = await toppedUp(9);
    const dispute = shop.stripe.dispute(user.buy({ price: 'price_plain' }));
    await user.sync().then(user.set);
    shop.stripe.setDisputeStatus(dispute, 'lost');
    await user.sync();
    await status(user, 'chargeback');
    expect((await user.set()).autoTopUp.status).toBe('on');
    const early = alongside({ creditsFrom: '2100-01-01' }).credits;
    const setting = early.setAutoTopUp(user.account, 'tokens', { below: 1, price: 'price_pack', maxPerMonth: 1 });
    await expect(setting).rejects.toThrow('before creditsFrom');
  });

  test('needs a saved card, such as one from a Checkout', async () => {
    const set = () => shop.credits.setAutoTopUp('saver', 'tokens', { below: 1, price: 'price_pack', maxPerMonth: 1 });
    await expect(set()).rejects.toMatchObject({ code: 'conflict', message: expect.stringContaining('no saved card') });
    const stripe = { payment_intent_data: { setup_future_usage: 'off_session' } } as const;
    const opened = await shop.paidonce.checkout('saver', {
      price: 'price_pack',
      successUrl: 'https://a.example',
      stripe,
    });
    await shop.deliver(shop.stripe.completeCheckout(opened.sessionId));
    expect(await set()).toMatchObject({ balance: 1000, autoTopUp: { status: 'on' } });
  });
});

describe('plans', () => {
  /** Seconds pass between a sign-up and its changes, so these are made at the period's exact middle. */
  const atHalfTime = ({ subscription }) => ({ prorationDate: subscription.created + 15 * 86_400 });

  test('an upgrade at half time gives 3,000, and straight back 1,000 with the excess as debt', async () => {
    const user = shop.holder();
    const signUp = user.subscribe({ ...PLANS.small, discount: { percent: 50 } });
    expect(await user.after({ days: 15 })).toBe(1000);
    shop.stripe.changeItems(signUp, { ...PLANS.large, ...atHalfTime(signUp) });
    expect(await user.sync()).toBe(3000);
    await user.spend(1200);
    shop.stripe.changeItems(signUp, { ...PLANS.small, ...atHalfTime(signUp) });
    expect(await user.sync()).toBe(-200);
    expect((await user.statement()).nextRefill).toMatchObject({ amount: 1000 });
    expect(await user.after({ days: 16 })).toBe(800);
  });

  test("a proration billed with the next invoice counts in that invoice's period", async () => {
    const user = shop.holder();
    const signUp = user.subscribe(PLANS.small);
    await shop.advance({ days: 15 });
    shop.stripe.changeItems(signUp, { ...PLANS.large, ...atHalfTime(signUp), proration: 'next_invoice' });
    expect(await user.sync()).toBe(1000);
    expect(await user.after({ days: 16 })).toBe(7000);
  });

  test('a renewal is advanced while it waits, and neither a late event nor non-payment drains a pack', async () => {
    const user = shop.holder();
    const signUp = user.subscribe({ ...PLANS.small, dunning: { retryDays: [1], endStatus: 'canceled' } });
    user.buy();
    await user.sync();
    await shop.advance({ days: 31 });
    expect(await user.spend(500)).toEqual({ ok: true, balance: 733 });
    expect(await user.sync()).toBe(1500);
    expect((await user.statement()).lots).toMatchObject([
      { kind: 'allowance', left: 500 },
      { kind: 'pack', left: 1000 },
    ]);
    shop.stripe.failRenewals(signUp);
    expect(await user.after({ days: 29, hours: 2 })).toBe(1233);
    await user.spend(200);
    expect(await user.after({ days: 2 })).toBe(1000);
    expect(await user.after({ days: 30 })).toBe(1000);
  });

  test('a change of seats after creditsFrom gives only the difference, in a period from before it', async () => {
    const user = shop.holder();
    const signUp = user.subscribe({ ...PLANS.small, quantity: 10 });
    await shop.advance({ days: 15 });
    shop.stripe.changeItems(signUp, { quantity: 11, ...atHalfTime(signUp) });
    await user.sync();
    const { credits } = alongside({ creditsFrom: new Date(1000 * (signUp.subscription.created + 60)) });
    expect(await credits.balance(user.account, 'tokens')).toBe(500);
  });

  test('an advance is no more than the coming plan gives', async () => {
    const user = shop.holder();
    shop.stripe.changeItems(user.subscribe(PLANS.large), { ...PLANS.small, proration: 'none' });
    expect(await user.sync()).toBe(5000);
    expect(await user.after({ days: 30, minutes: 5 })).toBe(1000);
  });

  test('an advance that a late cancellation shows was never due is taken back', async () => {
    const user = shop.holder();
    const signUp = user.subscribe(PLANS.small);
    await user.sync();
    shop.stripe.cancel(signUp);
    await shop.advance({ days: 31 });
    expect(await user.spend(200)).toEqual({ ok: true, balance: 33 });
    expect(await user.sync()).toBe(-200);
  });

  test("a plan's refund makes no debt, and its chargeback does", async () => {
    const [refunded, disputed] = [shop.holder(), shop.holder()];
    const payments = [refunded, disputed].map((user) => shop.latestPayment(user.subscribe(PLANS.small)));
    for (const user of [refunded, disputed]) await user.sync().then(() => user.spend(600));
    shop.stripe.refund(payments[0]);
    shop.stripe.dispute(payments[1]);
    expect([await refunded.sync(), await disputed.sync()]).toEqual([0, -600]);
    expect((await disputed.history()).at(-1)).toMatchObject({ kind: 'chargeback', amount: -1000 });
  });

  test('a yearly plan gives monthly slices, which roll over once, and the view follows by itself', async () => {
    const user = shop.holder();
    user.subscribe(PLANS.yearly);
    expect(await user.sync()).toBe(1000);
    await user.spend(200);
    await shop.advance({ days: 32 });
    const inView = () =>
      shop.query('select balance from paidonce.credit_balances where account_id = $1', [user.account]);
    await eventually(async () => expect(await inView()).toEqual([{ balance: 1500 }]));
    await user.spend(1300);
    expect(await user.after({ days: 31 })).toBe(1200);
  });

  test('a trial gives its own amount once, until it ends, with no advance after it', async () => {
    const user = shop.holder();
    const first = user.subscribe({ ...PLANS.rolling, trialDays: 7 });
    expect(await user.sync()).toBe(100);
    await user.spend(30);
    shop.stripe.cancel(first);
    await shop.advance({ minutes: 1 });
    user.subscribe({ ...PLANS.rolling, trialDays: 7 });
    expect(await user.sync()).toBe(0);
    expect(await user.after({ days: 7, minutes: 5 })).toBe(0);
    expect(await user.after({ hours: 1 })).toBe(1000);
  });

  test('free credits come each month at first use, to an account with no allowance and no debt', async () => {
    const { credits } = alongside({ freeCredits: { tokens: 50 } });
    const [free, member, debtor] = [shop.holder(), shop.holder(), shop.holder()];
    member.subscribe(PLANS.yearly);
    const pack = debtor.buy();
    await Promise.all([member.sync(), debtor.sync().then(() => debtor.spend(10))]);
    shop.stripe.refund(pack);
    await debtor.sync();
    const balances = () => Promise.all([free, member, debtor].map(({ account }) => credits.balance(account, 'tokens')));
    expect(await credits.spend(free.account, 'tokens', 20, { key: 'a' })).toEqual({ ok: true, balance: 30 });
    expect(await balances()).toEqual([30, 1000, -10]);
    await shop.advance({ days: 32 });
    expect(await balances()).toEqual([50, 1500, -10]);
  });
});

test('the nightly run puts a cached balance right, with a finding', async () => {
  const quiet = await creditShop();
  onTestFinished(quiet.stop);
  const [user, sound] = [quiet.holder(), quiet.holder()];
  for (const each of [user, sound]) each.buy();
  await quiet.deliver();
  await sound.spend(5);
  await quiet.query('update paidonce.credit_accounts set balance = 9999 where account_id = $1', [user.account]);
  await run(quiet);
  expect(await user.balance()).toBe(1000);
  expect(await quiet.query('select kind, account_id from paidonce.findings')).toEqual([
    { kind: 'credit_drift', account_id: user.account },
  ]);

  // Under a live key, what test sales gave is gone, and what was spent of it is no debt.
  const env = { ...quiet.env, STRIPE_SECRET_KEY: 'sk_live_123' };
  const live = createPaidonce({ catalog: CREDIT_CATALOG as never, fulfilFrom: '2100-01-01' }, { env });
  onTestFinished(() => live.close());
  await live.migrate();
  expect(await live.credits.balance(sound.account, 'tokens')).toBe(0);
});
