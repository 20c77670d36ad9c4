import { expect, test } from 'vitest';
import { createMailer } from '../../src/platform/mail/mailer.js';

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
