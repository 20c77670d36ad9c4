import type { LineOptions } from '../../src/testing/simulator/index.js';

/** The prices that the app sells through paidonce's calls, which Stripe must therefore list beforehand. */
export const PRICES: LineOptions[] = [
  { price: 'price_ebook', amount: 1500 },
  { price: 'price_pack', amount: 1000 },
  { price: 'price_basic', amount: 1000, interval: 'month' },
  { price: 'price_team', amount: 4000, interval: 'month' },
];
