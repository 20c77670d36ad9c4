import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_TIMING } from '../src/platform/config/timing.js';
import { eventually } from './support/purchases.js';
import { type TestShop, testShop } from './support/shop.js';
import { ofType, type Subscriber, subscriber } from './support/subscribers.js';

let shop: TestShop;
beforeAll(async () => {
  shop = await testShop({}, { timing: { coverWaitMs: DEFAULT_TIMING.coverWaitMs } });
  // A worker's first workflow is slow.
  await shop.deliver(ofType(shop.stripe.buy({ price: 'price_pro' }).events, 'checkout.session.completed'));
});
afterAll(() => shop.stop());

/** Whether events are delivered in parallel. */
const MODES = [false, true];
const rotations = (items) => items.map((_, turn) => [...items.slice(turn), ...items.slice(0, turn)]);

/** The workflows that these events started, and the reads of this subscriber's objects. */
async function costOf(user: Subscriber, events) {
  const ids = [user.subscription.id, ...events.map((event) => event.data.object.id)];
  const started = await shop.query('select from paidonce.stripe_events where event_id = any ($1) and attempts > 0', [
    events.map((event) => event.id),
  ]);
  const requests = shop.stripe.requests.map(({ path, params }) => path + JSON.stringify(params));
  return { workflows: started.length, reads: requests.filter((text) => ids.some((id) => text.includes(id))).length };
}

// In turn, since a worker too busy for its first try reads again.
describe('a sign-up, one by one or in parallel,', () => {
  /** Each of the other events leads once, with the Session's at this position among them. */
  async function signUps(position: number) {
    const cases = [0, 1, 2, 3].flatMap((turn) => MODES.map((parallel) => ({ turn, parallel })));
    const users = cases.map(async ({ turn, parallel }) => {
      const user = subscriber(shop);
      // Recorded sign-ups have this event too.
      const { events: updated } = shop.stripe.emit('customer.subscription.updated', user.subscription);
      const others = ofType(user.events, 'customer.subscription.created', 'payment_intent.succeeded', 'invoice.paid');
      const session = ofType(user.events, 'checkout.session.completed');
      const events = rotations([...others, ...updated])[turn].toSpliced(position, 0, ...session);
      if (position === events.length - 1) {
        await shop.stripe.deliver(events.slice(0, -1), { parallel });
        // Two workflows that overlap can overtake each other, and each time that costs one more read.
        await eventually(async () => expect(await user.features()).toEqual(['pro']));
        await shop.stripe.deliver(session);
      } else await shop.stripe.deliver(events, { parallel });
      await shop.settled();
      expect([await user.features(), user.mails()]).toEqual([['pro'], ['receipt']]);
      return costOf(user, events);
    });
    return Promise.all(users);
  }

  test("costs at most 2 workflows and 6 reads when the Session's event comes after access", async () => {
    for (const { workflows, reads } of await signUps(4)) {
      expect(workflows).toBeLessThanOrEqual(2);
      expect(reads).toBeLessThanOrEqual(6);
    }
  });

  test("costs at most 3 workflows with the Session's event first or in the middle", async () => {
    const costs = (await Promise.all([0, 2].map(signUps))).flat();
    expect(Math.max(...costs.map((cost) => cost.workflows))).toBeLessThanOrEqual(3);
  });
});

test('a renewal costs at most 2 workflows and 4 reads, and a failed one 2 workflows', async () => {
  const paid = ['customer.subscription.updated', 'payment_intent.succeeded', 'invoice.paid'];
  const failed = ['payment_intent.payment_failed', 'invoice.payment_failed', 'customer.subscription.updated'];
  const cases = MODES.flatMap((parallel) =>
    [...rotations(paid), ...rotations(paid.toReversed()), failed].map((types) => ({
      ...{ types, parallel },
      user: subscriber(shop, { via: 'api' }),
    })),
  );
  await shop.deliver(cases.map(({ user }) => ofType(user.events, 'invoice.paid')));
  // The sign-ups are a month old by now, and no part of the renewals' bursts.
  await shop.query(`update paidonce.stripe_events set received_at = received_at - interval '1 month'`);
  for (const { user, types } of cases) if (types === failed) shop.stripe.failRenewals(user);
  shop.stripe.drop();
  shop.stripe.advanceToRenewal(cases.at(-1).user);
  shop.stripe.resetCounters();

  const renewals = cases.map(async ({ user, types, parallel }) => {
    const events = ofType(user.unsent(), ...types);
    await shop.deliver(events, { parallel });
    const { workflows, reads } = await costOf(user, events);
    expect(user.mails()).toEqual(['receipt', types === failed ? 'invoice-failed' : 'receipt']);
    expect(workflows, `${types}`).toBeLessThanOrEqual(2);
    expect(reads, `${types}`).toBeLessThanOrEqual(types === failed ? 7 : 4);
    return reads;
  });
  const counted = (await Promise.all(renewals)).reduce((sum, reads) => sum + reads);
  expect(counted).toBe(shop.stripe.counters.reads);
});
