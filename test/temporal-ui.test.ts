import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser, NO_BROWSER, skipBrowserTests } from './support/browser.js';
import { paidonce } from './support/operator.js';
import { buyAs, eventOf, eventually, expectFulfilledOnce, forThisTest, untilEvent } from './support/purchases.js';
import { sharedServices } from './support/services.js';
import { testShop } from './support/shop.js';

const ACCOUNT = 'user_4821';

async function openUi() {
  const { temporalUiUrl } = sharedServices();
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  page.setDefaultTimeout(60_000);
  await page.route(
    (url) => url.origin !== temporalUiUrl,
    (route) => route.abort(),
  );
  const picture = async (name: string, height: number) => {
    const clip = { x: 0, y: 0, width: 1280, height };
    if (process.env.WRITE_SCREENSHOTS)
      await page.screenshot({ path: `docs/images/${name}.png`, clip, animations: 'disabled' });
  };
  return { page, picture };
}

test('a healthy purchase shows charge, entitlement and email, and its result', async (context) => {
  context.skip(skipBrowserTests, NO_BROWSER);
  const shop = await forThisTest(testShop());
  // On a busy machine, a cold worker's first tries can time out.
  await shop.deliver(buyAs(shop, 'warm_up'));
  const event = eventOf(buyAs(shop, 'user_1307'));
  await shop.deliver(event);

  const { page, picture } = await openUi();
  await page.goto(`${sharedServices().temporalUiUrl}/namespaces/default/workflows/${event.id}`);
  await page.getByText('paid $20.00, granted pro, receipt sent').first().waitFor();
  const labels = page.locator('svg text, svg p').filter({ hasNotText: /^\s*\d/ });
  await eventually(async () => expect(await labels.allTextContents()).toEqual(['email', 'entitlement', 'charge']));
  await picture('ui-steps', 820);
}, 180_000);

test('mail is refused: search by account, read the cause, mend it, press Reset, find one receipt', async (context) => {
  context.skip(skipBrowserTests, NO_BROWSER);
  const { temporalUiUrl } = sharedServices();
  // So long that only Reset can bring the receipt. Screenshots show the usual first wait.
  const slowRetryMs = process.env.WRITE_SCREENSHOTS ? 60_000 : 3_600_000;
  const options = { env: { TEMPORAL_UI_URL: temporalUiUrl }, timing: { slowRetryMs } };
  const shop = await forThisTest(testShop({}, options));
  await shop.query(`alter table paidonce.stuck_steps alter since set default now() - interval '1 hour'`);
  await shop.inbox.fail('refused-sender');
  const purchase = buyAs(shop, ACCOUNT);
  const event = eventOf(purchase);
  await shop.stripe.deliver(event);
  await untilEvent(shop, event, { needs_person: true });
  // A probe would send the mail before Reset is pressed.
  await shop.query(`update paidonce.shared_causes set probed_at = now() + interval '1 hour'`);

  const { page, picture } = await openUi();
  const query = encodeURIComponent(`AccountId="${ACCOUNT}"`);
  await page.goto(`${temporalUiUrl}/namespaces/default/workflows?query=${query}`);
  const found = page.getByRole('link', { name: event.id });
  // Temporal's search index lags behind the workflow.
  await eventually(async () => {
    await page.getByRole('button', { name: 'Refresh' }).click();
    await found.waitFor({ timeout: 5_000 });
  });
  await picture('ui-search', 350);
  await found.click();
  await page.getByRole('tab', { name: /Pending Activities/ }).click();
  await page
    .getByText(/MAIL_FROM/)
    .first()
    .waitFor();
  await picture('ui-cause', 760);

  await shop.inbox.mend();
  expect(shop.inbox.received()).toEqual([]);
  await page.getByRole('button', { name: 'Reset', exact: true }).last().click();
  await page
    .getByRole('dialog')
    .getByRole('button', { name: /Reset|Confirm/ })
    .click();
  await untilEvent(shop, event, { status: 'done' });
  await expectFulfilledOnce(shop, ACCOUNT);

  const { events } = (await paidonce(shop, ['events', 'show', ACCOUNT, '--json'])).json();
  await page.goto(events.find((each) => each.eventId === event.id).workflowUrl);
  await page.getByText('paid $20.00, granted pro, receipt sent').first().waitFor();
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const inStripe = page.frameLocator('iframe').first().getByRole('link', { name: 'Open in Stripe' });
  expect(await inStripe.getAttribute('href')).toBe(
    `https://dashboard.stripe.com/test/search?query=${purchase.session.id}`,
  );
}, 180_000);
