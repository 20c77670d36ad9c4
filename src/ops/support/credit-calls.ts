import type { z } from 'zod';
import type { CreditAccount } from '../../billing/credits/credit-table.js';
import { grantCredits } from '../../billing/credits/grant.js';
import { type CreditHistory, historyOfCredit } from '../../billing/credits/history.js';
import { checkCredits } from '../../billing/credits/input.js';
import { connectionFor, presentBalance } from '../../billing/credits/present.js';
import { type Balance, balanceNamed, type CreditParts } from '../../billing/credits/refresh.js';
import { useWaiting } from '../../billing/credits/use-queue.js';
import type { Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { checkText } from '../../platform/values/plain-text.js';
import { toUnix } from '../../platform/values/time.js';
import { type EndOptions, endOptions } from './access-calls.js';
import { accountMeantBy } from './accounts.js';
import { type CreditView, creditView, standingsOf } from './credit-view.js';
import { idOfManualGrant } from './manual-access.js';
import { type ManualAction, recordAction } from './manual-actions.js';
import { numberText } from './phrases.js';
import { type Acted, actOnce, type ByWithReason, byWithReason, checkOptions, futureTime } from './requests.js';

export interface CreditsChanged extends Acted {
  /** The balance afterwards. */
  balance: number;
}

/** An `account` is its id, or an address that has bought for just one account. */
export interface CreditCalls {
  /** Each credit that the account has used: its balance, why, and the latest hundred entries of its history. */
  credits(account: string): Promise<(CreditView & { accountId: string; history: CreditHistory })[]>;
  /** Gives credits by hand. They pay off any debt first. The reason also shows in the credits' history. */
  giveCredits(account: string, name: string, amount: number, options: EndOptions): Promise<CreditsChanged>;
  /** Takes credits away, as a spend does. It refuses to take more than the balance. */
  takeCredits(account: string, name: string, amount: number, options: ByWithReason): Promise<CreditsChanged>;
}

export function creditCalls(parts: CreditParts): CreditCalls {
  const { db } = parts;
  const change = async (
    action: 'give_credits' | 'take_credits',
    [account, name, givenAmount]: [string, string, number],
    { expiresAt: end, ...by }: z.output<typeof endOptions>,
  ): Promise<CreditsChanged> => {
    const details = { credit: checkText(name, 'name'), amount: checkCredits(givenAmount) };
    const { action: recorded, repeated } = await actOnce(
      db,
      by,
      { scope: action, input: [account, details, end] },
      async (signature) => {
        const balance = await balanceNamed(parts, {
          accountId: await accountMeantBy(db, checkText(account, 'account')),
          credit: details.credit,
        });
        const asked = {
          action,
          details,
          accountId: balance.accountId,
          expiresAt: futureTime(end, 'expiresAt'),
          ...signature,
        };
        await db.transaction(async (sql) => changeByHand(sql, balance, await recordAction(sql, asked)));
      },
    );
    const balance = await balanceNamed(parts, { accountId: recorded.accountId ?? '', credit: details.credit });
    return { action: recorded, repeated, balance: await presentBalance(connectionFor(db), balance) };
  };
  return {
    credits: async (account) => {
      const accountId = await accountMeantBy(db, checkText(account, 'account'));
      const standings = await standingsOf(parts, accountId);
      return Promise.all(
        standings.map(async (each) => ({ accountId, ...creditView(each), history: await historyOfCredit(db, each) })),
      );
    },
    giveCredits: async (account, name, amount, options) =>
      change('give_credits', [account, name, amount], checkOptions(endOptions, options)),
    takeCredits: async (account, name, amount, options) =>
      change('take_credits', [account, name, amount], checkOptions(byWithReason, options)),
  };
}

async function changeByHand(
  sql: Sql,
  balance: Balance,
  { id, action, details, reason, expiresAt }: ManualAction,
): Promise<void> {
  const change = { key: idOfManualGrant(id), amount: details?.amount ?? 0 };
  const [answer] =
    action === 'give_credits'
      ? [
          await grantCredits(sql, balance, {
            ...change,
            reason: reason ?? '',
            endsAt: expiresAt ? toUnix(expiresAt) : null,
          }),
        ]
      : await useWaiting(sql, (work) => work(sql), balance, [{ kind: 'spend', ...change }]);
  if (answer instanceof PaidonceError) throw answer;
  if (!answer?.ok) throw tooFewCredits(balance, answer?.balance ?? 0);
}

export function tooFewCredits({ accountId, credit }: CreditAccount, balance: number): PaidonceError {
  return new PaidonceError('conflict', `${accountId} has only ${numberText(balance)} ${credit}, so nothing was taken.`);
}
