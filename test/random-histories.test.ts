import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../src/api/server.js';
import { createPaidonce } from '../src/index.js';
import { EVENT_TYPES } from '../src/ledger/routing.js';
import { begin, type Player, play, ROUNDS, randomHistories } from './support/histories.js';
import { PERIOD_DAYS } from './support/history-model.js';
import { CATALOG, type TestShop, testShop } from './support/shop.js';

// For a wider search: HISTORY_SEED=20 HISTORY_COUNT=100 npx vitest run test/random-histories.test.ts
const SEED = Number(process.env.HISTORY_SEED ?? 7);
const COUNT = Number(process.env.HISTORY_COUNT ?? 24);
const PATIENCE_MS = 5_000 * COUNT;

/** A second paidonce on the same database and task queue, which gets every other delivery. */
async function addSecondWorker(shop: TestShop) {
  const { engine } = shop;
  const second = createPaidonce({ catalog: CATALOG }, { env: shop.env, timing: engine.timing, logger: engine.log });
  const server = await listen(engine, second.router, 0, '127.0.0.1');
  onTestFinished(() => server.stop().then(second.close));
  await (await second.startWorker()).ready;
  const url = [shop.url, `http://127.0.0.1:${server.port}`].map((base) => `${base}/api/stripe/webhook`);
  shop.stripe.setEndpoint({ url, enabledEvents: [...EVENT_TYPES] });
}

/** Sends this share of two copies of the unsent events, shuffled. It does not wait for the work. */
async function send({ stripe }: TestShop, share: number, seed: number) {
  const copies = [...stripe.undelivered(), ...stripe.undelivered()];
  const length = Math.ceil(copies.length * share);
  const [events] = await fc.sample(fc.shuffledSubarray(copies, { minLength: length, maxLength: length }), {
    seed,
    numRuns: 1,
  });
  return stripe.deliver(events, { parallel: 8, untilAcknowledged: true });
}

async function check(shop: TestShop, player: Player, startedAt: number) {
  const { orders, access, mails } = player.expected();
  const label = `${player.account}: ${player.actions.join(', ')}`;
  const dayOf = (time) => time && Math.round((Date.parse(time) - startedAt) / 86_400_000);
  const stored = (await shop.ordersOf(player.account)).map((order) => [order.status, Number(order.amount_refunded)]);
  const granted = await shop.paidonce.entitlements(player.account);
  expect.soft(stored.sort(), label).toEqual(orders.sort());
  expect
    .soft(
      granted.map(({ feature, quantity, expiresAt }) => [feature, quantity, dayOf(expiresAt)]),
      label,
    )
    .toEqual(access);

  const sent = shop.mailsTo(player.email);
  for (const kind of new Set([...Object.keys(mails), ...sent])) {
    const [least, most] = mails[kind] ?? [0, 0];
    const count = sent.filter((each) => each === kind).length;
    expect.soft(count >= least && count <= most, `${label}: ${count} ${kind} mails`).toBe(true);
  }
}

test('random histories end as the model says, however their events come', { timeout: 2 * PATIENCE_MS }, async () => {
  const shop = await testShop();
  onTestFinished(shop.stop);
  await addSecondWorker(shop);
  const histories = await randomHistories(SEED, COUNT);
  const startedAt = Date.now();
  const players = await Promise.all(histories.map(({ start }, index) => begin(shop, start, index)));

  for (let round = 0; round < ROUNDS; round++) {
    if (round > 0) {
      await shop.advance({ days: PERIOD_DAYS, hours: 2 });
      for (const player of players) {
        player.actions.push('next period');
        player.nextPeriod();
      }
    }
    // Stripe moves on while the workers are still reading it, and the events left over come periods late.
    for (const turn of [0, 1, 2]) {
      await send(shop, 0.25, SEED + 3 * round + turn);
      for (const [index, { rounds }] of histories.entries()) {
        if (turn < rounds[round].length) play(players[index], rounds[round][turn]);
      }
    }
  }
  await send(shop, 1, SEED);
  await shop.settled(PATIENCE_MS);

  for (const player of players) await check(shop, player, startedAt);
  // A change to the generator must not leave these endings untried.
  const endings = ['paid', 'refunded', 'disputed', 'active', 'past_due', 'paused', 'canceled'];
  if (!process.env.HISTORY_SEED)
    expect(players.map((player) => player.status())).toEqual(expect.arrayContaining(endings));
  const findings = `select kind, detail from paidonce.findings where closed_at is null and kind <> 'refund_bounced'`;
  expect(await shop.query(findings)).toEqual([]);
});
