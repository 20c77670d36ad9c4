// Runs the built app on paidonce's test kit: real PostgreSQL and Temporal, a simulated Stripe, and a local inbox.
import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Shop, startShop } from 'paidonce/testing';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { PRICES } from '@/lib/prices';
import config from '@/paidonce.config';

let shop: Shop;
let app: ChildProcess;
let browser: Browser;
let baseURL: string;
let appLog = '';

beforeAll(async () => {
  shop = await startShop(config);
  for (const [lookupKey, { name, ...terms }] of Object.entries(PRICES))
    shop.stripe.addPrice({ lookupKey, description: name, ...terms });
  baseURL = await startApp();
  shop.stripe.setEndpoint({ url: `${baseURL}/api/stripe/webhook` });
  shop.stripe.autoDeliver({ times: 2, shuffle: true });
  browser = await chromium.launch({ executablePath: findChromium() });
});

afterAll(async () => {
  await browser?.close();
  app?.kill('SIGKILL');
  await shop?.stop();
});

test('a subscriber gets the gated page, their credits and one receipt, and cannot subscribe twice', async () => {
  const page = await signIn('ada@example.com');
  await page.goto('/export');
  await see(page, 'Export comes with Pro');

  await buy(page, 'Subscribe');
  await see(page, 'You are on Pro');
  await page.goto('/export');
  await see(page, 'this page is yours');
  await page.goto('/write');
  await see(page, 'Headlines left: 100.');

  await page.goto('/');
  await press(page, 'Subscribe');
  await page.waitForURL('/billing');
  await shop.settled();
  expect(shop.stripe.all('subscription')).toHaveLength(1);
  expect(shop.inbox.received({ to: 'ada@example.com' })).toMatchObject([{ kind: 'receipt' }]);
  expect(appLog).not.toMatch(/"level":"(warn|error)"/);
});

test('free credits run out, a pack adds more, and its refund takes them back', async () => {
  const page = await signIn('bo@example.com');
  await page.goto('/write');
  for (const left of [2, 1, 0]) {
    await page.getByLabel('Your text').fill(`only ${left} more`);
    await press(page, 'Make a headline');
    await see(page, `Only ${left} More`);
    await see(page, `Headlines left: ${left}.`);
  }
  expect(await page.getByRole('button', { name: 'Make a headline' }).isDisabled()).toBe(true);

  await buy(page, 'Buy a pack');
  await see(page, 'Headlines left: 20.');

  const [order] = await shop.query<{ id: string }>("select id from paidonce.orders where email = 'bo@example.com'");
  await shop.paidonce.orders.refund(order.id, { key: 'ticket-1' });
  await shop.settled();
  await page.reload();
  await see(page, 'Headlines left: 0.');
});

test('the console is for support alone, who can find a buyer and refund them', async () => {
  const buyer = await signIn('cy@example.com');
  await buy(buyer, 'Buy a pack');
  expect((await buyer.goto('/console'))?.status()).toBe(403);

  const page = await signIn('support@example.com');
  await page.getByRole('link', { name: 'Console' }).click();
  await page.getByRole('searchbox').fill('cy@example.com');
  await page.keyboard.press('Enter');
  await page.getByRole('link', { name: 'Refund' }).click();
  await press(page, 'Review');
  await page.getByLabel('Reason').fill('Bought by mistake');
  await press(page, 'Refund');
  await see(page, 'Bought by mistake');
  await expect.poll(() => shop.inbox.received({ to: 'cy@example.com', kind: 'refund' })).toHaveLength(1);
});

async function signIn(email: string): Promise<Page> {
  const page = await browser.newPage({ baseURL });
  await page.goto('/sign-in');
  await page.getByLabel('Email').fill(email);
  await press(page, 'Sign in');
  await page.waitForURL('/');
  return page;
}

/** From the pricing page, through Checkout and the success page, to the billing page. */
async function buy(page: Page, button: string): Promise<void> {
  await page.goto('/');
  await press(page, button);
  await press(page, 'Pay');
  await page.waitForURL('/billing');
}

const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
const see = (page: Page, text: string) => page.getByText(text).first().waitFor();

async function startApp(): Promise<string> {
  const args = ['node_modules/next/dist/bin/next', 'start', '--hostname', 'localhost', '--port', '0'];
  const env = { ...process.env, ...shop.env, NODE_ENV: 'production' as const };
  app = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  app.stdout?.on('data', (text) => {
    appLog += text;
  });
  return vi.waitUntil(() => /http:\/\/localhost:\d+/.exec(appLog)?.[0], 30_000);
}

function findChromium(): string {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const usual = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
    folders.map((at) => join(at, name)),
  );
  const found = process.env.CHROMIUM ?? usual.find((path) => existsSync(path));
  if (!found) throw new Error('Put Chromium on PATH, or its path in CHROMIUM.');
  return found;
}
