import type Stripe from 'stripe';
import type { Config } from '../../platform/config/config.js';
import type { NamedHook } from '../../platform/config/hooks.js';
import type { Settings } from '../../platform/config/settings.js';
import type { Sql } from '../../platform/database/database.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { explainStripeError, isForbidden, isMissing, isStripeError } from '../../platform/stripe/errors.js';
import { PAGE_SIZE } from '../../platform/stripe/scope.js';
import { SIGNATURE_TOLERANCE_SECONDS } from '../../platform/stripe/signature.js';
import type { Describe } from '../../platform/telemetry/log.js';
import { listEvents } from '../support/event-list.js';
import type { Check, CheckResult } from './check.js';
import { PROBE_EVENT_TYPE } from './probe.js';
import { judgeRegistration } from './registration.js';
import { judgeSelling } from './selling.js';

/** The header has whole seconds, and a slow reply adds a few. */
const SKEW_WARNS_SECONDS = 30;
const RECENT_EVENTS = 20;

/** What the steps and reconciliation read. A restricted key needs each. */
const READS = [
  'checkout/sessions',
  'payment_intents',
  'charges',
  'refunds',
  'disputes',
  'invoices',
  'subscriptions',
  'customers',
  'setup_intents',
  'prices',
  'products',
  'invoice_payments',
  'events',
  'balance_transactions',
];

export interface StripeSetUp {
  db: Sql;
  stripe: StripeClients;
  settings: Settings;
  config: Config;
  hooks: Map<string, NamedHook>;
  describe: Describe;
}

export async function checkStripe(setUp: StripeSetUp): Promise<Check[]> {
  if (!setUp.settings.stripeSecretKey) return [];
  const stripe = setUp.stripe.at('urgent');
  const run = async (
    name: string,
    judge: () => Promise<CheckResult>,
    unable: Check['status'] = 'warn',
  ): Promise<Check> => {
    try {
      return { name, ...(await judge()) };
    } catch (error) {
      const cause = isStripeError(error) ? explainStripeError(error).message : setUp.describe(error);
      return { name, status: unable, detail: unable === 'fail' ? cause : `Not checked. ${cause}` };
    }
  };
  const key = await run('stripe key', () => judgeKey(setUp, stripe), 'fail');
  if (key.status === 'fail' && !key.remedy) return [key];
  const endpoints = (): Promise<Stripe.WebhookEndpoint[]> =>
    Array.fromAsync(stripe.v1.webhookEndpoints.list({ limit: PAGE_SIZE }));
  return Promise.all([
    key,
    ...(Object.keys(setUp.config.catalog).length > 0 ? [run('catalog', () => judgeCatalog(setUp, stripe))] : []),
    run('webhook endpoint', async () => judgeRegistration(setUp.settings, setUp.hooks.keys(), await endpoints())),
    run('selling', () => judgeSelling(stripe, setUp.settings.stripeSecretKey?.startsWith('rk_') ?? false)),
    run('clock', () => judgeClock(stripe)),
  ]);
}

async function judgeKey(setUp: StripeSetUp, stripe: Stripe): Promise<CheckResult> {
  const refused = await Promise.all(
    READS.map((path) =>
      stripe.rawRequest('GET', `/v1/${path}?limit=1`).then(
        () => [],
        (error) => (isForbidden(error) ? [path] : Promise.reject(error)),
      ),
    ),
  );
  if (refused.flat().length > 0) {
    const remedy = "Give the restricted key those permissions in Stripe's Dashboard.";
    return { status: 'fail', detail: `It may not read ${refused.flat().join(', ')}.`, remedy };
  }
  const { livemode } = setUp.settings;
  const [mode, other] = livemode ? ['live', 'test'] : ['test', 'live'];
  // A database that is down has a check of its own.
  const recent = await listEvents(setUp.db, {}, RECENT_EVENTS).catch(() => []);
  if (!recent.some((event) => event.livemode !== livemode && event.eventType !== PROBE_EVENT_TYPE))
    return { status: 'ok', detail: `Stripe accepts it. It is a ${mode} key.` };
  return {
    // Stripe sends a live Connect endpoint the connected accounts' test events too.
    status: livemode ? 'warn' : 'fail',
    detail: `It is a ${mode} key, but ${other} events have arrived, and are not fulfilled.`,
    remedy: 'Take STRIPE_SECRET_KEY and STRIPE_WEBHOOK_SECRET from the same mode.',
  };
}

async function judgeCatalog({ config }: StripeSetUp, stripe: Stripe): Promise<CheckResult> {
  const keys = Object.keys(config.catalog).filter((key) => key !== '*');
  const found = await Promise.all(keys.map((key) => stripeHas(stripe, key)));
  const lacking = keys.filter((_key, index) => !found[index]);
  if (lacking.length === 0) return { status: 'ok', detail: 'Stripe has a price or product for every key.' };
  // A plain word may be the key of a registered order's item, and a connected account has prices of its own.
  const surelyWrong = !config.connectedAccounts?.length && lacking.some((key) => /^(price|prod)_/.test(key));
  return {
    status: surelyWrong ? 'fail' : 'warn',
    detail: `Stripe has no price, lookup key or product for ${lacking.join(', ')}.`,
    remedy:
      'Ids differ between test and live mode: correct them, or use lookup keys. A key that only registered orders use is fine.',
  };
}

// Products, and the plans that came before prices, can have ids of any form.
async function stripeHas({ v1 }: Stripe, key: string): Promise<boolean> {
  const exists = (reading: Promise<unknown>): Promise<boolean> =>
    reading.then(
      () => true,
      (error) => (isMissing(error) ? false : Promise.reject(error)),
    );
  return (
    (await exists(v1.prices.retrieve(key))) ||
    (await v1.prices.list({ lookup_keys: [key] })).data.length > 0 ||
    exists(v1.products.retrieve(key))
  );
}

async function judgeClock(stripe: Stripe): Promise<CheckResult> {
  const { date } = (await stripe.v1.events.list({ limit: 1 })).lastResponse.headers;
  const ahead = Math.trunc((Date.now() - Date.parse(date ?? '')) / 1000);
  if (Number.isNaN(ahead)) return { status: 'warn', detail: "Not checked: Stripe's reply has no Date header." };
  const skew = Math.abs(ahead);
  if (skew < SKEW_WARNS_SECONDS) return { status: 'ok', detail: `It is within ${SKEW_WARNS_SECONDS} s of Stripe's.` };
  return {
    status: skew >= SIGNATURE_TOLERANCE_SECONDS ? 'fail' : 'warn',
    detail: `It is ${skew} s ${ahead > 0 ? 'ahead of' : 'behind'} Stripe's. Signatures allow ${SIGNATURE_TOLERANCE_SECONDS} s.`,
    remedy: "Switch on this machine's time synchronisation (NTP).",
  };
}
