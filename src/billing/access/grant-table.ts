import { nextRevision } from '../../ledger/effects/revisions.js';
import { asJson, asRow, asRows, type Sql, type Transaction } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import { sharedSelect, sharedStatement } from '../../platform/database/shared-statement.js';
import type { Entitlement, IsoTime } from '../../platform/public-types.js';
import type { Grant } from './grants.js';

const COLUMNS = 'source_id, line, feature, account_id, quantity, since, days, starts_at, expires_at';

/** An account whose grants were touched, and whether a pass was among them. */
export interface Touched {
  accountId: string;
  pass: boolean;
  /** Another of its grants gives the same feature for good. */
  overlaps?: boolean;
}

const REPLACE = sharedStatement<Touched>(
  () => `with asked as (select * from jsonb_to_recordset($1) as (place integer, source_id text, grants jsonb)),
    fresh as (select g.* from asked, jsonb_populate_recordset(null::paidonce.grants, grants) g),
    old as (select * from paidonce.grants where source_id = any (array(select source_id from asked))),
    dropped as (
      delete from paidonce.grants where source_id = any (array(select source_id from old))
        and (source_id, line, feature) not in (select source_id, line, feature from fresh)),
    written as (
      insert into paidonce.grants (${COLUMNS}) select ${COLUMNS} from fresh
      on conflict (source_id, line, feature) do update
      set account_id = excluded.account_id, quantity = excluded.quantity, since = excluded.since,
        days = excluded.days, starts_at = excluded.starts_at, expires_at = excluded.expires_at)
  select distinct place, account_id, days is not null as pass, exists (
      select from paidonce.grants other
      where (account_id, feature) = (own.account_id, own.feature) and source_id <> own.source_id and expires_at is null
    ) as overlaps
  from (select * from fresh union all select * from old) own join asked using (source_id)`,
);

/** Makes these the grants of an order, subscription or manual action. Passes must then be chained again. */
export function replaceGrants(sql: Transaction, sourceId: string, grants: Grant[]): Promise<Touched[]> {
  return REPLACE(sql, { sourceId, grants: grants.map(asRow) });
}

/** Whether the grant `g` is hidden by a revocation. */
export const IS_REVOKED = `not exists (
  select from paidonce.unrevoked_grants u where (u.source_id, u.line, u.feature) = (g.source_id, g.line, g.feature))`;

/** In the order in which they were paid for. */
export function passesOf(sql: Transaction, accountId: string): Promise<(Grant & { revoked: boolean })[]> {
  return sql.query(
    `select ${COLUMNS}, ${IS_REVOKED} as revoked from paidonce.grants g
     where account_id = $1 and days is not null order by since, source_id, line`,
    [accountId],
  );
}

export async function redatePasses(sql: Transaction, passes: Grant[]): Promise<void> {
  await sql.query(
    `update paidonce.grants g set starts_at = p.starts_at, expires_at = p.expires_at
     from jsonb_populate_recordset(null::paidonce.grants, $1) p
     where (g.source_id, g.line, g.feature) = (p.source_id, p.line, p.feature)`,
    [asRows(passes)],
  );
}

export function entitlementsOf(sql: Sql, accountId: string): Promise<Entitlement[]> {
  return sql.query<Entitlement>(
    'select feature, quantity, expires_at from paidonce.entitlements where account_id = $1 order by feature',
    [accountId],
  );
}

export async function entitlementOf(sql: Sql, accountId: string, feature: string): Promise<Entitlement | undefined> {
  const text = prepared(
    'select feature, quantity, expires_at from paidonce.entitlements where account_id = $1 and feature = $2',
  );
  return (await sql.query<Entitlement>(text, [accountId, feature]))[0];
}

/** Stores the access now announced, and gives what was announced before. Null where that is the same. */
export async function announceAccess(
  sql: Transaction,
  accountId: string,
  entitlements: Entitlement[],
): Promise<{ before: Entitlement[]; revision: number } | null> {
  const [row] = await sql.query<{ before: Entitlement[]; revision: number; changed: boolean }>(
    `with before as (
       select coalesce((select entitlements from paidonce.announced_access where account_id = $1), '[]') as entitlements)
     insert into paidonce.announced_access as announced (account_id, entitlements, revision, check_at)
     select $1, $2, $3, min(expires_at) from (
       select expires_at from paidonce.grants where account_id = $1
       union all select expires_at from paidonce.manual_actions where action = 'revoke' and account_id = $1
     ) ends where expires_at > paidonce.now()
     on conflict (account_id) do update
     set entitlements = excluded.entitlements, check_at = excluded.check_at,
       revision = case when announced.entitlements = excluded.entitlements then announced.revision
         else greatest(announced.revision + 1, excluded.revision) end
     returning revision, (select entitlements from before) as before,
       entitlements <> (select entitlements from before) as changed`,
    [accountId, asJson(entitlements), nextRevision(0)],
  );
  return row?.changed ? row : null;
}

/** Accounts whose access time has changed. Each is handed out once. */
export function takeLapsedAccess(sql: Transaction, limit: number): Promise<{ accountId: string }[]> {
  return sql.query(
    `update paidonce.announced_access set check_at = null
     where account_id = any (array(
       select account_id from paidonce.announced_access where check_at <= paidonce.now() limit $1 for update skip locked))
     returning account_id`,
    [limit],
  );
}

const STANDING = sharedSelect<Grant & { revoked: boolean; now: IsoTime }>(
  'id text',
  `select ${COLUMNS}, ${IS_REVOKED} as revoked, paidonce.now()
   from paidonce.grants g where source_id = asked.id order by line, feature`,
);

/** A sale's grants as they stand, with passes chained and revocations applied, and the time to judge them by. */
export function standingGrantsOf(sql: Transaction, sourceId: string): ReturnType<typeof STANDING> {
  return STANDING(sql, { id: sourceId });
}
