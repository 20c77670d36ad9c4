import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type TestShop, testShop } from './support/shop.js';

const SEED = { seed: 20_270_102 };
const ORDER = { accountId: 'a', email: 'a@example.com', amount: 900, currency: 'usd', items: [{ key: 'price_pro' }] };
const CARD = { customer: 'cus_1', paymentMethod: 'pm_1', capture: 'manual' };
const ROUTES = [
  ...['POST /api/stripe/webhook', 'POST /api/stripe/webhook/:id', 'GET /success?session_id=:id', 'GET /:id'],
  ...['GET /healthz?:id', 'GET /readyz?:id', 'GET /metrics?:id', 'GET /api/accounts/:id/entitlements'],
  ...['PUT /api/orders/:id', 'GET /api/orders/:id', 'DELETE /api/orders/:id'],
  ...['payment-intent', 'charge', 'capture', 'cancel'].map((action) => `POST /api/orders/:id/${action}`),
];

let shop: TestShop;
beforeAll(async () => {
  shop = await testShop({}, { worker: false });
  await shop.paidonce.orders.put('known', ORDER);
});
afterAll(() => shop.stop());

const nested = (open: string, close: string, depth: number) => `${open.repeat(depth)}1${close.repeat(depth)}`;
const oddText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: 'binary-ascii' }),
  fc.constantFrom(
    '',
    ' ',
    '\0',
    '\ud800',
    'a\udfffb',
    '\\u0000',
    '__proto__',
    'constructor',
    "'; --",
    '<script>',
    '$1',
  ),
  fc.constantFrom('x'.repeat(255), '🙂'.repeat(127), 'x'.repeat(3000), `a@${'b.'.repeat(2000)}`),
);
const oddValue = fc.oneof(oddText, fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(-1, 0.5, 1e308, 2 ** 53, [[]], null));
const oddId = fc.oneof(
  { weight: 3, arbitrary: fc.constant('known') },
  oddText.map((id) => encodeURIComponent(id.toWellFormed())),
  fc.constantFrom('%', '%00', '%ff', '%ed%a0%80', '..', '%2e%2e%2f', 'a/b', '%20'),
);
const oddBody = fc.oneof(
  oddText,
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  oddValue.map((value) => JSON.stringify(value)),
  fc.constantFrom(nested('[', ']', 100_000), nested('{"a":', '}', 30_000), `{"metadata":${nested('[', ']', 50_000)}}`),
  fc.constantFrom(JSON.stringify(ORDER).slice(0, -1), `[${'0,'.repeat(200_000)}0]`, '{"__proto__":{"amount":1}}'),
);
const headerText = fc.string({
  unit: fc.integer({ min: 32, max: 255 }).map((code) => String.fromCharCode(code === 127 ? 9 : code)),
});
const header = (...likely: string[]) => fc.oneof(headerText, fc.constantFrom(...likely));
const oddHeaders = fc.record(
  {
    'content-type': header('application/json; charset=utf-16', 'application/json; charset=x', 'text/plain', ';;='),
    'content-encoding': header('gzip', 'br', 'deflate', 'identity'),
    'stripe-signature': header('t=,v1=', `t=1,v1=${'é'.repeat(64)}`, 't=1,v1=00,secret=*', 'v1=0,'.repeat(1000)),
    accept: header('application/json', '*/*;q=', '/'),
    authorization: header('Bearer', 'Bearer  é'),
  },
  { requiredKeys: [] },
);

/** The valid value with one of these fields, at any depth, set to something odd. */
function spoiled(valid: object, fields: string[]) {
  return fc.tuple(fc.constantFrom(...fields), oddValue).map(([field, value]) => {
    const copy = structuredClone(valid);
    const path = field.split('.');
    const last = path.pop();
    path.reduce((part, key) => (part[key] ??= {}), copy)[last] = value;
    return JSON.stringify(copy);
  });
}

