import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatMoney, fromMajorUnits, isCurrency, toMajorUnits } from '../../src/platform/values/money.js';

test.each([
  [1999, 'usd', '19.99', '$19.99'],
  [-5, 'USD', '-0.05', '-$0.05'],
  [-0, 'usd', '0.00', '$0.00'],
  [1000, 'jpy', '1000', '¥1,000'],
  [12340, 'kwd', '12.340', 'KWD 12.340'],
  [500, 'isk', '5.00', 'ISK 5'],
  [50000, 'ugx', '500.00', 'UGX 500'],
  [150050, 'huf', '1500.50', 'HUF 1,500.50'],
  [150000, 'cop', '1500.00', 'COP 1,500.00'],
  [150, 'usdc', '1.50', '1.50 USDC'],
  [Number.MAX_SAFE_INTEGER, 'usd', '90071992547409.91', '$90,071,992,547,409.91'],
])('%d %s is %s, shown as %s', (minor, currency, major, shown) => {
  expect(toMajorUnits(minor, currency)).toBe(major);
  expect(formatMoney(minor, currency).replace(/\s/g, ' ')).toBe(shown);
});

test('follows the locale', () => {
  expect(formatMoney(123456, 'eur', 'de-DE')).toBe('1.234,56\u00a0€');
});

test('loses no digit of any amount', async () => {
  const keepsDigits = fc.property(fc.maxSafeInteger(), fc.constantFrom('usd', 'jpy', 'bhd'), (minor, currency) => {
    expect(BigInt(toMajorUnits(minor, currency).replace('.', ''))).toBe(BigInt(minor));
  });
  await fc.assert(keepsDigits, { seed: 1 });
});

test('refuses an amount that is not in minor units', () => {
  expect(() => toMajorUnits(19.99, 'usd')).toThrow(/whole number of minor units/);
});

test('knows currency codes', () => {
  expect(['usd', 'EUR', 'jpy', 'xof'].every(isCurrency)).toBe(true);
  expect(['', 'us', 'usdd', 'abc', '$', 'uſd'].some(isCurrency)).toBe(false);
});

test.each([
  ['19.99', 'usd', 1999],
  [' 19,9 ', 'eur', 1990],
  ['500', 'jpy', 500],
  ['1.5', 'kwd', 1500],
  ['1,000', 'usd', null],
  ['5.0', 'jpy', null],
  ['-5', 'usd', null],
  ['1e3', 'usd', null],
  ['$5', 'usd', null],
])('%j typed in %s is %j minor units', (text, currency, minor) => {
  expect(fromMajorUnits(text, currency)).toBe(minor);
});
