import { randomInt, randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Pool } from 'pg';
import * as peer from 'stripe-no-webhooks';
import type { Credits } from '../../src/index.js';
import { startPgBouncer } from '../../test/support/pgbouncer.js';
import { apiRequest, latencyRow, latencyTable } from '../measures/calls.js';
import { saleOf } from '../measures/sales.js';
import config from '../shops/credits/paidonce.config.js';
import { atLeast, atMost, figure, median, type Row, spread, table } from '../support/figures.js';
import { library } from '../support/library.js';
import { Program } from '../support/program.js';
import { CONNECTIONS, sendAll } from '../support/sender.js';
import { type Shop, settled } from '../support/shop.js';
import { alone, alternate, type Bench, defineSuite, progress } from '../support/suite.js';
import { timed, times, until } from '../support/waiting.js';

const SIZES = { msEach: 2_000, accounts: 1_000, pastSpends: 1_000_000 };
type Sizes = typeof SIZES;
type Spend = (account: string) => Promise<unknown>;

const PLENTY = 100_000_000;
/** The default of both. */
const POOL_SIZE = 10;

export const credits = defineSuite({
  about: 'spends beside stripe-no-webhooks, through each interface, and after a million of them',
  sizes: SIZES,
  run: (bench, sizes) =>
    alone(bench, { config: 'credits' }, async (shop) => {
      const paidonce = library().createPaidonce(config, { env: shop.env });
      const pool = new Pool({ connectionString: shop.env.DATABASE_URL, max: POOL_SIZE });
      try {
        await openAccounts(shop, paidonce.credits, pool, sizes.accounts);
        return [
          await besidePeer(bench, paidonce.credits, sizes),
          await byInterface(bench, shop, paidonce.credits, pool, sizes),
          await withLongPast(bench, shop, paidonce.credits, sizes),
        ].join('\n\n');
      } finally {
        await Promise.all([paidonce.close(), pool.end()]);
      }
    }),
});

async function openAccounts({ env }: Shop, ours: Credits, pool: Pool, count: number): Promise<void> {
  const command = join(dirname(require.resolve('stripe-no-webhooks')), '../bin/cli.js');
  const migration = new Program([command, 'migrate'], tmpdir(), { DATABASE_URL: env.DATABASE_URL });
  await migration.succeeded().finally(() => migration.stop());
  peer.initCredits(pool);
  await times(count, async (index) => {
    await ours.grant(`user_${index}`, 'tokens', PLENTY, { key: 'opening', reason: 'an opening balance' });
    await peer.credits.grant({ userId: `user_${index}`, key: 'tokens', amount: PLENTY });
  });
}

function spendOf(ours: Credits, sql?: Parameters<Credits['spend']>[3]['sql']): Spend {
  return async (account) => {
    if (!(await ours.spend(account, 'tokens', 1, { key: randomUUID(), sql })).ok)
      throw new Error('A spend was refused.');
  };
}

