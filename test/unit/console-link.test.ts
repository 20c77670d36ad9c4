import { expect, test } from 'vitest';
import { consoleLink } from '../../src/testing/dev/console-link.js';

const ORIGIN = 'http://127.0.0.1:3000';

test("dev's link lets in only a browser on this machine that has its secret", () => {
  const { url, authorize } = consoleLink(ORIGIN);
  const ask = (address, headers = {}) =>
    authorize(new Request(address, { headers: { host: '127.0.0.1:3000', ...headers } }));
  const { headers } = ask(url);
  expect([headers.get('location'), headers.get('set-cookie')]).toEqual([
    '/console',
    expect.stringContaining('HttpOnly'),
  ]);
  const cookie = `other=1; ${headers.get('set-cookie').split(';')[0]}`;
  expect(ask(`${ORIGIN}/console`, { cookie })).toEqual({ name: 'developer', rights: 'money' });

  expect(ask(`${ORIGIN}/console`)).toBeFalsy();
  expect(ask(consoleLink(ORIGIN).url)).toBeFalsy();
  expect(ask(url, { cookie, host: 'tunnel.example' })).toBeFalsy();
  expect(ask(url, { cookie, 'x-forwarded-for': '203.0.113.9' })).toBeFalsy();
});
