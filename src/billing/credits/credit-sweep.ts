import { hookEffect } from '../../ledger/effects/effect.js';
import type { Effects } from '../../ledger/effects/effects.js';
import { nextRevision } from '../../ledger/effects/revisions.js';
import type { Startable } from '../../ledger/events.js';
import type { Jobs } from '../../ledger/jobs.js';
import type { NamedHook } from '../../platform/config/hooks.js';
import type { Transaction } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import { nextVersion } from '../../platform/database/row-versions.js';
import { digest } from '../../platform/keys.js';
import type { CreditAccount } from './credit-table.js';
import { balanceNamed, type CreditParts, refresh } from './refresh.js';
import type { Crossing } from './standing.js';
import { beginTopUp } from './top-up.js';

const BATCH = 200;

interface CreditSweepParts extends CreditParts {
  jobs: Jobs;
  effects: Effects;
  hooks: Map<string, NamedHook>;
  stopping: AbortSignal;
}

const DUE = 'has_work or valid_until <= (select paidonce.credit_time())';

/** Works out the balances that time or a crossing has put out of date, and starts their hooks and top-ups. */
export async function sweepCredits(parts: CreditSweepParts): Promise<void> {
  const { db, jobs, stopping } = parts;
  const failures: unknown[] = [];
  const skipped: number[] = [];
  while (!stopping.aborted) {
    const due = await db.query<{ id: number }>(
      prepared(
        `select id from paidonce.credit_accounts where (${DUE}) and id <> all ($1) order by has_work desc, valid_until limit $2`,
      ),
      [skipped, BATCH],
    );
    for (const { id } of due) {
      const recorded = await db
        .transaction((sql) => sweepOne(parts, sql, id))
        .catch((error) => void failures.push(error));
      if (recorded) jobs.start(recorded);
      else skipped.push(id);
    }
    if (due.length < BATCH || failures.length >= BATCH) break;
  }
  if (failures.length > 0) throw failures[0];
}

/** Undefined where another has the row, or has seen to it. */
async function sweepOne(parts: CreditSweepParts, sql: Transaction, id: number): Promise<Startable[] | undefined> {
  const [account] = await sql.query<CreditAccount>(
    `select account_id, credit from paidonce.credit_accounts where id = $1 and (${DUE}) for no key update skip locked`,
    [id],
  );
  if (!account) return undefined;
  const { facts, standing } = await refresh(sql, await balanceNamed(parts, account));
  if (!standing.cached.hasWork) return [];
  await sql.query(
    `update paidonce.credit_accounts set crossings = '[]', has_work = false, revision = revision + 1 where id = $1`,
    [id],
  );
  const topUp = standing.topUp?.status === 'due' ? await beginTopUp(parts.jobs, sql, account.accountId, facts) : [];
  return [...topUp, ...(await recordCrossings(parts, sql, account, standing.cached.crossings))];
}

/** A job that reads nothing, and runs the hook for each. */
async function recordCrossings(
  { jobs, effects, hooks, deployment }: CreditSweepParts,
  sql: Transaction,
  account: CreditAccount,
  crossings: Crossing[],
): Promise<Startable[]> {
  if (crossings.length === 0 || !hooks.has('creditsLow')) return [];
  // With the time, so that a restored database gives out no key again.
  const ids = [digest(account.accountId), nextRevision(0), await nextVersion(sql)];
  const eventId = await jobs.id('credits-low', ...ids);
  const job = { eventId, kind: 'credits_low', source: 'credits', subject: null, namedAccountId: account.accountId };
  const at = new Date().toISOString();
  const owed = crossings.map((crossing, index) =>
    hookEffect('creditsLow', { ...account, ...crossing }, { sourceId: null, ids: [...ids, index], at }),
  );
  await effects.record(sql, eventId, owed, await deployment.fulfilFrom());
  return jobs.record(sql, [job]);
}
