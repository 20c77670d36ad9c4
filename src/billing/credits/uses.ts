import type { Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { invalidInput } from '../../platform/values/input.js';
import { type CreditAccount, queryJson } from './credit-table.js';

/** What a spend, hold, settlement or grant comes to. */
export interface CreditAnswer {
  /** False where the balance is too low, or the hold has lapsed. Nothing has changed then. */
  ok: boolean;
  balance: number;
}

/** To settle a hold is to `release` what is not spent of it. */
export interface Use {
  kind: 'spend' | 'hold' | 'release' | 'lapse';
  key: string;
  amount: number;
  seconds?: number;
}

export interface UseRequest extends CreditAccount {
  terms: string;
  uses: Use[];
}

interface EarlierUse {
  kind: 'spend' | 'hold';
  amount: number;
  balance: number;
  deadline: number | null;
  settled: number | null;
  settledBalance: number | null;
}

/** The new balance, or else the unchanged one and what the key did before. */
export type UseResult = number | { balance: number; earlier: EarlierUse | null };

const USE = 'select paidonce.use_credits(request, $2)::text as json from jsonb_array_elements($1::text::jsonb) request';

/** One statement, however many uses of however many balances. The function's own comment explains `how` and null. */
export function applyUses(
  sql: Sql,
  requests: UseRequest[],
  how: 'if free' | 'wait' | 'unchecked',
): Promise<(UseResult[] | null)[]> {
  return queryJson(sql, USE, [JSON.stringify(requests), how]);
}

/** For a settlement whose balance is known only once it has been worked out again. */
export async function noteSettledBalance(sql: Sql, ids: number[], key: string, balance: number): Promise<void> {
  await sql.query(
    `update paidonce.credit_entries set settled_balance = $3::text::bigint
     where credit_account = any ($1::text::bigint[]) and key = $2 and kind in ('spend', 'hold') and settled is not null`,
    [`{${ids}}`, key, String(balance)],
  );
}

/** Undefined for a settlement that is in order, but needs the balance to be worked out again. */
export function answerTo(use: Use, result: UseResult): CreditAnswer | PaidonceError | undefined {
  if (typeof result === 'number') return { ok: true, balance: result };
  const { earlier, balance } = result;
  if (use.kind === 'release') return answerToSettlement(use, earlier, balance);
  if (!earlier) return { ok: false, balance };
  const isRepeat = earlier.kind === use.kind && earlier.amount === use.amount;
  return isRepeat ? { ok: true, balance: earlier.balance } : keyConflict(earlier.kind, earlier.amount);
}

function answerToSettlement(use: Use, hold: EarlierUse | null, balance: number): ReturnType<typeof answerTo> {
  if (hold?.kind !== 'hold') return new PaidonceError('not_found', 'No hold of this account and credit has this key.');
  if (hold.settled === use.amount) return { ok: true, balance: hold.settledBalance ?? balance };
  if (hold.settled !== null) return new PaidonceError('conflict', `This hold is settled already, for ${hold.settled}.`);
  if (use.amount > hold.amount) return invalidInput('amount', `must be at most the ${hold.amount} that were held`);
  return hold.deadline === null ? { ok: false, balance } : undefined;
}

export function keyConflict(kind: string, amount: number): PaidonceError {
  return new PaidonceError('conflict', `This key was used for a ${kind} of ${amount}. Give each use a key of its own.`);
}
