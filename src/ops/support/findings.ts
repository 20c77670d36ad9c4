import type { Finding } from '../../ledger/findings/finding.js';
import type { Database, Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import type { IsoTime } from '../../platform/public-types.js';
import { recordActions, type Signature } from './manual-actions.js';

export interface ListedFinding extends Finding {
  id: number;
  repaired: boolean;
  openedAt: IsoTime;
  closedAt: IsoTime | null;
  resolution: string | null;
}
const COLUMNS = `id, kind, subject, order_id, account_id, stripe_ids, amount, currency, detail, urgency, repaired,
  opened_at, closed_at, resolution`;
const WORST_FIRST = `closed_at is not null, array_position(array['page', 'alert', 'quiet'], urgency), id desc`;

export function listFindings(
  sql: Sql,
  { all = false, kind }: { all?: boolean; kind?: string },
  limit: number,
): Promise<ListedFinding[]> {
  return sql.query(
    `select ${COLUMNS} from paidonce.findings where ($1 or closed_at is null) and ($2::text is null or kind = $2)
     order by ${WORST_FIRST} limit $3`,
    [all, kind, limit],
  );
}

export function findingsWithIds(sql: Sql, ids: number[]): Promise<ListedFinding[]> {
  return sql.query(`select ${COLUMNS} from paidonce.findings where id = any ($1) order by id`, [ids]);
}

/** `ids` are those of orders, events and Stripe objects. */
export function findingsAbout(sql: Sql, ids: string[], accountIds: string[], limit: number): Promise<ListedFinding[]> {
  return sql.query(
    `select ${COLUMNS} from paidonce.findings where order_id = any ($1) or stripe_ids && $1 or account_id = any ($2)
     order by ${WORST_FIRST} limit $3`,
    [ids, accountIds, limit],
  );
}

/** Closes findings for good. A note that one has already is kept. */
function markResolved(sql: Sql, ids: number[], note: string): Promise<ListedFinding[]> {
  return sql.query(
    `update paidonce.findings set closed_at = coalesce(closed_at, now()), resolution = coalesce(resolution, $2)
     where id = any ($1) returning ${COLUMNS}`,
    [ids, note],
  );
}

/** Closes all of the findings or none. They stay closed, however often their cause is seen again. */
export function resolveFindings(db: Database, ids: number[], signature: Signature): Promise<void> {
  return db.transaction(async (sql) => {
    const findings = await markResolved(sql, ids, signature.reason ?? '');
    const unknown = ids.filter((id) => !findings.some((finding) => finding.id === id));
    if (unknown.length > 0) {
      throw new PaidonceError('not_found', `There is no finding ${unknown.join(' or ')}. Nothing was resolved.`);
    }
    await recordActions(
      sql,
      findings.map(({ id, accountId }) => ({ action: 'resolve', target: `finding:${id}`, accountId, ...signature })),
    );
  });
}
