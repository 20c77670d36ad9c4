import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import {
  CONFIRM,
  CREATE,
  DECLINED_ONCE,
  PAID_ONCE,
  registeredOrder,
  runChargeStep,
  SET_PAYER,
} from './support/orders.js';
import { type TestShop, testShop } from './support/shop.js';

const READ = { method: 'GET', path: '/v1/payment_intents/*' } as const;

// Faults strike the whole simulator, so these run one after another. No webhook is sent unless a test says so.
let shop: TestShop;
beforeAll(async () => {
  shop = await testShop();
});
afterEach(() => {
  shop.stripe.clearFaults();
  shop.stripe.drop();
  shop.stripe.resetCounters();
});
afterAll(() => shop.stop());

const jobOf = async (order) =>
  (await shop.query(`select * from paidonce.stripe_events where subject_id = $1 order by stamp desc`, [order.id]))[0];
const keysOf = (ending: string) =>
  new Set(
    shop.stripe.requests.filter((r) => r.method === 'POST' && r.path.endsWith(ending)).map((r) => r.idempotencyKey),
  );

/** Starts a charge, and stops it at a request to Stripe. */
async function chargeUpTo(point, behaviour?: string) {
  const order = await registeredOrder(shop, behaviour);
  const hold = shop.stripe.hold(point);
  await order.charge();
  await hold.arrived;
  const finish = async () => {
    hold.release();
    await shop.settled();
  };
  return { order, hold, finish };
}

describe('an unknown outcome', () => {
  test.for([
    ['create', 'lost_reply'],
    ['create', 'error_after'],
    ['create', 'error_before'],
    ['confirm', 'lost_reply'],
    ['confirm', 'error_after'],
    ['confirm', 'error_before'],
  ] as const)('of %s (%s) ends in one charge under one key', async ([call, kind]) => {
    const order = await registeredOrder(shop);
    const fault = shop.stripe.fail({ ...(call === 'create' ? CREATE : CONFIRM), kind, times: 1 });
    await order.charge();
    await shop.settled();
    expect(fault.hits).toBe(1);
    expect(await order.result()).toMatchObject({ ...PAID_ONCE, confirms: 1 });
    expect([order.intents().length, keysOf('/payment_intents').size, keysOf('/confirm').size]).toEqual([1, 1, 1]);
  });

  test.for([
    ['create', CREATE, 'succeeds', PAID_ONCE],
    ['confirm', CONFIRM, 'succeeds', PAID_ONCE],
    ['a declined confirm', CONFIRM, 'insufficient_funds', DECLINED_ONCE],
  ] as const)('of %s is found out after Stripe has forgotten the key', async ([, call, card, result]) => {
    const lost = shop.stripe.fail({ ...call, kind: 'lost_reply' });
    const { order, hold } = await chargeUpTo({ ...call, when: 'after' }, card);
    await loseRepliesUntilKeysLapse(order, hold, lost);
    expect(await order.result()).toMatchObject({ ...result, confirms: 1 });
  });

  async function loseRepliesUntilKeysLapse(order, hold, lost) {
    const outage = shop.stripe.fail({ kind: 'outage' });
    lost.clear();
    hold.release();
    await expect.poll(async () => (await jobOf(order)).last_error).toContain('no usable answer');
    shop.stripe.forgetIdempotencyKeys();
    outage.clear();
    await shop.settled();
  }

  test('of a decline that made no charge is not tried again either', async () => {
    const lost = shop.stripe.fail({ ...CONFIRM, kind: 'lost_reply' });
    const { order, hold } = await chargeUpTo({ ...CONFIRM, when: 'after' }, 'generic_decline');
    const [{ id, last_payment_error: error }] = order.intents();
    shop.stripe.patch('payment_intent', id, {
      latest_charge: null,
      last_payment_error: { ...error, charge: undefined },
    });
    await loseRepliesUntilKeysLapse(order, hold, lost);
    expect(await order.result()).toMatchObject(DECLINED_ONCE);
  });

  test.for([
    ['create', CREATE, '/payment_intents'],
    ['confirm', CONFIRM, '/confirm'],
  ] as const)('of a %s that Stripe stored as a 500 stays pending until the key lapses', async ([, call, path]) => {
    const order = await registeredOrder(shop);
    shop.stripe.fail({ ...call, kind: 'error_stored', times: 1 });
    await order.charge();
    const stuck = {
      status: 'pending',
      needs_person: true,
      last_error: expect.stringContaining('until the key lapses'),
    };
    await expect.poll(() => jobOf(order)).toMatchObject(stuck);
    expect((await order.charge()).status).toBe(202);
    expect(await order.result()).toMatchObject({ status: 'pending', confirms: 0 });

    shop.stripe.forgetIdempotencyKeys();
    await shop.settled();
    expect(await order.result()).toMatchObject(PAID_ONCE);
    expect(keysOf(path).size).toBe(1);
  });

  test('stays unknown while the intent cannot be found', async () => {
    const order = await registeredOrder(shop);
    await order.intentId();
    const books = shop.stripe.exportState();
    shop.stripe.remove(order.intents()[0]);
    await order.charge();
    await expect.poll(async () => (await jobOf(order)).last_error).toContain('no such object');
    shop.stripe.importState(books);
    await shop.settled();
    expect(await shop.query(`select from paidonce.alerts where kind = 'charge_refused'`)).toEqual([]);
    expect(await order.result()).toMatchObject(PAID_ONCE);
  });

  test.for(['lost_reply', 'error_after'] as const)('of a capture (%s) ends in one charge', async (kind) => {
    const order = await registeredOrder(shop);
    await order.charge({ capture: 'manual' });
    await shop.settled();
    shop.stripe.fail({ path: '*/capture', kind });
    await order.post('capture');
    await shop.settled();
    expect(await order.result()).toMatchObject(PAID_ONCE);
  });
});

