import Stripe from 'stripe';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Simulator, startSimulator } from '../src/testing/simulator/index.js';

let sim: Simulator;
let api: Stripe['v1'];

beforeAll(async () => {
  sim = await startSimulator();
  api = new Stripe(sim.secretKey, { ...sim.clientOptions, maxNetworkRetries: 0 }).v1;
});
afterAll(() => sim.close());

const types = ({ events }) => events.map((event) => event.type);

async function registeredIntent(order, card = 'succeeds') {
  const { customer, paymentMethod } = sim.createCustomer({ card });
  const metadata = { paidonce_order: order };
  const { id } = await api.paymentIntents.create({ amount: 900, currency: 'usd', customer: customer.id, metadata });
  const confirm = (idempotencyKey) =>
    api.paymentIntents.confirm(id, { payment_method: paymentMethod.id, off_session: true }, { idempotencyKey });
  return { id, confirm, path: `/v1/payment_intents/${id}/confirm` };
}

describe('Checkout', () => {
  test('a card purchase sends five events, each with the object as it then was', () => {
    const purchase = sim.buy({ price: 'price_pro', account: 'user_1' });
    expect(types(purchase)).toEqual([
      'payment_intent.created',
      'charge.succeeded',
      'payment_intent.succeeded',
      'checkout.session.completed',
      'charge.updated',
    ]);
    expect(purchase.events.map((event) => event.data.object)).toMatchObject([
      { status: 'requires_payment_method' },
      { balance_transaction: null },
      { status: 'succeeded' },
      { client_reference_id: 'user_1', payment_status: 'paid', customer: null },
      { balance_transaction: expect.stringMatching(/^txn_/) },
    ]);
  });

  test('lines are absent until expanded, then cut at ten, and expansion stops at four levels', async () => {
    const { session } = sim.buy({ lines: Array.from({ length: 12 }, () => ({ amount: 100 })) });
    expect(await api.checkout.sessions.retrieve(session.id)).not.toHaveProperty('line_items');
    const full = await api.checkout.sessions.retrieve(session.id, {
      expand: ['line_items', 'payment_intent.latest_charge.refunds'],
    });
    expect(full).toMatchObject({
      line_items: { has_more: true },
      payment_intent: { latest_charge: { refunds: { data: [] } } },
    });
    expect(full.line_items?.data).toHaveLength(10);
    expect(await api.checkout.sessions.listLineItems(session.id).autoPagingToArray({ limit: 99 })).toHaveLength(12);
    await expect(api.checkout.sessions.list({ expand: ['data.line_items.data.price.product'] })).rejects.toThrow(
      /4 levels/,
    );
  });

  test('totals take in discount, tax and shipping, and a free order has no PaymentIntent', () => {
    const adjusted = { amount: 1000, quantity: 2, discount: { percent: 50 }, shipping: 300 };
    expect(sim.buy({ ...adjusted, tax: { percent: 25 } }).charge.amount).toBe(1550);
    expect(sim.buy({ ...adjusted, tax: { percent: 25, inclusive: true } }).session).toMatchObject({
      amount_total: 1300,
      total_details: { amount_tax: 200 },
    });
    expect(types(sim.buy({ discount: { percent: 100 } }))).toEqual(['checkout.session.completed']);
  });

  test('a bank debit completes unpaid, then settles with its invoice, or fails', () => {
    const purchase = sim.buy({ bankDebit: true, invoiceCreation: true });
    expect(purchase.session).toMatchObject({ payment_status: 'unpaid', invoice: null });
    expect(types(sim.settle(purchase))).toEqual(
      expect.arrayContaining(['invoice.paid', 'checkout.session.async_payment_succeeded']),
    );
    expect(types(sim.failDebit(sim.buy({ bankDebit: true })))).toContain('checkout.session.async_payment_failed');
  });

  test('setup mode saves a card', async () => {
    const { session, paymentMethod } = sim.setUpCard();
    expect(await api.checkout.sessions.retrieve(session.id, { expand: ['setup_intent.latest_attempt'] })).toMatchObject(
      {
        setup_intent: { latest_attempt: { payment_method: paymentMethod.id } },
      },
    );
    expect(paymentMethod.customer).toBe(session.customer);
  });

  test('the pay page escapes text, declines, pays and redirects', async () => {
    const { id, url } = await api.checkout.sessions.create({
      mode: 'payment',
      success_url: 'http://127.0.0.1/done?s={CHECKOUT_SESSION_ID}',
      line_items: [
        { quantity: 1, price_data: { currency: 'jpy', unit_amount: 500, product_data: { name: '<b>Hat' } } },
      ],
    });
    expect(await (await fetch(url)).text()).toContain('&lt;b&gt;Hat: 500 JPY');
    const submit = (outcome) =>
      fetch(url, { method: 'POST', body: new URLSearchParams({ outcome }), redirect: 'manual' });
    expect((await submit('decline')).status).toBe(402);
    expect((await submit('pay')).headers.get('location')).toBe(`http://127.0.0.1/done?s=${id}`);
    expect(sim.get('checkout.session', id).payment_status).toBe('paid');
  });

  test('the pay page says how often a plan bills, and keeps the typed address after a decline', async () => {
    const { url } = sim.openCheckout({ mode: 'subscription', amount: 500, interval: 'month', trialDays: 7 }).session;
    const body = new URLSearchParams({ outcome: 'decline', email: 'typed@example.com' });
    expect(await (await fetch(url, { method: 'POST', body })).text()).toMatch(
      /5\.00 USD per month.*Due today: 0\.00 USD.*value="typed@example.com"/s,
    );
  });
});

