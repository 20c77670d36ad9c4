import { beforeEach, describe, test } from 'vitest';
import { command } from './support/command.js';
import { alertReceiver, hoursAgo, LONG_LIVE, run } from './support/reconcile.js';
import { CATALOG, testShop } from './support/shop.js';

/** A shop, and a way to run a real command against it with the same config. */
async function shopWithCommands(context, config: object, options = {}) {
  const shop = await testShop(config, options);
  context.onTestFinished(() => shop.stop());
  // The timer stands for a pool that the config opens, which must not keep a command from ending.
  const files = {
    'paidonce.config.mjs': `setInterval(() => {}, 1000); export default ${JSON.stringify({ catalog: CATALOG, ...config })};`,
  };
  const paidonce = (line: string, env = {}) => command(context, line.split(' '), { ...shop.env, ...env }, files);
  return { shop, stripe: shop.stripe, paidonce };
}

// Each starts whole processes. The first waits ten seconds for a killed worker's heartbeat, and the others run meanwhile.
describe.concurrent('the commands', { timeout: 150_000 }, () => {
  const { promise: killing, resolve: letOthersBegin } = Promise.withResolvers<void>();
  beforeEach(({ task }) => (task.name.includes('is killed') ? undefined : killing));

  test('a backfill that is killed goes on from its page, and is silent before fulfilFrom', async (context) => {
    const { expect } = context;
    context.onTestFinished(letOthersBegin);
    const config = { fulfilFrom: hoursAgo(24).toISOString() };
    const { shop, stripe, paidonce } = await shopWithCommands(context, config, { worker: false });
    const past = Array.from({ length: 12 }, (_, n) =>
      stripe.buy({ price: 'price_pro', account: `past_${n}`, created: hoursAgo(5_000 - n) }),
    );
    // These need no workflow, and push the oldest sales onto a second page.
    for (let count = 0; count < 94; count++) stripe.setUpCard();
    stripe.refund(past[0], { created: hoursAgo(100) });
    const member = stripe.subscribe({ price: 'price_basic', account: 'member', created: hoursAgo(100) });
    stripe.refund(member.charge, { amount: 500, created: hoursAgo(99) });
    stripe.buy({ price: 'price_pro', email: 'new@example.com', created: hoursAgo(2) });

    // Only this sale, which is on the second page, has its disputes read.
    const disputed = { created: hoursAgo(100) };
    stripe.setDisputeStatus(stripe.dispute(past[3], disputed), 'won', disputed);
    const hold = stripe.hold({ path: '/v1/disputes' });
    const killed = paidonce('backfill');
    await hold.arrived;
    // A mail whose sender is killed would wait out its lease.
    await expect.poll(() => shop.query(`select from paidonce.effects where status = 'owed'`)).toEqual([]);
    killed.child.kill('SIGKILL');
    await killed.ended;
    letOthersBegin();
    hold.release();
    stripe.resetCounters();
    const { code, stdout, stderr } = await paidonce('backfill').ended;

    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining('14 orders and 1 live subscription.'),
    });
    expect(stderr).toContain('100% | done');
    const lists = stripe.requests.filter(
      (request) => request.path === '/v1/checkout/sessions' && request.params.expand?.[0] === 'data.setup_intent',
    );
    expect(lists.map((request) => request.params.starting_after)).toEqual([expect.any(String)]);
    expect(await shop.query('select from paidonce.entitlements where account_id like $1', ['past_%'])).toHaveLength(11);
    expect(await shop.ordersOf('member')).toMatchObject([{ status: 'paid', amount_refunded: '500' }]);
    expect(shop.inbox.received().map((mail) => `${mail.kind} ${mail.to}`)).toEqual(['receipt new@example.com']);
    expect(await shop.query('select from paidonce.findings')).toEqual([]);
  });

  test('reconcile needs no worker, waits for its repairs and alerts, and fails on what is left', async (context) => {
    const { expect } = context;
    const receiver = await alertReceiver();
    context.onTestFinished(receiver.close);
    const { shop, stripe, paidonce } = await shopWithCommands(context, LONG_LIVE, { worker: false });
    stripe.buy({ price: 'price_pro', account: 'missed\u202e', email: 'missed@example.com', created: hoursAgo(1) });
    stripe.buy({ price: 'price_unknown', created: hoursAgo(1) });
    await stripe.deliver(stripe.buy({ price: 'price_pro', account: 'waiting' }));

    const dry = await paidonce('reconcile --dry-run', { SMTP_URL: '', ...receiver.env }).ended;
    expect(dry).toMatchObject({ code: 1, stdout: expect.stringContaining('Findings: 0 repaired, 2 open.') });
    expect([await shop.query('select from paidonce.orders'), receiver.slack]).toEqual([[], []]);

    const { code, stdout } = await paidonce('reconcile --json', receiver.env).ended;

    expect(JSON.parse(stdout).findings).toMatchObject([
      { kind: 'paid_not_fulfilled', repaired: false, amount: 2000, currency: 'usd' },
      { kind: 'paid_not_fulfilled', repaired: true, accountId: 'missed\u202e' },
    ]);
    expect(stdout).not.toContain('\u202e');
    expect(code).toBe(1);
    expect(shop.mailsTo('missed@example.com')).toEqual(['receipt']);
    expect(receiver.slack.join()).toMatch(/price_unknown.*webhooks_missing/s);
    expect(receiver.pager).toHaveLength(1);
  });

  test('reconcile leaves Stripe to a running worker', async (context) => {
    const { expect } = context;
    const { shop, stripe, paidonce } = await shopWithCommands(context, LONG_LIVE);
    stripe.buy({ price: 'price_pro', account: 'long_ago', created: hoursAgo(24 * 60) });

    // Any call that the command made itself would be refused.
    const ended = await paidonce('reconcile --since 90d', { STRIPE_SECRET_KEY: 'sk_test_wrong' }).ended;
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining('Findings: 1 repaired, 0 open.') });
    expect(await shop.features('long_ago')).toEqual(['pro']);
  });

  test('reconcile names a refused key, and alerts', async (context) => {
    const { expect } = context;
    const broken = await shopWithCommands(context, {}, { worker: false });
    const refused = await broken.paidonce('reconcile', { STRIPE_SECRET_KEY: 'sk_test_wrong' }).ended;
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('Stripe refuses the key') });
    expect(await broken.shop.query('select kind from paidonce.alerts')).toEqual([{ kind: 'run_failing' }]);
  });

  test('a backfill runs no hook for the past, and its dry run stores nothing', async (context) => {
    const { expect } = context;
    const calls = [];
    const hooks = Object.fromEntries(
      ['orderPaid', 'accessChanged', 'subscriptionChanged'].map((name) => [name, () => void calls.push(name)]),
    );
    const shop = await testShop({ hooks });
    context.onTestFinished(() => shop.stop());
    shop.stripe.subscribe({ price: 'price_basic', account: 'member', created: hoursAgo(500) });
    shop.stripe.buy({ price: 'price_pro', account: 'member', created: hoursAgo(500) });
    shop.stripe.buy({ price: 'price_seats', account: 'member', created: hoursAgo(5) });

    expect((await run(shop, { kind: 'backfill', dryRun: true })).drifted).toBeGreaterThan(0);
    expect(await shop.query('select from paidonce.stripe_events')).toEqual([]);
    await run(shop, { kind: 'backfill', since: hoursAgo(48).toISOString() });
    expect([await shop.features('member'), calls]).toEqual([['basic', 'seats'], []]);
  });

  test("the report adds up to Stripe's net in the month of its time zone, and bad input is refused", async (context) => {
    const { expect } = context;
    const config = { report: { timeZone: 'Asia/Tokyo' } };
    const { shop, stripe, paidonce } = await shopWithCommands(context, config, { worker: false });
    const created = new Date('2026-02-28T16:00Z');
    const sales = Array.from({ length: 120 }, () => stripe.buy({ amount: 1000, created }));
    stripe.refund(sales[0], { amount: 250, created });
    stripe.dispute(sales[1], { created });
    stripe.payout({ amount: 5000, created });
    const net = stripe.all('balance_transaction').reduce((sum, each) => sum + each.net, 0);
    stripe.buy({ created: new Date('2026-03-31T15:00Z') });
    await shop.query(
      `insert into paidonce.findings (kind, subject, detail, urgency) values ('unknown_line', 'x', '=1+1', 'alert')`,
    );

    const [csv, html, month, since] = await Promise.all(
      [
        'report --month 2026-03',
        'report --month 2026-03 --html',
        'report --month March',
        'backfill --since 2026-02-30',
      ].map((line) => paidonce(line).ended),
    );

    const [header, row, , , finding] = csv.stdout.split('\n');
    expect(header).toBe('currency,gross,refunds,disputes,fees,other,net');
    expect(row.split(',')).toEqual([
      'usd',
      '1200.00',
      '-2.50',
      '-10.00',
      expect.any(String),
      '-50.00',
      (net / 100).toFixed(2),
    ]);
    expect(finding).toMatch(/unknown_line.*,'=1\+1$/);
    expect(html.stdout).toMatch(/^<!doctype html>.*March 2026.*<svg/s);
    expect(month).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('such as 2026-03') });
    expect(since).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('such as 2026-03-01') });
  });
});