describe('a race', () => {
  test('that a new version wins leaves only the new amount payable', async () => {
    const { order, finish } = await chargeUpTo(CONFIRM);
    expect((await order.put({ amount: 1500 })).body).toMatchObject({ version: 2, status: 'pending' });
    await order.charge();
    await finish();
    await shop.deliver();
    expect(await order.result()).toMatchObject({ ...PAID_ONCE, amount: 1500 });
  });

  test('that the confirm wins refuses the new version', async () => {
    const { order, finish } = await chargeUpTo({ ...CONFIRM, when: 'after' });
    expect((await order.put({ amount: 1500 })).status).toBe(409);
    await finish();
    expect(await order.result()).toMatchObject(PAID_ONCE);
  });

  test("between a new version and the old one's create cancels that intent", async () => {
    const { order, finish } = await chargeUpTo({ ...CREATE, when: 'after' });
    await order.put({ amount: 1500 });
    await finish();
    expect(order.intents()).toMatchObject([{ status: 'canceled' }]);
    expect(await order.result()).toMatchObject({ status: 'pending', confirms: 0 });
  });

  test('with a buyer in Elements takes the money once', async () => {
    const { order, finish } = await chargeUpTo(CONFIRM);
    shop.stripe.pay(await order.intentId());
    await finish();
    expect(await order.result()).toMatchObject({ ...PAID_ONCE, confirms: 0 });
  });

  test('with a Checkout that is seen in time never confirms', async () => {
    const { order, finish } = await chargeUpTo(SET_PAYER);
    const cancel = shop.stripe.hold({ path: '*/cancel' });
    await shop.stripe.deliver(shop.stripe.buy(order.checkout));
    await cancel.arrived;
    const finished = finish();
    await expect.poll(async () => (await jobOf(order)).entitled_at).not.toBeNull();
    cancel.release();
    await finished;
    expect(await order.result()).toMatchObject({ status: 'paid', confirms: 0, mails: ['receipt'] });
  });

  test('with a Checkout that is not makes a finding, with no webhook of the second payment', async () => {
    const { order, finish } = await chargeUpTo({ ...CONFIRM, when: 'after' });
    await shop.stripe.deliver(shop.stripe.buy(order.checkout));
    await expect.poll(async () => (await order.get()).status).toBe('paid');
    await finish();
    expect(await shop.openFindings(order.intents()[0].id)).toMatchObject([{ kind: 'duplicate_payment' }]);
  });

  test("cannot change a charge's card or terms", async () => {
    const { order, finish } = await chargeUpTo(SET_PAYER);
    const { paymentMethod } = shop.stripe.addCard(order.card.customer);
    const changes = [
      order.post('payment-intent', { capture: 'manual' }),
      order.charge({ paymentMethod: paymentMethod.id }),
    ];
    expect((await Promise.all(changes)).map((reply) => reply.status)).toEqual([409, 409]);
    shop.stripe.patch('payment_intent', order.intents()[0], { capture_method: 'manual' });
    await finish();
    expect(await order.result()).toMatchObject(PAID_ONCE);
  });

  test('with a card saved meanwhile waits for the outcome, and charges no further', async () => {
    const { order, finish } = await chargeUpTo(CONFIRM);
    const { events } = shop.stripe.setUpCard({ metadata: order.checkout.metadata, customer: order.card.customer });
    const completed = events.find(({ type }) => type === 'checkout.session.completed');
    await shop.stripe.deliver(completed);
    await expect.poll(async () => (await shop.event(completed.id)).last_error).toContain('another attempt under way');
    await finish();
    expect(await order.result()).toMatchObject({ ...PAID_ONCE, confirms: 1 });
  });

  test('between two calls for the intent gives both the same one', async () => {
    const order = await registeredOrder(shop);
    const hold = shop.stripe.hold(CREATE);
    const first = order.intentId();
    await hold.arrived;
    const second = order.intentId();
    await expect.poll(() => shop.stripe.requests.filter((request) => request.status === 409).length).toBeGreaterThan(1);
    hold.release();
    expect(await Promise.all([first, second])).toEqual([order.intents()[0].id, order.intents()[0].id]);
  });

  test.for([
    ['succeeds', PAID_ONCE],
    ['insufficient_funds', DECLINED_ONCE],
  ] as const)('between two workers on one attempt tries the card once: %s', async ([card, result]) => {
    const { order, finish } = await chargeUpTo(SET_PAYER, card);
    await runChargeStep(shop, order);
    shop.stripe.forgetIdempotencyKeys();
    await finish();
    expect(await order.result()).toMatchObject({ ...result, confirms: 1 });
  });
});

