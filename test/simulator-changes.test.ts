import Stripe from 'stripe';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { type Simulator, startSimulator } from '../src/testing/simulator/index.js';

const DAY = 86_400;
const PRO = { price: 'price_pro', description: 'Pro', amount: 1000, interval: 'day', intervalCount: 20 } as const;
const TEAM = { ...PRO, price: 'price_team', description: 'Team', amount: 3000 };
const ADD_ON = { ...PRO, price: 'price_add_on', description: 'Add-on', amount: 400 };

let sim: Simulator;
let api: Stripe['v1'];

beforeEach(async () => {
  sim = await startSimulator();
  api = new Stripe(sim.secretKey, { ...sim.clientOptions, maxNetworkRetries: 0 }).v1;
});
afterEach(() => sim.close());

const types = ({ events }) => events.map((event) => event.type);
const read = ({ subscription }) => api.subscriptions.retrieve(subscription.id, { expand: ['latest_invoice'] });
const linesOf = async ({ invoice }) => (await api.invoices.listLineItems(invoice.id)).data;
const amountsOf = async (change) => (await linesOf(change)).map((line) => line.amount);
const planOf = (subscription) => subscription.items.data.map((item) => [item.price.id, item.quantity]);

/** A subscriber half way through a paid period. */
function halfWay(options = {}) {
  const signUp = sim.subscribe({ ...PRO, ...options });
  sim.advance({ days: 10 });
  return signUp;
}

describe('prorations', () => {
  test('an invoiced change credits the line that was paid, and the item keeps its id and period', async () => {
    const signUp = halfWay();
    const [item] = signUp.subscription.items.data;
    const change = sim.changeItems(signUp, { ...TEAM, quantity: 2 });
    const period = { start: expect.closeTo(item.current_period_start + 10 * DAY, -1), end: item.current_period_end };
    const parent = (credited_items) => ({
      type: 'subscription_item_details',
      subscription_item_details: {
        invoice_item: expect.stringMatching(/^ii_/),
        proration: true,
        proration_details: { credited_items },
        subscription_item: item.id,
      },
    });

    expect(await linesOf(change)).toMatchObject([
      {
        amount: -500,
        description: expect.stringMatching(/^Unused time on Pro after \d\d \w{3} \d{4}$/),
        parent: parent({ invoice: signUp.invoice.id, invoice_line_items: [signUp.invoice.lines.data[0].id] }),
        period,
        pricing: { price_details: { price: 'price_pro' } },
        quantity: 1,
      },
      {
        amount: 3000,
        description: expect.stringMatching(/^Remaining time on 2 × Team after/),
        parent: parent(null),
        period,
        pricing: { price_details: { price: 'price_team' } },
        quantity: 2,
      },
    ]);
    expect((await read(signUp)).items.data).toMatchObject([
      { id: item.id, current_period_start: item.current_period_start, price: { id: 'price_team' } },
    ]);
  });

  test('prorations wait for the next invoice, the latest change first, and `none` makes none', async () => {
    const signUp = halfWay();
    expect(types(sim.changeItems(signUp, { quantity: 2, proration: 'next_invoice' }))).toEqual([
      'customer.subscription.updated',
    ]);
    sim.changeItems(signUp, { quantity: 3, proration: 'next_invoice' });
    sim.changeItems(signUp, { quantity: 4, proration: 'none' });
    const lines = await linesOf(sim.advanceToRenewal(signUp));

    expect(lines.map((line) => line.amount)).toEqual([-1000, 1500, -500, 1000, 4000]);
    const credited = lines.map(
      (line) => line.parent.subscription_item_details.proration_details.credited_items?.invoice,
    );
    expect(credited).toEqual([undefined, undefined, signUp.invoice.id, undefined, undefined]);
  });

  test.each([
    ['next_invoice', [-500, 9000]],
    ['none', [9000]],
  ] as const)('a new interval with %s starts a period, and bills it at once', async (proration, amounts) => {
    const signUp = halfWay();
    const change = sim.changeItems(signUp, { price: 'price_year', amount: 9000, interval: 'year', proration });
    const { billing_cycle_anchor: start, items } = await read(signUp);

    expect(await amountsOf(change)).toEqual(amounts);
    expect(start).toBeCloseTo(signUp.subscription.created + 10 * DAY, -1);
    expect((await linesOf(change)).at(-1)).toMatchObject({
      parent: { subscription_item_details: { proration: false } },
      period: { start, end: items.data[0].current_period_end },
    });
    expect(types(sim.advance({ days: 300 }))).toEqual([]);
  });

  test('a change during a trial is free', async () => {
    const signUp = sim.subscribe({ ...PRO, trialDays: 7 });
    sim.changeItems(signUp, TEAM);
    expect(await read(signUp)).toMatchObject({
      latest_invoice: { id: signUp.invoice.id },
      trial_start: signUp.subscription.created,
      trial_end: signUp.subscription.created + 7 * DAY,
    });
  });
});

