/** What the pricing page shows, by lookup key. Offline, the simulated Stripe gets its prices from here too. */
export const PRICES = {
  pro_monthly: { name: 'Pro', amount: 1500, interval: 'month' },
  pack_20: { name: '20 headlines', amount: 500 },
} as const;

export function dollars(cents: number): string {
  return new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' }).format(cents / 100);
}
