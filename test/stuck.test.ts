import { describe, expect, test, vi } from 'vitest';
import { markForRestart, markForRetry } from '../src/ledger/queue.js';
import { Starter } from '../src/ledger/starter.js';
import { recordFailure } from '../src/ledger/stuck/failures.js';
import { wakeStuckSteps } from '../src/ledger/stuck/wake.js';
import { NoRoom } from '../src/platform/errors.js';
import { buyAs, eventOf, eventually, expectFulfilledOnce, untilEvent } from './support/purchases.js';
import { shopFor, type TestShop } from './support/shop.js';
import { workflowOf } from './support/temporal.js';

const HOUR_MS = 3_600_000;
/** The real longest wait, so that only waking can bring a step back within a test. */
const timing = { slowRetryMs: 3 * HOUR_MS };

const patientShop = (context, config = {}, options = {}) => shopFor(context, config, { timing, ...options });

/** Steps that get stuck from now on count as having been so for this long. */
function ageNewFailures(shop: TestShop, age: string) {
  return shop.query(`alter table paidonce.stuck_steps alter since set default now() - interval '${age}'`);
}

async function buyAll(shop: TestShop, prefix: string, count: number) {
  const accounts = Array.from({ length: count }, (_each, index) => `${prefix}_${index}`);
  const events = accounts.map((account) => eventOf(buyAs(shop, account)));
  await shop.stripe.deliver(events);
  return { accounts, events };
}

/** What the Temporal UI shows of a step that waits for its next try. */
async function waitOf(shop: TestShop, { id }) {
  const workflow = await workflowOf(shop, id);
  return eventually(async () => {
    const [{ lastFailure, nextAttemptScheduleTime }] = (await workflow.describe()).raw.pendingActivities;
    return { cause: lastFailure.message, ms: Number(nextAttemptScheduleTime.seconds) * 1000 - Date.now() };
  }) as Promise<{ cause: string; ms: number }>;
}

describe.concurrent('a cause of its own', () => {
  test('waits about as long as its age, shows its cause, and runs at once on a retry', async (context) => {
    let known = false;
    const shop = await patientShop(context, { resolveAccount: (sale) => (known ? sale.defaultAccountId : null) });
    const waits = [];
    for (const age of ['1 hour', '2 days']) {
      await ageNewFailures(shop, age);
      const { events } = await buyAll(shop, age.replace(' ', '_'), 1);
      waits.push({ id: events[0].id, ...(await waitOf(shop, events[0])) });
    }
    expect(waits[0].cause).toContain('does not know whose');
    expect(waits.map(({ ms }) => Math.ceil(ms / HOUR_MS - 0.1))).toEqual([1, 3]);

    known = true;
    await markForRetry(shop.engine.db, [waits[1].id]);
    await untilEvent(shop, waits[1], { status: 'done' });
    await expectFulfilledOnce(shop, '2_days_0');
    expect(await shop.query('select event_id from paidonce.stuck_steps')).toEqual([{ event_id: waits[0].id }]);

    await (await workflowOf(shop, waits[0].id)).terminate();
    await shop.query('update paidonce.stripe_events set run_at = now()');
    await eventually(async () => expect(await shop.query('select from paidonce.stuck_steps')).toEqual([]));
  });

  test('starts again behind new buyers when its workflow is lost, and among them on a retry', async (context) => {
    const shop = await patientShop(context, { resolveAccount: () => null });
    await ageNewFailures(shop, '1 hour');
    const [event] = (await buyAll(shop, 'lost', 1)).events;
    const untilPriorityIs = (priorityKey: number) =>
      eventually(async () => {
        const { priority, raw } = await (await workflowOf(shop, event.id)).describe();
        expect([priority.priorityKey, raw.pendingActivities[0].attempt > 1]).toEqual([priorityKey, true]);
      });
    await untilPriorityIs(1);
    await markForRestart(shop.engine.db, event.id);
    await untilPriorityIs(3);
    await markForRetry(shop.engine.db, [event.id]);
    await untilPriorityIs(1);
  });

  test('a retry that waited in two workers runs once', async (context) => {
    const shop = await patientShop(context);
    const [event] = (await buyAll(shop, 'twice', 1)).events;
    await untilEvent(shop, event, { status: 'done' });
    const [waiting] = await markForRetry(shop.engine.db, [event.id]);
    await untilEvent(shop, event, { status: 'done', attempts: 2 });
    const workflow = await workflowOf(shop, event.id);
    const { runId } = await workflow.describe();

    const other = new Starter(shop.engine);
    other.start(waiting);
    await other.stop();
    expect((await workflow.describe()).runId).toBe(runId);
  });

  test('an unknown owner is asked for again with no read of Stripe, until it is named', async (context) => {
    const asked = [];
    const resolveAccount = (sale) => (asked.push(sale) > 4 ? sale.defaultAccountId : null);
    const shop = await patientShop(context, { resolveAccount }, { timing: {} });
    const purchase = buyAs(shop, 'late');
    await shop.deliver(eventOf(purchase));
    await expectFulfilledOnce(shop, 'late');
    expect(asked).toEqual(Array(6).fill(asked[0]));
    expect(shop.stripe.requests.filter(({ path }) => path.includes(purchase.session.id))).toHaveLength(2);
  });

  test('a busy mailbox does not count as mail being down', async (context) => {
    const shop = await patientShop(context);
    await shop.inbox.fail('busy-mailbox', { to: 'full_0@example.com' });
    const { events } = await buyAll(shop, 'full', 1);
    expect((await waitOf(shop, events[0])).cause).toContain('put the mail off');
    expect(await shop.query('select waits_for from paidonce.stuck_steps')).toEqual([{ waits_for: null }]);
  });

  test('retries run a few at a time, and stand behind a new buyer and a refund at the rate limiter', async (context) => {
    const shop = await patientShop(context, {}, { timing: {} });
    const refunded = buyAs(shop, 'refunded');
    await shop.deliver(eventOf(refunded));
    const missing = Array.from({ length: 12 }, (_each, index) => buyAs(shop, `missing_${index}`));
    for (const { session } of missing) shop.stripe.remove(session);
    await shop.stripe.deliver(missing.map((purchase) => eventOf(purchase)));
    await eventually(async () => expect(await shop.query('select from paidonce.stuck_steps')).toHaveLength(12));

    const clients = vi.spyOn(shop.engine.stripe, 'at');
    let held = 0;
    for (const { session } of missing) void shop.stripe.hold({ path: `*${session.id}*` }).arrived.then(() => held++);
    await eventually(() => expect(held).toBeGreaterThanOrEqual(8));
    expect(clients).toHaveBeenLastCalledWith('retry');
    clients.mockClear();

    const events = [eventOf(buyAs(shop, 'fresh')), eventOf(shop.stripe.refund(refunded), 'charge.refunded')];
    await shop.stripe.deliver(events);
    for (const event of events) await untilEvent(shop, event, { status: 'done' });
    expect(await shop.features('refunded')).toEqual([]);
    expect(new Set(clients.mock.calls.flat())).toEqual(new Set(['urgent']));
    expect(held).toBe(8);
  });
});