describe('a change whose payment fails', () => {
  test.each([
    ['paid', (change) => sim.payInvoice(change)],
    ['void', (change) => sim.writeOffInvoice(change)],
    ['uncollectible', (change) => sim.writeOffInvoice(change, 'uncollectible')],
  ])('is past due with the new items, until its invoice is %s', async (status, close) => {
    const signUp = halfWay();
    sim.failRenewals(signUp);
    const change = sim.changeItems(signUp, TEAM);
    expect(await read(signUp)).toMatchObject({ status: 'past_due', latest_invoice: { status: 'open' } });

    close(change);
    const after = await read(signUp);
    expect([after.status, after.latest_invoice.status, planOf(after)]).toEqual(['active', status, [['price_team', 1]]]);
  });

  test('can wait for authentication', async () => {
    const signUp = halfWay();
    sim.failRenewals(signUp, 'authentication_required');
    const change = sim.changeItems(signUp, TEAM);
    expect(types(change)).toContain('invoice.payment_action_required');
    expect((await api.paymentIntents.retrieve(change.paymentIntent.id)).status).toBe('requires_action');
    sim.authenticate(change);
    expect(await read(signUp)).toMatchObject({ status: 'active', latest_invoice: { status: 'paid' } });
  });

  test('cancels a paid year once the retries are used up', async () => {
    const signUp = sim.subscribe({ interval: 'year' });
    sim.failRenewals(signUp);
    sim.changeItems(signUp, { quantity: 2 });
    sim.advance({ days: 16 });
    expect(await read(signUp)).toMatchObject({
      status: 'canceled',
      cancellation_details: { reason: 'payment_failed' },
    });
  });
});

describe('pending updates', () => {
  function pending(signUp = halfWay(), change: object = TEAM) {
    sim.failRenewals(signUp);
    return sim.changeItems(signUp, { ...change, pendingIfIncomplete: true });
  }

  test('one that is paid at once never waits', async () => {
    const change = sim.changeItems(halfWay(), { ...TEAM, pendingIfIncomplete: true });
    expect(types(change)).not.toContain('customer.subscription.pending_update_applied');
    const after = await read(change);
    expect([after.pending_update, after.latest_invoice.status, planOf(after)]).toEqual([
      null,
      'paid',
      [['price_team', 1]],
    ]);
  });

  test('one that replaces another credits the paid period, and not the invoice that it voids', async () => {
    const first = pending();
    const second = sim.changeItems(first, { ...TEAM, quantity: 2, pendingIfIncomplete: true });
    const unused = (await linesOf(second)).find((line) => line.amount < 0);
    const { invoice } = unused.parent.subscription_item_details.proration_details.credited_items;
    expect(sim.get('invoice', invoice)).toMatchObject({ status: 'paid', billing_reason: 'subscription_create' });
  });

  test('the old plan runs on until the invoice is paid', async () => {
    const change = pending();
    expect(await read(change)).toMatchObject({
      status: 'active',
      items: { data: [{ price: { id: 'price_pro' } }] },
      latest_invoice: { status: 'open', next_payment_attempt: null },
      pending_update: {
        expires_at: expect.closeTo(change.invoice.created + 23 * 3600, -1),
        subscription_items: [{ price: { id: 'price_team' } }],
      },
    });

    expect(types(sim.payInvoice(change))).toContain('customer.subscription.pending_update_applied');
    const after = await read(change);
    expect([after.pending_update, planOf(after)]).toEqual([null, [['price_team', 1]]]);
    expect(types(sim.advance({ days: 1 }))).toEqual([]);
  });

  test.each([
    ['after 23 hours', () => sim.advance({ hours: 23 }), true],
    ['when its invoice is voided', (change) => sim.writeOffInvoice(change), false],
  ])('one is dropped %s', async (_when, drop, expires) => {
    const change = pending();
    expect(types(drop(change)).includes('customer.subscription.pending_update_expired')).toBe(expires);
    const after = await read(change);
    expect([after.pending_update, after.latest_invoice.status, planOf(after)]).toEqual([
      null,
      'void',
      [['price_pro', 1]],
    ]);
  });

  test("one expires at the period's end, and the old plan renews", async () => {
    const signUp = halfWay();
    sim.advance({ days: 9, hours: 12 });
    const change = pending(signUp);
    expect(change.subscription.pending_update.expires_at).toBe(signUp.subscription.items.data[0].current_period_end);
    expect(await amountsOf(sim.advanceToRenewal(signUp))).toEqual([1000]);
    expect((await api.invoices.retrieve(change.invoice.id)).status).toBe('void');
  });

  test('a new one voids the last, and a new interval moves the anchor only once paid', async () => {
    const first = pending();
    const second = pending(first, { price: 'price_year', interval: 'year' });
    expect((await api.invoices.retrieve(first.invoice.id)).status).toBe('void');
    expect((await read(first)).billing_cycle_anchor).toBe(first.subscription.created);
    sim.payInvoice(second);
    expect((await read(first)).billing_cycle_anchor).toBe(second.subscription.pending_update.billing_cycle_anchor);
  });

  test('one survives an export', () => {
    const change = pending();
    sim.importState(sim.exportState());
    sim.payInvoice(change);
    expect(planOf(sim.get('subscription', change.subscription))).toEqual([['price_team', 1]]);
  });

  test.each([{ bankDebit: true }, { via: 'api', daysUntilDue: 7 }])('one is refused with %o', (options) => {
    expect(() => sim.changeItems(halfWay(options), { ...TEAM, pendingIfIncomplete: true })).toThrow(
      /automatic collection/,
    );
  });
});

