import { asJson, asRows, type Sql } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import type { Logger } from '../../platform/telemetry/log.js';
import type { Finding, FindingKind } from './finding.js';

const COLUMNS = 'kind, subject, order_id, account_id, stripe_ids, amount, currency, detail, urgency';

/** Stores findings, one row per fact, and gives those that are new or have come back. A resolved one stays closed. */
async function openFindings(sql: Sql, findings: Finding[]): Promise<Finding[]> {
  if (findings.length === 0) return [];
  return sql.query<Finding>(
    `insert into paidonce.findings as old (${COLUMNS})
     select distinct on (kind, subject) ${COLUMNS} from jsonb_populate_recordset(null::paidonce.findings, $1)
     on conflict (kind, subject) do update
     set detail = excluded.detail, amount = excluded.amount, urgency = excluded.urgency,
       opened_at = now(), closed_at = null, alerted_at = null, repaired = false
     where old.closed_at is not null and old.resolution is null
     returning ${COLUMNS}`,
    [asRows(findings)],
  );
}

/** Closes the open findings of these kinds about an order or Stripe object, but for those that still stand. */
export async function closeFindings(
  sql: Sql,
  about: { orderId: string } | { stripeId: string },
  kinds: readonly FindingKind[],
  standing: Finding[] = [],
): Promise<void> {
  const [condition, id] =
    'orderId' in about ? ['order_id = $1', about.orderId] : ['stripe_ids @> array[$1]', about.stripeId];
  await sql.query(
    prepared(`update paidonce.findings set closed_at = now(), repaired = true
     where closed_at is null and ${condition} and kind = any ($2) and not $3::jsonb ? (kind || ' ' || subject)`),
    [id, kinds, asJson(standing.map(({ kind, subject }) => `${kind} ${subject}`))],
  );
}

/** Makes these the only open findings of their kind about any of the Stripe objects, in their present words. */
export async function restateFindings(
  sql: Sql,
  log: Logger,
  kind: FindingKind,
  stripeIds: string[],
  findings: Finding[],
): Promise<void> {
  await sql.query(
    prepared(`update paidonce.findings f
     set (detail, stripe_ids, closed_at, repaired) = (
       select coalesce(r.detail, f.detail), coalesce(r.stripe_ids, f.stripe_ids),
         case when r.subject is null then now() end, r.subject is null
       from (select) one left join jsonb_populate_recordset(null::paidonce.findings, $3) r on r.subject = f.subject limit 1)
     where closed_at is null and kind = $1 and stripe_ids && $2`),
    [kind, stripeIds, asRows(findings)],
  );
  await raiseFindings(sql, log, findings);
}

export async function hasPagingFinding(sql: Sql): Promise<boolean> {
  const rows = await sql.query(`select from paidonce.findings where closed_at is null and urgency = 'page' limit 1`);
  return rows.length > 0;
}

/** Stores findings as put right, and closes the open ones of the same kind about the same Stripe objects. */
export async function saveRepaired(sql: Sql, findings: Finding[]): Promise<void> {
  if (findings.length === 0) return;
  const source = 'jsonb_populate_recordset(null::paidonce.findings, $1)';
  const rows = [asRows(findings)];
  await sql.query(
    `update paidonce.findings f set closed_at = now(), repaired = true from ${source} r
     where f.closed_at is null and f.kind = r.kind and f.stripe_ids && r.stripe_ids`,
    rows,
  );
  await sql.query(
    `insert into paidonce.findings (${COLUMNS}, repaired, closed_at)
     select ${COLUMNS}, true, now() from ${source} on conflict (kind, subject) do nothing`,
    rows,
  );
}

/** Closes the open findings of a kind whose subjects are, or with `but` are not, among these. */
export async function closeBySubject(
  sql: Sql,
  kind: FindingKind,
  subjects: { among: string[] } | { but: string[] },
): Promise<void> {
  await sql.query(
    `update paidonce.findings set closed_at = now(), repaired = true
     where closed_at is null and kind = $1 and (subject = any ($2)) = $3`,
    'among' in subjects ? [kind, subjects.among, true] : [kind, subjects.but, false],
  );
}

/** Stores findings for delivery, and logs those that are new. */
export async function raiseFindings(sql: Sql, log: Logger, findings: Finding[]): Promise<void> {
  for (const { kind, detail, stripeIds, urgency } of await openFindings(sql, findings)) {
    log[urgency === 'quiet' ? 'info' : 'error']({ finding: kind, stripeIds }, detail);
  }
}
