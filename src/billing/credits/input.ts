import { z } from 'zod';
import { timeOf } from '../../platform/config/check-config.js';
import { MAX_CREDITS } from '../../platform/config/config.js';
import type { IsoTime } from '../../platform/public-types.js';
import { checkInput, plainText, whole } from '../../platform/values/input.js';
import { toUnix } from '../../platform/values/time.js';

/** A week. A job that runs longer can hold again. */
const MAX_HOLD_SECONDS = 604_800;
/** A typo must not be able to charge a card all day. */
const MAX_TOP_UPS_PER_MONTH = 1_000;

/** Your open transaction: a `pg` client, a transactional hook's `sql`, or anything else with this method. */
export interface CallerSql {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

export interface InTransaction {
  /** The call then commits or rolls back with your transaction, and the balance stays locked until it ends. */
  sql?: CallerSql;
}

export interface SpendInput extends InTransaction {
  /** Your name for this use, such as the request's id. Once accepted, it gives its first answer for good. */
  key: string;
}

export interface HoldInput extends SpendInput {
  /** A hold that is not settled in this time lapses, and costs nothing. */
  seconds: number;
}

export interface GrantInput extends SpendInput {
  /** Shown in the history. */
  reason: string;
  expiresAt?: IsoTime | Date | null;
}

export interface AutoTopUpInput {
  /** A pack is bought when the balance falls below this. */
  below: number;
  /** The id or lookup key of the pack's price. */
  price: string;
  /** The most packs to buy in a calendar month (UTC). */
  maxPerMonth: number;
}

const amount = whole(MAX_CREDITS, 'a whole number');
const SETTLED = `must be a whole number from 0 to ${MAX_CREDITS}`;
const settled = z.int(SETTLED).min(0, SETTLED).max(MAX_CREDITS, SETTLED);
const callerSql = z.custom<CallerSql>(
  (value) => typeof (value as CallerSql | null)?.query === 'function',
  'must be a pg client, or have its query method',
);
const inTransaction = z.strictObject({ sql: callerSql.optional() });
const spend = inTransaction.extend({ key: plainText(255) });
const hold = spend.extend({ seconds: whole(MAX_HOLD_SECONDS, 'a whole number') });
const grant = spend.extend({
  reason: plainText(500),
  expiresAt: z
    .custom((value) => timeOf(value) !== null, 'must be an ISO date or date-time, such as 2027-01-31')
    .transform((value) => toUnix(timeOf(value) ?? ''))
    .nullish(),
});
const history = z.strictObject({ cursor: plainText(100).nullish() });
const autoTopUp = z.strictObject({
  below: amount,
  price: plainText(255),
  maxPerMonth: whole(MAX_TOP_UPS_PER_MONTH, 'a whole number'),
});

export const checkCredits = (input: unknown): number => checkInput(amount, input, 'amount');
export const checkSettled = (input: unknown): number => checkInput(settled, input, 'amount');
export const checkInTransaction = (input: unknown): InTransaction => checkInput(inTransaction, input ?? {}, 'options');
export const checkSpend = (input: unknown): SpendInput => checkInput(spend, input ?? {}, 'options');
export const checkHold = (input: unknown): HoldInput => checkInput(hold, input ?? {}, 'options');
export const checkGrant = (input: unknown): z.output<typeof grant> => checkInput(grant, input ?? {}, 'options');
export const checkHistory = (input: unknown): z.output<typeof history> => checkInput(history, input ?? {}, 'options');
export const checkAutoTopUp = (input: unknown): AutoTopUpInput => checkInput(autoTopUp, input, 'options');
