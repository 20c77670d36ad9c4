// Saves this version's workflow histories and database, which test/releases.test.ts opens in every later one.
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { version } from '../package.json';
import { ensurePostgres } from '../src/testing/services/index.js';
import { openShop } from '../src/testing/shop.js';
import { publicState, RELEASE_CONFIG, RELEASES, SELLING_ACCOUNT } from '../test/support/saved-release.js';
import { LAST_RELEASE } from './last-release.js';

type Shop = Awaited<ReturnType<typeof openShop>>;
type Workflows = Record<string, string>;

const folder = join(RELEASES, version);

function sessionEventOf({ events }: { events: { id: string; type: string }[] }): string {
  return events.find((event) => event.type === 'checkout.session.completed')?.id ?? '';
}

/** Leaves a scheduled change, a refund's key, spends, an open hold, an auto top-up and an open Session. */
async function playSelling({ stripe, paidonce, deliver }: Shop): Promise<void> {
  const { credits, orders, subscriptions } = paidonce;
  for (const price of ['price_pack', 'price_pro']) stripe.addPrice({ price });
  stripe.addPrice({ price: 'price_small', amount: 500, interval: 'month' });
  stripe.addPrice({ price: 'price_large', amount: 3000, interval: 'month' });
  const open = async (price: string): Promise<string> =>
    (await paidonce.checkout(SELLING_ACCOUNT, { price, successUrl: 'https://shop.example' })).sessionId ?? '';
  const pack = stripe.completeCheckout(await open('price_pack'));
  const signUp = stripe.completeCheckout(await open('price_large'));
  await deliver();
  await subscriptions.change(signUp.subscription?.id ?? '', { price: 'price_small' });
  await credits.spend(SELLING_ACCOUNT, 'tokens', 300, { key: 'spent' });
  await credits.hold(SELLING_ACCOUNT, 'tokens', 50, { key: 'held', seconds: 3600 });
  await credits.grant(SELLING_ACCOUNT, 'tokens', 20, { key: 'granted', reason: 'goodwill' });
  await credits.setAutoTopUp(SELLING_ACCOUNT, 'tokens', { below: 10, price: 'price_pack', maxPerMonth: 2 });
  await orders.refund(pack.session.id, { key: 'refunded', amount: 400 });
  await open('price_pro');
  await deliver();
}

/** Takes the event workflow down each of its branches, and leaves the last one open with its receipt owed. */
async function playEvents(shop: Shop): Promise<Workflows> {
  const { stripe, paidonce } = shop;
  const pass = stripe.buy({ price: 'price_pass', account: 'user_1', customer: true });
  const signUp = stripe.subscribe({ price: 'price_seats', account: 'user_2', quantity: 2 });
  const unmatched = stripe.buy({ price: 'price_unknown' });
  await shop.deliver();
  await shop.deliver(stripe.refund(pass, { amount: 100 }));

  const { customer, paymentMethod } = stripe.createCustomer();
  const order = { accountId: 'user_3', email: 'three@example.com', amount: 900, currency: 'eur' };
  await paidonce.orders.put('order_1', { ...order, items: [{ key: 'price_pro' }] });
  await paidonce.orders.charge('order_1', { customer: customer.id, paymentMethod: paymentMethod.id });
  await shop.settled();
  const [charge] = await shop.query<{ id: string }>('select event_id as id from paidonce.payment_attempts');

  await shop.inbox.fail('try-later');
  const open = stripe.buy({ price: 'price_pro', account: 'user_4', email: 'owed@example.com' });
  await stripe.deliver(open.events.filter((event) => event.id === sessionEventOf(open)));
  while (!shop.logs.some((line) => line.message === 'step failed')) await sleep(50);
  return {
    'first-tries': sessionEventOf(unmatched),
    'hook-and-mail': sessionEventOf(pass),
    'sign-up': sessionEventOf(signUp),
    'off-session-charge': charge?.id ?? '',
    'waiting-for-mail': sessionEventOf(open),
  };
}

async function playRuns({ engine }: Shop): Promise<Workflows> {
  const runs = { compareWithStripe: [{ kind: 'reconcile' }], monthlyReport: [] };
  for (const [name, args] of Object.entries(runs)) {
    await engine.temporal.call(
      ({ client, taskQueue }) => client.workflow.execute(name, { taskQueue, workflowId: name, args }),
      60_000,
    );
  }
  return { reconciliation: 'compareWithStripe', report: 'monthlyReport' };
}

async function saveHistories({ engine }: Shop, workflows: Workflows): Promise<void> {
  for (const [name, id] of Object.entries(workflows)) {
    const history = await engine.temporal.call(({ client }) => client.workflow.getHandle(id).fetchHistory());
    const json = JSON.stringify(JSON.parse(historyToJSON(history))).replaceAll(`@${hostname()}`, '@host');
    writeFileSync(join(folder, 'histories', `${name}.json`), `${json}\n`);
  }
}

async function saveDatabase(shop: Shop): Promise<void> {
  const options = ['--schema=paidonce', '--no-owner', '--no-privileges', '--no-toast-compression', '--inserts'];
  const dump = execFileSync(join(await ensurePostgres(), 'pg_dump'), [...options, shop.env.DATABASE_URL ?? '']);
  // Comments name the server's build, and backslash commands are for psql alone.
  writeFileSync(
    join(folder, 'database.sql'),
    String(dump)
      .replace(/^(--|\\).*\n/gm, '')
      .replace(/\n{3,}/g, '\n\n'),
  );
  const at = new Date().toISOString();
  writeFileSync(join(folder, 'expected.json'), `${JSON.stringify({ at, state: await publicState(shop, at) })}\n`);
  writeFileSync(join(folder, 'stripe.json'), `${shop.stripe.exportState()}\n`);
}

async function main(): Promise<void> {
  if (version === LAST_RELEASE.version) throw new Error(`${version} is released. Raise the version in package.json.`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(join(folder, 'histories'), { recursive: true });
  const shop = await openShop({ ...RELEASE_CONFIG, hooks: { orderPaid: () => {} } }, {});
  try {
    await playSelling(shop);
    await saveHistories(shop, { ...(await playRuns(shop)), ...(await playEvents(shop)) });
    await saveDatabase(shop);
    console.log(`Saved ${folder}.`);
  } finally {
    await shop.stop();
  }
}

void main();
