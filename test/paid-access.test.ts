import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CATALOG, type TestShop, testShop } from './support/shop.js';
import { ofType, type Subscriber, subscriber } from './support/subscribers.js';

const paidOrders = [];
let shop: TestShop;
beforeAll(async () => {
  const catalog = { ...CATALOG, price_team: { features: ['team'] }, club_monthly: { features: ['club'] } };
  shop = await testShop(
    { catalog, hooks: { orderPaid: ({ order }) => void paidOrders.push(order) } },
    { timing: { coverWaitMs: 50 } },
  );
});
afterAll(() => shop.stop());

const FORTNIGHTLY = { price: 'price_basic', interval: 'week', intervalCount: 2 };
const YEARLY = { price: 'price_pro', interval: 'day', intervalCount: 365 };
const TO_TEAM = { ...YEARLY, price: 'price_team', amount: 9000 };

async function subscribed(options = {}) {
  const user = subscriber(shop, { ...FORTNIGHTLY, ...options });
  await shop.deliver(user.events);
  return user;
}

/** Each feature, with the day on which it ends, counted from the sign-up. */
async function accessOf(user: Subscriber) {
  const dayOf = (time) => time && Math.round((Date.parse(time) / 1000 - user.subscription.created) / 86_400);
  return Object.fromEntries(
    (await shop.paidonce.entitlements(user.account)).map((each) => [each.feature, dayOf(each.expiresAt)]),
  );
}

/** Lets time pass for these subscribers alone. */
async function pass(duration, ...users: Subscriber[]) {
  await shop.advance(duration);
  await shop.deliver(users.map((user) => user.unsent()));
}

describe('a declined upgrade of a paid year', () => {
  test("leaves the year's plan, whether it was followed or is first read afterwards, until it is paid", async () => {
    const [followed, unseen] = [await subscribed(YEARLY), subscriber(shop, YEARLY)];
    await shop.advance({ days: 30 });
    const changes = [followed, unseen].map((user) => {
      shop.stripe.failRenewals(user);
      return shop.stripe.changeItems(user, TO_TEAM);
    });
    await shop.deliver([changes[0], ofType(changes[1].events, 'customer.subscription.updated')]);
    for (const user of [followed, unseen]) {
      expect(await accessOf(user)).toEqual({ pro: 365 });
      expect(await user.row()).toMatchObject({ status: 'past_due', plan: 'price_pro' });
    }
    const [mail] = await shop.inbox.read({ to: followed.email, kind: 'invoice-failed' });
    expect(mail.text).toContain('You keep the plan that you have paid for');

    await shop.deliver(shop.stripe.payInvoice(changes[0]));
    expect(await accessOf(followed)).toEqual({ team: 372 });
    expect((await followed.orders()).at(-1).lines).toMatchObject([
      { priceId: 'price_pro', proration: 'credit', period: { start: expect.any(String), end: expect.any(String) } },
      { priceId: 'price_team', proration: 'charge' },
    ]);

    await pass({ days: 16 }, unseen);
    expect([await accessOf(unseen), await unseen.findings()]).toEqual([{}, ['paid_time_lost']]);
    await shop.deliver(shop.stripe.refund(unseen));
    expect(await unseen.findings()).toEqual([]);
  });

  test('is not mended by a retry whose bank debit is only under way', async () => {
    const user = await subscribed(YEARLY);
    shop.stripe.failRenewals(user);
    shop.stripe.changeItems(user, TO_TEAM);
    shop.stripe.failRenewals(user, 'bank_debit');
    await pass({ days: 4 }, user);
    expect(await accessOf(user)).toEqual({ pro: 365 });
  });

  test('that waits as a pending update changes nothing and sends nothing, nor does its expiry then or later', async () => {
    const user = await subscribed(YEARLY);
    shop.stripe.failRenewals(user);
    await shop.deliver(shop.stripe.changeItems(user, { ...TO_TEAM, pendingIfIncomplete: true }));
    expect([await accessOf(user), user.mails()]).toEqual([{ pro: 372 }, ['receipt']]);
    await pass({ days: 1 }, user);
    expect([await accessOf(user), user.mails(), await user.findings()]).toEqual([{ pro: 372 }, ['receipt'], []]);
    await shop.deliver(shop.stripe.changeItems(user, { ...TO_TEAM, proration: 'none' }));
    expect([await accessOf(user), await user.findings()]).toEqual([{ team: 372 }, []]);
  });

  test('whose pending update has lapsed does not hold back the same change by bank debit', async () => {
    const user = await subscribed(YEARLY);
    shop.stripe.failRenewals(user);
    shop.stripe.changeItems(user, { ...TO_TEAM, pendingIfIncomplete: true });
    await shop.advance({ days: 1 });
    shop.stripe.failRenewals(user, 'bank_debit');
    shop.stripe.changeItems(user, TO_TEAM);
    await shop.deliver(user.unsent());
    expect([await user.features(), await user.findings()]).toEqual([['team'], []]);
  });

  test('that is voided waives nothing, and is a finding', async () => {
    const user = await subscribed(YEARLY);
    shop.stripe.failRenewals(user);
    shop.stripe.writeOffInvoice(shop.stripe.changeItems(user, TO_TEAM));
    await shop.deliver(user.unsent());
    expect([await accessOf(user), await user.findings()]).toEqual([{ pro: 372 }, ['change_not_paid']]);
  });
});