describe.concurrent('a shared cause', () => {
  test('receipts wait together while one probes, and all go out once when mail is back', async (context) => {
    const shop = await patientShop(context, {}, { timing: { ...timing, retryCapMs: 1_000 } });
    await shop.inbox.fail('down');
    const { accounts, events } = await buyAll(shop, 'waiting', 50);
    const failures = () => shop.logs.filter((line) => line.message === 'step failed').length;
    for (const event of events) await untilEvent(shop, event, { last_error: expect.stringContaining('SMTP') });
    expect((await waitOf(shop, events[25])).ms).toBeGreaterThan(10_000);

    const [before, from] = [failures(), Date.now()];
    await eventually(() => expect(failures()).toBeGreaterThanOrEqual(before + 2));
    expect(failures() - before).toBeLessThanOrEqual(2 + (Date.now() - from) / 1_000);

    await shop.inbox.mend();
    await shop.settled(20_000);
    for (const account of accounts) await expectFulfilledOnce(shop, account);
  });

  test('receipts that find no room behind a hanging mail server wait with the others', async (context) => {
    const shop = await patientShop(context, {}, { worker: false });
    const { events } = await buyAll(shop, 'queued', 1);
    const failure = { eventId: events[0].id, step: 'email', attempt: 1, error: new NoRoom('mail') };
    expect((await recordFailure(shop.engine, failure)).retryInMs).toBeGreaterThan(40_000);
    const retryNow = vi.fn(async () => true);
    await eventually(async () => {
      await wakeStuckSteps({ ...shop.engine, temporal: { retryNow } as never });
      expect(retryNow.mock.calls).toEqual([[events[0].id, 'email']]);
    });
    expect(shop.logs.filter((line) => line.level === 'warn')).toEqual([]);
  });

  test('purchases go on when Stripe is back, though it still fails for one of them', async (context) => {
    const shop = await patientShop(context);
    const outage = shop.stripe.fail({ kind: 'outage' });
    const broken = buyAs(shop, 'broken');
    shop.stripe.fail({ kind: 'error_before', path: `*${broken.session.id}*` });
    await shop.stripe.deliver(eventOf(broken));
    const { accounts, events } = await buyAll(shop, 'held', 5);
    for (const event of events) await waitOf(shop, event);

    outage.clear();
    for (const event of events) await untilEvent(shop, event, { status: 'done' });
    for (const account of accounts) await expectFulfilledOnce(shop, account);
  });

  test('a state hook that waited for an earlier run goes on as soon as that has ended', async (context) => {
    const seen = [];
    const { promise: released, resolve: release } = Promise.withResolvers<void>();
    const orderChanged = ({ after }) => released.then(() => seen.push(after.status));
    const shop = await patientShop(context, { hooks: { orderChanged } });
    const purchase = buyAs(shop, 'ordered');
    await shop.stripe.deliver(eventOf(purchase));
    await untilEvent(shop, eventOf(purchase), { entitled_at: expect.any(Date) });
    const refund = eventOf(shop.stripe.refund(purchase), 'charge.refunded');
    await shop.stripe.deliver(refund);
    await untilEvent(shop, refund, { last_error: expect.stringContaining('comes first') });

    release();
    await shop.settled(20_000);
    expect(seen).toEqual(['paid', 'refunded']);
  });
});
