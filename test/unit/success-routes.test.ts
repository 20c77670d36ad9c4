import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import { expect, test, vi } from 'vitest';
import { asMiddleware } from '../../src/api/express-adapter.js';
import { successPage } from '../../src/api/success-page.js';
import { VIEWS } from '../../src/api/success-rules.js';
import { standIn } from './stand-in.js';

/** `read` gives a state, or an outcome with the buyer's details beside it. */
async function shop(read, options = {}) {
  const readNews = async (id) => {
    const found = await read(id);
    const { buyer = null, ...outcome } = typeof found === 'string' ? { state: found } : found;
    return { outcome, buyer };
  };
  const app = express().set('query parser', false);
  const origin = await standIn(app.get('/billing/success', asMiddleware(successPage({ readNews, ...options }))));
  return (query = '', init = {}, id = 'cs_test_1') =>
    fetch(`${origin}/billing/success?session_id=${encodeURIComponent(id)}${query}`, { redirect: 'manual', ...init });
}

const textOf = async (reply) => (await reply).text();
const CONFIRMING = '{"state":"confirming"}';

test.each([
  [{ state: 'confirming' }, 'Confirming your payment'],
  [{ state: 'paid' }, 'Payment confirmed'],
  [{ state: 'processing' }, 'Waiting for your bank'],
  [{ state: 'failed' }, 'Your payment did not go through'],
  [{ state: 'saved' }, 'Your payment method is saved'],
  [{ state: 'failed', reason: 'refunded' }, 'This payment was refunded'],
  [{ state: 'confirming', reason: 'duplicate' }, 'This order was already paid'],
])('shows %j as a page and as JSON', async (outcome, heading) => {
  const get = await shop(async (id) => id === 'cs_test_1' && outcome);
  const page = await textOf(get());
  expect(page).toContain(`<h1>${heading}</h1>`);
  expect(page.includes('http-equiv="refresh"')).toBe(heading === 'Confirming your payment');
  expect(await (await get('&format=json')).json()).toEqual(outcome);
  expect(await (await get('', { headers: { accept: 'application/json' } })).json()).toEqual(outcome);
});

test('whatever has happened, the page has ended after a minute, with a way on', async () => {
  const get = await shop(async (reason) => ({ state: 'confirming', reason }), {
    brand: { url: 'https://shop.example' },
  });
  for (const view of Object.keys(VIEWS).filter((name) => name !== 'confirming' && name !== 'slow')) {
    const page = await textOf(get('&waited=60', {}, view));
    expect(page, view).toContain('<a href="https://shop.example/">Back to the shop</a>');
    expect(page, view).not.toContain('<script');
  }
});

test('is not stored, sends no referrer and allows only its own code', async () => {
  const { headers } = await (await shop(async () => 'paid'))();
  expect(Object.fromEntries(headers)).toMatchObject({ 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' });
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'sha256-(?!.*unsafe)/);
});

test("keeps a strange id, the brand and the shop's messages as text, and does not look the id up", async () => {
  const read = vi.fn();
  const nasty = '"><img src=x>';
  const brand = { name: nasty, color: nasty, logoUrl: nasty, url: nasty, supportEmail: nasty };
  const get = await shop(read, { brand, mail: { messages: { en: { 'page.back': nasty, contact: nasty } } } });
  expect(await textOf(get('', {}, nasty))).toContain('<h1>Confirming');
  expect((await textOf(get('', {}, nasty))) + (await textOf(get('&waited=60', {}, nasty)))).not.toContain('<img');
  expect(read).not.toHaveBeenCalled();
  expect((await get('', {}, '')).status).toBe(400);
});

test('without JavaScript, its own reloads lead to the calm message, and then to an end', async () => {
  const get = await shop(async (id) => ({
    state: 'confirming',
    ...(id === 'declined' && { reason: 'attempt_declined' }),
  }));
  expect(await textOf(get('&waited=8'))).toContain('url=?session_id=cs_test_1&amp;waited=10"');
  expect(await textOf(get('&waited=16'))).toContain('<h1>Still confirming');
  expect(await textOf(get('&waited=60'))).toMatch(/<h1>We cannot confirm[\s\S]*"\?session_id=cs_test_1">Check again/);
  expect(await textOf(get('', {}, 'declined'))).toContain('<h1>Confirming');
  expect(await textOf(get('&waited=16', {}, 'declined'))).toContain('<h1>We have not received a payment');
});

test('sends the buyer onward only when all is done', async () => {
  const get = await shop(async (id) => id, { successUrl: '/konto/übersicht' });
  expect((await get('', {}, 'paid')).headers.get('location')).toBe('/konto/%C3%BCbersicht');
  for (const state of ['confirming', 'processing', 'failed']) expect((await get('', {}, state)).status).toBe(200);
});

test.each([
  ['a fixed tag leaves the words English', 'de-DE', 'de', 'en'],
  ["'auto' takes Stripe's language", 'auto', 'ja', 'ja'],
  ["'auto' takes the browser's first known one where Stripe has none", 'auto', null, 'fr-CH'],
  ['a function is asked about the buyer', ({ accountId }) => accountId === 'u1' && 'es', 'ja', 'es'],
  ['a function that fails does not stop the page', () => Promise.reject(new Error('down')), 'pt-BR', 'pt-BR'],
])('%s', async (_name, locale, stripeLocale, language) => {
  const buyer = { accountId: 'u1', email: null, locale: stripeLocale };
  const get = await shop(async () => ({ state: 'paid', buyer }), { mail: { locale } });
  const page = await textOf(get('', { headers: { 'accept-language': 'it, fr-CH;q=0.9, *;q=0.1' } }));
  expect(page).toContain(`<html lang="${language}">`);
  expect(page.includes('Payment confirmed')).toBe(language === 'en');
});

test('a long poll lasts through a failed read until the state changes', async () => {
  const read = vi.fn(async () => 'paid');
  read.mockResolvedValueOnce('confirming').mockRejectedValueOnce(new Error('down'));
  expect(await textOf((await shop(read))('&format=json&wait=1'))).toBe('{"state":"paid"}');
  expect(read).toHaveBeenCalledTimes(3);
});

test('a long poll stops reading when the client goes', async () => {
  const read = vi.fn(async () => 'confirming');
  const leave = new AbortController();
  const poll = (await shop(read))('&format=json&wait=1', { signal: leave.signal }).catch(() => {});
  await expect.poll(() => read.mock.calls.length).toBeGreaterThan(1);
  leave.abort();
  await poll;
  const readsAtLeaving = read.mock.calls.length;
  // That nothing more happens can only be seen by letting time pass.
  await sleep(500);
  expect(read.mock.calls.length).toBeLessThanOrEqual(readsAtLeaving + 1);
});

test('holds a limited number of polls', async () => {
  const get = await shop(async () => 'confirming', { maxHeldPolls: 50 });
  const answered = [];
  for (let count = 0; count < 52; count++) {
    textOf(get('&format=json&wait=1')).then(
      (body) => answered.push(body),
      () => {},
    );
  }
  await expect.poll(() => answered).toEqual([CONFIRMING, CONFIRMING]);
});

test.each([
  ['fails', () => Promise.reject(new Error('database password'))],
  ['hangs', () => new Promise(() => {})],
])('says confirming when the read %s', async (_name, read) => {
  expect(await textOf((await shop(read))('&format=json'))).toBe(CONFIRMING);
});