test('renewals that cannot be finalized end access with the grace, and paused collection keeps it; each is one finding', async () => {
  const [stuck, paused] = [await subscribed(), await subscribed()];
  shop.stripe.failFinalization(stuck);
  shop.stripe.pause(paused, { collection: 'void' });
  await pass({ days: 15 }, stuck, paused);
  expect([await accessOf(stuck), await stuck.findings()]).toEqual([{ basic: 21 }, ['renewal_not_finalized']]);

  await pass({ days: 14 }, stuck, paused);
  expect([await accessOf(stuck), await stuck.findings()]).toEqual([{}, ['renewal_not_finalized']]);
  expect([await accessOf(paused), await paused.findings()]).toEqual([{ basic: 49 }, ['collection_paused']]);
  expect((await paused.row()).collection_paused).toBe('void');
});

test("a chargeback on the present period's invoice ends access until it is won, also where it came before the first read", async () => {
  const [followed, unseen] = [await subscribed(), subscriber(shop, FORTNIGHTLY)];
  const [chargeback] = [followed, unseen].map((user) => shop.stripe.dispute(user));
  await shop.deliver([chargeback, shop.stripe.setSubscriptionMetadata(unseen, { note: 'any change' })]);
  expect([await accessOf(followed), await accessOf(unseen)]).toEqual([{}, {}]);

  await shop.deliver([
    shop.stripe.setDisputeStatus(chargeback, 'won'),
    shop.stripe.setSubscriptionMetadata(unseen, { note: 'again' }),
  ]);
  expect([await accessOf(followed), await accessOf(unseen)]).toEqual([{ basic: 21 }, {}]);
  await pass({ days: 15 }, unseen);
  expect(await accessOf(unseen)).toEqual({ basic: 35 });
});

test('a trial whose first payment fails ends then', async () => {
  const user = await subscribed({ trialDays: 14 });
  expect(await user.row()).toMatchObject({ trial_end: new Date(user.subscription.trial_end * 1000) });
  shop.stripe.failRenewals(user);
  await pass({ days: 14, minutes: 30 }, user);
  expect(await accessOf(user)).toEqual({ basic: 21 });
  await pass({ hours: 1 }, user);
  expect(await accessOf(user)).toEqual({});
});

test('an old renewal that stays open locks nobody out, and is a finding until it is voided', async () => {
  const user = await subscribed({ dunning: { retryDays: [1], endStatus: 'past_due' } });
  shop.stripe.failRenewals(user);
  const old = shop.stripe.advanceToRenewal(user).invoice;
  await pass({ days: 3 }, user);
  shop.stripe.succeedRenewals(user);
  await pass({ days: 12 }, user);
  expect([await accessOf(user), await user.findings()]).toEqual([{ basic: 49 }, ['old_debt']]);
  await shop.deliver(shop.stripe.writeOffInvoice(old));
  expect(await user.findings()).toEqual([]);
});

