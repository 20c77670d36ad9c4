import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { Pool } from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createPaidonce } from '../src/index.js';
import { createDatabase } from '../src/testing/services/databases.js';
import { startPostgres } from '../src/testing/services/index.js';
import { spawnGuarded } from '../src/testing/services/processes.js';

const config = { catalog: { price_pack: { credits: { tokens: 1 } } } };
const ACCOUNTS = ['a', 'b', 'c'];
const GRANTED = 2_000;
/** Of 1 to 3 credits each, so about a fifth cannot be paid for. */
const KEYS = 3_750;

// Every process tries every key, from a place of its own, and repeats a call that fails, as an app would.
const SPENDER = `
  const { credits } = require(${JSON.stringify(resolve('dist/web.js'))}).createPaidonce(${JSON.stringify(config)});
  let next = 0;
  const spend = (n) => credits.spend(${JSON.stringify(ACCOUNTS)}[n % 3], 'tokens', 1 + Math.floor(n / 3) % 3, { key: 'k' + n })
    .catch(() => require('timers/promises').setTimeout(50).then(() => spend(n)));
  const caller = async () => {
    while (next < ${KEYS}) {
      const n = (Number(process.argv[1]) + next++) % ${KEYS};
      console.log(JSON.stringify({ n, ...(await spend(n)) }));
    }
  };
  for (let count = 0; count < 8; count++) caller();`;

test('spends from four processes, through kills and a crash of the database, are each recorded once', async () => {
  const postgres = await startPostgres({ durable: true });
  const env = { DATABASE_URL: (await createDatabase(postgres.url)).url, LOG_LEVEL: 'silent' };
  const paidonce = createPaidonce(config, { env });
  const pool = new Pool({ connectionString: env.DATABASE_URL }).on('error', () => {});
  onTestFinished(() => Promise.all([paidonce.close(), pool.end()]).then(postgres.stop));
  await paidonce.migrate();
  for (const account of ACCOUNTS)
    await paidonce.credits.grant(account, 'tokens', GRANTED, { key: 'a', reason: 'a test' });

  const answers = [];
  const start = (place: number) => {
    const child = spawnGuarded(process.execPath, ['-e', SPENDER, String(place * 20)], { env }, 'SIGKILL');
    onTestFinished(() => void child.kill('SIGKILL'));
    createInterface(child.stdout).on('line', (line) => line.endsWith('}') && answers.push(JSON.parse(line)));
    return child;
  };
  const accepted = () => new Map(answers.filter(({ ok }) => ok).map(({ n, balance }) => [n, balance]));
  const reach = (count: number) => expect.poll(() => accepted().size, { interval: 2 }).toBeGreaterThan(count);
  const spenders = [0, 1, 2, 3].map(start);
  await reach(300);
  spenders[0].kill('SIGKILL');
  spenders[0] = start(0);
  await reach(900);
  await postgres.kill();
  spenders[1].kill('SIGKILL');
  spenders[1] = start(1);
  await postgres.restart();
  await expect.poll(() => spenders.map((child) => child.exitCode)).toEqual([0, 0, 0, 0]);

  const { rows } = await pool.query('select key, amount::int, balance::int from paidonce.credit_entries');
  const recorded = new Map(rows.map((row) => [Number(row.key.slice(1)), row.balance]));
  expect(recorded.size).toBe(rows.length);
  expect(accepted()).toEqual(recorded);
  expect(answers.filter(({ ok, n, balance }) => balance < 0 || (ok && balance !== recorded.get(n)))).toEqual([]);
  expect(rows.reduce((sum, row) => sum + row.amount, 0)).toBe(ACCOUNTS.length * GRANTED);
  for (const account of ACCOUNTS)
    expect(await paidonce.credits.statement(account, 'tokens')).toMatchObject({ balance: 0 });
});
