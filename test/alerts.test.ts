import { describe, test } from 'vitest';
import { Engine } from '../src/engine.js';
import { raiseAlert } from '../src/ledger/alerts/alert-table.js';
import { deliverAlerts, tidyAlerts } from '../src/ledger/alerts/deliver.js';
import type { Finding } from '../src/ledger/findings/finding.js';
import { raiseFindings } from '../src/ledger/findings/finding-table.js';
import { eventOf } from './support/purchases.js';
import { alertReceiver } from './support/reconcile.js';
import { testShop } from './support/shop.js';

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** An API with no worker, and a way to act as another process on its database. */
async function apiAlone(test, { config = {}, timing = {}, channels = true } = {}) {
  const receiver = await alertReceiver();
  const shop = await testShop(config, { worker: false, timing, env: channels ? receiver.env : {} });
  const others: Engine[] = [];
  test.onTestFinished(async () => {
    await Promise.all(others.map((other) => other.close()));
    await shop.stop();
    receiver.close();
  });
  const context = shop.engine;
  const anotherProcess = () => {
    others.push(new Engine(context.config, { env: { ...shop.env, ...receiver.env }, logger: SILENT }));
    return others.at(-1);
  };
  return { shop, receiver, context, anotherProcess };
}

const finding = (subject: string, more: Partial<Finding> = {}): Finding => ({
  ...{ kind: 'unknown_line', subject, detail: `About ${subject}.`, urgency: 'alert', stripeIds: [subject] },
  ...{ orderId: null, accountId: null, amount: null, currency: null, ...more },
});