describe('the order', () => {
  test("shows no earlier failure during a new attempt, and stays closed to others until it shows this one's", async () => {
    const order = await registeredOrder(shop, 'insufficient_funds');
    await order.charge();
    await shop.settled();
    shop.stripe.setCard(order.card.paymentMethod, 'expired_card');
    const confirm = shop.stripe.hold(CONFIRM);
    await order.charge();
    await confirm.arrived;
    const late = shop.stripe.undelivered().find((event) => event.type === 'payment_intent.payment_failed');
    await shop.stripe.deliver(late);
    await shop.query(`update paidonce.stripe_events set status = 'pending' where event_id = $1`, [late.id]);
    await expect.poll(async () => (await shop.event(late.id)).status).toBe('done');
    expect(await order.get()).toMatchObject({ status: 'pending', failure: null });

    const read = shop.stripe.hold(READ);
    confirm.release();
    await read.arrived;
    await order.charge();
    read.release();
    await shop.settled();
    expect(await order.result()).toMatchObject({ confirms: 2, mails: ['payment-failed', 'payment-failed'] });
    expect(await order.get()).toMatchObject({ status: 'failed', failure: { code: 'expired_card' } });
  });

  test('fails with its reason though the decline left nothing on the intent', async () => {
    const { order, finish } = await chargeUpTo({ ...CONFIRM, when: 'after' }, 'insufficient_funds');
    shop.stripe.patch('payment_intent', order.intents()[0], { latest_charge: null, last_payment_error: null });
    await finish();
    expect(await order.result()).toMatchObject(DECLINED_ONCE);
    expect((await order.get()).failure.declineCode).toBe('insufficient_funds');
  });

  test.for(['during', 'after'])(
    "needs no workflow for its own intent's event, sent long %s the charge",
    async (when) => {
      const { order, finish } = await chargeUpTo({ ...CONFIRM, when: 'after' });
      await shop.query(`update paidonce.stripe_events set received_at = now() - interval '1 minute'`);
      const event = shop.stripe.undelivered().find(({ type }) => type === 'payment_intent.succeeded');
      if (when === 'after') await finish();
      await shop.stripe.deliver(event);
      await finish();
      expect(await shop.event(event.id)).toMatchObject({
        status: 'covered',
        covered_by: (await jobOf(order)).event_id,
      });
      expect(shop.stripe.counters).toMatchObject({ reads: 1, writes: 3 });
    },
  );
});

describe('a reset to the first workflow task', () => {
  async function reset(order) {
    const { event_id: workflowId } = await jobOf(order);
    return shop.engine.temporal.call(async ({ client }) => {
      const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
      const { runId } = await client.workflowService.resetWorkflowExecution({
        ...{ namespace: 'default', workflowExecution: { workflowId }, reason: 'test', requestId: crypto.randomUUID() },
        workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
      });
      return client.workflow.getHandle(workflowId, runId);
    }, 30_000);
  }

  test.for([
    ['succeeds', PAID_ONCE],
    ['insufficient_funds', DECLINED_ONCE],
  ] as const)('does not try the card again, though the key has lapsed: %s', async ([card, result]) => {
    const order = await registeredOrder(shop, card);
    await order.charge();
    await shop.settled();
    shop.stripe.forgetIdempotencyKeys();
    shop.stripe.setCard(order.card.paymentMethod, 'succeeds');
    expect(await (await reset(order)).result()).toContain(result.status === 'paid' ? 'paid' : 'was declined');
    expect(await order.result()).toMatchObject({ ...result, confirms: 1 });
  });

  test('in the middle of the confirm takes the money once', async () => {
    const { order, finish } = await chargeUpTo({ ...CONFIRM, when: 'after' });
    shop.stripe.forgetIdempotencyKeys();
    await (await reset(order)).result();
    await finish();
    expect(await order.result()).toMatchObject({ ...PAID_ONCE, confirms: 1 });
  });
});

test('a database restored to before an old charge does not make it again', async () => {
  const order = await registeredOrder(shop);
  await shop.query(`update paidonce.orders set version_at = now() - interval '2 days' where id = $1`, [order.id]);
  const [{ backup }] = await shop.query('select to_jsonb(o) as backup from paidonce.orders o where id = $1', [
    order.id,
  ]);
  await order.charge();
  await shop.settled();
  await shop.query('delete from paidonce.orders where id = $1', [order.id]);
  await shop.query('insert into paidonce.orders select * from jsonb_populate_record(null::paidonce.orders, $1)', [
    backup,
  ]);
  shop.stripe.forgetIdempotencyKeys();

  expect((await order.charge()).status).toBe(202);
  await shop.settled();
  expect(await order.result()).toMatchObject({ ...PAID_ONCE, confirms: 1 });
});
