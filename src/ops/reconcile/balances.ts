import type { CreditAccount } from '../../billing/credits/credit-table.js';
import { type Balance, balanceNamed, type Refreshed, refresh } from '../../billing/credits/refresh.js';
import type { Finding } from '../../ledger/findings/finding.js';
import { raiseFindings } from '../../ledger/findings/finding-table.js';
import type { Sql } from '../../platform/database/database.js';
import { accountTag } from '../../platform/keys.js';
import type { Step, StepResult } from './step.js';

/** A second or two of work. */
const BALANCES_AT_ONCE = 200;

/** Works a page of cached balances out again. One that differs is put right, and is a finding. */
export async function checkBalances(step: Step): Promise<StepResult> {
  const { db, log, run } = step;
  if (run.plan.dryRun) return { cursor: null };
  const page = await db.query<CreditAccount & { id: number }>(
    'select id, account_id, credit from paidonce.credit_accounts where id > $1 order by id limit $2',
    [run.place.cursor ?? 0, BALANCES_AT_ONCE],
  );
  for (const { id, ...account } of page) {
    const balance = await balanceNamed(step, account);
    await db.transaction(async (sql) => {
      // It has been merged into another since, or is locked by a call that is using it.
      const locked = await sql.query(
        'select from paidonce.credit_accounts where id = $1 for no key update skip locked',
        [id],
      );
      if (locked.length === 0) return;
      const refreshed = await refresh(sql, balance);
      if (hasDrifted(balance, refreshed) && !(await hasSaleUnderWay(sql, account.accountId)))
        await raiseFindings(sql, log, [findingOfBalance(balance, refreshed, run.id)]);
    });
  }
  return { cursor: page.length < BALANCES_AT_ONCE ? null : String(page.at(-1)?.id) };
}

function hasDrifted({ terms }: Balance, { facts: { row, now }, standing }: Refreshed): boolean {
  // In the second of a refund, the cached balance is on the safe side.
  const wasInUse = row.terms === terms.version && row.validFrom <= now && now < (row.validUntil ?? now + 1);
  return wasInUse && row.balance !== standing.balance;
}

/** Between its charge and entitlement steps, a sale is stored and the balance has yet to follow. */
async function hasSaleUnderWay(sql: Sql, accountId: string): Promise<boolean> {
  const rows = await sql.query(
    `select from paidonce.orders where account_id = $1 and entitled_stamp is distinct from read_stamp and paid_at is not null
     union all select from paidonce.subscriptions where account_id = $1 and entitled_stamp is distinct from read_stamp`,
    [accountId],
  );
  return rows.length > 0;
}

function findingOfBalance({ accountId, credit }: Balance, { facts, standing }: Refreshed, runId: string): Finding {
  return {
    kind: 'credit_drift',
    subject: `${facts.row.id}:${runId}`,
    orderId: null,
    accountId,
    stripeIds: [],
    amount: null,
    currency: null,
    detail:
      `The ${credit} of ${accountTag(accountId)} stood at ${facts.row.balance}, but its sales and spends come to ` +
      `${standing.balance}. That is now the balance. Find what wrote to paidonce's tables, then resolve this finding.`,
    urgency: 'alert',
  };
}
