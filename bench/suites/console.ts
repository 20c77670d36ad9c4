import { Client } from 'pg';
import { createDatabase } from '../../src/testing/services/index.js';
import { atMost, median, percentile, type Row, table } from '../support/figures.js';
import { library } from '../support/library.js';
import { seedLedger } from '../support/seed.js';
import { defineSuite, progress } from '../support/suite.js';
import { timed, times } from '../support/waiting.js';

const TARGET_MS = 100;
const WARM_UP = 3;
const CONFIG = { catalog: { price_pro: { features: ['pro'], credits: { tokens: 100 } } }, fulfilFrom: '2000-01-01' };
const SIZES = { orders: 1_000_000, ordersOfTheMonth: 83_000, eventsOfOneAccount: 10_000, problems: 1_000, visits: 30 };
type Sizes = typeof SIZES;

export const supportConsole = defineSuite({
  about: "the support console's pages, on a large ledger",
  sizes: SIZES,
  async run({ postgres }, sizes) {
    const { url } = await createDatabase(postgres.url);
    await seedShop(url, sizes);
    return timePages(url, sizes);
  },
});

/** The newest orders are of the last 30 days, and the very newest are one account's, each with credits and five workflows. */
export async function seedShop(url: string, sizes: Sizes): Promise<void> {
  const { orders, ordersOfTheMonth, eventsOfOneAccount, problems } = sizes;
  const paidonce = library().createPaidonce(CONFIG, { env: { DATABASE_URL: url } });
  const client = new Client({ connectionString: url });
  const newest = (count: number, prefix = 'cs_seed_'): string =>
    `(select '${prefix}' || n from generate_series(${orders - Math.ceil(count) + 1}, ${orders}) n)`;
  const own = newest(eventsOfOneAccount / 5);
  progress('seeding');
  await Promise.all([paidonce.migrate(), client.connect()]);
  await seedLedger(url, { events: orders, orders });
  await client.query(`
    update paidonce.orders set paid_at = now() - random() * interval '29 days' where id in ${newest(ordersOfTheMonth)};
    update paidonce.orders set account_id = 'large', lines = jsonb_set(lines, '{0,entry,credits}', '{"tokens": 100}') where id in ${own};
    update paidonce.grants set account_id = 'large' where source_id in ${own};
    update paidonce.stripe_events set account_id = 'large', status = 'done', urgent = true, entitled_at = received_at
      where event_id in (select prefix || '_' || k from ${newest(eventsOfOneAccount / 5, 'evt_seed_')} p (prefix), generate_series(1, 5) k);
    update paidonce.stripe_events set status = 'pending', last_error = 'Stripe is down.' where event_id = any (array(
      select event_id from paidonce.stripe_events where status = 'done' and account_id <> 'large' order by received_at desc limit ${problems}));
    insert into paidonce.findings (kind, subject, order_id, account_id, detail, urgency)
      select 'unknown_line', id, id, account_id, 'The catalog lacks a line.', 'alert' from paidonce.orders limit ${problems}`);
  await paidonce.credits.spend('large', 'tokens', 1, { key: 'first' });
  await client.query('vacuum analyze');
  await Promise.all([client.end(), paidonce.close()]);
}

/** Each with what it must say. A search that finds one account is timed with the page that it leads to. */
function pagesOf({ orders }: Sizes): [name: string, query: string, says: string][] {
  const n = Math.floor(orders * 0.9);
  return [
    ['Inbox', 'view=inbox', 'open problems'],
    ['Overview', 'view=overview', 'The median of'],
    ['An account with one order', `account=seed_${n}`, 'They have pro'],
    ['The large account', 'account=large', '>Older<'],
    ['The large account, a later page', `account=large&before=${Date.now() - 9 * 86_400_000}.0`, '>Latest<'],
    ['Search for a payment, and its account', `search=pi_seed_${n}`, 'They have pro'],
    ['Search for an address', `search=seed_${n}@example.com`, `seed_${n}`],
    ['Search for a mistyped address', `search=seed_${n}@exmaple.com`, 'very similar address'],
    ['Search for the large account', 'search=large', 'Location: ?account=large'],
    [
      'What a refund will do, on the large account',
      `action=refund&id=cs_seed_${orders}&amount=5&review=1`,
      'Their balance goes',
    ],
  ];
}

export async function timePages(url: string, sizes: Sizes): Promise<string> {
  const paidonce = library().createPaidonce(CONFIG, { env: { DATABASE_URL: url } });
  const handler = paidonce.console({ authorize: () => ({ name: 'bench', rights: 'money' }) });
  const open = async (query: string, says: string): Promise<void> => {
    const reply = await handler(new Request(`http://localhost/console?${query}`));
    const next = reply.headers.get('location');
    const text = next ? `Location: ${next}` : await reply.text();
    if (text.includes(says)) return;
    if (!next) throw new Error(`${query} gave ${reply.status}, without "${says}".`);
    await open(next.slice(1), says);
  };
  const rows: Row[] = [];
  for (const [name, query, says] of pagesOf(sizes)) {
    const ms = (await times(WARM_UP + sizes.visits, () => timed(() => open(query, says)))).slice(WARM_UP);
    rows.push([name, median(ms), percentile(ms, 0.95), atMost(percentile(ms, 0.95), TARGET_MS, ' ms')]);
  }
  await paidonce.close();
  return table(['Page', 'Median, ms', '95th percentile, ms', 'Target'], rows);
}
