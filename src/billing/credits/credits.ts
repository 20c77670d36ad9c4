import { accountIdOf } from '../../ledger/owners.js';
import { PaidonceError } from '../../platform/errors.js';
import { explained } from '../../platform/stripe/errors.js';
import { checkText } from '../../platform/values/plain-text.js';
import { type CreditTerms, namedCredits } from './credit-terms.js';
import { grantCredits } from './grant.js';
import { type CreditHistory, historyOfCredit } from './history.js';
import {
  type AutoTopUpInput,
  type CallerSql,
  checkAutoTopUp,
  checkCredits,
  checkGrant,
  checkHistory,
  checkHold,
  checkInTransaction,
  checkSettled,
  checkSpend,
  type GrantInput,
  type HoldInput,
  type InTransaction,
  type SpendInput,
} from './input.js';
import { connectionFor, inspect, presentBalance } from './present.js';
import { type Balance, balanceNamed } from './refresh.js';
import { type CreditStatement, statementOf } from './statement.js';
import { setTopUp, type TopUpParts } from './top-up.js';
import { UseQueue, useWaiting } from './use-queue.js';
import type { CreditAnswer, Use } from './uses.js';

/** An account's credits, such as tokens or minutes. Amounts are whole numbers. Only `setAutoTopUp` calls Stripe. */
export interface Credits {
  /** Below zero where a refund or chargeback has taken back what was already spent. */
  balance(accountId: string, name: string, options?: InTransaction): Promise<number>;
  /** The balance with its lots, its next refill and its auto top-up. */
  statement(accountId: string, name: string): Promise<CreditStatement>;
  /** Takes the whole amount or nothing, once for its key. */
  spend(accountId: string, name: string, amount: number, input: SpendInput): Promise<CreditAnswer>;
  /** Sets an amount aside, for work whose cost is known only afterwards. */
  hold(accountId: string, name: string, amount: number, input: HoldInput): Promise<CreditAnswer>;
  /** Spends this much of the hold with the same key, and gives back the rest. Zero releases it. */
  settle(accountId: string, name: string, amount: number, input: SpendInput): Promise<CreditAnswer>;
  /** Gives credits that were not bought here, once for its key. */
  grant(accountId: string, name: string, amount: number, input: GrantInput): Promise<CreditAnswer>;
  /** Why the balance is what it is, a hundred entries at a time. */
  history(accountId: string, name: string, options?: { cursor?: string | null }): Promise<CreditHistory>;
  /** Buys a pack on the account's saved card whenever the balance falls low. Null switches that off. */
  setAutoTopUp(accountId: string, name: string, input: AutoTopUpInput | null): Promise<CreditStatement>;
}

export function createCredits(parts: TopUpParts): Credits {
  const { db } = parts;
  const queue = new UseQueue(db);
  const knownTerms = new Map<string, CreditTerms>();
  const named = async (givenId: string, name: string): Promise<Balance> => {
    const accountId = accountIdOf(checkText(givenId, 'accountId'));
    const terms = knownTerms.get(name);
    if (terms) return { accountId, credit: name, terms };
    const balance = await balanceNamed(parts, { accountId, credit: checkText(name, 'name') });
    if (namedCredits(parts.config).includes(name)) knownTerms.set(name, balance.terms);
    return balance;
  };
  const use = async (balance: Balance, asked: Use, sql: CallerSql | undefined): Promise<CreditAnswer> => {
    if (!sql) return unlessRefused(await queue.use(balance, asked));
    const on = connectionFor(db, sql);
    return unlessRefused((await useWaiting(on.sql, on.together, balance, [asked]))[0] as CreditAnswer);
  };
  return {
    balance: async (accountId, name, options) =>
      presentBalance(connectionFor(db, checkInTransaction(options).sql), await named(accountId, name)),
    statement: async (accountId, name) => statementOf(await inspect(db, await named(accountId, name))),
    spend: async (accountId, name, amount, input) => {
      const { key, sql } = checkSpend(input);
      return use(await named(accountId, name), { kind: 'spend', key, amount: checkCredits(amount) }, sql);
    },
    hold: async (accountId, name, amount, input) => {
      const { key, seconds, sql } = checkHold(input);
      return use(await named(accountId, name), { kind: 'hold', key, seconds, amount: checkCredits(amount) }, sql);
    },
    settle: async (accountId, name, amount, input) => {
      const { key, sql } = checkSpend(input);
      return use(await named(accountId, name), { kind: 'release', key, amount: checkSettled(amount) }, sql);
    },
    grant: async (accountId, name, amount, input) => {
      const { key, reason, expiresAt = null, sql } = checkGrant(input);
      const [grant, balance] = [
        { key, reason, amount: checkCredits(amount), endsAt: expiresAt },
        await named(accountId, name),
      ];
      return unlessRefused(await connectionFor(db, sql).together((on) => grantCredits(on, balance, grant)));
    },
    history: async (accountId, name, options) => {
      const { cursor } = checkHistory(options);
      return historyOfCredit(db, await inspect(db, await named(accountId, name)), cursor);
    },
    setAutoTopUp: async (accountId, name, input) => {
      const [checked, balance] = [input === null ? null : checkAutoTopUp(input), await named(accountId, name)];
      return statementOf(await explained('The auto top-up', setTopUp(parts, balance, checked)));
    },
  };
}

// A refusal is handed up and not thrown, so that it costs neither a connection nor the others in its batch.
function unlessRefused(answer: CreditAnswer | PaidonceError): CreditAnswer {
  if (answer instanceof PaidonceError) throw answer;
  return answer;
}
