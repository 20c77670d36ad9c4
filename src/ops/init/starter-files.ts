import type Stripe from 'stripe';
import { expanded, PAGE_SIZE } from '../../platform/stripe/scope.js';
import { formatMoney } from '../../platform/values/money.js';
import { oneLine } from '../../platform/values/text.js';
import { dayOf } from '../../platform/values/time.js';

/** A price as the first draft of a catalog needs it. */
export interface DraftPrice {
  id: string;
  lookupKey: string | null;
  productName: string;
  /** Such as "$20.00 every month". */
  terms: string;
}

const SAMPLE_CATALOG = [
  "price_pro: { features: ['pro'] },",
  'price_team: { features: { pro: 1, seats: 5 } }, // times the quantity bought',
  "price_pass: { features: ['pro'], days: 30 }, // a further purchase extends it",
];

export const ENV_TEMPLATE = `# For \`paidonce serve\` and the other commands. \`paidonce dev\` needs none of it. Keep this file out of git.
# Keep the single quotes, without which Docker Compose and shells would cut a value short at a $ or a #.

# sk_test_… or rk_test_…, from https://dashboard.stripe.com/apikeys
STRIPE_SECRET_KEY=''
# whsec_…, from your webhook endpoint or \`stripe listen --print-secret\`
STRIPE_WEBHOOK_SECRET=''

# postgres://user:password@localhost:5432/shop
DATABASE_URL=''
# Default localhost:7233. Temporal Cloud also needs TEMPORAL_NAMESPACE and TEMPORAL_API_KEY.
TEMPORAL_ADDRESS=''

# smtps://user:password@smtp.example.com
SMTP_URL=''
# Shop <receipts@example.com>
MAIL_FROM=''

# Optional: where alerts go, and the bearer token that switches on the order routes and /metrics.
SLACK_WEBHOOK_URL=''
PAIDONCE_API_TOKEN=''
`;

/** An entry for each price, giving a feature named after its product. With no prices, a sample. */
export function catalogText(prices: DraftPrice[]): string {
  const entries = prices.length > 0 ? prices.map(entryText) : SAMPLE_CATALOG;
  return ['  catalog: {', ...entries.map((entry) => `    ${entry}`), '  },'].join('\n');
}

export function configText(prices: DraftPrice[]): string {
  return `import { defineConfig } from 'paidonce/web'; // the entry that a bundled app can import too

export default defineConfig({
  // What each price gives, by price id, lookup key or product id. Your app asks paidonce.has(account, feature).
${catalogText(prices)}

  // A live key requires this: when paidonce takes over. Earlier buyers get access, but no mail and no hook.
  // fulfilFrom: '${dayOf()}',

  // brand: { name: 'My Shop', supportEmail: 'help@example.com' },

  hooks: {
    // async orderPaid({ order, idempotencyKey }) {},
  },
});
`;
}

function entryText({ id, lookupKey, productName, terms }: DraftPrice): string {
  // A lookup key is the same in test and live mode, where an id is not. "*" would match every price.
  const key = lookupKey && /^[a-z\d][\w.:-]*$/i.test(lookupKey) ? lookupKey : id;
  const words = productName.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu);
  const feature = words?.join('-') ?? key;
  const name = /^[a-z]\w*$/i.test(key) ? key : quoted(key);
  return `${name}: { features: [${quoted(feature)}] }, // ${oneLine(productName)}, ${terms}`;
}

// The plans that came before prices can have ids of any form.
function quoted(text: string): string {
  return `'${JSON.stringify(text).slice(1, -1).replaceAll("'", "\\'")}'`;
}

/** Every price that the account has on sale, by product name. */
export async function pricesOnSale(stripe: Stripe): Promise<DraftPrice[]> {
  const prices: DraftPrice[] = [];
  for await (const price of stripe.v1.prices.list({ active: true, limit: PAGE_SIZE, expand: ['data.product'] })) {
    const product = expanded(price.product);
    if (!product || product.deleted || !product.active) continue;
    prices.push({ id: price.id, lookupKey: price.lookup_key, productName: product.name, terms: termsOf(price) });
  }
  return prices.sort((a, b) => a.productName.localeCompare(b.productName));
}

function termsOf({ unit_amount: amount, currency, recurring }: Stripe.Price): string {
  const cost = amount === null ? 'a varying amount' : formatMoney(amount, currency);
  if (!recurring) return `${cost} once`;
  const { interval, interval_count: count } = recurring;
  return `${cost} every ${count === 1 ? interval : `${count} ${interval}s`}`;
}
