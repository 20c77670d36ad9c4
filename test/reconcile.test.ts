import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { markForRetry } from '../src/ledger/queue.js';
import { PAID_ONCE, registeredOrder } from './support/orders.js';
import { hoursAgo, LONG_LIVE, run } from './support/reconcile.js';
import { CATALOG, type TestShop, testShop } from './support/shop.js';
import { workflowOf } from './support/temporal.js';

const catalog = { ...CATALOG };
const config = { ...LONG_LIVE, catalog, ignore: ['price_theirs'], connectedAccounts: ['acct_ours'] };
let shop: TestShop;
let stripe: TestShop['stripe'];
beforeAll(async () => {
  shop = await testShop(config, { timing: { repairPatienceMs: 5_000 } });
  stripe = shop.stripe;
  stripe.addPrice({ price: 'price_pro', connectedAccount: 'acct_ours' });
});
afterAll(() => shop.stop());

const buy = (account: string, more = {}) =>
  stripe.buy({ price: 'price_pro', account, email: `${account}@example.com`, created: hoursAgo(2), ...more });

/** Makes the events of all that has happened so far unobtainable, which leaves the comparison alone to find it. */
function loseEvents() {
  for (const event of stripe.undelivered()) stripe.remove(event);
  stripe.drop();
}

/** Lets what has happened become old enough to be reconciled. */
const later = () => shop.advance({ minutes: 20 });