describe('several items', () => {
  test('adding, changing and removing an add-on prorates it alone', async () => {
    const signUp = halfWay();
    expect(await amountsOf(sim.addItem(signUp, ADD_ON))).toEqual([200]);
    expect(await amountsOf(sim.changeItems(signUp, { item: ADD_ON.price, quantity: 3 }))).toEqual([-200, 600]);
    expect(await amountsOf(sim.changeItems(signUp, { quantity: 2 }))).toEqual([-500, 1000]);
    expect(planOf(await read(signUp))).toEqual([
      ['price_pro', 2],
      ['price_add_on', 3],
    ]);
    expect(() => sim.addItem(signUp, ADD_ON)).toThrow(/same price/);

    expect(await amountsOf(sim.removeItem(signUp, ADD_ON.price))).toEqual([-600]);
    expect((await api.customers.retrieve(signUp.customer.id)).balance).toBe(-600);
    expect(() => sim.removeItem(signUp, PRO.price)).toThrow(/at least one item/);
  });

  test('a metered item has no quantity, and is billed for the period that has ended', async () => {
    const signUp = halfWay({ lines: [PRO, { ...ADD_ON, amount: 5, metered: true }] });
    const [, meter] = (await read(signUp)).items.data;
    expect([meter.quantity, meter.price.recurring.usage_type]).toEqual([undefined, 'metered']);
    expect(await amountsOf(signUp)).toEqual([1000]);

    sim.reportUsage(signUp, 30);
    expect(await linesOf(sim.advanceToRenewal(signUp))).toMatchObject([
      { amount: 1000, period: { start: meter.current_period_end } },
      { amount: 150, quantity: 30, period: { start: meter.current_period_start, end: meter.current_period_end } },
    ]);
    expect(await amountsOf(sim.advanceToRenewal(signUp))).toEqual([1000, 0]);
  });

  test('usage alone has a first invoice only in classic mode', async () => {
    const start = (billingMode) => read(sim.subscribe({ metered: true, billingMode }));
    expect(await start('flexible')).toMatchObject({ status: 'active', latest_invoice: null });
    expect(await start('classic')).toMatchObject({ status: 'active', latest_invoice: { status: 'paid', total: 0 } });
  });

  test("a Checkout's one-time line is an invoice item of the first invoice, even in a trial", async () => {
    const signUp = sim.subscribe({ trialDays: 7, lines: [PRO, { price: 'price_kit', amount: 700, oneOff: true }] });
    expect(await linesOf(signUp)).toMatchObject([
      { amount: 700, parent: { invoice_item_details: { proration: false, subscription: signUp.subscription.id } } },
      { amount: 0, parent: { type: 'subscription_item_details' } },
    ]);
    expect(await amountsOf(sim.advanceToRenewal(signUp))).toEqual([1000]);
  });
});