describe.concurrent('alerts', () => {
  test('a thousand findings are one message and one page, from however many processes', async (test) => {
    const { expect } = test;
    const { shop, receiver, context, anotherProcess } = await apiAlone(test);
    const thousand = Array.from({ length: 1000 }, (_, n) =>
      finding(`pi_${n}`, { kind: 'paid_not_fulfilled', urgency: 'page' }),
    );
    const hostile = finding('cs_1', { detail: '<!channel> & order ann@example.com\nof <https://example.com|us>' });
    const findings = [...thousand, hostile, finding('cs_old', { urgency: 'quiet' })];
    const processes = [context, anotherProcess(), anotherProcess()];
    for (const _night of [1, 2]) {
      await raiseFindings(context.db, context.log, findings);
      await Promise.all(processes.map((each) => deliverAlerts(each, 0)));
    }

    expect(receiver.slack).toEqual([expect.stringContaining('paid_not_fulfilled: and 997 more, 1000 in all')]);
    expect(receiver.slack[0]).toContain('&lt;!channel&gt; &amp; order [address] of &lt;https');
    expect(receiver.slack[0]).not.toContain('cs_old');
    expect(receiver.pager).toMatchObject([{ event_action: 'trigger', routing_key: 'routing-key' }]);
    expect(JSON.stringify(receiver.pager)).not.toContain('unknown_line');

    await tidyAlerts(context);
    await deliverAlerts(context);
    expect(receiver.pager).toHaveLength(1);
    await shop.query(`update paidonce.findings set closed_at = now() where urgency = 'page'`);
    await tidyAlerts(context);
    await deliverAlerts(context);
    expect(receiver.pager[1]).toMatchObject({ event_action: 'resolve', dedup_key: receiver.pager[0].dedup_key });
  });

  test('a further stuck buyer opens another incident, and all are resolved, that of 0.1.0 too', async (test) => {
    const { shop, receiver, context } = await apiAlone(test);
    await shop.query(`insert into paidonce.checkpoints values ('alert:paged', now())`);
    for (const subject of ['pi_1', 'pi_2']) {
      await raiseFindings(context.db, context.log, [finding(subject, { urgency: 'page' })]);
      await deliverAlerts(context, 0);
    }
    await shop.query('update paidonce.findings set closed_at = now()');
    await tidyAlerts(context);
    await deliverAlerts(context);

    const keysOf = (action: string) =>
      receiver.pager.filter((each) => each.event_action === action).map((each) => each.dedup_key);
    test.expect(new Set(keysOf('trigger')).size).toBe(2);
    test.expect(keysOf('resolve')).toEqual([`paidonce-${await context.deployment.id()}`, ...keysOf('trigger')]);
  });

  test('news is gathered, and outlasts both an outage and a refusal', async (test) => {
    const { receiver, context } = await apiAlone(test, { timing: { alertEveryMs: 50, alertQuietMs: 50 } });
    receiver.status = 503;
    await raiseAlert(context.db, context.log, { key: 'a', kind: 'chargeback', message: 'First.' });
    await test.expect.poll(() => receiver.refused).toBeGreaterThan(0);
    receiver.status = 404;
    const { refused } = receiver;
    await test.expect.poll(() => receiver.refused).toBeGreaterThan(refused);
    receiver.status = 200;
    await test.expect.poll(() => receiver.slack).toEqual([test.expect.stringContaining('chargeback: First.')]);
  });

  test('findings wait for quiet and for the threshold, but a page or a bounced refund does not', async (test) => {
    const { receiver, context } = await apiAlone(test, {
      config: { alerts: { threshold: 3 } },
      timing: { alertEveryMs: 600_000 },
    });
    await raiseFindings(context.db, context.log, [
      finding('cs_1'),
      finding('re_1', { kind: 'refund_bounced' }),
      finding('pi_1', { urgency: 'page' }),
    ]);
    await deliverAlerts(context, 60_000);
    test.expect(receiver.slack).toEqual([]);
    await deliverAlerts(context, 0);
    await raiseFindings(context.db, context.log, [finding('cs_2')]);
    await deliverAlerts(context, 0);
    test.expect(receiver.slack.map((text) => text.match(/\w\w_\d/g))).toEqual([
      ['pi_1', 're_1'],
      ['cs_1', 'cs_2'],
    ]);
  });

  test('news is held while a run is at work, so that all its findings are one message', async (test) => {
    const { shop, receiver, context } = await apiAlone(test);
    await shop.query(
      `insert into paidonce.runs (id, plan, place, touched_at) values ('r', '{}', '{}', now() - interval '15 s')`,
    );
    await raiseFindings(context.db, context.log, [finding('cs_1')]);
    await shop.query(`update paidonce.findings set opened_at = now() - interval '15 s'`);
    await deliverAlerts(context);
    test.expect(receiver.slack).toEqual([]);
    await shop.query('update paidonce.runs set finished_at = now()');
    await deliverAlerts(context);
    test.expect(receiver.slack).toHaveLength(1);
  });

  test('with no channel they are logged, and a channel set later gets only the latest', async (test) => {
    const { shop, receiver, context, anotherProcess } = await apiAlone(test, { channels: false });
    await raiseAlert(context.db, context.log, { key: 'old', kind: 'chargeback', message: 'Last month.' });
    await deliverAlerts(context, 0);
    await shop.query(`update paidonce.alert_messages set created_at = now() - interval '30 days'`);
    await raiseAlert(context.db, context.log, { key: 'new', kind: 'chargeback', message: 'Just now.' });
    await deliverAlerts(context, 0);
    test
      .expect(shop.logs.filter((line) => line.alert).map((line) => line.message))
      .toEqual(['Last month.', 'Just now.']);

    await deliverAlerts(anotherProcess());
    test.expect(receiver.slack).toEqual([test.expect.stringContaining('Just now.')]);
  });

  test('the API reports a dead worker, and pages only for a buyer who paid', async (test) => {
    const { expect } = test;
    const { shop, receiver } = await apiAlone(test, { timing: { alertEveryMs: 50 } });
    const age = () => shop.query(`update paidonce.stripe_events set received_at = now() - interval '11 minutes'`);
    const debit = shop.stripe.buy({ price: 'price_pro', bankDebit: true });
    const expiries = Array.from({ length: 100 }, () => shop.stripe.expireCheckout(shop.stripe.openCheckout()));
    await shop.stripe.deliver([debit, expiries], { parallel: true });
    await age();
    await expect.poll(() => receiver.slack.join()).toMatch(/backlog: .*event_stuck: .*No worker is running/s);
    expect(receiver.pager).toEqual([]);

    await shop.stripe.deliver(
      shop.stripe.buy({ price: 'price_pro', account: 'waiting@example.com', metadata: { payment_status: 'unpaid' } }),
    );
    await age();
    await expect
      .poll(() => receiver.pager)
      .toMatchObject([{ payload: { summary: expect.stringContaining('no access after 10 minutes: 1,') } }]);
    expect((await shop.query('select kind from paidonce.alerts order by 1')).map((row) => row.kind)).toEqual([
      'backlog',
      'buyer_waiting',
      'event_stuck',
    ]);
  });

  test('a function that runs only while it has a request still reports a dead worker', async (test) => {
    const { shop, receiver } = await apiAlone(test, { timing: { alertEveryMs: 600_000 } });
    await shop.stripe.deliver(shop.stripe.buy({ price: 'price_pro' }));
    await shop.query(`update paidonce.stripe_events set received_at = now() - interval '11 minutes'`);
    const { handler } = shop.paidonce;
    const post = async () => {
      const body = JSON.stringify(eventOf(shop.stripe.buy()));

      const headers = { 'stripe-signature': shop.stripe.sign(body) };
      return (await handler(new Request('http://shop/hook', { method: 'POST', headers, body }))).status;
    };

    test.expect(await post()).toBe(204);
    await test.expect.poll(() => receiver.pager).toHaveLength(1);
    await test.expect.poll(() => receiver.slack.join()).toContain('No worker is running');

    await raiseAlert(shop.engine.db, SILENT, { key: 'later', kind: 'chargeback', message: 'Within the minute.' });
    test.expect([await post(), receiver.slack.length]).toEqual([204, 1]);
  });
});
