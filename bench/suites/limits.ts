import { randomInt } from 'node:crypto';
import { type Cost, temporalCost } from '../measures/actions.js';
import { checkFulfilled, newBuyer, PRO, receiptsFor, type Sale, saleOf } from '../measures/sales.js';
import { renewals, type Subscriber } from '../measures/subscribers.js';
import { fulfil, fulfilPurchases } from '../measures/throughput.js';
import { atLeast, atMost, figure, median, type Row, ratioOf, spread, table, valuesOf } from '../support/figures.js';
import { sendAll } from '../support/sender.js';
import { halt, launch, type Shop, settled } from '../support/shop.js';
import { alone, alternate, type Bench, defineSuite } from '../support/suite.js';
import { PAIDONCE, type System, TEXTBOOK } from '../support/systems.js';
import { memoryMb } from '../support/usage.js';
import { timed } from '../support/waiting.js';

/** Stripe's limits in live mode. */
const LIMITS = { inAll: 100, perEndpoint: 25 };
/** Stripe publishes no latency. The time for each row of a list is a guess. */
const LATENCY = { callMs: 150, rowMs: 8 };
/** Buyers take up to this long from opening their Checkout to paying. */
const OPENED_WITHIN_SECONDS = 180;
const WARM_UP = 100;

export const LIMIT_SIZES = { burst: 800, earlier: 800, renewals: 500 };

export interface Burst extends Cost {
  perSecond: number;
  reads: number;
  rateLimited: number;
  mb: number;
}
export type Bursts = Record<'purchases' | 'renewals', Record<'paidonce' | 'textbook', Burst[]>>;

export const limits = defineSuite({
  about: "bursts of purchases and renewals under Stripe's real rate limits, on default settings",
  sizes: LIMIT_SIZES,
  run: async (bench, sizes) => burstsTable(await measureBursts(bench, sizes)),
});

export async function measureBursts(bench: Bench, sizes: typeof LIMIT_SIZES): Promise<Bursts> {
  const both = (defaultRateLimit: boolean, measure: (shop: Shop) => Promise<Burst>): Promise<Bursts['purchases']> => {
    const turn = (system: System) => () => alone(bench, { system, defaultRateLimit }, measure);
    return alternate(bench, { paidonce: turn(PAIDONCE), textbook: turn(TEXTBOOK) });
  };
  return {
    purchases: await both(true, (shop) => launchDay(shop, sizes.burst, sizes.earlier)),
    // Signing up at the default rate limit would take minutes.
    renewals: await both(false, (shop) => firstOfTheMonth(shop, sizes.renewals)),
  };
}

/** The burst's Sessions were opened in no order, among others that have been paid and fulfilled already. */
async function launchDay(shop: Shop, count: number, earlier: number): Promise<Burst> {
  const { stripe } = shop;
  const buy = (): Sale => {
    const [buyer, created] = [newBuyer(), stripe.now().getTime() - 1000 * randomInt(OPENED_WITHIN_SECONDS)];
    const opened = stripe.openCheckout({ ...PRO, ...buyer, created: new Date(created) });
    return saleOf(shop, buyer, stripe.completeCheckout(opened, buyer).events);
  };
  const others = Array.from({ length: earlier }, buy);
  // The textbook build never meets them, since it lists nothing.
  await fulfil(shop, others.slice(0, shop.system === PAIDONCE ? undefined : WARM_UP));
  const sales = Array.from({ length: count }, buy);
  const burst = await underLimits(shop, sales);
  await checkFulfilled(shop, sales);
  return { ...burst, ...(await temporalCost(shop, sales)) };
}

/** The periods have begun an hour before, and now the payments come, in no order. */
async function firstOfTheMonth(shop: Shop, count: number): Promise<Burst> {
  const subscribers = Array.from({ length: count }, newBuyer).map((buyer): Subscriber => {
    const signUp = shop.stripe.subscribe({
      ...buyer,
      price: 'price_monthly',
      subscriptionMetadata: { account_id: buyer.account },
    });
    const ids = { customerId: signUp.customer.id, subscriptionId: signUp.subscription.id };
    return { ...saleOf(shop, buyer, signUp.events), ...ids };
  });
  await fulfil(shop, subscribers);
  await halt(shop);
  await launch(shop, { defaultRateLimit: true });
  await fulfilPurchases(shop, WARM_UP);
  const { starts, payments } = renewals(shop, subscribers);
  const shuffled = payments.map((sale) => ({ sale, place: Math.random() })).sort((a, b) => a.place - b.place);
  const burst = await underLimits(
    shop,
    shuffled.map(({ sale }) => sale),
    starts,
  );
  await checkFulfilled(shop, subscribers, 2);
  const whole = payments.map((sale, index) => ({ eventIds: [...sale.eventIds, ...(starts[index]?.eventIds ?? [])] }));
  return { ...burst, ...(await temporalCost(shop, whole)) };
}

/** The reads are those of both waves, and the time that of the last. */
async function underLimits(shop: Shop, sales: Sale[], before: Sale[] = []): Promise<Omit<Burst, keyof Cost>> {
  const { stripe } = shop;
  const send = (wave: Sale[]): Promise<unknown> =>
    sendAll(
      shop,
      wave.flatMap((sale) => sale.requests),
    );
  stripe.setRateLimit(LIMITS.inAll, { perEndpoint: LIMITS.perEndpoint });
  stripe.setLatency(LATENCY.callMs, { perRow: LATENCY.rowMs });
  stripe.resetCounters();
  await send(before);
  await settled(shop);
  const [ms] = await Promise.all([timed(() => receiptsFor(shop, sales)), send(sales)]);
  await settled(shop);
  const { reads, rateLimited } = stripe.counters;
  const mb = Math.max(...shop.programs.map(({ pid }) => memoryMb(pid, 'peak')));
  return { perSecond: (1000 * sales.length) / ms, reads: reads / sales.length, rateLimited, mb };
}

export function burstsTable({ purchases, renewals }: Bursts): string {
  const rows = (
    name: string,
    { paidonce, textbook }: Bursts['purchases'],
    goal: { lead: number; reads: number },
  ): Row[] => {
    const row = (label: string, field: keyof Burst, target: (ours: number) => string): Row => {
      const ours = valuesOf(paidonce, field);
      return [label, spread(ours), spread(valuesOf(textbook, field)), target(median(ours))];
    };
    const lead = ratioOf(paidonce, textbook, 'perSecond');
    return [
      row(`${name} a second`, 'perSecond', () => `${figure(lead)}x, ${atLeast(lead, goal.lead, 'x')}`),
      row('Stripe reads each', 'reads', (ours) => atMost(ours, goal.reads)),
      row('Workflows each', 'workflows', (ours) => atMost(ours, 1)),
      row('Billable Temporal actions each', 'actions', () => ''),
      row("Stripe's 429s", 'rateLimited', (ours) => atMost(ours, 0)),
      row('Peak memory, MB', 'mb', (ours) => atMost(ours, 500)),
    ];
  };
  return table(
    ["Under Stripe's limits", 'paidonce', TEXTBOOK.name, 'Target'],
    [...rows('Purchases', purchases, { lead: 3, reads: 0.25 }), ...rows('Renewals', renewals, { lead: 2, reads: 0.5 })],
  );
}
