import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { markDone } from '../src/ledger/events.js';
import { markForRetry } from '../src/ledger/queue.js';
import { findHistory } from '../src/ops/support/history.js';
import { paidonce } from './support/operator.js';
import { buyAs, eventOf, eventually, expectFulfilledOnce, untilEvent } from './support/purchases.js';
import { temporalEnvironment } from './support/services.js';
import { CATALOG, type TestShop, testShop } from './support/shop.js';

const catalog = { ...CATALOG };
const changes = [];
const WITH_HOOK = `{ catalog: ${JSON.stringify(CATALOG)}, hooks: { accessChanged() {} } }`;
let shop: TestShop;
let temporal: Awaited<ReturnType<typeof temporalEnvironment>>;

beforeAll(async () => {
  const hooks = { accessChanged: (change) => void changes.push(change) };
  const env = { TEMPORAL_UI_URL: 'https://temporal.example.com/' };
  [shop, temporal] = await Promise.all([testShop({ catalog, hooks }, { env }), temporalEnvironment()]);
});
afterAll(() => Promise.all([shop.stop(), temporal.teardown()]));

const run = (...args: string[]) => paidonce(shop, args, WITH_HOOK);
const history = (term: string) => findHistory(shop.engine.db, term, 10);

// On a busy machine a step may time out and begin again.
const atLeast = (least: number) => expect.toSatisfy((value) => value >= least);

/** Waits for this purchase alone, since other tests leave theirs stuck on purpose. */
async function fulfil(purchase, type?: string) {
  await shop.stripe.deliver(purchase);
  await untilEvent(shop, eventOf(purchase, type), { status: 'done' });
  return purchase;
}

