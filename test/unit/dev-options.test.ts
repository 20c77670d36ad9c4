import { expect, test } from 'vitest';
import { forwardUrl } from '../../src/testing/dev/app.js';
import { givesAccess, pricesOf, simulatedConfig } from '../../src/testing/dev/catalog.js';

test("each catalog key gets a price, which is a plan where its name or the config's dev says so", () => {
  const keys = ['price_pro', 'pro_monthly', 'proYearly', 'monthlyish', 'team', 'prod_1', '*'];
  const catalog = Object.fromEntries(keys.map((key) => [key, { features: [] }]));
  const dev = { prices: { team: { amount: 900, interval: 'year', name: 'Team' } } };

  expect(pricesOf({ catalog, dev }, ['price_demo'])).toEqual([
    { price: 'price_demo', lookupKey: 'price_demo' },
    { price: 'price_pro', lookupKey: 'price_pro' },
    { lookupKey: 'pro_monthly', interval: 'month' },
    { lookupKey: 'proYearly', interval: 'year' },
    { lookupKey: 'monthlyish' },
    { lookupKey: 'team', amount: 900, interval: 'year', description: 'Team' },
    { product: 'prod_1' },
  ]);
});

test('scenarios buy credits where nothing gives a feature, and then expect no access', () => {
  const pack = { credits: { tokens: 5 } };
  const mixed = { catalog: { pack, pro: { features: ['pro'] } } };

  expect([{ catalog: { pack } }, mixed].map((config) => simulatedConfig(config).keys)).toEqual([['pack'], ['pro']]);
  expect(['pack', 'pro'].map((key) => givesAccess(mixed, key))).toEqual([false, true]);
});

test('--forward-to takes what `stripe listen` takes, and names anything else', () => {
  expect(forwardUrl('localhost:3000/api/hook').href).toBe('http://localhost:3000/api/hook');
  expect(forwardUrl('https://app.localhost/hook').href).toBe('https://app.localhost/hook');
  for (const given of ['', '/api/hook', 'ftp://localhost/hook', 'me:secret@localhost/hook'])
    expect(() => forwardUrl(given)).toThrow(/^--forward-to must be/);
});
