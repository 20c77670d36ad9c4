import { readFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { createMailer } from '../../src/platform/mail/mailer.js';
import { standIn } from './stand-in.js';

const content = { subject: 'Receipt', text: 'Paid', html: '<p>Paid</p>' };
const sendWith = (send, to = 'buyer@example.org', signal = new AbortController().signal) =>
  createMailer({ url: undefined, from: undefined }, send).send(
    { to, kind: 'receipt', messageId: 'm1', content },
    signal,
  );
const throwing = (fields) => () => Promise.reject(Object.assign(new Error('refused'), fields));

test.each([
  ['nothing', () => {}],
  ["Resend's success", () => ({ data: { id: '1' }, error: null })],
  ['an ok Response', () => Response.json({ id: '1' })],
])('a send that gives %s went through', async (_what, send) => {
  await expect(sendWith(send)).resolves.toBeUndefined();
});

test.each([
  ["Resend's { error }", () => ({ data: null, error: { statusCode: 403, message: 'refused' } }), 'needs_person'],
  ['a Response of 503', () => new Response('refused', { status: 503 }), 'transient'],
  ['a Response of 422', () => new Response('refused', { status: 422 }), 'busy_recipient'],
  ["another library's Response", () => ({ ok: false, status: 500, body: [Buffer.from('refused')] }), 'transient'],
  ["Postmark's 401", throwing({ statusCode: 401 }), 'needs_person'],
  ["AWS's 429", throwing({ $metadata: { httpStatusCode: 429 } }), 'transient'],
  ['a string', () => Promise.reject('refused'), 'transient'],
])('%s is a failure, and is sorted by its status', async (_what, send, kind) => {
  await expect(sendWith(send)).rejects.toMatchObject({ kind, message: expect.stringMatching(/mail.send.*refused/) });
});

test('it is never called with several addresses, or after its time is up', async () => {
  const calls = [];
  const send = (message) => calls.push(message);

  await expect(sendWith(send, 'a@example.org, b@example.org')).rejects.toMatchObject({ kind: 'unknown_recipient' });
  await expect(sendWith(send, undefined, AbortSignal.abort())).rejects.toMatchObject({ kind: 'transient' });
  expect(calls).toEqual([]);
});

test("the mail page's example passes the key on, and a refusal is not taken for a send", async () => {
  const posts = [];
  const url = await standIn(async (request, response) => {
    posts.push({ key: request.headers['idempotency-key'], ...(await json(request)) });
    response.writeHead(posts.length === 1 ? 429 : 200).end('{}');
  });
  const example = /```js\n(.*?)```/s.exec(readFileSync('docs/mail.md', 'utf8'))[1];
  const local = example.replace(/https:[^']+/, url).replace('export const mail =', 'return');
  const { send } = new Function('process', local)({ env: { RESEND_API_KEY: 'stand-in' } });

  await expect(sendWith(send)).rejects.toMatchObject({ kind: 'transient' });
  await sendWith(send);
  expect(posts).toMatchObject(Array(2).fill({ key: 'm1', to: 'buyer@example.org', ...content }));
});
