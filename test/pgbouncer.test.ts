import { expect, onTestFinished, test } from 'vitest';
import { PGBOUNCER, startPgBouncer } from './support/pgbouncer.js';
import { freshDatabase } from './support/services.js';
import { testShop } from './support/shop.js';

test.skipIf(!PGBOUNCER && !process.env.CI)('everything works through PgBouncer in transaction mode', async () => {
  // Few server connections, handed round in turn and wiped after each transaction, so that any session state breaks.
  const settings = ['default_pool_size = 3', 'server_round_robin = 1', 'server_reset_query_always = 1'];
  const { url: DATABASE_URL, stop } = await startPgBouncer((await freshDatabase()).url, ...settings);
  onTestFinished(stop);
  const transaction = ({ order }, sql) => sql.query('insert into credits values ($1)', [order.accountId]);
  const shop = await testShop(
    { freeCredits: { tokens: 5 }, hooks: { orderPaid: { transaction } } },
    { env: { DATABASE_URL } },
  );
  onTestFinished(() => shop.stop());
  await shop.query('create table credits (account text)');

  const accounts = Array.from({ length: 12 }, (_none, index) => `user_${index}`);
  for (const account of accounts) shop.stripe.buy({ price: 'price_pass', account, customer: true });
  shop.stripe.subscribe({ price: 'price_basic', account: 'member' });
  await shop.deliver(undefined, { times: 2, shuffle: true, parallel: 8 });

  for (const account of accounts) expect(await shop.features(account)).toEqual(['gym']);
  expect(await shop.paidonce.credits.spend('member', 'tokens', 2, { key: 'a' })).toEqual({ ok: true, balance: 3 });
  expect(await shop.features('member')).toEqual(['basic']);
  expect(await shop.query('select from credits')).toHaveLength(13);
  expect(shop.inbox.received({ kind: 'receipt' })).toHaveLength(13);
  expect(shop.logs.filter((line) => line.message === 'step failed')).toEqual([]);
});
