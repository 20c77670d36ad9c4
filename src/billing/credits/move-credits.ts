import type { Transaction } from '../../platform/database/database.js';
import { insertCredit } from './credit-table.js';

/** Merges an account's balances into another's. No entry is rewritten, so it takes no longer after a million spends. */
export async function moveCredits(sql: Transaction, from: string, to: string): Promise<void> {
  const moved = await sql.query<{ id: number; credit: string }>(
    'select id, credit from paidonce.credit_accounts where account_id = $1 order by credit for update',
    [from],
  );
  for (const { id, credit } of moved) {
    await insertCredit(sql, { accountId: to, credit });
    // The target keeps its auto top-up, or inherits one. The sum of both balances is what a clawback is told by.
    await sql.query(
      `with source as (delete from paidonce.credit_accounts where id = $1 returning *),
         target as (
           update paidonce.credit_accounts t
           set merged_ids = t.merged_ids || s.merged_ids || s.id, balance = t.balance + s.balance, held = t.held + s.held,
             expired = t.expired + s.expired, last_at = greatest(t.last_at, s.last_at), crossings = t.crossings || s.crossings,
             low_below = coalesce(t.low_below, s.low_below), valid_until = 0, revision = t.revision + 1
           from source s where t.account_id = $2 and t.credit = s.credit returning t.id),
         top_up as (delete from paidonce.credit_top_ups where credit_account = $1 returning *)
       insert into paidonce.credit_top_ups (credit_account, settings, wanted, order_id, month, count_in_month)
       select target.id, settings, wanted, order_id, month, count_in_month from target, top_up on conflict do nothing`,
      [id, to],
    );
  }
}
