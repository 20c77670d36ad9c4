import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { NativeConnection, Worker } from '@temporalio/worker';
import { Client } from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createPaidonce } from '../src/index.js';
import { markForRetry } from '../src/ledger/queue.js';
import { takeOverRuns } from '../src/worker/take-over.js';
import { PAID_ONCE, registeredOrder } from './support/orders.js';
import {
  buyAs,
  eventOf,
  eventually,
  expectFulfilledOnce,
  forThisTest,
  postEvent,
  untilEvent,
} from './support/purchases.js';
import { LONG_LIVE, run } from './support/reconcile.js';
import { freshDatabase } from './support/services.js';
import { type TestShop, testShop } from './support/shop.js';
import { subscriber } from './support/subscribers.js';
import { temporalClient, workflowBundle, workflowOf } from './support/temporal.js';

const processOn = (shop: TestShop) => {
  const paidonce = createPaidonce({ catalog: {} }, { env: { ...shop.env, LOG_LEVEL: 'silent' } });
  onTestFinished(() => paidonce.close());
  return paidonce;
};

describe("a later release's schema", () => {
  test('that only adds is worked on, by a running process and by one that starts on it', async () => {
    const shop = await forThisTest(testShop({ ...LONG_LIVE, hooks: { accessChanged: () => {} } }));
    await shop.deliver(buyAs(shop, 'before', { price: 'price_pass' }));
    const tables = await shop.query(`select tablename from pg_tables where schemaname = 'paidonce'`);
    for (const { tablename } of tables)
      await shop.query(`alter table paidonce.${tablename} add column added_later text not null default 'x'`);
    await shop.query('insert into paidonce.migrations (version) values (999)');

    const [order, user] = [await registeredOrder(shop), subscriber(shop)];
    buyAs(shop, 'after', { price: 'price_pass' });
    await order.charge();
    await shop.deliver();
    expect(await order.result()).toMatchObject(PAID_ONCE);
    expect([await shop.features('after'), await user.features()]).toEqual([['gym'], ['pro']]);
    expect((await run(shop)).findings).toEqual([]);

    const restarted = processOn(shop);
    expect(await restarted.migrate()).toEqual([]);
    expect(await restarted.has('after', 'gym')).toBe(true);
    expect((await restarted.handler(signedRequest(shop))).status).toBe(204);
  });

  test('that says it needs newer code is refused clearly, by migrate and by the endpoint', async () => {
    const shop = await forThisTest(testShop({}, { worker: false }));
    await shop.query('insert into paidonce.migrations (version) values (999)');
    await shop.query('update paidonce.deployment set oldest_schema = 998');
    const older = processOn(shop);
    await expect(older.migrate()).rejects.toThrow(/schema 999, from a newer paidonce.*998.*upgrade it/);
    expect((await older.handler(signedRequest(shop))).status).toBe(503);
  });
});

function signedRequest(shop: TestShop) {
  const body = JSON.stringify(eventOf(shop.stripe.buy()));
  return new Request(shop.url, { method: 'POST', body, headers: { 'stripe-signature': shop.stripe.sign(body) } });
}

test('migrate gives way to a long transaction, so that the tables stay in use, and finishes after it', async () => {
  const { url } = await freshDatabase();
  const [holder, endpoint] = await Promise.all([1, 2].map(() => new Client(url).connect()));
  onTestFinished(() => Promise.all([holder.end(), endpoint.end()]));
  await holder.query(readFileSync('test/fixtures/releases/0.1.0/database.sql', 'utf8'));
  await holder.query('begin; select from paidonce.effects');
  const paidonce = createPaidonce({ catalog: {} }, { env: { DATABASE_URL: url } });
  onTestFinished(() => paidonce.close());

  const migrated = paidonce.migrate();
  const waiting = `select from pg_locks where not granted and relation = 'paidonce.effects'::regclass`;
  await eventually(async () => expect((await endpoint.query(waiting)).rowCount).toBe(1));
  await endpoint.query('update paidonce.stripe_events set attempts = attempts');
  await holder.query('commit');
  expect(await migrated).toContain('2 upgrades');
});

