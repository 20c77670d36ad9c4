import type { Hold, Purchase } from '../../src/testing/simulator/index.js';
import { RULES } from '../check/rules.js';
import { killTemporal, resetWorkflows } from '../faults/faults.js';
import { racingForOneOff, racingForPlan } from '../load/flows/checkouts.js';
import { packOfCredits } from '../load/flows/credits.js';
import { checkout, offSession, refunded } from '../load/flows/purchases.js';
import type { Load } from '../load/load.js';
import { CHECKOUTS, type Mix } from '../load/mixes.js';
import type { Patch } from '../testbed/install.js';
import type { Testbed, TestbedOptions } from '../testbed/testbed.js';
import { until } from '../testbed/waiting.js';

/** A safeguard, how to take it out, and a small load that is aimed at it. */
export interface Removal {
  name: string;
  /** For a temporary copy of `dist`. */
  patches: Patch[];
  /** For the scratch database. */
  sql?: string;
  testbed?: Partial<TestbedOptions>;
  /** The rule that must break without the safeguard. */
  caughtBy: string;
  provoke(testbed: Testbed, load: Load): Promise<unknown>;
}

const PURCHASES = 12;
const RATE = 6;
const enough = (count: number): boolean => count >= PURCHASES;

function withoutFaults(mix: Mix): Removal['provoke'] {
  return (_testbed, load) => {
    load.webhooks.start();
    return load.run(mix, RATE, enough);
  };
}

async function chargeWithRepliesLost(testbed: Testbed, load: Load): Promise<void> {
  load.webhooks.start();
  // The SDK repeats a request once by itself, so a step fails only where both replies are lost.
  const lost = testbed.services.stripe.fail({ kind: 'lost_reply', method: 'POST', probability: 0.7 });
  const mended = until('replies were lost', () => lost.hits >= 4 * PURCHASES).then(lost.clear);
  await Promise.all([load.run([[offSession, 1]], RATE, enough), mended]);
}

/** Stripe's answer "paid" is held up until a refund has been stored, and then arrives. */
async function overtakeReads(testbed: Testbed, load: Load): Promise<void> {
  const { stripe } = testbed.services;
  for (let count = 0; count < 3; count++) {
    const purchase = checkout(load.nextVisit());
    await refundInMidRead(
      testbed,
      load,
      stripe.hold({ path: `/v1/checkout/sessions/${purchase.session.id}`, when: 'after' }),
      purchase,
    );
  }
}

/** The same for a page of a burst, which holds a purchase whose own workflow begins only after the refund. */
async function overtakePage(testbed: Testbed, load: Load): Promise<void> {
  // Until the worker is up, a burst would wait in Temporal's queue, and the refunds behind it.
  checkout(load.nextVisit());
  await deliverOnly('checkout.session.completed', testbed, load);
  await until('the worker was up', async () => (await testbed.query('select from paidonce.grants')).length);
  const purchases = Array.from({ length: 60 }, () => checkout(load.nextVisit()));
  const page = testbed.services.stripe.hold({ path: '/v1/checkout/sessions', when: 'after' });
  await refundInMidRead(testbed, load, page, ...purchases.filter((_purchase, index) => index > 22 && index % 6 === 0));
}

async function refundInMidRead(testbed: Testbed, load: Load, read: Hold, ...purchases: Purchase[]): Promise<void> {
  await deliverOnly('checkout.session.completed', testbed, load);
  await read.arrived;
  for (const purchase of purchases) testbed.services.stripe.refund(purchase);
  await deliverOnly('charge.refunded', testbed, load);
  const stored = `select from paidonce.orders where session_id = any ($1) and status = 'refunded'`;
  const ids = purchases.map(({ session }) => session.id);
  await until('the refunds were stored', async () => (await testbed.query(stored, [ids])).length === ids.length);
  read.release();
}

async function deliverOnly(type: string, { services: { stripe } }: Testbed, load: Load): Promise<void> {
  const wanted = stripe.undelivered().filter((event) => event.type === type);
  stripe.drop();
  await Promise.all(wanted.map((event) => load.webhooks.deliver(event)));
}

export const REMOVALS: Removal[] = [
  {
    name: 'the unique key of mails and hooks',
    // Each event gets keys of its own. Two rows with one key would only make the statements fail.
    patches: [
      {
        file: 'ledger/effects/effect-table.js',
        find: 'select key, kind, name, status, asked.event_id',
        replace: 'select key || asked.event_id, kind, name, status, asked.event_id',
      },
    ],
    caughtBy: RULES.hookTwice,
    provoke: withoutFaults([[refunded, 1]]),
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
    testbed: { roles: ['both'], stripeMaxRps: '3' },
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
    provoke: async (testbed, load) => {
      const outage = killTemporal.strike(testbed, 6);
      await load.run(CHECKOUTS, RATE, enough);
      await Promise.all([outage, deliverOnly('checkout.session.completed', testbed, load)]);
    },
  },
  {
    name: 'the mail lease',
    patches: [{ file: 'ledger/effects/effect-table.js', find: '(claimed_until is null or', replace: '(true or' }],
    caughtBy: RULES.repeatedMail,
    provoke: async (testbed, load) => {
      load.webhooks.start();
      const { inbox } = testbed.services;
      inbox.setLatency(15_000);
      await load.run(CHECKOUTS, RATE, enough);
      await until('the mails were under way', () => inbox.received().length >= PURCHASES);
      inbox.setLatency(0);
      // A reset hands some to the other process while the first still waits for its reply.
      await resetWorkflows.strike(testbed, 8);
    },
  },
  {
    name: 'the Checkout guard',
    // A Session then holds nothing that a different request for the same thing would have to free first.
    patches: [{ file: 'billing/checkout/checkout.js', find: /holds: \[\.\.\..*\],/, replace: 'holds: [digest],' }],
    caughtBy: RULES.paidTwice,
    provoke: withoutFaults([
      [racingForOneOff, 1],
      [racingForPlan, 1],
    ]),
  },
  {
    name: "the spend's key",
    patches: [
      {
        file: 'migrations.json',
        find: /on conflict \(credit_account, key\) [^;]* do nothing/,
        replace: '',
      },
    ],
    sql: 'drop index paidonce.one_spend_per_key',
    caughtBy: RULES.wrongSpend,
    provoke: withoutFaults([[packOfCredits, 1]]),
  },
];
