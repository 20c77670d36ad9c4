import { defaultPayloadConverter } from '@temporalio/common';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type CreditShop, creditShop } from './support/credits.js';
import { eventOf, eventually, untilEvent } from './support/purchases.js';
import { workflowOf } from './support/temporal.js';

const PRO = { price: 'price_pro', description: 'Pro' };
const MINUTE = '\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\dZ';

let shop: CreditShop;
beforeAll(async () => {
  const catalog = {
    price_pro: { features: ['pro'] },
    price_plan: { features: ['pro'], credits: { tokens: 1000 } },
    price_pass: { features: ['gym'], days: 30 },
    price_pack: { credits: { tokens: 1000 } },
  };
  shop = await creditShop({
    catalog,
    ignore: ['price_theirs'],
    mail: { locale: 'auto', billingUrl: 'https://shop.example/billing' },
  });
});
afterAll(() => shop.stop());

/** Sends each step's events in turn. Gives what the first's buyer, the last's workflow and support then say. */
async function told(first, ...steps) {
  let last = first;
  await shop.stripe.deliver(first);
  for (const step of steps) {
    await through(last);
    last = await step(first);
    await shop.stripe.deliver(last);
  }
  const results = await through(last);
  const { id, client_reference_id: account } = first.session;
  const page = await (await fetch(`${shop.url}/success?session_id=${id}&waited=20`)).text();
  return {
    outcome: await shop.paidonce.checkoutOutcome(id),
    heading: /<h1>(.*)<\/h1>/.exec(page)[1],
    result: results.join('\n'),
    answer: (await shop.paidonce.support.account(account)).answer.text,
  };
}

/** Waits for these events alone, so that the cases can run side by side, and gives their workflows' results. */
function through({ events }) {
  return eventually(async () => {
    const rows = await shop.query('select status, outcome from paidonce.stripe_events where event_id = any ($1)', [
      events.map(({ id }) => id),
    ]);
    expect(rows.filter(({ status }) => status === 'waiting' || status === 'pending')).toEqual([]);
    return rows.flatMap(({ outcome }) => outcome ?? []);
  });
}

const saying = (pattern: string) => expect.stringMatching(new RegExp(pattern, 'm'));