describe('a reconciliation', () => {
  test('finds nothing in a clean account, and reads nothing but lists', async () => {
    stripe.refund(buy('clean_refunded'), { amount: 500, created: hoursAgo(1) });
    stripe.dispute(buy('clean_disputed'), { created: hoursAgo(1) });
    buy('clean_free', { discount: { percent: 100 } });
    buy('clean_declined', { card: 'insufficient_funds' });
    buy('clean_theirs', { price: 'price_theirs' });
    stripe.subscribe({ price: 'price_basic', account: 'clean_trial', trialDays: 14, created: hoursAgo(2) });
    stripe.subscribe({ price: 'price_basic', account: 'clean_member', created: hoursAgo(2) });
    stripe.invoice({ price: 'price_pro', paid: 'credit', created: hoursAgo(2) });
    await shop.deliver(undefined, { parallel: true });
    // As between the steps of an event that changes nothing.
    await shop.query(`update paidonce.subscriptions set read_stamp = nextval('paidonce.stamps')`);
    stripe.resetCounters();

    const { findings, drifted, checked } = await run(shop, { manual: false });

    expect({ findings, drifted }).toEqual({ findings: [], drifted: 0 });
    expect(checked).toBeGreaterThan(15);
    // Six lists, for the platform and for the connected account.
    expect(stripe.counters).toMatchObject({ reads: 12, writes: 0 });
    expect(await shop.query(`select from paidonce.checkpoints where name = 'reconciliation'`)).toHaveLength(1);
  });

  test('finds and repairs each kind of drift, once', async () => {
    const old = { created: hoursAgo(24 * 40) };
    const [refunded, disputed] = [buy('old_refunded', old), buy('old_disputed', old)];
    const [edited, ungranted] = [buy('edited'), buy('ungranted')];
    const [debit, bounced] = ['debit', 'bounced'].map((name) => buy(name, { bankDebit: true, created: hoursAgo(100) }));
    const [leaver, grower] = ['leaver', 'grower'].map((account) => stripe.subscribe({ price: 'price_basic', account }));
    await shop.deliver(undefined, { parallel: true });
    await shop.query('update paidonce.orders set amount = 1 where id = $1', [edited.session.id]);
    await shop.query('delete from paidonce.grants where source_id = $1', [ungranted.session.id]);
    const [missed, abroad] = [buy('missed'), buy('abroad', { connectedAccount: 'acct_ours' })];
    const joiner = stripe.subscribe({ price: 'price_basic', account: 'joiner' });
    const quiet = [
      buy('free', { discount: { percent: 100 } }),
      buy('uncaptured', { manualCapture: true }),
      buy('theirs', { price: 'price_theirs' }),
      stripe.subscribe({ price: 'price_basic', account: 'trial', trialDays: 7 }),
    ];
    stripe.refund(refunded);
    stripe.dispute(disputed);
    stripe.settle(debit);
    stripe.failDebit(bounced);
    stripe.cancel(leaver);
    stripe.changeItems(grower, { quantity: 4, proration: 'none' });
    loseEvents();
    await later();

    const dry = await run(shop, { dryRun: true });
    expect(dry.about(missed.session.id)).toEqual(['paid_not_fulfilled open']);
    expect(await shop.query('select from paidonce.findings')).toEqual([]);
    expect(await shop.features('missed')).toEqual([]);

    const { about, findings } = await run(shop);
    for (const sale of [missed, abroad, ungranted, debit])
      expect(about(sale.paymentIntent.id)).toEqual(['paid_not_fulfilled repaired']);
    for (const sale of [refunded, disputed, edited])
      expect(about(sale.paymentIntent.id)).toEqual(['amount_mismatch repaired']);
    for (const { subscription } of [leaver, grower, joiner])
      expect(about(subscription.id)).toEqual(['subscription_drift repaired']);
    for (const { session } of [...quiet, bounced]) expect(about(session.id)).toEqual([]);
    expect(findings).toHaveLength(11);
    for (const account of ['missed', 'abroad', 'ungranted', 'debit', 'free']) {
      expect([await shop.features(account), shop.mailsTo(`${account}@example.com`)]).toEqual([['pro'], ['receipt']]);
    }
    for (const account of ['old_refunded', 'old_disputed', 'leaver', 'uncaptured'])
      expect(await shop.features(account)).toEqual([]);
    expect(await shop.paidonce.quantity('grower', 'basic')).toBe(4);
    expect(await shop.features('trial')).toEqual(['basic']);
    expect(await shop.ordersOf('bounced')).toMatchObject([{ status: 'failed' }]);
    expect(await shop.ordersOf('edited')).toMatchObject([{ amount: '2000' }]);

    expect(await run(shop)).toMatchObject({ findings: [], drifted: 0 });
    expect(await shop.query('select from paidonce.findings')).toHaveLength(11);
  });

  test('keeps one open row for what it cannot repair, until the cause is gone', async () => {
    const gone = buy('gone');
    const order = await registeredOrder(shop);
    await order.charge();
    await shop.settled();
    await shop.deliver();
    const state = stripe.exportState();
    const unknown = buy('unknown', { price: 'price_new' });
    for (const object of [gone.charge, gone.paymentIntent, gone.session]) stripe.remove(object);
    await shop.query('update paidonce.orders set amount = 5 where id = $1', [order.id]);
    loseEvents();
    await later();

    const open = () =>
      shop.query('select id, kind, urgency, opened_at from paidonce.findings where closed_at is null order by kind');
    const first = await run(shop);
    const rows = await open();
    expect(first.about(unknown.session.id)).toEqual(['paid_not_fulfilled open']);
    expect(rows).toMatchObject([
      { kind: 'amount_mismatch', urgency: 'alert' },
      { kind: 'paid_not_fulfilled', urgency: 'page' },
      { kind: 'paid_without_charge', urgency: 'alert' },
    ]);
    expect(await shop.features('gone')).toEqual(['pro']);
    expect((await run(shop)).findings).toHaveLength(3);
    expect(await open()).toEqual(rows);

    Object.assign(catalog, { price_new: { features: ['new'] } });
    expect((await run(shop)).about(unknown.session.id)).toEqual(['paid_not_fulfilled repaired']);
    expect(await shop.features('unknown')).toEqual(['new']);

    await shop.query(`delete from paidonce.orders where account_id = 'unknown'`);
    stripe.importState(state);
    await shop.query('update paidonce.orders set amount = 2000 where id = $1', [order.id]);
    await shop.advance({ hours: 1 });
    // Both are outside this run's period.
    await run(shop, { since: stripe.now().toISOString() });
    expect(await open()).toEqual([]);
  });
});

