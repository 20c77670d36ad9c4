import type { Database, Sql } from '../../platform/database/database.js';
import { distinct } from '../../platform/values/lists.js';
import { cachedBalance, creditsOfAccount, factsOfCredit } from './credit-table.js';
import { mayHaveCredits, namedCredits } from './credit-terms.js';
import type { CallerSql } from './input.js';
import { type Balance, balanceNamed, type CreditParts, type Refreshed, refresh, workOut } from './refresh.js';
import type { Together } from './use-queue.js';

/** Each credit that the config names, or that the account has. */
export async function balancesOf(
  parts: CreditParts,
  accountId: string,
): Promise<{ credit: string; balance: number }[]> {
  if (!mayHaveCredits(parts.config)) return [];
  const credits = distinct([...namedCredits(parts.config), ...(await creditsOfAccount(parts.db, accountId))]).sort();
  const balanceOf = async (credit: string): Promise<number> =>
    presentBalance(connectionFor(parts.db), await balanceNamed(parts, { accountId, credit }));
  return Promise.all(credits.map(async (credit) => ({ credit, balance: await balanceOf(credit) })));
}

export function connectionFor(db: Database, caller?: CallerSql): { sql: Sql; together: Together } {
  if (!caller) return { sql: db, together: (work) => db.transaction(work) };
  const sql: Sql = { query: async (text, values) => (await caller.query(text, values)).rows as never[] };
  return { sql, together: (work) => work(sql) };
}

export async function presentBalance(
  { sql, together }: ReturnType<typeof connectionFor>,
  balance: Balance,
): Promise<number> {
  const cached = await cachedBalance(sql, balance, balance.terms);
  return cached ?? (await together((on) => refresh(on, balance, { inUse: true }))).standing.balance;
}

/** Takes no lock where the cached balance is good, so that a page that shows it holds up no spend. */
export async function inspect(db: Database, balance: Balance): Promise<Refreshed> {
  const facts = (await cachedBalance(db, balance, balance.terms)) !== undefined && (await factsOfCredit(db, balance));
  if (facts) return { facts, standing: await workOut(db, facts, balance.terms) };
  return db.transaction((sql) => refresh(sql, balance, { inUse: true }));
}
