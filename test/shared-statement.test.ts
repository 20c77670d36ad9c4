import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Database, openPool } from '../src/platform/database/database.js';
import { ofAskedRows, sharedStatement } from '../src/platform/database/shared-statement.js';
import { freshDatabase } from './support/services.js';

const ADD = sharedStatement<{ count: number; commit: string }>(
  (
    locking,
  ) => `update paidonce.counts set count = count + more ${ofAskedRows('counts', 'name', 'more integer', locking)}
    returning place, count, pg_current_xact_id()::text as commit`,
);

test('concurrent callers share a commit, and a bad or locked row costs only its own caller', async () => {
  const pool = openPool((await freshDatabase()).url, () => {}, 5);
  onTestFinished(() => pool.end());
  const db = new Database(pool);
  await pool.query(`create schema paidonce;
    create table paidonce.counts (name text primary key, count integer check (count >= 0));
    insert into paidonce.counts values ('a', 0), ('b', 0), ('c', 0)`);
  const add = async (id: string, more: number) => (await ADD(db, { id, more }))[0];

  const [a, b, again, none] = await Promise.all([add('a', 1), add('b', 2), add('a', 1), add('z', 1)]);
  expect([[a.count, again.count].sort(), b.count, none]).toEqual([[1, 2], 2, undefined]);
  expect([a.commit, again.commit]).toContain(b.commit);
  expect(await Promise.allSettled([add('a', -9), add('b', 1)])).toMatchObject([
    { status: 'rejected' },
    { value: { count: 3 } },
  ]);

  // Callers have just met, so one that comes a moment later still shares the commit.
  await Promise.all([add('a', 0), add('b', 0)]);
  const [first, late] = await Promise.all([
    add('a', 0),
    setImmediate()
      .then(setImmediate)
      .then(() => add('b', 0)),
  ]);
  expect(late.commit).toBe(first.commit);

  let waiting: Promise<unknown>;
  await db.transaction(async (sql) => {
    await sql.query(`update paidonce.counts set count = 10 where name = 'c'`);
    waiting = add('c', 1);
    expect(await add('b', 1)).toMatchObject({ count: 4 });
  });
  expect(await waiting).toMatchObject({ count: 11 });
});
