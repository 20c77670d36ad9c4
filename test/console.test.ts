import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ACTIONS } from '../src/api/console/actions.js';
import { withConsole } from '../src/api/router.js';
import { listen } from '../src/api/server.js';
import { type ConsoleShop, consoleShop } from './support/console.js';
import { eventOf } from './support/purchases.js';

let shop: ConsoleShop;
beforeAll(async () => {
  shop = await consoleShop();
});
afterAll(() => shop.stop());

const textOf = async (reply) => (await reply).text();
const by = { actor: 'sam', reason: 'a test' };
const recorded = async () => (await shop.query('select count(*)::int from paidonce.manual_actions'))[0].count;

/** A buyer with something for each action to act on, and the form of each, in an order in which all can be done. */
async function formsFor(account: string) {
  const { stripe, paidonce } = shop;
  const buyer = shop.holder(account);
  const [pack, signUp, unknown] = [
    buyer.buy(),
    buyer.subscribe({ price: 'price_plain' }),
    buyer.buy({ price: `price_${account}` }),
  ];
  await shop.deliver([pack, signUp, unknown]);
  const [{ id: findingId }] = await shop.openFindings(unknown.session.id);
  const { action } = await paidonce.support.grant(account, 'guide', by);
  const fields = {
    retry: { id: pack.session.id },
    resendReceipt: { id: pack.session.id, address: `copy-${buyer.email}` },
    grant: { feature: 'seats', quantity: '3', until: '2099-01-01' },
    ungrant: { id: `manual:${action.id}` },
    revoke: { id: 'pro' },
    restore: { id: 'pro' },
    giveCredits: { credit: 'tokens', amount: '50' },
    takeCredits: { credit: 'tokens', amount: '20' },
    cancel: { id: signUp.subscription.id, when: 'end' },
    refund: { id: pack.session.id, amount: '2,50' },
    resolve: { id: findingId },
    moveAccount: { target: `${account}_new` },
  };
  expect(Object.keys(fields).sort()).toEqual(Object.keys(ACTIONS).sort());
  const forms = Object.entries(fields).map(([name, own]) => ({
    action: name,
    account,
    ...own,
    reason: `why ${name}`,
    key: randomUUID(),
  }));
  return {
    forms,
    buyer,
    charge: () => stripe.get('charge', pack.charge),
    subscription: () => stripe.get('subscription', signUp.subscription),
  };
}

describe('who may do what', () => {
  const PAGES = [{}, { view: 'overview' }, { search: 'a@example.com' }, { account: 'user_1' }, { month: '2026-01' }];
  const MONEY = ['refund', 'cancel', 'giveCredits', 'takeCredits'];
  let forms = [];
  beforeAll(async () => {
    ({ forms } = await formsFor('guarded'));
  });

  test('there is no console without authorize', () => {
    for (const options of [undefined, {}, { authorize: true }])
      expect(() => shop.paidonce.console(options)).toThrow(/needs authorize/);
  });

  test('serve has it at /console only where the config says who may use it', async () => {
    const statusWith = async (options) => {
      const server = await listen(shop.engine, withConsole(shop.paidonce, options), 0, '127.0.0.1');
      return (await fetch(`http://127.0.0.1:${server.port}/console`).finally(server.stop)).status;
    };
    expect([
      await statusWith(undefined),
      await statusWith({ authorize: () => ({ name: 'rita', rights: 'read' }) }),
    ]).toEqual([404, 200]);
  });

  test('every page refuses a stranger and tells them nothing, and opens to a reader', async () => {
    for (const query of PAGES) {
      const refused = await shop.get(query, '');
      expect([refused.status, await refused.text()]).toEqual([403, expect.not.stringContaining('Moss')]);
      const { status, headers } = await shop.get(query, 'rita read');
      expect(status).toBe(200);
      expect(Object.fromEntries(headers)).toMatchObject({ 'cache-control': 'no-store', 'x-frame-options': 'DENY' });
      expect(headers.get('content-security-policy')).toMatch(
        /^default-src 'none'; (?!.*(unsafe|script)).*frame-ancestors 'none'/,
      );
    }
    expect(await textOf(shop.get({ account: 'guarded' }, 'rita read'))).not.toContain('action=');
  });

  test('every action refuses a missing right, at its page and at its form', async () => {
    const before = await recorded();
    for (const form of forms) {
      const needsMoney = MONEY.includes(form.action);
      for (const staff of ['', 'rita read', ...(needsMoney ? ['sue support'] : [])]) {
        const replies = [await shop.get({ ...form, review: 1 }, staff), await shop.post(form, staff)];
        expect(
          replies.map((reply) => reply.status),
          `${form.action} by ${staff}`,
        ).toEqual([403, 403]);
      }
      const page = await textOf(shop.get({ ...form, review: 1 }, needsMoney ? 'sam money' : 'sue support'));
      expect(page, form.action).toContain('What this will do');
    }
    expect(await recorded()).toBe(before);
  });

  test('every action refuses a form from another site, and one with no reason', async () => {
    const before = await recorded();
    const elsewhere = [
      { 'sec-fetch-site': 'cross-site', origin: shop.url },
      { 'sec-fetch-site': 'same-site' },
      { origin: 'https://other.example' },
      { origin: 'null' },
      {},
    ];
    for (const form of forms) {
      for (const headers of elsewhere)
        expect((await shop.post(form, 'sam money', headers)).status, form.action).toBe(403);
      expect((await shop.post({ ...form, reason: ' ' }, 'sam money', { origin: shop.url })).status).toBe(400);
    }
    expect(await recorded()).toBe(before);
  });

  test('a retry that could charge a card needs the money right, whatever its metadata says', async () => {
    const saved = shop.stripe.setUpCard({ metadata: { paidonce_order: 'order_9', mode: 'payment' } });
    for (const { id } of [saved.session, eventOf(saved)]) {
      const form = { action: 'retry', id, reason: 'why', key: 'k' };
      expect((await shop.post(form, 'sue support')).status).toBe(403);
      expect(await textOf(shop.get(form))).toContain('This may charge a card');
    }
    const paid = { action: 'retry', id: eventOf(shop.holder('only_verified').buy()).id };
    expect(await textOf(shop.get(paid))).toMatch(/^(?!.*may charge a card).*It is brought in/s);
  });

  test.each([
    ['a Response is passed on', () => Response.redirect('https://shop.example/login', 302), 302],
    ['a list of rights counts by its highest', () => ({ name: 'sue', rights: ['read', 'support'] }), 200],
    ['an empty list is refused', () => ({ name: 'sue', rights: [] }), 403],
    ['true lets nobody in', () => true, 503],
    ['an unknown right lets nobody in', () => ({ name: 'sue', rights: 'admin' }), 503],
    ['an error lets nobody in', () => Promise.reject(new Error('session store password')), 503],
  ])('from authorize, %s', async (_name, authorize, status) => {
    const reply = await shop.paidonce.console({ authorize })(
      new Request('https://shop.example/any/prefix?action=grant&account=a'),
    );
    expect([reply.status, await reply.text()]).toEqual([status, expect.not.stringContaining('password')]);
  });
});

