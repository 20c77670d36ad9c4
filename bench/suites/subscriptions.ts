import { setTimeout as sleep } from 'node:timers/promises';
import { msToAccess, watchingGrants } from '../measures/access.js';
import { temporalCost } from '../measures/actions.js';
import { checkFulfilled, purchases, receiptsFor, type Sale } from '../measures/sales.js';
import { renewals, signUps } from '../measures/subscribers.js';
import { fulfil } from '../measures/throughput.js';
import { atMost, type Row, table } from '../support/figures.js';
import { sendAll } from '../support/sender.js';
import { halt, launch, type Shop, settled } from '../support/shop.js';
import { alone, defineSuite, progress } from '../support/suite.js';
import { timed } from '../support/waiting.js';

const BUYER_EVERY_MS = 2_000;

export const subscriptions = defineSuite({
  about: 'what a sign-up and a renewal cost in workflows and Stripe reads',
  sizes: { subscribers: 50 },
  run: (bench, sizes) =>
    alone(bench, {}, async (shop) => {
      const inOrder = signUps(shop, sizes.subscribers);
      const reversed = signUps(shop, sizes.subscribers, (events) => events.toReversed());
      const rows = [
        await costRow(shop, "Sign-up, the Session's event last", [inOrder], { workflows: 2, reads: 6 }),
        await costRow(shop, 'Sign-up, events reversed', [reversed], { workflows: 3 }),
      ];
      const subscribers = [...inOrder, ...reversed];
      await checkFulfilled(shop, subscribers);
      const { starts, payments } = renewals(shop, subscribers);
      rows.push(await costRow(shop, 'Renewal', [starts, payments], { workflows: 1, reads: 2 }));
      await checkFulfilled(shop, subscribers, 2);
      return table(['On average', 'Events', 'Actions', 'Workflows', 'Target', 'Stripe reads', 'Target'], rows);
    }),
});

/** Sends events strictly in order, and lets each wave settle before the next. */
async function costRow(
  shop: Shop,
  name: string,
  waves: Sale[][],
  most: { workflows: number; reads?: number },
): Promise<Row> {
  shop.stripe.resetCounters();
  for (const wave of waves) {
    await sendAll(
      shop,
      wave.flatMap((sale) => sale.requests),
      { connections: 1 },
    );
    await settled(shop);
  }
  const [first = []] = waves;
  const sales = first.map((_sale, index) => ({ eventIds: waves.flatMap((wave) => wave[index]?.eventIds ?? []) }));
  const { workflows, actions } = await temporalCost(shop, sales);
  const reads = shop.stripe.counters.reads / sales.length;
  const events = sales.flatMap((sale) => sale.eventIds).length / sales.length;
  return [
    name,
    events,
    actions,
    workflows,
    atMost(workflows, most.workflows),
    reads,
    most.reads ? atMost(reads, most.reads) : '',
  ];
}

export const burst = defineSuite({
  about: '1,000 renewals at once at the default rate limit, with new buyers in the middle',
  sizes: { renewals: 1_000 },
  run: (bench, sizes) =>
    alone(bench, {}, async (shop) => {
      progress('signing up, with the rate limit raised');
      const subscribers = signUps(shop, sizes.renewals);
      await fulfil(shop, subscribers);
      await halt(shop);
      await launch(shop, { defaultRateLimit: true });
      progress('renewing');
      const { payments } = renewals(shop, subscribers);
      const requests = payments.flatMap((sale) => sale.requests);
      shop.stripe.resetCounters();
      const renewed = timed(() => Promise.all([receiptsFor(shop, subscribers), sendAll(shop, requests)]));
      const [ms, accessMs] = await Promise.all([renewed, buyMeanwhile(shop, renewed)]);
      await settled(shop);
      await checkFulfilled(shop, subscribers, 2);
      const [slowest, { rateLimited }] = [Math.max(...accessMs), shop.stripe.counters];
      return table(
        ['Burst of renewals', 'Result', 'Target'],
        [
          ['Seconds to the last receipt', ms / 1000],
          ['Billable Temporal actions a payment', (await temporalCost(shop, payments)).actions],
          ["Stripe's 429s", rateLimited, atMost(rateLimited, 0)],
          [`Slowest access of ${accessMs.length} new buyers, ms`, slowest, atMost(slowest, 2_000, ' ms')],
        ],
      );
    }),
});

function buyMeanwhile(shop: Shop, burstEnded: Promise<unknown>): Promise<number[]> {
  return watchingGrants(shop, async (granted) => {
    const ended = burstEnded.then(() => true);
    const accessMs: number[] = [];
    while (!(await Promise.race([ended, sleep(BUYER_EVERY_MS, false)])))
      for (const sale of purchases(shop, 1)) accessMs.push(await msToAccess(shop, sale, granted));
    return accessMs;
  });
}
