import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { vi } from 'vitest';
import { freePort } from '../../src/testing/services/index.js';
import { spawnGuarded } from '../../src/testing/services/processes.js';
import { type TestShop, testShop } from './shop.js';

export const successUrl = 'https://shop.example/success?session_id={CHECKOUT_SESSION_ID}';
export const newAccount = () => `user_${randomUUID().slice(0, 8)}`;

const catalog = {
  guide: { features: ['guide'] },
  guide_eur: { features: ['guide'] },
  price_maps: { features: ['maps'] },
  bundle: { features: ['guide', 'maps'] },
  atlas: { features: ['maps', 'globe'] },
  gift: { features: ['guide'], repeatable: true },
  pass: { features: ['gym'], days: 30 },
  basic: { features: ['basic'] },
  pro: { features: ['pro'] },
  yearly: { features: ['pro'] },
  team: { features: { seats: 1 } },
  backup: { features: ['backup'], group: 'extras' },
  retired: { features: ['guide'] },
};

/** A shop with one-off prices and plans, named by their lookup keys. */
export async function sellingShop() {
  const shop = await testShop({ catalog });
  const { stripe } = shop;
  for (const lookupKey of ['guide', 'bundle', 'atlas', 'gift', 'pass', 'uncatalogued']) stripe.addPrice({ lookupKey });
  stripe.addPrice({ price: 'price_maps' });
  stripe.addPrice({ lookupKey: 'guide_eur', currency: 'eur' });
  stripe.patch('price', stripe.addPrice({ lookupKey: 'retired' }), { active: false });
  for (const [lookupKey, amount] of Object.entries({ basic: 1000, pro: 3000, team: 500, backup: 200, unlisted: 9000 }))
    stripe.addPrice({ lookupKey, amount, interval: 'month' });
  stripe.addPrice({ lookupKey: 'yearly', amount: 30_000, interval: 'year' });
  const ofAccount = (kind, account: string) => stripe.all(kind).filter((each) => each.metadata?.account_id === account);
  return {
    ...shop,
    checkout: (account: string, input: object) => shop.paidonce.checkout(account, { successUrl, ...input }),
    customersOf: (account: string) => ofAccount('customer', account),
    openSessions: (account: string) => ofAccount('checkout.session', account).filter(({ status }) => status === 'open'),
    /** Waits until no write is left unfinished, and every job is through. */
    finished: async () => {
      const unfinished = 'select kind from paidonce.stripe_writes where object_id is null';
      await vi.waitUntil(async () => (await shop.query(unfinished)).length === 0, { timeout: 30_000 });
      await shop.settled();
    },
  };
}

export type SellingShop = Awaited<ReturnType<typeof sellingShop>>;

/** A second process with the shop's API. `post` gives nothing once it has been killed. */
export async function apiProcess(shop: TestShop) {
  const cwd = mkdtempSync(join(tmpdir(), 'paidonce-api-'));
  writeFileSync(join(cwd, 'paidonce.config.mjs'), `export default ${JSON.stringify({ catalog })}`);
  const PORT = String(await freePort());
  const command = [resolve('dist/cli/main.js'), 'serve', '--only', 'api'];
  const child = spawnGuarded(
    process.execPath,
    command,
    { cwd, env: { ...shop.env, PORT }, stdio: 'ignore' },
    'SIGKILL',
  );
  const ended = once(child, 'exit');
  const url = `http://127.0.0.1:${PORT}`;
  await vi.waitUntil(
    () =>
      fetch(`${url}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    { timeout: 60_000 },
  );
  const headers = { authorization: `Bearer ${shop.env.PAIDONCE_API_TOKEN}` };
  return {
    post: (path: string, body?: object) =>
      fetch(`${url}/api${path}`, { method: 'POST', headers, body: JSON.stringify(body) }).then(
        (reply) => reply.json(),
        () => undefined,
      ),
    kill: async () => {
      child.kill('SIGKILL');
      await ended;
      rmSync(cwd, { recursive: true, force: true });
    },
  };
}

/** An account that has signed up through Checkout. */
export async function subscriber(shop: SellingShop, input: object, payment: object = {}) {
  const account = newAccount();
  const { sessionId } = await shop.checkout(account, input);
  const { subscription, customer, events } = shop.stripe.completeCheckout(sessionId, payment);
  await shop.stripe.deliver(events.filter(({ type }) => type === 'checkout.session.completed'));
  const { id } = subscription;
  const billed = async () => (await shop.paidonce.billing(account)).subscriptions[0];
  await vi.waitUntil(async () => (await shop.paidonce.checkoutState(sessionId)) !== 'confirming', {
    timeout: 30_000,
    interval: 20,
  });
  const invoices = () => shop.stripe.all('invoice').filter((each) => each.customer === customer.id);
  return {
    ...{ account, id, customer, billed },
    change: (target: object) => shop.paidonce.subscriptions.change(id, target),
    changeInvoices: () => invoices().filter((each) => each.billing_reason === 'subscription_update'),
    schedules: () => shop.stripe.all('subscription_schedule').filter((each) => each.subscription === id),
  };
}