/** Each caller makes its next call when its last has been answered. */
async function perSecond(callers: number, ms: number, call: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  let count = 0;
  const caller = async (): Promise<void> => {
    for (; performance.now() - start < ms; count++) await call();
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (1000 * count) / (performance.now() - start);
}

function loadsOf({ accounts }: Sizes): { name: string; callers: number; account(): string; target: number }[] {
  const any = (): string => `user_${randomInt(accounts)}`;
  return [
    { name: `${CONNECTIONS} callers, one account`, callers: CONNECTIONS, account: () => 'user_0', target: 8 },
    { name: `${CONNECTIONS} callers, ${figure(accounts)} accounts`, callers: CONNECTIONS, account: any, target: 4 },
    { name: 'One caller', callers: 1, account: any, target: 2 },
  ];
}

async function besidePeer(bench: Bench, ours: Credits, sizes: Sizes): Promise<string> {
  const theirs: Spend = (userId) =>
    peer.credits.consume({ userId, key: 'tokens', amount: 1, idempotencyKey: randomUUID() });
  const rows: Row[] = [];
  for (const { name, callers, account, target } of loadsOf(sizes)) {
    const turn = (spend: Spend) => () => perSecond(callers, sizes.msEach, () => spend(account()));
    const rates = await alternate(bench, { paidonce: turn(spendOf(ours)), peer: turn(theirs) });
    const ratio = median(rates.paidonce) / median(rates.peer);
    rows.push([name, spread(rates.paidonce), spread(rates.peer), `${figure(ratio)}x`, atLeast(ratio, target, 'x')]);
  }
  return table(['Spends a second', 'paidonce', 'stripe-no-webhooks', 'Ratio', 'Target'], rows);
}

async function byInterface(bench: Bench, shop: Shop, ours: Credits, pool: Pool, sizes: Sizes): Promise<string> {
  const bouncer = await startPgBouncer(shop.env.DATABASE_URL ?? '');
  const pooled = library().createPaidonce(config, { env: { ...shop.env, DATABASE_URL: bouncer.url } });
  const inTransaction: Spend = async (account) => {
    const sql = await pool.connect();
    await sql.query('begin');
    await spendOf(ours, sql)(account);
    await sql.query('commit');
    sql.release();
  };
  const holdAndSettle: Spend = async (account) => {
    const key = randomUUID();
    await ours.hold(account, 'tokens', 10, { key, seconds: 600 });
    await ours.settle(account, 'tokens', 3, { key });
  };
  const columns: Record<string, number[]>[] = [];
  for (const { callers, account } of loadsOf(sizes)) {
    const turn = (spend: Spend) => () => perSecond(callers, sizes.msEach, () => spend(account()));
    const overHttp = async (): Promise<number> => {
      const requests = Array.from({ length: 15 * sizes.msEach }, () =>
        apiRequest(shop, 'POST', `/api/accounts/${account()}/credits/tokens/spend`, { amount: 1, key: randomUUID() }),
      );
      let count = 0;
      const ms = await timed(async () => {
        count = (await sendAll(shop, requests, { connections: callers, forMs: sizes.msEach })).length;
      });
      return (1000 * count) / ms;
    };
    const contenders = {
      '`spend` over HTTP': overHttp,
      '`spend` through PgBouncer': turn(spendOf(pooled.credits)),
      "`spend` in the caller's transaction": turn(inTransaction),
      '`hold`, then `settle`': turn(holdAndSettle),
      '`balance`': turn((id) => ours.balance(id, 'tokens')),
    };
    columns.push(await alternate(bench, contenders));
  }
  await pooled.close().finally(bouncer.stop);
  const rows = Object.keys(columns[0] ?? {}).map((name) => [
    name,
    ...columns.map((rates) => median(rates[name] ?? [])),
  ]);
  return table(['A second', ...loadsOf(sizes).map(({ name }) => name)], rows);
}

async function withLongPast(bench: Bench, shop: Shop, ours: Credits, sizes: Sizes): Promise<string> {
  const { stripe, pool } = shop;
  const send = async (account: string, { events }: { events: Parameters<typeof saleOf>[2] }): Promise<void> => {
    await sendAll(shop, saleOf(shop, { account, email: '' }, events).requests);
  };
  const sales = ['veteran', 'newcomer'].map((account) => ({
    account,
    pack: stripe.buy({ price: 'price_pack', account }),
    plan: stripe.subscribe({ price: 'price_plan', account }),
  }));
  for (const { account, pack, plan } of sales) await Promise.all([send(account, pack), send(account, plan)]);
  await settled(shop);
  progress('spending');
  const batch = (): Promise<unknown> => Promise.all(Array.from({ length: 1_000 }, () => spendOf(ours)('veteran')));
  await times(Math.ceil(sizes.pastSpends / 1_000), batch);

  const calls: Record<string, Spend> = { spend: spendOf(ours), balance: (account) => ours.balance(account, 'tokens') };
  const rows: Row[] = [];
  for (const [name, call] of Object.entries(calls)) {
    const turn = (account: string) => () => perSecond(1, sizes.msEach / 2, () => call(account));
    const rates = await alternate(bench, { veteran: turn('veteran'), newcomer: turn('newcomer') });
    const ratio = median(rates.newcomer) / median(rates.veteran);
    rows.push([
      `\`${name}\``,
      spread(rates.veteran),
      spread(rates.newcomer),
      atMost(ratio, 1.2, 'x'),
      `${figure(ratio)}x`,
    ]);
  }

  // What a refund or renewal adds to its entitlement step is this same work.
  const recompute = async (): Promise<number> => {
    await pool.query(`update paidonce.credit_accounts set valid_until = 0, terms = null where account_id = 'veteran'`);
    return timed(() => ours.balance('veteran', 'tokens'));
  };
  const refund = async (): Promise<number> => {
    const before = await ours.balance('veteran', 'tokens');
    const refunded = stripe.refund(sales[0]?.pack ?? '', { amount: 1 });
    const applied = async (): Promise<boolean> => (await ours.balance('veteran', 'tokens')) < before;
    const ms = await timed(() => Promise.all([send('veteran', refunded), until('the refund', applied, 1)]));
    await settled(shop);
    return ms;
  };
  const latencies = [
    latencyRow('Working the balance out again', await times(100, recompute), 50),
    latencyRow("From a refund's event to the new balance", await times(5, refund)),
    latencyRow('`history`', await times(100, () => timed(() => ours.history('veteran', 'tokens')))),
  ];
  const past = `After ${figure(sizes.pastSpends)} spends`;
  return `${table(['A second, one caller', past, 'A new account', 'Target', 'Ratio'], rows)}\n\n${latencyTable(past, latencies)}`;
}
