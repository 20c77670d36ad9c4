import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { launchBrowser, NO_BROWSER, skipBrowserTests } from './support/browser.js';
import { type ConsoleShop, consoleShop } from './support/console.js';

const WIDTHS = { phone: 390, desktop: 1100 };

describe.skipIf(skipBrowserTests)(skipBrowserTests ? NO_BROWSER : 'support solves a ticket in the console', () => {
  let browser: Browser;
  let page: Page;
  let shop: ConsoleShop;
  const faults: string[] = [];

  beforeAll(async () => {
    [browser, shop] = await Promise.all([launchBrowser(), consoleShop()]);
    page = await browser.newPage({ extraHTTPHeaders: { 'x-staff': 'sam money' } });
    // A style that the content security policy blocks is reported here.
    page.on('console', (message) => /Content.Security/i.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => request.url().startsWith(shop.url) || faults.push(request.url()));
  });
  afterEach(() => expect(faults).toEqual([]));
  afterAll(() => Promise.all([browser.close(), shop.stop()]));

  /** The page must fit a phone. With SCREENSHOTS naming a folder, it is saved there at both widths. */
  async function look(name: string) {
    for (const [size, width] of Object.entries(WIDTHS)) {
      await page.setViewportSize({ width, height: 700 });
      expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBeLessThanOrEqual(width);
      const { SCREENSHOTS: folder } = process.env;
      if (folder) await page.screenshot({ path: join(folder, `console-${name}-${size}.png`), fullPage: true });
    }
  }
  async function search(text: string) {
    await page.goto(shop.consoleUrl);
    await page.getByRole('searchbox').fill(text);
    await submit();
  }
  const submit = () => Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
  const answer = () => page.locator('.answer').innerText();
  const main = () => page.getByRole('main').innerText();
  const follow = (name: string) => page.getByRole('link', { name, exact: true }).first().click();
  /** Opens an action, fills its fields, and gives what it says that it will do. */
  async function review(name: string, fields: Record<string, string> = {}) {
    await follow(name);
    for (const [label, value] of Object.entries(fields)) await page.getByLabel(label).fill(value);
    if (Object.keys(fields).length > 0) await submit();
    await page.getByRole('heading', { name: 'What this will do' }).waitFor();
    return main();
  }
  /** By keyboard alone: the reason has the focus. */
  async function confirm(reason: string) {
    await page.locator('#reason:focus').waitFor();
    await page.keyboard.type(reason);
    await submit();
    return page.getByRole('status').innerText();
  }

  test('"I paid and got nothing": the payment matches nothing in the catalog', async () => {
    const buyer = { account: 'user_4821', email: 'ada@example.com', name: 'Ada Example' };
    await shop.deliver(
      shop.stripe.buy({ ...buyer, price: 'price_pro_2027', amount: 4900, description: 'Pro licence' }),
    );
    await page.goto(shop.consoleUrl);
    expect(await main()).toMatch(/Paid, and got nothing.*Buyer waiting.*user_4821.*\$49\.00.*price_pro_2027/s);
    await look('inbox');

    await search('Ada Example <ADA@example.com>');
    expect(await answer()).toMatch(
      /^They paid \$49\.00 for Pro licence on .* and got nothing, because the shop's catalog/,
    );
    const outside = (name) => page.getByRole('link', { name }).last().getAttribute('href');
    expect(await outside('Workflow')).toMatch(/^https:\/\/temporal.example\/namespaces\/default\/workflows\/evt_/);
    expect(await outside('Stripe')).toMatch(/^https:\/\/dashboard.stripe.com\/test\/payments\/pi_/);
    await look('unmatched');
    if (process.env.WRITE_SCREENSHOTS) await page.screenshot({ path: 'docs/images/console.png', fullPage: true });
    expect(await review('Grant access', { Feature: 'pro' })).toContain('Gives user_4821 pro, with no end.');
    expect(await confirm('ticket 812')).toBe('Done. sam granted pro.');
    await review('Resolve');
    await confirm('granted by hand');

    expect(await answer()).toMatch(/^They have pro\./);
    expect(await shop.features('user_4821')).toEqual(['pro']);
    expect(await shop.actionsOf('user_4821')).toEqual([
      { action: 'grant', actor: 'sam', reason: 'ticket 812' },
      { action: 'resolve', actor: 'sam', reason: 'granted by hand' },
    ]);
    await follow('Inbox');
    expect(await main()).toContain('No finding is open');
  });

  test('"no receipt, and no access": a guest mistyped their address', async () => {
    const [typed, meant] = ['grace@exmaple.com', 'grace@example.com'];
    await shop.inbox.fail('unknown-recipient', { to: typed });
    await shop.deliver(shop.stripe.buy({ price: 'price_plain', email: typed }));

    await search(meant);
    expect(await main()).toContain('Bought under a very similar address');
    await look('search');
    await follow(`email:${typed}`);
    expect(await answer()).toMatch(/^They have pro\..*Needs attention: a mail could not be delivered\.$/);
    await review('Resend receipt', { 'Send it to': meant });
    await confirm('typo in the address');
    await review('Resolve');
    await confirm('sent to the right address');
    expect(await review('Move to another account', { 'Account to move to': `email:${meant}` })).toContain(
      '1 order and 0 subscriptions',
    );
    await confirm('typo in the address');

    await expect.poll(() => shop.mailsTo(meant)).toEqual(['receipt']);
    expect([await shop.features(`email:${meant}`), await shop.features(`email:${typed}`)]).toEqual([['pro'], []]);
  });

  test('"I bought it on my old account": a subscription is moved', async () => {
    const signUp = shop.holder('user_old').subscribe({ price: 'price_small', amount: 1000, description: 'Pro plan' });
    await shop.deliver(signUp);

    await search(signUp.subscription.id);
    expect(await answer()).toMatch(/^They have pro and 1,000 tokens, and their subscription renews on/);
    const effects = await review('Move to another account', { 'Account to move to': 'user_new' });
    expect(effects).toMatch(/1 order and 1 subscription.*No purchase has the account id user_new/s);
    await confirm('the buyer proved that both are theirs');

    expect(await main()).toMatch(/Account user_new.*They have pro and.*sam moved everything here from user_old/s);
    await look('subscriber');
    expect([await shop.features('user_new'), await shop.features('user_old')]).toEqual([['pro'], []]);
    await page.goto(`${shop.consoleUrl}?account=user_old`);
    expect(await answer()).toContain('Everything that this account had was moved to user_new.');
  });

  test('"please refund me": most of the credits are spent', async () => {
    const buyer = shop.holder('user_77');
    const purchase = buyer.buy({ description: '1,000 tokens' });
    await buyer.sync();
    await buyer.spend(600);

    await search(purchase.paymentIntent.id);
    await follow('Refund');
    await page.getByLabel('Amount in USD').fill('10.01');
    await submit();
    expect(await page.getByRole('alert').innerText()).toContain('above the $10.00 that is left');
    await look('fields');
    await page.getByLabel('Amount in USD').fill('10');
    await submit();
    expect(await main()).toMatch(/Sends \$10\.00 of.*from 400 to -600 tokens.*already spent 600/s);
    await look('refund');
    await confirm('unhappy with the results');
    expect(await answer()).toMatch(/^They owe 600 tokens.*refunded in full\.$/);
    await look('debt');

    expect(await review('Give credits', { 'How many': '600' })).toContain('from -600 to 0 tokens');
    await confirm('goodwill');
    expect(await buyer.balance()).toBe(0);
    expect(shop.stripe.get('charge', purchase.charge).amount_refunded).toBe(1000);
  });

  test('"where is my receipt?": the mail is stuck', async () => {
    const email = 'linus@example.com';
    await shop.inbox.fail('busy-mailbox', { to: email });
    await shop.stripe.deliver(shop.stripe.buy({ price: 'price_plain', account: 'user_9', email }));
    await expect.poll(async () => (await shop.paidonce.support.inbox()).total).toBe(1);

    await page.goto(shop.consoleUrl);
    expect(await main()).toMatch(/A mail is stuck.*452/s);
    await follow('user_9');
    expect(await main()).toMatch(/They have pro\..*a mail is stuck.*Receipt not sent yet to linus@example.com/s);
    await look('stuck');
    await review('Retry');
    await confirm('they say that the mailbox has room again');
    // A retry clears the cause until the mail has failed again.
    await expect.poll(() => page.reload().then(main)).toContain('A mail is stuck');
    await review('Resend receipt', { 'Send it to': 'linus@work.example' });
    await confirm('the mailbox is still full');

    await shop.settled();
    expect([shop.mailsTo('linus@work.example'), shop.mailsTo(email)]).toEqual([['receipt'], []]);
    await follow('Inbox');
    expect(await main()).toContain('No finding is open, and no event is stuck');
  });

  test('the overview has the takings and the report', async () => {
    await shop.deliver(shop.stripe.buy({ price: 'price_plain', amount: 1234, currency: 'eur' }));
    await page.goto(`${shop.consoleUrl}?view=overview`);
    expect(await main()).toMatch(/The median of \d+ purchases?.*€12\.34 from 1 payment/s);
    await look('overview');
    const month = new Date().toISOString().slice(0, 7);
    await page.getByLabel('Month', { exact: true }).fill(month);
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: 'printable' }).click(),
    ]);
    expect(download.suggestedFilename()).toBe(`report-${month}.html`);

    const report = await browser.newPage({ viewport: { width: WIDTHS.phone, height: 700 } });
    await report.setContent(Buffer.concat(await (await download.createReadStream()).toArray()).toString());
    expect(await report.locator('body').innerText()).toContain('This month has not ended');
    const net = await report.locator('.totals td').last().boundingBox();
    expect(net.x + net.width).toBeLessThanOrEqual(WIDTHS.phone);
    if (process.env.SCREENSHOTS)
      await report.screenshot({ path: join(process.env.SCREENSHOTS, 'report.png'), fullPage: true });
  });
});
