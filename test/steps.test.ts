import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { buyAs, eventOf, eventually, expectFulfilledOnce, forThisTest, untilEvent } from './support/purchases.js';
import { sharedServices } from './support/services.js';
import { type TestShop, testShop } from './support/shop.js';
import { startTcpProxy } from './support/tcp-proxy.js';
import { activitiesIn, workflowOf } from './support/temporal.js';

let shop: TestShop;
beforeAll(async () => {
  shop = await testShop();
});
afterAll(() => shop.stop());

const untilDone = (event) => untilEvent(shop, event, { status: 'done' });
const paymentEvent = (purchase) => eventOf(purchase, 'payment_intent.succeeded');
const sessionPath = ({ session }) => `/v1/checkout/sessions/${session.id}`;

/** Waits until the sweep has looked at a waiting event, and has let it wait on. */
async function untilHeldBack(event) {
  const { run_at: firstDue } = await shop.event(event.id);
  await untilEvent(shop, event, { status: 'waiting', run_at: expect.toSatisfy((due) => due > firstDue) });
}

async function historyOf({ id }) {
  return (await workflowOf(shop, id)).fetchHistory();
}

function textIn(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return value && typeof value === 'object' ? Object.values(value).map(textIn).join(' ') : String(value);
}

async function regularActivitiesOf(event) {
  return activitiesIn(await historyOf(event)).filter((name) => !name.startsWith('first '));
}

test('a healthy purchase shows charge, entitlement and email in its history, which holds nothing of the buyer', async () => {
  const purchase = shop.stripe.buy({ price: 'price_pro', email: 'private@example.com', name: 'Private Name' });
  await shop.deliver(purchase);
  await expectFulfilledOnce(shop, 'email:private@example.com', 'private@example.com');

  const event = eventOf(purchase);
  await shop.engine.temporal.call(({ client }) => client.workflow.getHandle(event.id).result(), 30_000);
  // On a busy machine a first try may time out.
  const succeeded = activitiesIn(await historyOf(event)).filter((name) => !name.endsWith(' failed'));
  expect(succeeded.map((name) => name.replace('first ', ''))).toEqual(['charge', 'entitlement', 'email']);
  const text = textIn(await historyOf(event));
  expect(text).toContain('granted pro');
  expect(text).not.toMatch(/private/i);
});

describe.concurrent('a step that fails goes on as a regular activity', () => {
  test('when Stripe fails, with the cause on show', async () => {
    const purchase = buyAs(shop, 'stripe_down');
    const fault = shop.stripe.fail({ kind: 'error_before', path: sessionPath(purchase) });
    await shop.stripe.deliver(eventOf(purchase));
    await untilEvent(shop, eventOf(purchase), { last_error: expect.stringMatching(/^charge: Stripe gave no/) });
    fault.clear();

    await untilDone(eventOf(purchase));
    await expectFulfilledOnce(shop, 'stripe_down');
    expect(await regularActivitiesOf(eventOf(purchase))).toContain('charge');
  });

  test('when the database fails in the middle of the entitlement, which leaves nothing half done', async () => {
    await shop.query(
      `alter table paidonce.effects add constraint broken check (recipient <> 'write_fails@example.com')`,
    );
    const event = eventOf(buyAs(shop, 'write_fails'));
    await shop.stripe.deliver(event);
    await untilEvent(shop, event, { status: 'pending', last_error: expect.stringMatching(/^entitlement: PostgreSQL/) });
    expect(await shop.features('write_fails')).toEqual([]);
    await shop.query('alter table paidonce.effects drop constraint broken');

    await untilDone(event);
    await expectFulfilledOnce(shop, 'write_fails');
    expect(await regularActivitiesOf(event)).toContain('entitlement');
  });

  test('when the first try times out, whose late read does not undo a refund', async () => {
    const purchase = buyAs(shop, 'slow_read');
    const hold = shop.stripe.hold({ path: sessionPath(purchase), when: 'after' });
    await shop.stripe.deliver(eventOf(purchase));
    await untilDone(eventOf(purchase));
    await expectFulfilledOnce(shop, 'slow_read');

    const refunded = eventOf(shop.stripe.refund(purchase), 'charge.refunded');
    await shop.stripe.deliver(refunded);
    await untilDone(refunded);
    hold.release();
    const reads = () => shop.stripe.requests.filter(({ path, status }) => path === sessionPath(purchase) && status);
    await eventually(() => expect(reads()).toHaveLength(2));
    expect(await shop.features('slow_read')).toEqual([]);
    expect(shop.mailsTo('slow_read@example.com')).toEqual(['receipt', 'refund']);
  });

  test('when mail hangs, which holds up neither access nor other mail', async () => {
    const hanging = await testShop();
    try {
      await hanging.inbox.fail('hang', { to: 'hung@example.com' });
      await hanging.stripe.deliver(buyAs(hanging, 'hung'));
      await eventually(() => expect(hanging.inbox.struck.hang).toBe(1));
      expect(await hanging.features('hung')).toEqual(['pro']);
      await hanging.stripe.deliver(buyAs(hanging, 'next'));
      await eventually(() => expect(hanging.mailsTo('next@example.com')).toEqual(['receipt']));
      expect(hanging.mailsTo('hung@example.com')).toEqual([]);

      await hanging.inbox.mend();
      await hanging.settled();
      await expectFulfilledOnce(hanging, 'hung');
    } finally {
      await hanging.stop();
    }
  });

  test('but an unknown recipient is final, and a finding', async () => {
    await shop.inbox.fail('unknown-recipient', { to: 'nobody@example.com' });
    const purchase = buyAs(shop, 'nobody');
    await shop.stripe.deliver(eventOf(purchase));
    await untilEvent(shop, eventOf(purchase), { outcome: 'paid $20.00, granted pro, receipt undeliverable' });
    expect(shop.inbox.struck['unknown-recipient']).toBe(1);
    expect(await shop.openFindings(purchase.paymentIntent.id)).toMatchObject([{ kind: 'mail_undeliverable' }]);
  });
});

