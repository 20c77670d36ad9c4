import { accountIdOf } from '../../ledger/owners.js';
import type { Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { checkText } from '../../platform/values/plain-text.js';
import { searchKeysOf } from './search-keys.js';

const ACCOUNTS_NAMED = 5;

/** The account that an operator means. An address stands for the one account that has bought under it. */
export async function accountMeantBy(sql: Sql, typed: string): Promise<string> {
  const text = typed.trim();
  if (text.startsWith('account:')) return checkText(text.slice('account:'.length), 'The account');
  const { address, accountIds } = searchKeysOf(text);
  if (!address || text.startsWith('email:')) return accountIdOf(text);
  const rows = await sql.query<{ accountId: string }>(
    `select account_id from paidonce.orders where (lower(email) = lower($1) or account_id = any ($2)) and account_id is not null
     union select account_id from paidonce.subscriptions where (lower(email) = lower($1) or account_id = any ($2)) and account_id is not null
     union select account_id from paidonce.grants where account_id = any ($2)
     union select account_id from paidonce.credit_accounts where account_id = any ($2)
     order by 1`,
    [address, accountIds],
  );
  const found = rows.map((row) => row.accountId);
  // Some apps use addresses as account ids.
  if (found.includes(text)) return text;
  if (found.length === 1) return found[0] as string;
  if (found.length > 1) {
    const named = found.slice(0, ACCOUNTS_NAMED).join(', ');
    throw new PaidonceError('invalid_input', `That address has bought for several accounts. Name one: ${named}.`);
  }
  throw new PaidonceError(
    'not_found',
    'No purchase has that address. Give the account id, email:<address> for a guest, or account:<address> if your account ids are addresses.',
  );
}

export async function withAccount<Filter extends { account?: string }>(sql: Sql, filter: Filter): Promise<Filter> {
  return { ...filter, account: filter.account && (await accountMeantBy(sql, filter.account)) };
}

export async function accountsOfMove(
  sql: Sql,
  typedFrom: string,
  typedTo: string,
): Promise<{ from: string; to: string }> {
  const from = await accountMeantBy(sql, checkText(typedFrom, 'from'));
  const to = await accountMeantBy(sql, checkText(typedTo, 'to'));
  if (from === to) throw new PaidonceError('invalid_input', `Both name the account ${from}.`, 'to');
  return { from, to };
}

/** paidonce has no list of the app's accounts, so it knows only those that have bought or been given something. */
export async function isKnownAccount(sql: Sql, accountId: string): Promise<boolean> {
  const tables = ['orders', 'subscriptions', 'grants', 'customers', 'credit_accounts'];
  const text = tables.map((table) => `select from paidonce.${table} where account_id = $1`).join(' union all ');
  return (await sql.query(`${text} limit 1`, [accountId])).length > 0;
}