describe.concurrent("the success page, the workflow's result and support's answer", () => {
  const buy = (account: string, options = {}) => shop.stripe.buy({ ...PRO, account, ...options });
  const subscribe = (account: string, options = {}) =>
    shop.stripe.subscribe({ price: 'price_plan', account, ...options });

  test('after a refund', async () => {
    expect(await told(buy('refunded'), (sale) => shop.stripe.refund(sale))).toEqual({
      outcome: { state: 'failed', reason: 'refunded' },
      heading: 'This payment was refunded',
      result: saying('^paid \\$20.00, refunded in full, access ended'),
      answer: saying('^They have no access. They paid \\$20.00 for Pro on .*, and that was refunded in full.$'),
    });
  });

  test('after a chargeback', async () => {
    expect(await told(buy('disputed'), (sale) => shop.stripe.dispute(sale))).toEqual({
      outcome: { state: 'failed', reason: 'disputed' },
      heading: 'This payment was disputed',
      result: saying('^paid \\$20.00, charged back, access ended'),
      answer: saying('their bank has taken that back'),
    });
  });

  test('after a later cancellation', async () => {
    expect(
      await told(subscribe('cancelled', { price: 'price_pro_plan', lookupKey: 'price_pro' }), (sale) =>
        shop.stripe.cancel(sale.subscription),
      ),
    ).toEqual({
      outcome: { state: 'failed', reason: 'ended' },
      heading: 'This subscription has ended',
      result: saying('^subscription canceled, access ended'),
      answer: saying('^They have no access. Their subscription ended on'),
    });
  });

  test('for a payment that matches nothing', async () => {
    expect(await told(buy('unmatched', { price: 'price_new', amount: 4900 }))).toEqual({
      outcome: { state: 'confirming', reason: 'unmatched' },
      heading: 'We have your order',
      result: 'paid $49.00, nothing granted: the catalog lacks price_new',
      answer: saying('and got nothing, because'),
    });
  });

  test("for another product's payment", async () => {
    expect(await told(buy('theirs', { price: 'price_theirs' }))).toMatchObject({
      outcome: { state: 'confirming', reason: 'ignored' },
      result: "paid $20.00, nothing granted: the config's ignore gives it to another product",
    });
  });

  test('for an order with one unknown line', async () => {
    expect(await told(buy('partly', { lines: [PRO, { price: 'price_extra', amount: 500 }] }))).toMatchObject({
      outcome: { state: 'paid', reason: 'partly_unmatched' },
      result: 'paid $25.00, granted pro, nothing for price_extra: the catalog lacks it, receipt sent',
      answer: saying('^They have pro.*Needs attention: part of a purchase gave nothing.$'),
    });
  });

  test('for a second payment of one order', async () => {
    const order = {
      accountId: 'twice',
      email: 'twice@example.com',
      amount: 2000,
      currency: 'usd',
      items: [{ key: 'price_pro' }],
    };
    await shop.paidonce.orders.put('order_twice', order);
    const pay = () => buy('twice', { metadata: { paidonce_order: 'order_twice' } });
    await told(pay());
    expect(await told(pay())).toEqual({
      outcome: { state: 'confirming', reason: 'duplicate' },
      heading: 'This order was already paid',
      result: 'paid $20.00, nothing granted: order order_twice was paid already',
      answer: saying('got nothing, because its order had been paid already. They have pro all the same.$'),
    });
  });

  test('for a decline in a Checkout that is still open, and once that has expired', async () => {
    const declined = shop.stripe.completeCheckout(shop.stripe.openCheckout({ ...PRO, account: 'declined' }), {
      card: 'insufficient_funds',
    });
    expect(await told(declined)).toEqual({
      outcome: { state: 'confirming', reason: 'attempt_declined' },
      heading: 'We have not received a payment',
      result: 'payment of $20.00 was declined (insufficient_funds), nothing granted',
      answer: 'They have no access. Their payment of $20.00 for Pro was declined (insufficient funds).',
    });
    expect(await told(declined, (sale) => shop.stripe.expireCheckout(sale.session))).toMatchObject({
      outcome: { state: 'failed', reason: 'expired' },
    });
  });

  test('for a trial, which has paid nothing', async () => {
    expect(await told(subscribe('trial', { trialDays: 14 }))).toEqual({
      outcome: { state: 'paid', reason: 'trial' },
      heading: 'Your trial has started',
      result: saying(`^subscription trialing, granted pro until ${MINUTE}, invoice paid \\$0.00`),
      answer: saying('^They have pro, and their subscription is on trial until'),
    });
  });

  test('for a subscription whose first bank debit is under way', async () => {
    expect(await told(subscribe('debit', { bankDebit: true }))).toMatchObject({
      outcome: { state: 'paid', reason: 'payment_pending' },
      heading: 'Your subscription has started',
    });
  });

  test('for a pack from before credits began', async () => {
    const { result } = await told(buy('early', { price: 'price_pack', created: new Date('2020-01-01') }));
    expect(result).toBe('paid $20.00, no tokens: it was paid before creditsFrom, balance 0 tokens');
  });

  test('for a second pass, which ends after the first', async () => {
    const pass = (created?) => told(buy('passes', { price: 'price_pass', created }));
    const ends = [await pass(new Date(Date.now() - 60_000)), await pass()].map(({ result }) =>
      Date.parse(/granted gym until (\S+Z)/.exec(result)[1]),
    );
    expect(Math.round((ends[1] - ends[0]) / 86_400_000)).toBe(30);
  });

  test('for a pack that is refunded after it was spent', async () => {
    const spendAndRefund = async (sale) => {
      await shop.credits.spend('pack', 'tokens', 600, { key: 'job' });
      return shop.stripe.refund(sale, { amount: 1000 });
    };
    const { result } = await told(buy('pack', { price: 'price_pack' }), spendAndRefund);
    expect(result).toMatch(
      /^paid \$20.00, refunded \$10.00, granted 500 tokens, 500 tokens taken back, balance -100 tokens/,
    );
  });

  test('for a feature that an operator has revoked', async () => {
    const revokeAndRefund = async (sale) => {
      await shop.paidonce.support.revoke('revoked', 'pro', { actor: 'sam', reason: 'abuse' });
      return shop.stripe.refund(sale, { amount: 1 });
    };
    expect(await told(buy('revoked'), revokeAndRefund)).toMatchObject({
      result: saying('pro stays revoked by hand'),
      answer: 'They have no access. An operator revoked pro.',
    });
  });

  test("a subscription's receipt and page are in Checkout's language, and a guest's in the customer's", async () => {
    const receipt = async (email) => (await shop.inbox.read({ to: email }))[0].text;
    const customer = (email) => shop.stripe.createCustomer({ email, preferredLocales: ['fr-CA', 'en'] }).customer;
    const german = await told(subscribe('german', { customer: customer('de@example.com'), locale: 'de' }));
    expect(german.heading).toBe('Zahlung bestätigt');
    expect(await receipt('de@example.com')).toMatch(
      /Enthalten: 1\.000 tokens\nZeitraum: .* – .*\nNächste Zahlung: .*kündigen:\nhttps:\/\/shop.example\/billing/s,
    );
    await told(buy('french', { customer: customer('fr@example.com'), locale: 'auto' }));
    expect(await receipt('fr@example.com')).toContain('Total payé');
  });
});

test('a paid Checkout that is stuck on reading Stripe says that it only verifies', async () => {
  const purchase = shop.stripe.buy({ ...PRO, account: 'unread' });
  const event = eventOf(purchase);
  const fault = shop.stripe.fail({ path: `/v1/checkout/sessions/${purchase.session.id}`, kind: 'refusal_stored' });
  await shop.stripe.deliver([event]);
  await untilEvent(shop, event, { last_error: expect.any(String) });
  await eventually(async () => {
    const { events } = await (await workflowOf(shop, event.id)).fetchHistory();
    const { summary } = events.find((each) => each.activityTaskScheduledEventAttributes).userMetadata;
    expect(defaultPayloadConverter.fromPayload(summary)).toMatch(/^only verifies/);
  });
  expect((await shop.paidonce.support.account('unread')).answer.text).toContain('handling it is stuck');
  fault.clear();
  await shop.settled();
});

// Last, since it moves the clock.
test('the result for a subscription whose grace is over says when access ended', async () => {
  const { customer, paymentMethod } = shop.stripe.createCustomer({ card: 'succeeds' });
  const signUp = shop.stripe.subscribe({
    price: 'price_plan',
    account: 'lapsed',
    customer,
    paymentMethod,
    dunning: { retryDays: [30] },
  });
  await told(signUp);
  shop.stripe.setCard(paymentMethod, 'insufficient_funds');
  await shop.advance({ days: 42 });
  const isOwn = (event) => event.type === 'invoice.payment_failed' && event.data.object.customer === customer.id;
  expect(await told(signUp, () => ({ events: shop.stripe.undelivered().filter(isOwn) }))).toEqual({
    outcome: { state: 'failed', reason: 'overdue' },
    heading: 'A payment for this subscription is overdue',
    result: saying(`^subscription past_due, access to pro ended ${MINUTE}`),
    answer: saying('Their subscription has a payment overdue'),
  });
});
