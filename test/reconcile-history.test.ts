import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { advanceRun } from '../src/ops/reconcile/advance.js';
import { requestRun } from '../src/ops/reconcile/request.js';
import { Random } from '../src/testing/simulator/state/random.js';
import { LONG_LIVE, run } from './support/reconcile.js';
import { shopFor, type TestShop, testShop } from './support/shop.js';

const SEED = process.env.SEED ?? 'weekend';
const ACTIONS = 30;

/** Plays random purchases, and random things that become of them, with every webhook delivered. */
async function playHistory(shop: TestShop) {
  const { stripe } = shop;
  const random = new Random('history', SEED);
  const below = (count: number) => Math.floor(random.fraction() * count);
  const oneOf = (...choices) => choices[below(choices.length)];
  const buyer = () => {
    const account = `user_${below(8)}`;
    return { account, email: `${account}@example.com` };
  };
  const oneOff = () => ({
    ...buyer(),
    price: oneOf('price_basic', 'price_seats', 'price_pass'),
    quantity: 1 + below(2),
  });
  const later = [];
  const aftermath = (payment) =>
    later.push(
      oneOf(
        () => stripe.refund(payment),
        () => stripe.refund(payment, { amount: 300 }),
        () => stripe.dispute(payment),
        () => stripe.setDisputeStatus(stripe.dispute(payment), oneOf('won', 'lost')),
      ),
    );
  let plans = 0;
  const beginnings = [
    () => aftermath(stripe.buy(oneOff())),
    () =>
      aftermath(stripe.buy({ ...oneOff(), invoiceCreation: true, customer: true, declineFirst: oneOf(true, false) })),
    () => aftermath(stripe.invoice({ price: 'price_basic', metadata: { account_id: buyer().account } })),
    () => stripe.buy({ ...oneOff(), discount: { percent: 100 } }),
    () => {
      const debit = stripe.buy({ ...buyer(), price: 'price_basic', bankDebit: true });
      later.push(() => stripe.settle(debit));
    },
    () => {
      const account = `member_${plans++}`;
      const terms = { account, price: 'price_pro', interval: 'day' as const, via: oneOf('checkout', 'api') };
      const signUp = stripe.subscribe({ ...terms, trialDays: oneOf(undefined, undefined, 1) });
      later.push(
        oneOf(
          () => stripe.cancel(signUp),
          () => stripe.scheduleCancellation(signUp),
          () => stripe.changeItems(signUp, { quantity: 3 }),
          () => signUp.charge && stripe.refund(signUp.charge),
        ),
      );
    },
  ];
  for (let action = 0; action < ACTIONS; action++) {
    if (later.length > 0 && below(5) < 2) later.splice(below(later.length), 1)[0]();
    else oneOf(...beginnings)();
    if (action % 10 < 9) continue;
    await shop.deliver(undefined, { parallel: true });
    await shop.advance({ hours: 20 });
  }
  await shop.deliver(undefined, { parallel: true });
  await shop.advance({ minutes: 20 });
  await shop.deliver();
}

async function outcomeOf(shop: TestShop) {
  return {
    orders: await shop.query(
      `select id, account_id, status, amount, amount_refunded, currency, session_id, payment_id, invoice_id
       from paidonce.orders order by id`,
    ),
    access: await shop.query('select * from paidonce.entitlements order by account_id, feature'),
    mails: shop.inbox
      .received()
      .map((mail) => `${mail.kind} ${mail.to}`)
      .sort(),
  };
}

test('with webhooks off, one reconcile ends a random history as webhooks would have', {
  timeout: 150_000,
}, async () => {
  const shops = await Promise.all([1, 2, 3].map(() => testShop(LONG_LIVE)));
  onTestFinished(async () => void (await Promise.all(shops.map((shop) => shop.stop()))));
  const [wired, deaf, eventless] = shops;
  await playHistory(wired);
  const expected = await outcomeOf(wired);
  expect(expected.orders.length).toBeGreaterThan(12);
  expect((await run(wired)).findings).toEqual([]);

  for (const shop of [deaf, eventless]) shop.stripe.importState(wired.stripe.exportState());
  // As after an outage longer than the 30 days for which Stripe keeps events: only the comparison is left.
  for (const event of eventless.stripe.all('event')) eventless.stripe.remove(event);
  await Promise.all(
    [deaf, eventless].map(async (shop) => {
      await shop.advance({});
      const first = await run(shop);
      expect(first.missedEvents > 0).toBe(shop === deaf);
      expect(first.findings.length).toBeGreaterThan(10);
      expect(first.findings.filter((finding) => !finding.repaired)).toEqual([]);
      expect(await outcomeOf(shop)).toEqual(expected);

      expect(await run(shop)).toMatchObject({ findings: [], drifted: 0, missedEvents: 0 });
      expect(await outcomeOf(shop)).toEqual(expected);
    }),
  );
});

test('a run that is over is not joined, though its workflow is still open', async (context) => {
  const { engine } = await shopFor(context, {}, { worker: false });
  const [request, workflowId] = [{ kind: 'backfill' } as const, randomUUID()];
  // Nobody runs the workflow, so the run is done here.
  const onNoWorker = async () => {
    const { firstRunId } = await engine.temporal.workflow(workflowId);
    await advanceRun({ ...engine, stopping: new AbortController().signal }, firstRunId, request, 60_000);
  };
  const first = await requestRun(engine, request, { workflowId, onNoWorker });
  expect((await requestRun(engine, request, { workflowId, onNoWorker })).id).not.toBe(first.id);
});