describe.concurrent('events show and list', () => {
  test('every id of a purchase, its account and its address lead to the same history', async () => {
    const purchase = await fulfil(buyAs(shop, 'found', { customer: true, invoiceCreation: true }));
    const refunded = shop.stripe.refund(purchase, { amount: 500 });
    await shop.stripe.deliver(refunded);
    await eventually(() => expect(shop.mailsTo('found@example.com')).toEqual(['receipt', 'refund']));
    const { session, paymentIntent, charge } = purchase;
    const ids = [session.id, session.customer, session.invoice, paymentIntent.id, charge.id, refunded.refund.id];
    const events = [eventOf(purchase).id, eventOf(purchase, 'charge.succeeded').id];

    for (const term of [...ids, ...events, ' found ', 'FOUND@example.com', 'A Buyer <found@example.com>']) {
      const found = await history(term);
      expect(found?.orders, term).toMatchObject([{ sessionId: session.id, status: 'paid', amountRefunded: 500 }]);
      expect(found.accounts, term).toMatchObject([{ accountId: 'found', entitlements: [{ feature: 'pro' }] }]);
      expect(found.events.map((event) => event.eventId)).toEqual(
        expect.arrayContaining([events[0], refunded.events[0].id]),
      );
    }
    const { out } = await run('events', 'show', 'found@example.com');
    expect(out).toContain(': paid, $20.00');
    expect(out).toMatch(/receipt mail +sent +found@example.com/);
    expect(out).toContain(`https://dashboard.stripe.com/test/payments/${paymentIntent.id}`);
    expect(out).toContain(`https://temporal.example.com/namespaces/default/workflows/${events[0]}`);
  });

  test('a purchase that is stuck before it has an order is found by address, with its cause', async () => {
    const purchase = buyAs(shop, 'stuck');
    const fault = shop.stripe.fail({ kind: 'error_before', path: `*${purchase.session.id}*` });
    await shop.stripe.deliver(eventOf(purchase));
    await untilEvent(shop, eventOf(purchase), { last_error: expect.any(String) });

    const [shown, listed] = await Promise.all([
      run('events', 'show', 'Stuck@example.com'),
      run('events', 'list', '--status', 'pending', '--account', 'stuck', '--since', '1h', '--json'),
    ]);
    fault.clear();

    expect(shown.out).toMatch(/^Needs attention\n {2}evt_\w+ is pending: charge: Stripe gave no usable answer/);
    expect(listed.json()).toMatchObject([
      { eventId: eventOf(purchase).id, lastError: expect.stringMatching(/Stripe/) },
    ]);
  });

  test("a buyer's text cannot put control characters on the terminal", async () => {
    const evil = '\u001b]0;title\u0007\u009b2J\u202e\nOrder forged';
    const purchase = await fulfil(
      buyAs(shop, `a${evil}`, { email: 'evil@example.com', name: evil, description: evil }),
    );
    const [shown, json, listed] = await Promise.all([
      run('events', 'show', purchase.session.id),
      run('events', 'show', purchase.session.id, '--json'),
      run('events', 'list', '--type', 'checkout.session.completed'),
    ]);

    for (const { out } of [shown, json, listed]) {
      expect(out).toContain('forged');
      expect(out).not.toMatch(/[^\P{Cc}\n]|\u202e|^Order forged/mu);
    }
    expect(json.json().orders[0].name).toBe(evil);
  });

  test('an error that quotes its argument does not echo escape codes', async () => {
    const retitle = '\u001b]0;owned\u0007';
    for (const { code, err } of await Promise.all([
      run('events', 'list', '--status', retitle),
      run('doctor', '--bundle', retitle),
      run('reconcile', '--since', '\u009b2J'),
    ])) {
      expect([code, err.replaceAll('\n', '')]).toEqual([1, expect.not.stringMatching(/\p{Cc}/u)]);
    }
  });

  test("a guest's workflow is found by what `events show` says to search for, which is not the address", async () => {
    const purchase = shop.stripe.buy({ price: 'price_pro', email: 'guest@example.com' });
    await fulfil({ events: [eventOf(purchase)] });
    const [{ searchAs }] = (await history('guest@example.com')).accounts;
    const query = `AccountId="${searchAs}" and StripeEventType="checkout.session.completed" and StripeObjectId="${purchase.session.id}"`;

    expect(searchAs).not.toContain('guest');
    await eventually(async () => expect((await temporal.client.workflow.count(query)).count).toBe(1));
  });

  test('listing loads neither Stripe, Express nor Temporal', async () => {
    const env = { ...shop.env, NODE_DEBUG: 'module' };
    const { err, out } = await paidonce({ env }, ['events', 'list', '--until', '2001-01-01']);

    expect(out).toBe('No event matches.\n');
    expect(err).toMatch(/node_modules.pg./);
    expect(err).not.toMatch(/node_modules.(stripe|express|@temporalio)\b/);
  });

  test.for([
    [['events', 'show', 'nobody'], 'knows nothing of nobody'],
    [['events', 'list', '--since', 'yesterday'], '--since: "yesterday" is not a time'],
    [['events', 'retry'], 'Give either ids or a filter'],
    [['events', 'retry', '--account', ''], 'must have 1 to'],
    [['events', 'retry', 'evt_unknown'], 'Neither the ledger nor Stripe has evt_unknown'],
    [['revoke', 'nobody', 'pro', '--reason', 'slip'], 'nobody does not have pro'],
    [['findings', 'resolve', '999', '--reason', 'slip'], 'There is no finding 999'],
  ] as const)('%s is refused', async ([args, message]) => {
    expect(await run(...args)).toMatchObject({ code: 1, out: '', err: expect.stringContaining(message) });
  });
});