describe('the API', () => {
  test('refuses a wrong key, and keeps a connected account apart', async () => {
    await expect(new Stripe('sk_test_wrong', sim.clientOptions).v1.balance.retrieve()).rejects.toMatchObject({
      statusCode: 401,
    });
    const { charge, events } = sim.buy({ connectedAccount: 'acct_other' });
    expect(events[0].account).toBe('acct_other');
    await expect(api.charges.retrieve(charge.id)).rejects.toMatchObject({ statusCode: 404, code: 'resource_missing' });
    expect((await api.charges.retrieve(charge.id, {}, { stripeContext: 'acct_other' })).id).toBe(charge.id);
  });

  test('pages by date in both directions, whatever the order of creation', async () => {
    const ids = new Map([5, 1, 4, 2, 6, 3].map((created) => [created, sim.legacyCharge({ created }).charge.id]));
    const dates = async (params) =>
      (await api.charges.list({ limit: 2, ...params }).autoPagingToArray({ limit: 99 })).map(
        (charge) => charge.created,
      );
    expect(await dates({ created: { gt: 1, lte: 6 } })).toEqual([6, 5, 4, 3, 2]);
    expect(await dates({ created: { lt: 6 }, ending_before: ids.get(2) })).toEqual([3, 4, 5]);
  });

  test('the balance follows refunds, bounces and disputes', async () => {
    const purchase = sim.buy({ amount: 1000, currency: 'chf' });
    sim.bounceRefund(sim.refund(purchase, { amount: 400 }));
    const dispute = sim.dispute(purchase);
    await expect(api.refunds.create({ charge: purchase.charge.id })).rejects.toMatchObject({ code: 'charge_disputed' });
    sim.setDisputeStatus(dispute, 'won');
    const { data } = await api.balanceTransactions.list({ currency: 'chf' });
    expect(data.map((row) => `${row.reporting_category} ${row.net}`).reverse()).toEqual([
      'charge 941',
      'refund -400',
      'refund_failure 400',
      'dispute -2500',
      'dispute_reversal 1000',
    ]);
  });
});

