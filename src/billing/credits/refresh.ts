import type { Database, Sql, Transaction } from '../../platform/database/database.js';
import type { Deployment } from '../../platform/deployment.js';
import { invalidInput } from '../../platform/values/input.js';
import { distinct } from '../../platform/values/lists.js';
import { timesToKnow } from './burn.js';
import {
  type CreditAccount,
  creditsOfAccount,
  factsOfCredit,
  insertCredit,
  lockCredit,
  saveStanding,
  spentBefore,
} from './credit-table.js';
import { type CreditConfig, type CreditTerms, termsOfCredit } from './credit-terms.js';
import type { Lot } from './lot.js';
import { type CreditFacts, type CreditStanding, standingOfCredit, supplyOf } from './standing.js';
import { applyUses, type Use, type UseRequest } from './uses.js';

export interface CreditParts {
  db: Database;
  deployment: Deployment;
  config: CreditConfig;
}

/** One balance, and what the config says of its credit. */
export interface Balance extends CreditAccount {
  terms: CreditTerms;
}

export interface Refreshed {
  facts: CreditFacts;
  standing: CreditStanding;
}

export async function balanceNamed(
  { config, deployment }: Omit<CreditParts, 'db'>,
  of: CreditAccount,
): Promise<Balance> {
  return { ...of, terms: termsOfCredit(config, await deployment.firstFulfilFrom(), of.credit) };
}

interface Refreshing {
  /** The account itself is asking. */
  inUse?: boolean;
  /** Gives a lot to store in the same statement, or none. */
  adding?: (facts: CreditFacts) => Lot | undefined;
}

/** Works a balance out from its beginning, and caches it. In a transaction, its row stays locked. */
export async function refresh(
  sql: Sql,
  balance: Balance,
  { inUse = false, adding }: Refreshing = {},
): Promise<Refreshed> {
  for (;;) {
    await openCredit(sql, balance, inUse);
    const facts = await factsOfCredit(sql, balance);
    if (!facts) continue;
    if (facts.lapsedKeys.length > 0) {
      const lapses = facts.lapsedKeys.map((key): Use => ({ kind: 'lapse', key, amount: 0 }));
      await applyUses(sql, [useRequestOf(balance, lapses)], 'unchecked');
      continue;
    }
    const added = distinct([adding?.(facts)]);
    const worked = await workOut(sql, { ...facts, storedLots: [...facts.storedLots, ...added] }, balance.terms, inUse);
    const standing = { ...worked, lotsToStore: [...worked.lotsToStore, ...added] };
    if (await saveStanding(sql, facts, standing)) return { facts, standing };
  }
}

/** Changes nothing. */
export async function workOut(
  sql: Sql,
  facts: CreditFacts,
  terms: CreditTerms,
  inUse = false,
): Promise<CreditStanding> {
  const supply = supplyOf(facts, terms);
  const spent = await spentBefore(sql, facts.row.ids, timesToKnow(supply.lots, facts.now));
  return standingOfCredit(facts, terms, supply, spent, inUse);
}

// A credit that has left the config can still be used by those who have it.
async function openCredit(sql: Sql, balance: Balance, inUse: boolean): Promise<void> {
  while ((await lockCredit(sql, balance)) === undefined) {
    if (inUse && !balance.terms.known)
      throw invalidInput('name', `${JSON.stringify(balance.credit)} is not a credit of the catalog or of freeCredits`);
    await insertCredit(sql, balance);
  }
}

export function useRequestOf({ accountId, credit, terms }: Balance, uses: Use[]): UseRequest {
  return { accountId, credit, terms: terms.version, uses };
}

/** After a change of the account's sales: works out the balances that it has, and those that the sales name. */
export async function refreshAccount(
  parts: CreditParts,
  sql: Transaction,
  accountId: string,
  named: string[],
): Promise<Refreshed[]> {
  const refreshed: Refreshed[] = [];
  for (const credit of distinct([...named, ...(await creditsOfAccount(sql, accountId))]).sort())
    refreshed.push(await refresh(sql, await balanceNamed(parts, { accountId, credit })));
  return refreshed;
}
