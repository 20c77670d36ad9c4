import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { EVENT_TYPES } from '../src/ledger/routing.js';
import { checkAlerts } from '../src/ops/doctor/alert.js';
import { checkStripe } from '../src/ops/doctor/stripe.js';
import { freePort } from '../src/testing/services/index.js';
import { paidonce } from './support/operator.js';
import { alertReceiver } from './support/reconcile.js';
import { freshDatabase } from './support/services.js';
import { type TestShop, testShop } from './support/shop.js';

const catalog = { price_pro: { features: ['pro'] }, yearly: { features: ['pro'] }, prod_gym: { features: ['gym'] } };
let shop: TestShop;
beforeAll(async () => {
  shop = await testShop({ catalog });
  shop.stripe.addPrice({ price: 'price_pro' });
  shop.stripe.addPrice({ lookupKey: 'yearly', product: 'prod_gym' });
});
afterAll(() => shop.stop());

const doctor = (env: object, config: object, ...args: string[]) =>
  paidonce({ env: { ...shop.env, ...env } }, ['doctor', ...args], JSON.stringify(config));
const faults = (checks) =>
  Object.fromEntries(
    checks
      .filter((each) => each.status !== 'ok')
      .map((each) => [each.name, `${each.status}: ${each.detail} ${each.remedy}`]),
  );

test('a sound set-up passes every check, and nothing is written or sent', async () => {
  const { code, out } = await doctor({}, { catalog });

  expect(code).toBe(0);
  expect(
    out
      .match(/^\w+ +\w+/gm)
      .join()
      .replace(/ +/g, ' '),
  ).toBe(
    'ok config,ok database,ok ledger,ok temporal,ok worker,ok stripe,ok catalog,ok webhook,ok selling,ok clock,ok smtp,No check',
  );
  expect(shop.stripe.counters.writes).toBe(0);
  expect(shop.inbox.received()).toEqual([]);
});

test('faults are named together, each with its remedy', async () => {
  const env = { TEMPORAL_TASK_QUEUE: 'unpolled', SMTP_URL: `smtp://127.0.0.1:${await freePort()}` };
  const { code, json } = await doctor(env, { catalog: { ...catalog, price_typo: { features: [] } } }, '--json');

  expect(code).toBe(1);
  expect(faults(json().checks)).toEqual({
    worker: expect.stringMatching(/^fail: No worker polls unpolled.*paidonce serve/),
    catalog: expect.stringMatching(/^fail: .* for price_typo\./),
    smtp: expect.stringMatching(/^fail: .*SMTP_URL/),
  });
});

test('a faulty config hides neither missing migrations nor a refused key, which is not printed', async () => {
  const env = { DATABASE_URL: (await freshDatabase()).url, STRIPE_SECRET_KEY: 'sk_test_revoked12345678' };
  const { out } = await doctor(env, { catalog, graceDay: 3 });

  expect(out).toMatch(/FAIL +config +config: unknown field "graceDay"/);
  expect(out).toMatch(/FAIL +database .*paidonce migrate/);
  expect(out).toMatch(/FAIL +stripe key +Stripe refuses the key/);
  expect(out).not.toContain('revoked');
});

test('an unknown namespace is named', async () => {
  const { out } = await doctor({ TEMPORAL_NAMESPACE: 'absent' }, { catalog });

  expect(out).toMatch(/FAIL +temporal .*\n.*Create the namespace/);
});

test.for([
  [{ enabledEvents: EVENT_TYPES.filter((type) => type !== 'invoice.paid') }, /^fail: .* is not sent invoice.paid\./],
  [
    { enabledEvents: EVENT_TYPES.filter((type) => !/finalization_failed|^setup_intent/.test(type)) },
    /^fail: .* is not sent setup_intent.succeeded, invoice.finalization_failed\..*Add these event types/,
  ],
  [{ disabled: true }, /^fail: Disabled/],
  [{ path: '/api/stripe/webhook/eu-west' }, /^fail: .*Set STRIPE_WEBHOOK_SECRET_EU_WEST/],
  [{ path: '/elsewhere' }, /^warn: Stripe lists no endpoint/],
])('a wrongly registered endpoint is named (%#)', async ([{ path = '/api/stripe/webhook', ...endpoint }, expected]) => {
  shop.stripe.setEndpoint({ url: shop.url + path, ...endpoint });
  onTestFinished(() => shop.stripe.setEndpoint({ url: `${shop.url}/api/stripe/webhook` }));

  expect(faults(await checkStripe(shop.engine))).toEqual({
    'webhook endpoint': expect.stringMatching(expected),
  });
});

test("a clock that differs from Stripe's Date header is a fault", async () => {
  shop.stripe.advance({ seconds: 450 });

  expect(faults(await checkStripe(shop.engine)).clock).toMatch(/^fail: It is 4\d\d s behind/);
});

test("--endpoint passes paidonce's own route and fulfils nothing, and --bundle fails on a secret", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'paidonce-bundle-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'app.js'), `const key = "${shop.stripe.secretKey}";`);

  const { code, json, out } = await doctor(
    {},
    {},
    '--endpoint',
    `${shop.url}/api/stripe/webhook`,
    '--bundle',
    folder,
    '--json',
  );

  expect(code).toBe(1);
  expect(Object.keys(faults(json().checks))).toEqual(['client bundle']);
  expect(json().checks).toContainEqual(expect.objectContaining({ name: 'signed event', status: 'ok' }));
  expect(out).not.toContain(shop.stripe.secretKey);
  expect(await shop.query('select distinct status from paidonce.stripe_events')).toEqual([{ status: 'ignored' }]);

  const asLive = { ...shop.engine, settings: { ...shop.engine.settings, livemode: true } };
  expect(faults(await checkStripe(asLive))['stripe key']).toBeUndefined();
  await shop.stripe.deliver(shop.stripe.buy({ price: 'price_pro' }));
  expect(faults(await checkStripe(asLive))['stripe key']).toMatch(/^warn: It is a live key, but test events/);
});

test('a restricted key fails for each read that fulfilment needs', async () => {
  const stripe = createServer(({ url }, response) => {
    const refused = /setup_intents|prices|products|invoice_payments/.test(url);
    response.writeHead(refused ? 403 : 200).end(JSON.stringify(refused ? { error: {} } : { data: [] }));
  });
  const port = await freePort();
  stripe.listen(port, '127.0.0.1');
  onTestFinished(() => void stripe.close());
  const { out } = await doctor({ STRIPE_API_URL: `http://127.0.0.1:${port}` }, { catalog });
  expect(out).toContain('may not read setup_intents, prices, products, invoice_payments');
});

test('--alert sends a test to each channel, and fails where one refuses it or none is set', async () => {
  const receiver = await alertReceiver();
  onTestFinished(receiver.close);

  expect((await doctor(receiver.env, {}, '--alert')).code).toBe(0);
  expect(receiver.slack).toEqual([expect.stringContaining('test alert')]);
  expect(receiver.pager).toMatchObject([{ event_action: 'trigger', routing_key: 'routing-key' }]);

  receiver.status = 404;
  const refused = await checkAlerts({ slackWebhookUrl: receiver.env.SLACK_WEBHOOK_URL });
  expect(faults(refused)).toEqual({ slack: expect.stringMatching(/^fail: Slack refused.*SLACK_WEBHOOK_URL/) });
  expect(faults(await checkAlerts({}))).toEqual({ alerts: expect.stringMatching(/^fail: No channel/) });
});
