import type { Hold, Purchase } from '../../src/testing/simulator/index.js';
import { RULES } from '../check/outcomes.js';
import { killTemporal, resetWorkflows } from '../faults/faults.js';
import type { Load } from '../load/load.js';
import { CHECKOUTS, checkout, offSession, refunded } from '../load/stories.js';
import type { Patch } from '../rig/install.js';
import type { Rig, RigOptions } from '../rig/rig.js';
import { until } from '../rig/waiting.js';

/** A safeguard, how to take it out, and a small load that is aimed at it. */
export interface Removal {
  name: string;
  /** For a temporary copy of `dist`. */
  patches: Patch[];
  /** For the scratch database. */
  sql?: string;
  rig?: Partial<RigOptions>;
  /** The rule that must break without the safeguard. */
  caughtBy: string;
  provoke(rig: Rig, load: Load): Promise<unknown>;
}

const PURCHASES = 12;
const RATE = 6;
const enough = (count: number): boolean => count >= PURCHASES;

async function chargeWithRepliesLost(rig: Rig, load: Load): Promise<void> {
  load.courier.start();
  // The SDK repeats a request once by itself, so a step fails only where both replies are lost.
  const lost = rig.services.stripe.fail({ kind: 'lost_reply', method: 'POST', probability: 0.7 });
  const mended = until('replies were lost', () => lost.hits >= 4 * PURCHASES).then(lost.clear);
  await Promise.all([load.run([[offSession, 1]], RATE, enough), mended]);
}

/** Stripe's answer "paid" is held up until a refund has been stored, and then arrives. */
async function overtakeReads(rig: Rig, load: Load): Promise<void> {
  const { stripe } = rig.services;
  for (let count = 0; count < 3; count++) {
    const purchase = checkout(load.nextScene());
    await refundInMidRead(
      rig,
      load,
      stripe.hold({ path: `/v1/checkout/sessions/${purchase.session.id}`, when: 'after' }),
      purchase,
    );
  }
}

/** The same for a page of a burst, which holds a purchase whose own workflow begins only after the refund. */
async function overtakePage(rig: Rig, load: Load): Promise<void> {
  // Until the worker is up, a burst would wait in Temporal's queue, and the refunds behind it.
  checkout(load.nextScene());
  await deliverOnly('checkout.session.completed', rig, load);
  await until('the worker was up', async () => (await rig.query('select from paidonce.grants')).length);
  const purchases = Array.from({ length: 60 }, () => checkout(load.nextScene()));
  const page = rig.services.stripe.hold({ path: '/v1/checkout/sessions', when: 'after' });
  await refundInMidRead(rig, load, page, ...purchases.filter((_purchase, index) => index > 22 && index % 6 === 0));
}

async function refundInMidRead(rig: Rig, load: Load, read: Hold, ...purchases: Purchase[]): Promise<void> {
  await deliverOnly('checkout.session.completed', rig, load);
  await read.arrived;
  for (const purchase of purchases) rig.services.stripe.refund(purchase);
  await deliverOnly('charge.refunded', rig, load);
  const stored = `select from paidonce.orders where session_id = any ($1) and status = 'refunded'`;
  const ids = purchases.map(({ session }) => session.id);
  await until('the refunds were stored', async () => (await rig.query(stored, [ids])).length === ids.length);
  read.release();
}

async function deliverOnly(type: string, { services: { stripe } }: Rig, load: Load): Promise<void> {
  const wanted = stripe.undelivered().filter((event) => event.type === type);
  stripe.drop();
  await Promise.all(wanted.map((event) => load.courier.deliver(event)));
}

export const REMOVALS: Removal[] = [
  {
    name: 'the unique key of mails and hooks',
    patches: [{ file: 'ledger/effects/effect-table.js', find: 'on conflict (key) do nothing', replace: '' }],
    sql: 'alter table paidonce.effects drop constraint one_effect_per_fact',
    caughtBy: RULES.hookTwice,
    provoke: (_rig, load) => {
      load.courier.start();
      return load.run([[refunded, 1]], RATE, enough);
    },
  },
  {
    name: 'the row version',
    patches: [{ file: 'platform/database/row-versions.js', find: 'over.rowVersion > readVersion', replace: 'false' }],
    caughtBy: RULES.wrongAccess,
    provoke: overtakeReads,
  },
  {
    name: "a page's own version",
    patches: [{ file: 'billing/fulfilment/charge.js', find: 'early ?? { version', replace: '{ ...early, version' }],
    rig: { roles: ['both'], stripeMaxRps: '3' },
    caughtBy: RULES.wrongAccess,
    provoke: overtakePage,
  },
  {
    name: 'the stable idempotency key',
    patches: [{ file: 'platform/keys.js', find: /`pi:.*`/g, replace: 'crypto.randomUUID()' }],
    caughtBy: RULES.secondIntent,
    provoke: chargeWithRepliesLost,
  },
  {
    name: 'the stable idempotency key and the stored intent',
    patches: [
      {
        file: 'billing/orders/take-money.js',
        find: /paymentIntents\.confirm\(id, terms, \{ idempotencyKey \}\)/,
        replace: `paymentIntents.retrieve(id).then(({ amount, currency, customer, metadata }) =>
          paymentIntents.create({ amount, currency, customer, metadata, ...terms, confirm: true }))`,
      },
    ],
    caughtBy: RULES.chargedTwice,
    provoke: chargeWithRepliesLost,
  },
  {
    name: 'the sweep',
    patches: [{ file: 'ledger/sweep.js', find: 'async startOwed() {', replace: '$& return;' }],
    caughtBy: RULES.lost,
    // Only events that would start at once, so that nothing but the outage leaves one to the sweep.
    provoke: async (rig, load) => {
      const outage = killTemporal.strike(rig, 6);
      await load.run(CHECKOUTS, RATE, enough);
      await Promise.all([outage, deliverOnly('checkout.session.completed', rig, load)]);
    },
  },
  {
    name: 'the mail lease',
    patches: [{ file: 'ledger/effects/effect-table.js', find: '(claimed_until is null or', replace: '(true or' }],
    caughtBy: RULES.repeatedMail,
    provoke: async (rig, load) => {
      load.courier.start();
      const { inbox } = rig.services;
      inbox.setLatency(15_000);
      await load.run(CHECKOUTS, RATE, enough);
      await until('the mails were under way', () => inbox.received().length >= PURCHASES);
      inbox.setLatency(0);
      // A reset hands some to the other process while the first still waits for its reply.
      await resetWorkflows.strike(rig, 8);
    },
  },
];