describe.concurrent("a payment's event", () => {
  test("waits past its few seconds while the Session's is at work, and is then covered", async () => {
    const purchase = buyAs(shop, 'covered');
    const hold = shop.stripe.hold({ path: sessionPath(purchase) });
    await shop.stripe.deliver([eventOf(purchase), paymentEvent(purchase)]);
    await untilHeldBack(paymentEvent(purchase));
    hold.release();

    await untilEvent(shop, paymentEvent(purchase), { status: 'covered', covered_by: eventOf(purchase).id });
    await expect(historyOf(paymentEvent(purchase))).rejects.toThrow();
  });

  test("does the work itself at the cap, if the Session's keeps failing", async () => {
    const purchase = buyAs(shop, 'capped');
    const fault = shop.stripe.fail({ kind: 'error_before', path: sessionPath(purchase) });
    await shop.stripe.deliver([eventOf(purchase), paymentEvent(purchase)]);
    await untilHeldBack(paymentEvent(purchase));
    await shop.query(`update paidonce.stripe_events set received_at = now() - interval '5 min' where event_id = $1`, [
      paymentEvent(purchase).id,
    ]);
    await untilDone(paymentEvent(purchase));
    expect(await shop.features('capped')).toEqual(['pro']);

    fault.clear();
    await untilDone(eventOf(purchase));
    await expectFulfilledOnce(shop, 'capped');
  });

  test('is not covered by a read from before the money came', async () => {
    const purchase = buyAs(shop, 'stale_read', { manualCapture: true });
    const hold = shop.stripe.hold({ path: sessionPath(purchase), when: 'after' });
    await shop.stripe.deliver(eventOf(purchase));
    await hold.arrived;
    const succeeded = paymentEvent(shop.stripe.capture(purchase));
    await shop.stripe.deliver(succeeded);
    hold.release();

    await untilDone(succeeded);
    await expectFulfilledOnce(shop, 'stale_read');
  });

  test("is not covered by the same customer's other purchase", async () => {
    const [first, second] = ['other_1', 'other_2'].map((account) => buyAs(shop, account, { customer: 'cus_two' }));
    await shop.stripe.deliver([paymentEvent(second), eventOf(first)]);
    await untilDone(paymentEvent(second));
    expect(await shop.features('other_2')).toEqual(['pro']);
  });
});

test('with Temporal down or silent, events are acknowledged, and fulfilled when it is back', async () => {
  const network = await forThisTest(startTcpProxy(sharedServices().temporalAddress));
  const cutOff = await forThisTest(testShop({}, { env: { TEMPORAL_ADDRESS: network.address } }));
  try {
    network.silence();
    const statuses = await cutOff.stripe.deliver(buyAs(cutOff, 'silent'));
    await network.refuse();
    statuses.push(...(await cutOff.stripe.deliver(buyAs(cutOff, 'down'))));
    expect(new Set(statuses)).toEqual(new Set([204]));
    expect((await fetch(`${cutOff.url}/readyz`)).status).toBe(200);
    await eventually(() =>
      expect(cutOff.logs.some((line) => line.message.startsWith('cannot start workflows'))).toBe(true),
    );
    expect(await cutOff.query('select from paidonce.stripe_events where started_at is not null')).toEqual([]);
    expect(cutOff.stripe.counters.reads).toBe(0);
  } finally {
    network.cut();
    await network.mend();
  }

  await cutOff.settled();
  for (const account of ['silent', 'down']) await expectFulfilledOnce(cutOff, account);
});