describe.concurrent('events retry', () => {
  test('a terminated workflow is marked so, is not revived, and runs again on retry', async () => {
    const purchase = buyAs(shop, 'ended');
    const event = eventOf(purchase);
    const fault = shop.stripe.fail({ kind: 'error_before', path: `*${purchase.session.id}*` });
    await shop.stripe.deliver(event);
    await untilEvent(shop, event, { last_error: expect.any(String) });
    const workflow = temporal.client.workflow.getHandle(event.id);
    await workflow.terminate();
    await untilEvent(shop, event, { status: 'terminated' });

    await shop.stripe.deliver(event);
    expect((await run('events', 'retry', 'ended')).err).toContain('That names a buyer');
    expect((await run('events', 'retry', '--status', 'terminated', '--dry-run')).out).toContain('Would retry 1 event.');
    fault.clear();
    expect((await workflow.describe()).status.name).toBe('TERMINATED');
    expect(await shop.event(event.id)).toMatchObject({ status: 'terminated' });

    expect((await run('events', 'retry', event.id, '--wait', '50')).out).toMatch(
      /done +ended +paid \$20.00, granted pro/,
    );
    await expectFulfilledOnce(shop, 'ended');
    expect((await history('ended')).actions).toMatchObject([{ action: 'retry', target: event.id, actor: 'on-call' }]);
  });

  test('a reset, a retry of a running workflow and one past retention double nothing', async () => {
    await shop.inbox.fail('try-later', { to: 'again@example.com' });
    const purchase = buyAs(shop, 'again');
    const event = eventOf(purchase);
    await shop.stripe.deliver(event);
    await untilEvent(shop, event, { last_error: expect.any(String) });
    await run('events', 'retry', purchase.paymentIntent.id, '--wait', '0');
    await untilEvent(shop, event, { attempts: atLeast(2), last_error: expect.any(String) });
    await shop.inbox.mend();
    await temporal.client.workflow.getHandle(event.id).result();

    const { workflowService } = temporal.client;
    const about = { namespace: 'default', workflowExecution: { workflowId: event.id } };
    const { events } = await temporal.client.workflow.getHandle(event.id).fetchHistory();
    const { eventId } = events.find((each) => each.workflowTaskCompletedEventAttributes);
    await workflowService.resetWorkflowExecution({ ...about, workflowTaskFinishEventId: eventId, requestId: event.id });
    await untilEvent(shop, event, { status: 'done', attempts: atLeast(3) });

    await temporal.client.workflow.getHandle(event.id).result();
    await workflowService.deleteWorkflowExecution(about);
    await run('events', 'retry', event.id);
    await untilEvent(shop, event, { status: 'done', attempts: atLeast(4) });
    await expectFulfilledOnce(shop, 'again');
  });

  test('a retry is not lost when the old workflow finishes before the new one starts', async () => {
    const event = eventOf(await fulfil({ events: [eventOf(buyAs(shop, 'raced'))] }));
    await temporal.client.workflow.getHandle(event.id).result();

    await shop.engine.db.transaction(async (sql) => {
      await markForRetry(sql, [event.id]);
      await markDone(sql, event.id, 'the old result');
    });

    expect((await shop.event(event.id)).outcome).not.toBe('the old result');
    await untilEvent(shop, event, { status: 'done', outcome: 'paid $20.00, granted pro' });
  });

  test('after a catalog fix, unmatched orders are fulfilled and their findings close', async () => {
    const purchase = await fulfil(buyAs(shop, 'early', { price: 'price_new' }));
    expect((await run('events', 'show', 'early')).out).toMatch(/Finding #\d+, paid_not_fulfilled/);
    catalog.price_new = { features: ['pro'] };

    await run('events', 'retry', '--unmatched', '--account', 'early');

    await eventually(() => expectFulfilledOnce(shop, 'early'));
    expect(await shop.openFindings(purchase.session.id)).toEqual([]);
  });

  test('an event or a payment that the ledger lacks is fetched from Stripe', async () => {
    const [first, second] = [buyAs(shop, 'lost_event'), buyAs(shop, 'lost_payment')];

    const { out } = await run('events', 'retry', eventOf(first).id, second.paymentIntent.id, '--wait', '50');

    expect(out).toContain('Retried 2 events.');
    await expectFulfilledOnce(shop, 'lost_event');
    await expectFulfilledOnce(shop, 'lost_payment');
  });
});

describe.concurrent('by hand', () => {
  test('a grant adds to what was bought, expires, and runs the accessChanged hook', async () => {
    await fulfil(buyAs(shop, 'gifted', { price: 'price_seats' }));

    const granted = await run('grant', 'gifted', 'seats', '--quantity', '2', '--expires', '30d', '--reason', 'outage');

    expect(granted).toMatchObject({
      err: '',
      out: expect.stringMatching(/^Granted seats. Access of gifted now: seats × 7.\nTo take just this back/),
    });
    const { actions, grants } = await history('gifted');
    expect(actions).toMatchObject([{ action: 'grant', reason: 'outage', actor: 'on-call' }]);
    expect((Date.parse(grants[0].expiresAt) - Date.now()) / 86_400_000).toBeCloseTo(30, 1);
    await eventually(() => expect(changes.findLast((each) => each.accountId === 'gifted').after[0].quantity).toBe(7));
  });

  test('a revocation outlasts later syncs, until it is undone', async () => {
    const signUp = await fulfil(shop.stripe.subscribe({ price: 'price_pro', account: 'banned' }));
    await run('revoke', 'banned', 'pro', '--reason', 'abuse');
    await fulfil(shop.stripe.scheduleCancellation(signUp), 'customer.subscription.updated');
    expect(await shop.features('banned')).toEqual([]);
    expect((await run('events', 'show', signUp.subscription.id)).out).toMatch(
      /revoked by hand.*on-call +revoke pro +abuse/s,
    );

    await run('revoke', 'banned', 'pro', '--undo', '--reason', 'appeal');

    expect(await shop.features('banned')).toEqual(['pro']);
  });

  test('a receipt is sent again as a new mail, to another address if asked', async () => {
    await fulfil(buyAs(shop, 'typo'));

    const { out } = await run('resend-receipt', 'typo', '--to', 'right@example.com', '--wait', '50');

    expect(out).toContain('is done: receipt sent');
    const [[first, ...others], [second]] = await Promise.all(
      ['typo', 'right'].map((name) => shop.inbox.read({ to: `${name}@example.com` })),
    );
    expect(others).toEqual([]);
    expect(second.text).toBe(first.text);
    expect(second.messageId).not.toBe(first.messageId);
  });

  test('a receipt that is sent again replaces one that is still owed', async () => {
    await shop.inbox.fail('try-later', { to: 'full@example.com' });
    const purchase = buyAs(shop, 'full');
    await shop.stripe.deliver(eventOf(purchase));
    await untilEvent(shop, eventOf(purchase), { last_error: expect.stringContaining('451') });

    await run('resend-receipt', 'full', '--to', 'roomy@example.com', '--wait', '50');

    await untilEvent(shop, eventOf(purchase), { status: 'done' });
    expect(['full', 'roomy'].map((name) => shop.mailsTo(`${name}@example.com`))).toEqual([[], ['receipt']]);
  });

  test('credits are given once for a key, taken, and shown with their history', async () => {
    const config = JSON.stringify({ catalog: CATALOG, freeCredits: { tokens: 10 } });
    const credits = (...args) => paidonce(shop, ['credits', ...args], config);
    const give = () => credits('grant', 'credited', 'tokens', '100', '--reason', 'goodwill', '--key', 'ticket-1');
    await Promise.all([give(), give()]);
    expect((await credits('take', 'credited', 'tokens', '30', '--reason', 'too many')).out).toContain(
      'now has 80 tokens',
    );
    const [shown, events] = await Promise.all([credits('show', 'credited'), run('events', 'show', 'credited')]);
    expect(shown.out).toMatch(/^credited has 80 tokens.*had 110 and spent 30.*spend +-30.*grant +\+100 .*goodwill/s);
    expect(events.out).toMatch(/Credits +80 tokens.*on-call +give_credits 100 tokens +goodwill/s);
  });

  test('a resolved finding stays closed when its cause is seen again', async () => {
    const purchase = buyAs(shop, 'odd', { price: 'price_odd' });
    await fulfil({ events: [eventOf(purchase)] });
    const listed = (await run('findings', 'list', '--kind', 'paid_not_fulfilled', '--json')).json();
    const { id } = listed.find((finding) => finding.accountId === 'odd');

    expect((await run('findings', 'resolve', `#${id}`, '--reason', 'a donation')).out).toMatch(
      /^FINDING +OPENED +STATE +KIND +ACCOUNT +DETAIL\n#\d+ .* resolved +paid_not_fulfilled +odd .*Resolution: a donation/,
    );
    await run('events', 'retry', purchase.session.id);

    await untilEvent(shop, eventOf(purchase), { status: 'done', attempts: atLeast(2) });
    expect(await shop.openFindings(purchase.session.id)).toEqual([]);
  });
});
