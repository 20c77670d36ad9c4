import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, spawnGuarded } from '../src/testing/services/index.js';
import { startScript } from './support/dev.js';
import { testShop } from './support/shop.js';

function firstScript(page: string) {
  return /```js\n(.*?)```/s.exec(readFileSync(page, 'utf8'))[1];
}

/** A user's project, with this checkout installed as `paidonce`. */
function project(files: Record<string, string>) {
  const folder = mkdtempSync(join(tmpdir(), 'paidonce-docs-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve(), join(folder, 'node_modules/paidonce'));
  for (const name of ['express', 'vitest'])
    symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name));
  for (const [name, text] of Object.entries({ 'package.json': '{"type":"module"}', ...files })) {
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

test("the README's app fulfils a purchase", async () => {
  const shop = await testShop({}, { worker: false });
  onTestFinished(shop.stop);
  const port = await freePort();
  const options = { cwd: project({ 'app.js': firstScript('README.md') }), env: { ...shop.env, PORT: String(port) } };
  const app = spawnGuarded(process.execPath, ['app.js'], { ...options, stdio: 'ignore' });
  onTestFinished(() => void app.kill('SIGKILL'));
  const isPro = async () => (await fetch(`http://127.0.0.1:${port}/is-pro/user_1`)).json();
  await expect.poll(isPro).toBe(false);

  shop.stripe.setEndpoint({ url: `http://127.0.0.1:${port}/api/stripe/webhook` });
  await shop.stripe.deliver(shop.stripe.buy({ price: 'price_pro', account: 'user_1' }));

  await expect.poll(isPro).toBe(true);
  await expect.poll(() => shop.inbox.received({ kind: 'receipt' }).length).toBe(1);
});

test("the hooks page's tickets follow a won dispute, a refund that bounces and a claim", async () => {
  const { hooks } = await import(join(project({ 'hooks.js': firstScript('docs/hooks.md') }), 'hooks.js'));
  const shop = await testShop({ hooks, catalog: { price_ticket: { features: [] } } });
  onTestFinished(shop.stop);
  const { stripe } = shop;
  await shop.query('create table tickets (order_id text primary key, account_id text, count integer)');
  const rows = () => shop.query('select account_id, count from tickets');
  const countAfter = async (change) => shop.deliver(change).then(async () => (await rows())[0].count);

  const purchase = stripe.buy({ price: 'price_ticket', quantity: 2, email: 'guest@example.com' });
  expect(await countAfter(purchase)).toBe(2);
  const dispute = stripe.dispute(purchase);
  expect(await countAfter(dispute)).toBe(0);
  expect(await countAfter(stripe.setDisputeStatus(dispute, 'won'))).toBe(2);
  const refund = stripe.refund(purchase);
  expect(await countAfter(refund)).toBe(0);
  expect(await countAfter(stripe.bounceRefund(refund))).toBe(2);
  await shop.paidonce.claimGuest('guest@example.com', 'user_1');
  await expect.poll(rows).toEqual([{ account_id: 'user_1', count: 2 }]);
});

test("the testing page's test passes in a user's own vitest", async () => {
  const cwd = project({
    'shop.test.js': firstScript('docs/testing.md'),
    'paidonce.config.js': "export default { catalog: { price_pro: { features: ['pro'] } } };",
    // An installed package is left to Node. This one is only linked, so vitest must be told.
    'vitest.config.js': 'export default { test: { server: { deps: { external: [/dist/] } } } };',
  });
  const ended = await startScript('node_modules/vitest/vitest.mjs', ['run'], cwd).ended;

  expect(ended).toEqual({ code: 0, output: expect.stringMatching(/Tests +1 passed/) });
});