test("a one-time line in a subscription's Checkout is granted by its order, with one receipt, and goes with a refund", async () => {
  const user = await subscribed({
    lines: [FORTNIGHTLY, { price: 'price_pro', oneOff: true }, { price: 'price_fee', oneOff: true }],
  });
  expect([await accessOf(user), user.mails()]).toEqual([{ basic: 21, pro: null }, ['receipt']]);
  expect(await shop.openFindings(user.invoice.id)).toEqual([]);
  await shop.deliver(shop.stripe.refund(user));
  expect(await accessOf(user)).toEqual({ basic: 21 });
});

test("a price keeps its lookup key when that moves, on the subscription and on its invoices' orders", async () => {
  const user = await subscribed({ price: 'price_club_old', lookupKey: 'club_monthly' });
  shop.stripe.transferLookupKey('club_monthly', { price: 'price_club_new', amount: 3000 });
  await pass({ days: 15 }, user);
  expect([await accessOf(user), (await user.row()).plan]).toEqual([{ club: 35 }, 'club_monthly']);
  expect(paidOrders.filter((order) => order.accountId === user.account)).toMatchObject([
    { billingReason: 'subscription_create', lines: [{ lookupKey: 'club_monthly' }] },
    { billingReason: 'subscription_cycle', lines: [{ lookupKey: 'club_monthly' }] },
  ]);
});

test("mail goes to the customer's present address", async () => {
  const { customer } = shop.stripe.createCustomer({ email: 'old@example.com' });
  const purchase = shop.stripe.buy({ price: 'price_pro', customer });
  await shop.deliver(purchase);
  shop.stripe.updateCustomer(customer, { email: 'new@example.com' });
  await shop.deliver(shop.stripe.refund(purchase));
  expect([shop.mailsTo('old@example.com'), shop.mailsTo('new@example.com')]).toEqual([['receipt'], ['refund']]);
});

test("one payment for two of a subscription's invoices is refunded on both", async () => {
  const user = await subscribed({ dunning: { retryDays: [1], endStatus: 'past_due' } });
  shop.stripe.failRenewals(user);
  const owed = [0, 1].map(() => shop.stripe.advanceToRenewal(user).invoice);
  const payment = shop.stripe.payInvoices(owed);
  await shop.deliver(user.unsent());
  await shop.deliver(shop.stripe.refund(payment));
  expect((await user.orders()).map((order) => order.status)).toEqual(['paid', 'refunded', 'refunded']);
});

test('one payment for two invoices is two orders, which share its refunds', async () => {
  const { customer } = shop.stripe.createCustomer({ metadata: { account_id: 'two_invoices' } });
  const bills = [
    ['price_pro', 1000],
    ['price_basic', 3000],
  ].map(([price, amount]) => shop.stripe.invoice({ customer, price: `${price}`, amount, paid: false }).invoice);
  const payment = shop.stripe.payInvoices(bills);
  const orders = async () => {
    const rows = await shop.ordersOf('two_invoices');
    return bills
      .map(({ id }) => rows.find((row) => row.id === id))
      .map((row) => [row.status, row.payment_id, +row.amount_refunded / +row.amount]);
  };
  const { id } = payment.paymentIntent;
  await shop.deliver(payment, { parallel: true });
  expect(await shop.features('two_invoices')).toEqual(['basic', 'pro']);

  await shop.deliver(shop.stripe.refund(payment, { amount: (bills[0].total + bills[1].total) / 2 }));
  expect(await orders()).toEqual([
    ['paid', id, 0.5],
    ['paid', id, 0.5],
  ]);
  await shop.deliver(shop.stripe.refund(payment));
  expect(await orders()).toEqual([
    ['refunded', id, 1],
    ['refunded', id, 1],
  ]);
  expect([await shop.features('two_invoices'), shop.mailsTo(customer.email)]).toEqual([
    [],
    ['receipt', 'receipt', 'refund', 'refund'],
  ]);
});
