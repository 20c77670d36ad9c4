import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { launchBrowser, NO_BROWSER, skipBrowserTests } from './support/browser.js';
import { startScript } from './support/dev.js';
import { testShop } from './support/shop.js';

const PHONE = { width: 390, height: 640 };

/** Waits for the page's heading. With SCREENSHOTS naming a folder, it also saves a picture there. */
async function sees(page: Page, heading: string) {
  await page.getByRole('heading', { name: heading, level: 1, exact: true }).waitFor();
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${heading}.png`) });
}

describe.skipIf(skipBrowserTests)(skipBrowserTests ? NO_BROWSER : 'in Chromium', { timeout: 120_000 }, () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  test('the example shop charges once for two tabs and Back, then changes and cancels a plan', async ({
    onTestFinished,
  }) => {
    const shop = startScript('examples/shop/offline.mjs', [], '.');
    onTestFinished(() => void shop.child.kill());
    await expect.poll(shop.output, { timeout: 90_000 }).toContain('is open');
    const url = /http:[/\d.:]+\d/.exec(shop.output())[0];
    const buyer = await browser.newContext({ viewport: PHONE });
    const [page, tab, stale] = await Promise.all([1, 2, 3].map(() => buyer.newPage()));
    const click = (name, on = page) => on.getByRole('button', { name }).click();

    await page.goto(`${url}/guide`);
    await sees(page, 'The guide is for buyers');
    await page.goto(url);
    await sees(page, 'Know your mosses');
    await Promise.all([tab.goto(url), stale.goto(url)]);
    await Promise.all([click('Buy for $19'), click('Buy for $19', tab)]);
    await sees(tab, 'Simulated Checkout');
    await tab.goBack();
    await click('Buy for $19', tab);
    await click('Decline the card');
    await page.getByRole('alert').waitFor();
    await sees(page, 'Simulated Checkout');
    await click('Pay');
    await sees(page, 'The field guide');
    expect(await page.getByText('For club members').count()).toBe(0);

    await click('Pay', tab);
    await sees(tab, 'The field guide');
    await click('Buy for $19', stale);
    await stale.getByText('You own this.').waitFor();

    await page.goto(url);
    await click('Subscribe for $5');
    await click('Pay');
    await page.getByText('For club members').waitFor();
    await expect.poll(() => shop.output().match(/^Posting a packet|receipt$/gm)).toHaveLength(4);

    await click('Subscribe for $12', stale);
    await click('Change to $12', stale);
    await stale.getByText(/You pay \$(7\.00|6\.99) now/).waitFor();
    await click('Confirm', stale);
    await click('Change to $5', stale);
    await click('Confirm', stale);
    await stale.getByText('It changes to The club').waitFor();
    await sees(stale, 'Know your mosses');
    await click('Cancel', stale);
    await stale.getByText('It ends on').waitFor();
    await click('Card and invoices', stale);
    await click('Renew', stale);
    await stale.getByRole('button', { name: 'Cancel subscription' }).waitFor();
    expect(await stale.getByRole('listitem').count()).toBe(2);
    await expect.poll(() => shop.output().match(/^Posting a packet|receipt$/gm)).toHaveLength(6);

    await page.goto(url);
    await click('Buy ten for $3');
    await click('Pay');
    await sees(page, 'The field guide');
    await page.goto(url);
    await click('Ask a question (10 left)');
    await page.getByText('You have 9 questions left.').waitFor();
    await page.reload();
    await page.getByText('You have 9 questions left.').waitFor();

    const stranger = await browser.newPage();
    expect((await stranger.goto(`${url}/guide`)).status()).toBe(402);
  });

  test('the success page spins, then shows each result with no reload', async ({ onTestFinished }) => {
    const shop = await testShop({ brand: { name: 'Moss & Fern', supportEmail: 'help@example.com' } });
    onTestFinished(shop.stop);
    const { stripe } = shop;
    const sale = { price: 'price_pro', email: 'private@example.com' };
    const failed = stripe.buy({ ...sale, bankDebit: true });
    const declined = stripe.completeCheckout(stripe.openCheckout(sale), { card: 'generic_decline' });
    await shop.deliver(declined);
    const cases = [
      // The earlier decline must not tell a buyer who has now paid to pay again.
      ['Payment confirmed', stripe.completeCheckout(declined, { card: 'succeeds' })],
      ['Payment confirmed', stripe.buy(sale)],
      ['Waiting for your bank', stripe.buy({ ...sale, bankDebit: true })],
      ['Your payment did not go through', failed, stripe.failDebit(failed)],
    ];
    const page = await browser.newPage({ viewport: PHONE });
    const faults = [];
    page.on('console', (message) => faults.push(message.text())).on('pageerror', (error) => faults.push(error));
    const spinners = () => page.evaluate(() => document.getAnimations().length);

    for (const [heading, purchase, ...later] of cases) {
      await page.goto(`${shop.url}/success?session_id=${purchase.session.id}`);
      await sees(page, 'Confirming your payment');
      expect(await spinners()).toBe(1);
      const loadedAt = await page.evaluate(() => performance.timeOrigin);
      await shop.deliver([purchase, ...later]);
      await sees(page, heading);
      expect(await page.evaluate(() => performance.timeOrigin)).toBe(loadedAt);
      expect(await spinners()).toBe(0);
      expect(await page.content()).not.toContain(sale.email);
    }
    await page.goto(`${shop.url}/success?session_id=cs_unknown&waited=58`);
    await sees(page, 'We cannot confirm a payment yet');
    expect([await spinners(), await page.getByRole('link').allInnerTexts()]).toEqual([
      0,
      ['Check again', 'Back to the shop', 'help@example.com'],
    ]);
    expect(faults).toEqual([]);
  });
});
