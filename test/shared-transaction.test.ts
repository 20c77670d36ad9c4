import { expect, onTestFinished, test } from 'vitest';
import { Database, lockName, openPool } from '../src/platform/database/database.js';
import { sharedTransactions } from '../src/platform/database/shared-transaction.js';
import { runInTry } from '../src/platform/temporal/current-try.js';
import { freshDatabase } from './support/services.js';

test('concurrent transactions share a commit, unless one fails, waits, is given up or wants what another has', async () => {
  const pool = openPool((await freshDatabase()).url, () => {}, 6);
  onTestFinished(() => pool.end());
  const db = new Database(pool);
  await pool.query(`create table counts (name text primary key, count integer check (count >= 0));
    insert into counts values ('a', 0), ('b', 0)`);
  const together = sharedTransactions(db);
  const add = (name: string, more = 1, lock = name) =>
    together([name], async (sql) => {
      await lockName(sql, lock);
      const text =
        'update counts set count = count + $2 where name = $1 returning pg_current_xact_id()::text as commit';
      return (await sql.query<{ commit: string }>(text, [name, more]))[0].commit;
    });
  const commitsOf = async (...calls) => new Set(await Promise.all(calls)).size;
  const outcomesOf = async (...calls) => (await Promise.allSettled(calls)).map(({ status }) => status);

  expect(await commitsOf(add('a'), add('b'))).toBe(1);
  expect(await commitsOf(add('a'), add('b'), add('a'))).toBe(2);
  expect(await commitsOf(add('a', 1, 'one lock'), add('b', 1, 'one lock'))).toBe(2);
  expect(await outcomesOf(add('a', -99), add('b'))).toEqual(['rejected', 'fulfilled']);
  const givenUp = { signal: AbortSignal.abort(), confirmWanted: async () => {} };
  const stopped = runInTry(givenUp, () => add('a'));
  expect(await outcomesOf(stopped, add('b'))).toEqual(['rejected', 'fulfilled']);

  let waiting: Promise<unknown>;
  await db.transaction(async (sql) => {
    await lockName(sql, 'a');
    waiting = add('a');
    await add('b');
  });
  await waiting;
  expect(await db.query('select count from counts order by name')).toEqual([{ count: 5 }, { count: 6 }]);
});