describe("another release's open workflows", () => {
  /** A purchase whose workflow is open on a queue that no worker here polls. */
  async function leftOpen(shop: TestShop, account: string, suffix: string) {
    const event = eventOf(buyAs(shop, account));
    const taskQueue = (await shop.engine.temporal.queueBase()) + suffix;
    const client = await temporalClient(shop);
    const options = { taskQueue, workflowId: event.id, args: [{ eventId: event.id }] };
    const handle = await client.workflow.start('stripeEvent', options);
    await postEvent(shop, event);
    return { event, handle };
  }

  test('are started again under the same id, unless an operator has stopped them or a newer worker runs', async () => {
    const shop = await forThisTest(testShop({}, { worker: false }));
    const [older, cancelled] = [await leftOpen(shop, 'older', ''), await leftOpen(shop, 'cancelled', '')];
    await cancelled.handle.cancel();
    await shop.paidonce.startWorker();
    await shop.settled();
    await expectFulfilledOnce(shop, 'older');
    expect(await (await workflowOf(shop, older.event.id)).result()).toBe('paid $20.00, granted pro, receipt sent');
    expect([(await shop.event(cancelled.event.id)).status, await shop.features('cancelled')]).toEqual([
      'terminated',
      [],
    ]);

    await shop.query(
      `insert into paidonce.checkpoints (name, at) values ('worker:next:99', now() + interval '1 hour')`,
    );
    const newer = await leftOpen(shop, 'newer', ':v99');
    await untilEvent(shop, newer.event, { started_at: expect.any(Date) });
    for (let rechecks = 0; rechecks < 2; rechecks++) {
      const { run_at: due } = await shop.event(newer.event.id);
      await untilEvent(shop, newer.event, { status: 'pending', run_at: expect.toSatisfy((next) => next > due) });
    }
    expect(await shop.features('newer')).toEqual([]);
    await shop.query(`delete from paidonce.checkpoints where name = 'worker:next:99'`);
    await shop.settled();
    await expectFulfilledOnce(shop, 'newer');
  });

  test("are taken over before an older worker's own recheck is due, which would lease them away", async () => {
    const shop = await forThisTest(testShop({}, { timing: { recheckMs: 3_600_000 } }));
    const { event } = await leftOpen(shop, 'beside', '');
    await untilEvent(shop, event, { started_at: expect.any(Date) });
    await shop.query(`insert into paidonce.checkpoints (name, at) values ('worker:old', now() + interval '1 hour')`);
    await shop.query(`update paidonce.stripe_events set run_at = now() + interval '10 minutes'`);
    await untilEvent(shop, event, { status: 'done' });
    await expectFulfilledOnce(shop, 'beside');
  });

  test('include a backfill, which keeps the id that its place is saved under', async () => {
    const shop = await forThisTest(testShop());
    buyAs(shop, 'backfilled');
    const client = await temporalClient(shop);
    const [workflowId, taskQueue] = [randomUUID(), await shop.engine.temporal.queueBase()];
    const old = await client.workflow.start('compareWithStripe', {
      taskQueue,
      workflowId,
      args: [{ kind: 'backfill' }],
    });

    const finished = 'select id from paidonce.runs where finished_at is not null';
    await eventually(async () => {
      await takeOverRuns(shop.engine);
      expect(await shop.query(finished)).toEqual([{ id: old.firstExecutionRunId }]);
    });
    expect(await shop.features('backfilled')).toEqual(['pro']);
  });

  test('include a report only once no older worker can be about to mail it', async () => {
    const shop = await forThisTest(testShop({}, { worker: false }));
    const client = await temporalClient(shop);
    const taskQueue = await shop.engine.temporal.queueBase();
    const report = await client.workflow.start('monthlyReport', { taskQueue, workflowId: randomUUID() });
    const query = `WorkflowId = "${report.workflowId}"`;
    await expect.poll(async () => (await client.workflow.count(query)).count).toBe(1);
    const isTakenOver = async () => {
      await takeOverRuns(shop.engine);
      return (await report.describe()).taskQueue !== taskQueue;
    };
    await shop.query(`insert into paidonce.checkpoints (name, at) values ('worker:old', now() + interval '1 hour')`);
    expect(await isTakenOver()).toBe(false);

    // A worker that is stopping shows no sign of life, and still finishes its try.
    await shop.query(`delete from paidonce.checkpoints where name = 'worker:old'`);
    let fail: ((error: Error) => void) | undefined;
    const mailReport = () => new Promise((_resolve, reject) => (fail = reject));
    const connection = await NativeConnection.connect({ address: shop.env.TEMPORAL_ADDRESS });
    onTestFinished(() => connection.close());
    const old = await Worker.create({ connection, taskQueue, workflowBundle, activities: { mailReport } });
    await old.runUntil(async () => {
      await expect.poll(() => fail).toBeDefined();
      const wasTakenOver = await isTakenOver();
      fail?.(new Error('stopped'));
      expect(wasTakenOver).toBe(false);
    });
    expect(await isTakenOver()).toBe(true);
  });
});

test("a second deployment in the namespace goes its own way, and its retry leaves the first one's workflow alone", async () => {
  const first = await forThisTest(testShop());
  const { STRIPE_API_URL, STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET } = first.env;
  const env = { STRIPE_API_URL, STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET };
  // So long that only the start itself can tell whose the id is.
  const second = await forThisTest(testShop(LONG_LIVE, { env, timing: { recheckMs: 3_600_000 } }));
  await first.inbox.fail('refused-sender');
  const event = eventOf(buyAs(first, 'shared'));
  await first.stripe.deliver(event);
  await untilEvent(first, event, { needs_person: true });
  const { runId } = await (await workflowOf(first, event.id)).describe();

  await postEvent(first, event, { url: second.url });
  await second.settled();
  await expectFulfilledOnce(second, 'shared');
  const ownId = `${event.id}:${await second.engine.deployment.id()}`;
  expect(await (await workflowOf(second, ownId)).result()).toBe('paid $20.00, granted pro, receipt sent');

  await second.query('update paidonce.stripe_events set workflow_id = null');
  await markForRetry(second.engine.db, [event.id]);
  await second.settled();
  expect(await (await workflowOf(first, event.id)).describe()).toMatchObject({ runId, status: { name: 'RUNNING' } });
});
