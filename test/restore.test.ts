import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ensurePostgres } from '../src/testing/services/programs.js';
import { paidonce } from './support/operator.js';
import { registeredOrder } from './support/orders.js';
import { buyAs, eventually, forThisTest } from './support/purchases.js';
import { freshDatabase } from './support/services.js';
import { CATALOG, testShop } from './support/shop.js';
import { subscriber } from './support/subscribers.js';

const postgres = async (program: string, args: string[], input = '') => {
  const running = promisify(execFile)(join(await ensurePostgres(), program), args, { maxBuffer: 2 ** 26 });
  running.child.stdin.end(input);
  return (await running).stdout;
};

test("the runbook's restore, step by step: nothing repeats, nothing is lost, and no revision steps back", async () => {
  const calls = [];
  const record = (subject, state) => (facts) =>
    void calls.push({
      subject: subject(facts),
      state: JSON.stringify(state(facts)),
      revision: facts.revision,
      key: facts.idempotencyKey,
    });
  const hooks = {
    accessChanged: record(
      ({ accountId }) => accountId,
      ({ after }) => after,
    ),
    subscriptionChanged: record(
      ({ subscription }) => subscription.id,
      ({ subscription }) => subscription,
    ),
    orderChanged: record(
      ({ after }) => after.id,
      ({ after }) => after,
    ),
  };
  const catalog = { ...CATALOG, price_pack: { credits: { tokens: 10 } } };
  const before = await forThisTest(testShop({ catalog, hooks }));
  const { stripe, inbox } = before;
  const [member, purchase, inBackup] = [subscriber(before), buyAs(before, 'buyer'), await registeredOrder(before)];
  const { customer } = stripe.createCustomer({ card: 'succeeds' });
  stripe.buy({ price: 'price_pack', account: 'saver', customer });
  await before.deliver();
  await before.paidonce.credits.setAutoTopUp('saver', 'tokens', { below: 1, price: 'price_pack', maxPerMonth: 9 });
  const topUp = async ({ paidonce: { credits } }) => {
    await credits.spend('saver', 'tokens', 10, { key: 'all' });
    await eventually(async () => expect(await credits.balance('saver', 'tokens')).toBe(10));
  };
  const backup = await postgres('pg_dump', ['--schema=paidonce', before.env.DATABASE_URL]);

  // The gap.
  const inGap = await registeredOrder(before);
  for (const order of [inBackup, inGap]) await order.charge();
  buyAs(before, 'gap_buyer');
  await topUp(before);
  await before.deliver(stripe.refund(purchase, { amount: 100 }));
  await before.deliver(stripe.changeItems(member, { price: 'price_basic', proration: 'none' }));
  stripe.scheduleCancellation(member);
  await before.deliver();

  // 1. Stop every process.
  await before.paidonce.close();
  const failedAt = new Date(Math.ceil(Date.now() / 1000) * 1000);
  const mailsBefore = inbox.received().length;

  // 2. Restore and migrate.
  const env = { ...before.env, DATABASE_URL: (await freshDatabase()).url };
  await postgres('psql', ['--quiet', '--set=ON_ERROR_STOP=1', env.DATABASE_URL], backup);
  expect((await paidonce({ env }, ['migrate'])).code).toBe(0);
  await eventually(() => expect(Date.now()).toBeGreaterThan(+failedAt));

  // 3 and 4. Set fulfilFrom, start, and reconcile.
  const after = await forThisTest(
    testShop({ catalog, hooks, fulfilFrom: failedAt }, { env, timing: { reconcileMarginMs: 0 } }),
  );
  const config = JSON.stringify({ catalog, fulfilFrom: failedAt });
  await paidonce({ env }, ['reconcile', '--since', '1h'], config);

  // 5. Register the gap's orders again, and retry the payments of those that were paid.
  const terms = {
    accountId: inGap.id,
    email: inGap.email,
    amount: 2000,
    currency: 'usd',
    items: [{ key: 'price_pro' }],
  };
  await after.paidonce.orders.put(inGap.id, terms);
  await paidonce({ env }, ['events', 'retry', inGap.intents()[0].id], config);
  await after.settled();

  for (const account of ['buyer', 'gap_buyer', inBackup.id, inGap.id])
    expect(await after.features(account)).toEqual(['pro']);
  expect(await after.features(member.account)).toEqual(['basic']);
  for (const { id, card } of [inBackup, inGap]) {
    await expect(after.paidonce.orders.charge(id, card)).rejects.toThrow('already paid');
    expect(stripe.moneyTaken(id).charges).toBe(1);
  }
  expect(inbox.received()).toHaveLength(mailsBefore);
  // 6. Work through the findings. The gap's top-up is the only one, and does not hold up the next.
  expect((await paidonce({ env }, ['findings', 'list', '--json'])).json()).toMatchObject([
    { kind: 'paid_not_fulfilled' },
  ]);
  await topUp(after);

  stripe.setEndpoint({ url: `${after.url}/api/stripe/webhook` });
  await stripe.deliver([stripe.refund(purchase), stripe.cancel(member)]);
  await after.settled();
  for (const subject of ['buyer', member.account, member.subscription.id, purchase.session.id]) {
    const revisions = calls.filter((call) => call.subject === subject).map((call) => call.revision);
    expect(revisions).toEqual([...new Set(revisions)].sort((first, second) => first - second));
    expect(revisions.at(-1)).toBeLessThan(2 ** 31);
  }
  expect(calls.findLast((call) => call.subject === 'buyer').state).toBe('[]');
  expect(new Set(calls.map((call) => call.key)).size).toBe(calls.length);
}, 120_000);
