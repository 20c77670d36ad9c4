import { readFileSync } from 'node:fs';
import { Client } from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type TestShop, testShop } from './support/shop.js';

const PAGE = readFileSync('docs/sql.md', 'utf8');
const [JOIN, BILLING_PAGE, POLICY, NAME_ACCOUNT] = [...PAGE.matchAll(/```sql\n([^`]*)```/g)].map(([, sql]) => sql);
const quoted = (text: string) => [...text.matchAll(/`([^`]+)`/g)].map(([, name]) => name);

let shop: TestShop;
beforeAll(async () => {
  shop = await testShop();
  shop.stripe.subscribe({ price: 'price_seats', quantity: 2, account: '1' });
  shop.stripe.buy({ price: 'price_pro', account: '1' });
  shop.stripe.buy({ price: 'price_pro', account: '2' });
  shop.stripe.buy({ price: 'price_basic', account: '3' });
  await shop.deliver();
});
afterAll(() => shop.stop());

test('each column on the page exists with its type, and each status that the schema allows is named', async () => {
  const sections = PAGE.split('\n## `paidonce.').slice(1);
  expect(sections).toHaveLength(5);
  for (const section of sections) {
    const table = section.slice(0, section.indexOf('`'));
    const rows = section
      .split('\n')
      .flatMap((line) => (line.startsWith('| `') ? [line.split('|').slice(1).map(quoted)] : []));
    const documented = rows.flatMap(([names, [type]]) => names.map((name) => ({ name, type })));
    const columns = await shop.query(
      `select attname as name, replace(atttypid::regtype::text, 'timestamp with time zone', 'timestamptz') as type
       from pg_attribute where attrelid = $1::regclass`,
      [`paidonce.${table}`],
    );
    expect(columns).toEqual(expect.arrayContaining(documented));

    const [check] = await shop.query(
      `select pg_get_constraintdef(oid) as text from pg_constraint where conrelid = $1::regclass and conname like '%status_known'`,
      [`paidonce.${table}`],
    );
    const allowed = check?.text.match(/(?<=')\w+(?=')/g) ?? [];
    expect(rows.find(([names]) => names[0] === 'status')?.[2].sort() ?? []).toEqual(allowed.sort());
  }
});

test("the join and the billing page's query give what was bought", async () => {
  await shop.query('create table users as select generate_series(1, 3) as id');
  expect(await shop.query(JOIN)).toEqual([{ id: 1, seats: 10 }]);
  expect(await shop.query(BILLING_PAGE, ['1'])).toEqual([
    { plan: 'price_seats', status: 'active', current_period_end: expect.any(Date), cancel_at: null },
  ]);
});

test("the policy shows a paying account its own rows, and its grants open none of paidonce's tables", async () => {
  const db = new Client(shop.env.DATABASE_URL);
  await db.connect();
  onTestFinished(() => db.end());
  // A role belongs to the whole server, so this transaction is never committed.
  await db.query(
    `begin; create role app_user; create table reports as select generate_series(1, 3)::text as account_id`,
  );
  await db.query(`${POLICY} set local role app_user`);
  const reportsOf = async (account?: string) => {
    if (account) await db.query(NAME_ACCOUNT, [account]);
    return (await db.query('select account_id from reports')).rows;
  };

  expect([await reportsOf(), await reportsOf('1'), await reportsOf('3')]).toEqual([[], [{ account_id: '1' }], []]);
  await expect(db.query('select from paidonce.orders')).rejects.toThrow('permission denied');
});
