import { type Browser, chromium } from 'playwright-core';
import which from 'which';

/** The first needs a third less CPU, since it has none of the browser's own windows. */
const NAMES = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const executablePath = NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);

export const NO_BROWSER = 'Chromium is not on PATH. Install it to run the browser tests.';

/** For `context.skip(skipBrowserTests, NO_BROWSER)`. Never true in CI, where a missing browser is a failure. */
export const skipBrowserTests = !executablePath && !process.env.CI;

export async function launchBrowser(): Promise<Browser> {
  if (!executablePath) throw new Error(NO_BROWSER);
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