test('each action happens once, with its name and reason, when its form is sent twice at once and again later', async () => {
  const { forms, buyer, charge, subscription } = await formsFor('twice');
  for (const form of forms) {
    const replies = [...(await Promise.all([shop.post(form), shop.post(form)])), await shop.post(form)];
    expect(
      replies.map((reply) => reply.status),
      form.action,
    ).toEqual([303, 303, 303]);
    expect(new Set(replies.map((reply) => reply.headers.get('location'))).size).toBe(1);
  }
  await shop.settled();
  const actions = (await shop.actionsOf('twice_new')).slice(1);
  expect(actions.map(({ actor, reason }) => [actor, reason])).toEqual(forms.map(({ reason }) => ['sam', reason]));
  expect(await shop.paidonce.quantity('twice_new', 'seats')).toBe(3);
  expect(await shop.features('twice_new')).toEqual(['pro', 'seats']);
  expect(await shop.credits.balance('twice_new', 'tokens')).toBe(750 + 50 - 20);
  expect([charge().amount_refunded, shop.mailsTo(`copy-${buyer.email}`)]).toEqual([250, ['receipt']]);

  const cancel = forms.find((form) => form.action === 'cancel');
  expect(subscription().cancel_at).not.toBeNull();
  await shop.paidonce.subscriptions.resume(cancel.id);
  await shop.post(cancel);
  expect(subscription().cancel_at).toBeNull();
  const grant = forms.find((form) => form.action === 'grant');
  expect((await shop.post({ ...grant, quantity: '4' })).status).toBe(409);
});

test("buyers' and operators' text stays text on every page", async () => {
  const nasty = `"'><img src=x>&action=refund`;
  const sale = { account: nasty, name: nasty, description: nasty, email: 'nasty@example.com' };
  const purchase = shop.stripe.buy({ ...sale, price: 'price_plain' });
  await shop.deliver([purchase, shop.stripe.buy({ ...sale, price: 'price_nasty' })]);
  await shop.paidonce.support.grant(nasty, nasty, { actor: nasty, reason: nasty });
  await shop.paidonce.support.giveCredits(nasty, 'tokens', 5, { actor: nasty, reason: nasty });
  const queries = [
    ...[{}, { account: nasty }, { search: 'nasti@example.com' }, { search: `${nasty}?` }],
    ...[
      { action: 'moveAccount', account: nasty, target: `${nasty}2`, review: 1 },
      { action: 'ungrant', id: nasty, account: nasty },
    ],
    { action: 'grant', account: nasty, feature: nasty, quantity: nasty, review: 1 },
  ];
  const pages = await Promise.all(queries.map((query) => textOf(shop.get(query))));
  expect(pages.filter((page) => page.includes('&lt;img src=x'))).toHaveLength(queries.length - 1);
  expect(pages.join()).not.toMatch(/<img|href="[^"]*&(amp;)?action=refund/);
  const found = await shop.get({ search: purchase.session.id });
  expect(new URLSearchParams(found.headers.get('location')).get('account')).toBe(nasty);
});

