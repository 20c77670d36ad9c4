import { context, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkEndpoint } from '../src/ops/doctor/endpoint.js';
import { createPaidonce } from '../src/web.js';
import { CATALOG, type TestShop, testShop } from './support/shop.js';

let shop: TestShop;
/** What the hook and `resolveAccount` do for each account. */
const inHook = new Map();
const inResolve = new Map();
const reported = [];
const silent = { debug() {}, info() {}, warn() {}, error() {} };

beforeAll(async () => {
  shop = await testShop({
    hooks: { orderPaid: ({ order }) => inHook.get(order.accountId)?.() },
    resolveAccount: ({ defaultAccountId }) => (inResolve.get(defaultAccountId) ?? (() => defaultAccountId))(),
    onError: (error, where) => {
      reported.push({ error, ...where });
      throw new Error('Sentry is down');
    },
  });
});
afterAll(() => shop.stop());

const buy = (account) => shop.stripe.buy({ price: 'price_pro', account, email: `${account}@example.com` });
const completed = ({ events }) => events.find((event) => event.type === 'checkout.session.completed');
const reportsOf = (purchase) => reported.filter(({ eventId }) => eventId === completed(purchase).id);

function failOnce(actions, account, failure) {
  actions.set(account, () => {
    actions.delete(account);
    return failure();
  });
}

describe('onError', () => {
  test("gets a hook's own error, and its own failure stops nothing", async () => {
    const error = new Error('no row for ada@example.com');
    failOnce(inHook, 'ada', () => Promise.reject(error));
    const purchase = buy('ada');
    await shop.deliver(purchase);

    expect(reportsOf(purchase)).toEqual([
      { error, kind: 'hook', name: 'orderPaid', eventId: completed(purchase).id, attempt: 1 },
    ]);
    expect(reportsOf(purchase)[0].error).toBe(error);
    expect(shop.logs.find(({ step }) => step === 'hook:orderPaid').stack).toMatch(/^at .*monitoring.test.ts:\d+/);
    expect(shop.logs).toContainEqual(expect.objectContaining({ cause: 'Sentry is down' }));
    expect(JSON.stringify(shop.logs)).not.toContain('ada@example.com');
  });

  test("gets what a step's first try threw as an Error, and is not told of a wait", async () => {
    failOnce(inResolve, 'bo', () => Promise.reject('lookup failed'));
    failOnce(inResolve, 'cy', () => null);
    const [failed, waited] = [buy('bo'), buy('cy')];
    await shop.deliver([failed, waited]);

    const error = new Error('lookup failed', { cause: 'lookup failed' });
    expect(reportsOf(failed)).toMatchObject([{ error, kind: 'step', name: 'charge', attempt: 0 }]);
    expect(reportsOf(waited)).toEqual([]);
  });

  test('gets the failure of a request and of a loop', async () => {
    const told = [];
    const onError = (error, { kind, name }) => told.push([kind, name, error.code]);
    const env = { ...shop.env, DATABASE_URL: `${shop.env.DATABASE_URL}_gone` };
    const paidonce = createPaidonce({ catalog: {}, onError }, { env, logger: silent, timing: { alertEveryMs: 10 } });
    onTestFinished(paidonce.close);

    expect((await paidonce.handler(signed(completed(buy('lost'))))).status).toBe(503);
    shop.stripe.drop();
    await expect.poll(() => told).toContainEqual(['loop', 'the watch for alerts', '3D000']);
    expect(told).toContainEqual(['request', 'webhook', '3D000']);
  });
});

function signed(event) {
  const body = JSON.stringify(event);
  const headers = { 'stripe-signature': shop.stripe.sign(body) };
  return new Request('https://shop.example/api/stripe/webhook', { method: 'POST', body, headers });
}

test("a hook's TypeError fails a test's delivery at its first try, with its stack", async () => {
  inHook.set('buggy', function readsNothing() {
    return undefined.name;
  });
  const purchase = buy('buggy');
  const failure = await shop.deliver(purchase).catch((error) => error);
  inHook.delete('buggy');

  expect(failure.message).toMatch(/^The orderPaid hook failed for evt_\w+: TypeError.*\n +at readsNothing /);
  expect(failure.cause).toBe(reportsOf(purchase)[0].error);
  await shop.settled();
});

