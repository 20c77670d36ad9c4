import { expect, test } from 'vitest';
import { matchInvoice } from '../../src/billing/subscriptions/invoice-lines.js';
import { line } from './sample-mail-facts.js';

const COURSE = { features: ['course'] };

test.each([
  ['its own key', { price_1: COURSE, '*': { features: ['all'] } }, COURSE],
  ['a function that knows it', ({ priceId }) => (priceId === 'price_1' ? COURSE : null), COURSE],
  ["'*'", { '*': COURSE }, null],
  ['a function that matches everything', () => COURSE, null],
  ['a function that throws', () => Promise.reject(new Error('unknown price')), null],
])("a one-time item on a subscription's invoice, under %s", async (_name, catalog, entry) => {
  const lines = [{ ...line('Course', 500), priceId: 'price_1' }];
  expect(await matchInvoice({ catalog }, { lines, stripeAccount: null }, null, [])).toMatchObject([{ entry }]);
});