/** Sends the request as it is, which `fetch` would not, and checks what holds for every reply. */
async function send(route: string, id: string, body: string | Buffer, extraHeaders = {}) {
  const [method, path] = route.replace(':id', () => id).split(' ');
  const authorization = `Bearer ${shop.env.PAIDONCE_API_TOKEN}`;
  const headers = { authorization, 'content-length': Buffer.byteLength(body), ...extraHeaders };
  const { status, reply } = await new Promise<{ status: number; reply: string }>((resolve, reject) => {
    request(shop.url, { method, path, headers, signal: AbortSignal.timeout(10_000) }, (response) =>
      resolve(text(response).then((reply) => ({ status: response.statusCode, reply }))),
    )
      .on('error', reject)
      .end(body);
  });
  expect(status, reply).toBeLessThan(500);
  expect(reply).not.toMatch(/node_modules|\.[jt]s:\d+|\bundefined\)/);
  if (status < 400 || path.startsWith('/success')) return { status };
  const { error } = JSON.parse(reply);
  expect(error).toMatchObject({
    code: expect.stringMatching(/^[a-z_]+$/),
    message: expect.stringMatching(/^.{10,800}$/s),
  });
  return { status, field: error.field };
}

test('malformed ids, headers and bodies get a clear answer from every route', async () => {
  const headers = fc.oneof(fc.constant({}), oddHeaders);
  const property = fc.property(fc.constantFrom(...ROUTES), oddId, oddBody, headers, async (route, ...rest) => {
    const { status } = await send(route, ...rest);
    if (/webhook|PUT|DELETE|charge|capture|cancel/.test(route)) expect(status).toBeGreaterThanOrEqual(400);
  });
  await fc.assert(property, { ...SEED, numRuns: 600 });
});

test('an order with one odd field is stored as it was sent, or refused by the name of a field', async () => {
  const fields = [...Object.keys(ORDER), 'items.0', 'items.0.key', 'items.0.quantity', 'items.0.description'];
  const bodies = spoiled(ORDER, [...fields, 'metadata', 'metadata.note', 'extra']);
  const property = fc.property(bodies, async (body) => {
    const { status, field } = await send('PUT /api/orders/:id', 'spoiled', body);
    if (status !== 200) return void expect([status, typeof field]).toEqual([400, 'string']);
    const { accountId, amount } = JSON.parse(body);
    expect(await shop.paidonce.orders.get('spoiled')).toMatchObject({ accountId: accountId.trim(), amount });
  });
  await fc.assert(property, { ...SEED, numRuns: 300 });
});

test('odd terms of a payment never reach a 5xx', async () => {
  const { paymentMethod: _, ...terms } = CARD;
  const property = fc.property(
    spoiled(terms, Object.keys(terms)),
    spoiled(CARD, Object.keys(CARD)),
    async (intent, charge) => {
      await send('POST /api/orders/:id/payment-intent', 'known', intent);
      await send('POST /api/orders/:id/charge', 'known', charge);
    },
  );
  await fc.assert(property, { ...SEED, numRuns: 80 });
});

test('a signed body of any shape is recorded or refused', async () => {
  const event = shop.stripe
    .buy({ price: 'price_pro' })
    .events.find(({ type }) => type === 'checkout.session.completed');
  const ofObject = ['id', 'customer', 'payment_intent', 'client_reference_id', 'customer_details.email', 'metadata'];
  const ofMetadata = ['metadata.account_id', 'metadata.paidonce_order'];
  const fields = ['id', 'type', 'created', 'api_version', 'account', 'livemode', 'object', 'data', 'data.object'];
  const deep = JSON.stringify(event).replace('"data":{', `"data":{"deep":${nested('[', ']', 200_000)},`);
  const spoilt = spoiled(event, [...fields, ...[...ofObject, ...ofMetadata].map((field) => `data.object.${field}`)]);
  let sent = 0;
  const property = fc.property(fc.oneof({ weight: 4, arbitrary: spoilt }, oddBody), async (odd) => {
    const body = typeof odd === 'string' ? odd.replace(event.id, `evt_${sent++}`) : odd;
    const { status } = await send('POST /api/stripe/webhook', '', body, { 'stripe-signature': shop.stripe.sign(body) });
    expect([204, 400]).toContain(status);
  });
  await fc.assert(property, { ...SEED, numRuns: 300, examples: [[deep]] });
  expect((await fetch(`${shop.url}/readyz`)).status).toBe(200);
});
