import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { auditEverything } from '../check/audit.js';
import { PLANTED } from '../check/leaks.js';
import type { Report } from '../check/report.js';
import { checkout } from '../load/flows/purchases.js';
import { Load } from '../load/load.js';
import type { Flow } from '../load/visit.js';
import { type Testbed, withTestbed } from '../testbed/testbed.js';
import { comesTrue } from '../testbed/waiting.js';
import { percentile, type Scenario, spread } from './scenario.js';

/** Enough to fill the broken hook's queue, in which 100 may wait. */
const PURCHASES = 150;
const RATE = 5;
/** Waiting behind the hook would cost its timeout of 30 s, and behind the event a retry of 60 s. Less than this is noise. */
const ALLOWED_DELAY_MS = 3_000;
const PATIENCE_SECONDS = 60;
const SHARED = { customer: 'cus_ofThePoisonEvent', email: `${PLANTED.buyer}-shared@example.com` };

export const isolation: Scenario = {
  summary: 'one event that can never succeed, and a hook that hangs for every order',
  limitMinutes: 10,
  run: ({ seed, keep, purchases = PURCHASES, rate = RATE }, report) =>
    withTestbed({ seed, keep, hooks: true, roles: ['both'] }, async (testbed) => {
      const load = new Load(testbed);
      const healthy = await timeToReceipts(testbed, load, purchases / 3, rate);

      const brokenMark = join(testbed.folder, 'hook-is-broken');
      await writeFile(brokenMark, '');
      const poison = await sendPoison(testbed, load);
      const troubled = await timeToReceipts(testbed, load, purchases, rate);
      report.figure('ms from purchase to receipt, all well', spread(healthy));
      report.figure('ms from purchase to receipt, beside the two', spread(troubled));
      const limit = percentile(healthy, 1) + ALLOWED_DELAY_MS;
      report.rule(
        'purchases delayed',
        troubled.flatMap((ms, index) => (ms > limit ? [`number ${index}: ${ms} ms`] : [])),
      );
      await checkVisible(testbed, poison, report);

      await rm(brokenMark);
      await auditEverything(testbed, load, report, { stuck: [poison] });
    }),
};

/** A receipt follows access, so this times both. Every third buyer shares the poison event's customer. */
async function timeToReceipts(testbed: Testbed, load: Load, purchases: number, rate: number): Promise<number[]> {
  const { inbox } = testbed.services;
  const bought: { to: string; turn: number; at: number }[] = [];
  // A customer's receipts all go to one address, so each of its purchases is timed by the next receipt there.
  let customersTurn = inbox.received({ to: SHARED.email }).length;
  const flow: Flow = (visit) => {
    const isShared = visit.number % 3 === 0;
    const receipt = isShared ? { to: SHARED.email, turn: customersTurn++ } : { to: visit.buyer.email, turn: 0 };
    bought.push({ ...receipt, at: Date.now() });
    const { events } = checkout(visit, isShared ? SHARED : {});
    // At once, since the sender's usual delays would be timed too.
    return Promise.all(events.map((event) => load.webhooks.deliver(event)));
  };
  await load.run([[flow, 1]], rate, (count) => count >= purchases);
  const receivedAt = ({ to, turn }: { to: string; turn: number }): number | undefined =>
    inbox.received({ to })[turn]?.receivedAt.getTime();
  await comesTrue(() => bought.every(receivedAt), PATIENCE_SECONDS);
  return bought.map((purchase) => (receivedAt(purchase) ?? Date.now()) - purchase.at);
}

/** A completed Checkout that Stripe does not know. */
async function sendPoison(testbed: Testbed, load: Load): Promise<string> {
  const { stripe } = testbed.services;
  const model = stripe.all('checkout.session').find((session) => session.customer === SHARED.customer);
  const { event } = stripe.emit('checkout.session.completed', { ...model, id: 'cs_test_poison', payment_intent: null });
  await load.webhooks.deliver(event);
  return event.id;
}

/** Promise 5: both show in the ledger with their causes. */
async function checkVisible(testbed: Testbed, poison: string, report: Report): Promise<void> {
  const causes = {
    'the poison event': () => causeWhere(testbed, 'event_id = $1 and needs_person', poison),
    'the broken hook': () => causeWhere(testbed, 'last_error like $1', 'hook:orderPaid%'),
  };
  for (const [what, cause] of Object.entries(causes)) {
    report.rule('failures with no cause in the ledger', (await comesTrue(cause, PATIENCE_SECONDS)) ? [] : [what]);
    report.figure(`cause shown for ${what}`, (await cause()) ?? 'none');
  }
}

async function causeWhere(testbed: Testbed, condition: string, value: string): Promise<string | undefined> {
  const sql = `select last_error from paidonce.stripe_events where status = 'pending' and ${condition} limit 1`;
  return (await testbed.query<{ last_error: string }>(sql, [value]))[0]?.last_error;
}