test('doctor --endpoint raises no alert and counts no refused signature, while a late event does', async () => {
  const url = `${shop.url}/api/stripe/webhook`;
  const refusals = async () => (await shop.engine.metrics.signatureFailures.get()).values.map(({ value }) => value);
  for (const _run of [1, 2, 3]) {
    const checks = await checkEndpoint(url, shop.stripe.webhookSecret);
    expect(checks.filter(({ status }) => status !== 'ok')).toEqual([]);
  }
  expect(await refusals()).toEqual([0, 0, 0]);

  const body = JSON.stringify({ id: 'evt_late', metadata: { type: 'paidonce.doctor.probe' } });
  const headers = { 'stripe-signature': shop.stripe.sign(body, { timestamp: Math.floor(Date.now() / 1000) - 900 }) };
  await fetch(url, { method: 'POST', body, headers });
  await expect
    .poll(() => shop.query("select message from paidonce.alerts where kind in ('clock_skew', 'signature_failures')"))
    .toEqual([{ message: expect.stringMatching(/signed, but 90\d s ago/) }]);
});

describe('tracing', () => {
  const exporter = new InMemorySpanExporter();
  const tracer = () => trace.getTracer('app');
  const spans = () => exporter.getFinishedSpans();
  const ofEvent = (id) => spans().filter((span) => span.attributes['paidonce.event.id'] === id);
  const parentOf = (span) => spans().find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
  const tree = (some) => some.map((span) => `${parentOf(span)?.name} > ${span.name}`).sort();

  beforeAll(() => new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register());
  afterAll(() => {
    for (const api of [trace, context, propagation]) api.disable();
  });

  test("one trace runs from the app's request through the steps of another process, and into a hook", async () => {
    const web = createPaidonce({ catalog: CATALOG }, { env: shop.env, logger: silent });
    onTestFinished(web.close);
    failOnce(inHook, 'dee', () => {
      tracer().startSpan('crm').end();
      throw new URIError('Dee Smith is unknown');
    });
    const event = completed(buy('dee'));
    shop.stripe.drop();
    const request = await tracer().startActiveSpan('POST', (span) => web.handler(signed(event)).then(() => span));
    request.end();
    await shop.settled();

    const inTrace = () => spans().filter((span) => span.spanContext().traceId === request.spanContext().traceId);
    await expect
      .poll(() => tree(inTrace()))
      .toEqual([
        'POST > paidonce webhook',
        'paidonce hook:orderPaid > crm',
        'paidonce webhook > paidonce charge',
        'paidonce webhook > paidonce email',
        'paidonce webhook > paidonce entitlement',
        'paidonce webhook > paidonce hook:orderPaid',
        'paidonce webhook > paidonce hook:orderPaid',
        'undefined > POST',
      ]);
    expect(inTrace().filter((span) => span.status.code === SpanStatusCode.ERROR)).toMatchObject([
      { attributes: { 'error.type': 'URIError', 'paidonce.attempt': 1 } },
    ]);
    const exported = JSON.stringify(
      inTrace().map(({ name, attributes, events, status }) => [name, attributes, events, status]),
    );
    expect(exported.replaceAll(event.id, '')).not.toMatch(/dee|smith|@|whsec_|sk_test/i);
  });

  test('purchases that arrive together keep their own traces', async () => {
    const purchases = ['e1', 'e2', 'e3'].map(buy);
    await shop.deliver(purchases, { parallel: true });

    const traceIds = (purchase) => ofEvent(completed(purchase).id).map((span) => span.spanContext().traceId);
    // By name, since a step that times out on a busy machine has a second span.
    const spanNames = (purchase) => new Set(ofEvent(completed(purchase).id).map((span) => span.name));
    await expect.poll(() => purchases.map((purchase) => spanNames(purchase).size)).toEqual([5, 5, 5]);
    expect(purchases.map((purchase) => new Set(traceIds(purchase)).size)).toEqual([1, 1, 1]);
    expect(new Set(purchases.flatMap(traceIds)).size).toBe(3);
  });

  test('a job joins the trace of the call that set it, or else begins one at its first step', async () => {
    const { jobs, db } = shop.engine;
    const setJob = async (eventId) =>
      jobs.start(await jobs.record(db, [{ eventId, source: 'test', kind: 'idle', subject: null }]));
    const [asked, alone] = [await jobs.id('asked'), await jobs.id('alone')];
    await tracer().startActiveSpan('call', (span) => setJob(asked).then(() => span.end()));
    await setJob(alone);

    await expect
      .poll(() => [asked, alone].map((id) => tree(ofEvent(id))))
      .toEqual([
        ['call > paidonce charge', 'call > paidonce email', 'call > paidonce entitlement'],
        ['paidonce charge > paidonce email', 'paidonce charge > paidonce entitlement', 'undefined > paidonce charge'],
      ]);
  });
});
