import { AsyncResource } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { currentTry, runInTry } from '../temporal/current-try.js';
import { Batches } from './batches.js';
import type { Database, Sql, Transaction } from './database.js';

/** A shared transaction soon gives way to whoever holds a lock, and its members then wait alone. */
const LOCK_WAIT_MS = 100;
/** The longest that a transaction keeps the next from beginning. */
const GATHER_MS = 50;

interface Member {
  /** What it is known to lock. */
  names: string[];
  work(sql: Transaction): Promise<unknown>;
  runAlone(): void;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export type SharedTransactions = <Result>(
  names: string[],
  work: (sql: Transaction) => Promise<Result>,
) => Promise<Result>;

/**
 * Runs the transactions of concurrent callers as one, so that they share its commit and its shared statements. If that
 * fails for any reason, each runs again alone, so the work must be safe to repeat.
 *
 * PostgreSQL's locks do not keep members apart. So work names its rows beforehand, and takes any other lock by name.
 */
export function sharedTransactions(db: Database): SharedTransactions {
  const send = (members: Member[]): Promise<void> =>
    Promise.race([runInTry(undefined, () => runTogether(db, members)), sleep(GATHER_MS, undefined, { ref: false })]);
  const batches = new Batches(send, { waitsForCompany: true });
  return (names, work) =>
    new Promise((resolve, reject) => {
      const attempt = currentTry();
      const whileWanted = async (sql: Transaction): Promise<unknown> => {
        const result = await work(sql);
        attempt?.signal.throwIfAborted();
        return result;
      };
      const runAlone = AsyncResource.bind(() => void db.transaction(work).then(resolve, reject));
      batches.add({ names, work: AsyncResource.bind(whileWanted), runAlone, resolve, reject });
    });
}

async function runTogether(db: Database, all: Member[]): Promise<void> {
  const holders = new Map<string, Member>();
  const members = all.filter((member) => {
    const isApart = member.names.every((name) => !holders.has(name));
    if (isApart) for (const name of member.names) holders.set(name, member);
    else member.runAlone();
    return isApart;
  });
  const limits = members.length > 1 && { lockWaitMs: LOCK_WAIT_MS };
  const results = limits && (await db.transaction((sql) => runIn(sql, members, holders), limits).catch(() => {}));
  for (const [index, member] of members.entries()) results ? member.resolve(results[index]) : member.runAlone();
}

async function runIn(sql: Transaction, members: Member[], holders: Map<string, Member>): Promise<unknown[]> {
  // A connection takes one statement at a time.
  const turns = new PQueue({ concurrency: 1 });
  const shared: Sql = { query: (text, values, timeoutMs) => turns.add(() => sql.query(text, values, timeoutMs)) };
  const hold = (member: Member, name: string): void => {
    if ((holders.get(name) ?? member) !== member) throw new Error('Two members of a transaction want the same lock.');
    holders.set(name, member);
  };
  const running = members.map((member) =>
    member.work({ client: sql.client, query: shared.query, shared, hold: (name) => hold(member, name) }),
  );
  // None may still be at work when they run alone.
  await Promise.allSettled(running);
  return Promise.all(running);
}