describe.concurrent('in a shop of its own', () => {
  async function ownShop(context, more = {}, options = {}) {
    const own = await testShop({ ...LONG_LIVE, ...more }, options);
    context.onTestFinished(() => own.stop());
    return own;
  }

  test('the last 15 minutes are left for the next run, and catch-up alerts on what was missed', async (context) => {
    const shop = await ownShop(context);
    const older = shop.stripe.buy({ price: 'price_pro', account: 'older', created: hoursAgo(1) });
    await shop.deliver(older, { thin: true });
    shop.stripe.refund(older);
    shop.stripe.buy({ price: 'price_pro', account: 'fresh' });
    const alerts = () => shop.query('select kind, message from paidonce.alerts');

    expect(await run(shop)).toMatchObject({ findings: [], missedEvents: 0 });
    expect([await shop.features('older'), await shop.features('fresh'), await alerts()]).toEqual([['pro'], [], []]);

    await shop.advance({ minutes: 20 });
    shop.stripe.resetCounters();
    await run(shop, { kind: 'catch-up', manual: false });
    await shop.settled();
    expect([await shop.features('older'), await shop.features('fresh')]).toEqual([[], ['pro']]);
    expect(await alerts()).toEqual([
      { kind: 'webhooks_missing', message: expect.stringContaining('1 checkout.session.completed') },
    ]);

    // Three idle days are caught up from the last good run, and cost what one idle hour does.
    shop.stripe.buy({ price: 'price_pro', account: 'friday' });
    await shop.advance({ days: 3 });
    expect((await run(shop, { manual: false })).findings).toMatchObject([{ accountId: 'friday', repaired: true }]);
    await run(shop, { kind: 'catch-up', manual: false });
    shop.stripe.resetCounters();
    expect((await run(shop, { kind: 'catch-up', manual: false })).missedEvents).toBe(0);
    expect(shop.stripe.counters.reads).toBe(2);
  });

  test('a saved card is charged once, and a terminated or stuck event is only reported', async (context) => {
    const owners = new Set(['ready']);
    const resolveAccount = ({ defaultAccountId: id }) => (owners.has(id) ? id : null);
    const shop = await ownShop(context, { resolveAccount }, { timing: { repairPatienceMs: 1_000 } });
    const order = await registeredOrder(shop);
    const saved = shop.stripe.setUpCard({ metadata: { paidonce_order: order.id } });
    for (const event of saved.events) shop.stripe.remove(event);
    const [ended, stuck] = ['ended', 'stuck'].map((account) => shop.stripe.buy({ price: 'price_pro', account }));
    const [endedEvent, stuckEvent] = [ended, stuck].map(({ events }) =>
      events.find((event) => event.type === 'checkout.session.completed'),
    );
    await shop.stripe.deliver([endedEvent, stuckEvent]);
    for (const { id } of [endedEvent, stuckEvent])
      await context.expect.poll(async () => (await shop.event(id)).last_error).toContain('resolveAccount');
    await shop.engine.temporal.call(({ client }) => client.workflow.getHandle(endedEvent.id).terminate());
    await context.expect.poll(async () => (await shop.event(endedEvent.id)).status).toBe('terminated');
    owners.add('ended');
    await shop.advance({ minutes: 20 });

    const first = await run(shop);
    expect(first.about(ended.session.id)).toEqual(['event_terminated open', 'paid_not_fulfilled open']);
    expect(first.about(stuck.session.id)).toEqual(['paid_not_fulfilled open']);
    expect(first.about(saved.session.id)).toEqual(['card_not_charged repaired']);
    expect(await shop.features('ended')).toEqual([]);
    const jobs = await shop.query(`select subject_id from paidonce.stripe_events where event_type = 'paidonce.sync'`);
    expect(jobs).toEqual([{ subject_id: saved.session.id }]);

    owners.add('stuck');
    await markForRetry(shop.engine.db, [endedEvent.id]);
    await shop.deliver(saved.events);
    expect(await shop.openFindings(ended.paymentIntent.id)).toEqual([]);
    expect((await run(shop)).findings).toEqual([]);
    expect(await order.result()).toMatchObject({ ...PAID_ONCE, confirms: 1 });
  });

  test('a connected account that cannot be read is an alert, and holds up no other', async (context) => {
    const shop = await ownShop(context, { connectedAccounts: ['acct_left'] });
    shop.stripe.buy({ price: 'price_pro', account: 'ours', created: hoursAgo(1) });

    expect(await run(shop)).toMatchObject({ unreadAccounts: ['acct_left'], findings: [{ repaired: true }] });
    expect(await shop.query('select kind from paidonce.alerts')).toContainEqual({ kind: 'account_unreadable' });
    expect(await shop.query(`select from paidonce.checkpoints where name = 'reconciliation'`)).toEqual([]);
  });
});

test('a repair is a workflow, and reads Stripe once however long it waits for its turn', async () => {
  const shop = await testShop(LONG_LIVE, { env: { STRIPE_MAX_RPS: '5' }, timing: { recheckMs: 200 } });
  onTestFinished(shop.stop);
  const { session } = shop.stripe.buy({ price: 'price_pro', account: 'repaired' });
  const listing = shop.stripe.hold({ path: '/v1/checkout/sessions', when: 'after' });
  const backfill = run(shop, { kind: 'backfill' });
  await listing.arrived;
  const liveTraffic = Array.from({ length: 25 }, () => shop.engine.stripe.at('urgent').v1.events.list());
  listing.release();
  await Promise.all([backfill, ...liveTraffic]);

  expect(shop.stripe.requests.filter(({ path }) => path.endsWith(session.id))).toHaveLength(1);
  const [job, ...others] = await shop.query('select event_id from paidonce.stripe_events');
  expect(others).toEqual([]);
  expect(await (await workflowOf(shop, job.event_id)).result()).toBe('paid $20.00, granted pro, receipt sent');
});