describe('taking money', () => {
  test('a lost reply is replayed, and a forgotten key meets the state machine', async () => {
    const { confirm, path } = await registeredIntent('lost');
    sim.fail({ kind: 'lost_reply', path, times: 1 });
    // The SDK retries a cut connection once, even with retries off.
    expect((await confirm('lost')).lastResponse.headers['idempotent-replayed']).toBe('true');
    sim.advance({ hours: 24 });
    await expect(confirm('lost')).rejects.toMatchObject({ code: 'payment_intent_unexpected_state' });
    expect(sim.moneyTaken('lost')).toEqual({ charges: 1, amount: 900, confirms: 1 });
  });

  test('a decline is stored under its key, and the buyer can still authenticate', async () => {
    const { id, confirm } = await registeredIntent('sca', 'authentication_required');
    const decline = { type: 'StripeCardError', code: 'authentication_required', payment_intent: { id } };
    await expect(confirm('sca')).rejects.toMatchObject(decline);
    await expect(confirm('sca')).rejects.toMatchObject({ ...decline, headers: { 'idempotent-replayed': 'true' } });
    await expect(api.paymentIntents.cancel(id, {}, { idempotencyKey: 'sca' })).rejects.toMatchObject({
      type: 'StripeIdempotencyError',
    });
    expect(sim.authenticate(id).paymentIntent.status).toBe('succeeded');
  });

  test.each([
    ['rate_limit', 429, 'succeeded', 1],
    ['error_before', 500, 'succeeded', 1],
    ['error_stored', 500, 500, 0],
    ['error_after', 500, 500, 1],
  ] as const)('%s answers %d, then %s to the same key', async (kind, first, second, charges) => {
    const { confirm, path } = await registeredIntent(kind);
    const outcome = () =>
      confirm(kind).then(
        (intent) => intent.status,
        (error) => error.statusCode,
      );
    sim.fail({ kind, path, times: 1 });
    expect([await outcome(), await outcome(), sim.moneyTaken(kind).charges]).toEqual([first, second, charges]);
  });

  test('a held request keeps its key in use', async () => {
    const { confirm, path } = await registeredIntent('held');
    const hold = sim.hold({ path });
    const first = confirm('held');
    await hold.arrived;
    await expect(confirm('held')).rejects.toMatchObject({ statusCode: 409, code: 'idempotency_key_in_use' });
    expect(sim.moneyTaken('held').charges).toBe(0);
    hold.release();
    expect((await first).status).toBe('succeeded');
  });
});

describe('billing', () => {
  test('a subscription renews, falls behind, recovers and ends', async () => {
    const signUp = sim.subscribe({ price: 'price_monthly', quantity: 2 });
    expect(sim.advanceToRenewal(signUp).invoice).toMatchObject({
      billing_reason: 'subscription_cycle',
      amount_paid: 4000,
    });
    sim.failRenewals(signUp);
    expect(sim.advanceToRenewal(signUp).subscription.status).toBe('past_due');
    sim.succeedRenewals(signUp);
    sim.advance({ days: 3 });
    expect(
      await api.subscriptions.retrieve(signUp.subscription.id, { expand: ['latest_invoice.payments'] }),
    ).toMatchObject({
      status: 'active',
      latest_invoice: { attempt_count: 2, payments: { data: [{ status: 'paid' }] } },
    });
    expect(sim.scheduleCancellation(signUp).subscription.cancel_at_period_end).toBe(false);
    expect(sim.advanceToRenewal(signUp).subscription.status).toBe('canceled');
    expect((await api.subscriptions.list({ customer: signUp.customer.id })).data).toEqual([]);
    expect((await api.invoices.list({ subscription: signUp.subscription.id })).data).toHaveLength(3);
  });

  test('used-up retries cancel, and a trial without a card pauses', () => {
    const failing = sim.subscribe({ trialDays: 7 });
    const cardless = sim.subscribe({ trialDays: 7, trialWithoutCard: 'pause', via: 'api' });
    sim.failRenewals(failing);
    expect(types(sim.advance({ days: 23 })).filter((type) => type === 'invoice.payment_failed')).toHaveLength(4);
    expect([failing, cardless].map(({ subscription }) => sim.get('subscription', subscription).status)).toEqual([
      'canceled',
      'paused',
    ]);
  });

  test('a change of items bills the difference, and the payment leads back to its invoice', async () => {
    const { invoice, paymentIntent } = sim.changeItems(sim.subscribe({ amount: 1000 }), { quantity: 3 });
    expect(invoice).toMatchObject({ billing_reason: 'subscription_update', amount_paid: 2000 });
    const payments = await api.invoicePayments.list({
      payment: { type: 'payment_intent', payment_intent: paymentIntent?.id },
    });
    expect(payments.data).toMatchObject([{ invoice: invoice.id }]);
  });
});
