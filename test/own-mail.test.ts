import { afterAll, beforeAll, expect, test } from 'vitest';
import { type TestShop, testShop } from './support/shop.js';

let shop: TestShop;
const sent = [];
/** What the provider does with each mail to an address, in turn. After that it accepts. */
const answers = new Map();

beforeAll(async () => {
  const send = (message) => {
    sent.push(message);
    return answers.get(message.to)?.shift()?.(message);
  };
  const timing = { mailDeadlineMs: 400, mailLeaseMs: 1_000 };
  shop = await testShop({ mail: { send } }, { env: { SMTP_URL: '' }, timing });
});
afterAll(() => shop.stop());

async function buy(email, ...inTurn) {
  answers.set(email, inTurn);
  const purchase = shop.stripe.buy({ price: 'price_pro', email });
  await shop.deliver(purchase, { times: 2, shuffle: true });
  return { purchase, tries: sent.filter((message) => message.to === email) };
}

test('mail.send takes the place of SMTP, and gets each receipt once', async () => {
  const { tries } = await buy('ada@example.com');

  expect(tries).toEqual([
    {
      ...{ from: 'Shop <shop@example.com>', to: 'ada@example.com', kind: 'receipt', attachments: [] },
      subject: expect.stringContaining('receipt'),
      text: expect.stringContaining('$20.00'),
      html: expect.stringContaining('<html'),
      headers: { 'X-Paidonce-Mail': 'receipt', 'Auto-Submitted': 'auto-generated' },
      idempotencyKey: expect.stringMatching(/^paidonce-\w+$/),
      signal: expect.any(AbortSignal),
    },
  ]);
  expect(shop.inbox.received()).toEqual([]);
});

test('a send that throws or hangs is repeated with the same key and words, and onError gets what it threw', async () => {
  const outage = new Error('no route to bo@example.com');
  const { tries } = await buy(
    'bo@example.com',
    () => Promise.reject(outage),
    () => new Promise(() => {}),
  );

  expect(tries.map(({ signal }) => signal.aborted)).toEqual([false, true, false]);
  expect(new Set(tries.map(({ idempotencyKey, html }) => idempotencyKey + html)).size).toBe(1);
  expect(sent.filter((message) => message.idempotencyKey === tries[0].idempotencyKey)).toHaveLength(3);
  expect(shop.errors.find(({ error }) => error === outage)).toMatchObject({ kind: 'step', name: 'email', attempt: 0 });
  expect(JSON.stringify(shop.logs)).not.toContain('bo@example.com');
});

test('"no such recipient" gives the mail up, with a finding', async () => {
  const { purchase, tries } = await buy('gone@example.com', () => 'no_such_recipient');

  expect(tries).toHaveLength(1);
  expect(await shop.openFindings(purchase.paymentIntent.id)).toMatchObject([{ kind: 'mail_undeliverable' }]);
});