test.each([
  [{ page: 'x' }, 400],
  [{ account: 'a', before: 'x' }, 400],
  [{ account: 'a\0' }, 400],
  [{ month: '2026-13' }, 400],
  [{ action: 'constructor' }, 404],
  [{ action: 'refund', id: 'no_such_order' }, 404],
  [{ action: 'grant', account: 'a', feature: 'pro', quantity: '1', until: '2020-01-01', review: 1 }, 400],
])('%j gets %d', async (query, status) => {
  expect((await shop.get(query)).status).toBe(status);
});

test('an account with 10,000 events is paged, with none left out or repeated, ties included', async () => {
  await shop.query(
    `insert into paidonce.stripe_events (event_id, event_type, created_at, received_at, status, source, livemode, account_id)
     select 'evt_many_' || n, 'invoice.paid', now(), now() - n / 7 * interval '400 microseconds', 'done', 'webhook', false,
       case when n <= 10000 then 'many' else 'some' end
     from generate_series(1, 10120) n`,
  );
  const page = await textOf(shop.get({ account: 'many' }));
  expect([page.match(/<code>evt_many/g).length, page.includes('>Older<')]).toEqual([50, true]);
  const ids = [];
  for (let before: string | undefined, pages = 0; pages === 0 || before; pages++) {
    const { timeline } = await shop.paidonce.support.account('some', { before });
    ids.push(...timeline.entries.map((entry) => entry.id));
    before = timeline.older ?? undefined;
  }
  expect([ids.length, new Set(ids).size]).toEqual([120, 120]);
});

test('a payment whose event never came is fetched from Stripe', async () => {
  const purchase = shop.stripe.buy({ price: 'price_plain', account: 'lost' });
  shop.stripe.drop(purchase);
  const { id } = purchase.paymentIntent;
  expect(await textOf(shop.get({ search: id }))).toContain('Fetch it from Stripe');
  expect((await shop.post({ action: 'retry', id, reason: 'never arrived', key: 'lost' }, 'sue support')).status).toBe(
    303,
  );
  await expect.poll(() => shop.features('lost')).toEqual(['pro']);
});

describe('the library', () => {
  test('a refund whose answer is lost is on the record, and one that is refused is not', async () => {
    const { support } = shop.paidonce;
    const purchase = shop.stripe.buy({ price: 'price_plain', account: 'unsure', amount: 2000 });
    await shop.deliver(purchase);
    const refund = (key, amount) => support.refund(purchase.session.id, { ...by, key, amount });
    await expect(refund('too much', 2001)).rejects.toMatchObject({ code: 'invalid_input' });
    expect(await shop.actionsOf('unsure')).toEqual([]);

    shop.stripe.fail({ method: 'POST', path: '/v1/refunds', kind: 'error_before' });
    await expect(refund('ticket', 500).finally(() => shop.stripe.clearFaults())).rejects.toMatchObject({
      code: 'unavailable',
    });
    const titles = async () => (await support.account('unsure')).timeline.entries.map((entry) => entry.title);
    expect(await titles()).toContain('sam asked Stripe to refund $5.00, and its answer was not seen');
    expect(await refund('ticket', 500)).toMatchObject({ repeated: true, refund: { amount: 500 } });
    expect(await titles()).toContain('sam refunded $5.00');
  });

  test('looking at an account opens no balance, and bad input is named', async () => {
    const { support } = shop.paidonce;
    expect((await support.account('nobody')).answer.text).toBe('This account has bought nothing, and has no access.');
    expect(await support.history('nobody')).toBeNull();
    await expect(support.grant('a', 'pro', { actor: 'sam' })).rejects.toMatchObject({ field: 'reason' });
    await expect(support.retry({}, by)).rejects.toThrow('must hold ids or a filter');
    await expect(support.takeCredits('a', 'tokens', 1, by)).rejects.toThrow('a has only 0 tokens');
    expect(await shop.actionsOf('a')).toEqual([]);
  });

  test('doctor and reconcile answer as their commands do', async () => {
    expect(await shop.paidonce.support.doctor()).toContainEqual(
      expect.objectContaining({ name: 'database', status: 'ok' }),
    );
    await expect(shop.paidonce.support.reconcile({ since: '2099-01-01' })).rejects.toMatchObject({ field: 'since' });
  });
});
