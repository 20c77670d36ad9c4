import { type AccessParts, chainPassesOf, recordAccessJobs } from '../../billing/access/changes.js';
import { entitlementsOf, replaceGrants } from '../../billing/access/grant-table.js';
import { mergeAccounts } from '../../billing/access/moving.js';
import type { Sql, Transaction } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import type { Entitlement, IsoTime } from '../../platform/public-types.js';
import { endRevocations, recordAction, type Signature, targetOfAccount } from './manual-actions.js';

export interface AccessRequest extends Signature {
  accountId: string;
  feature: string;
  /** When the grant, or the revocation, ends by itself. */
  expiresAt: IsoTime | null;
}

/** A grant with a source of its own, which no order or subscription replaces. */
export function grantByHand(parts: AccessParts, request: AccessRequest, quantity: number): Promise<void> {
  const { accountId, feature, expiresAt } = request;
  return changeAccess(parts, accountId, async (sql) => {
    const action = await recordAction(sql, { action: 'grant', details: { quantity }, ...request });
    const sourceId = idOfManualGrant(action.id);
    const dates = { since: action.createdAt, days: null, startsAt: null, expiresAt };
    await replaceGrants(sql, sourceId, [{ sourceId, line: 0, accountId, feature, quantity, ...dates }]);
  });
}

export function idOfManualGrant(actionId: number): string {
  return `manual:${actionId}`;
}

/** The id of the action that made a grant. Undefined for a grant that a sale gave. */
export function actionOfManualGrant(sourceId: string): number | undefined {
  const [, id] = /^manual:(\d{1,15})$/.exec(sourceId) ?? [];
  return id ? Number(id) : undefined;
}

export async function findManualGrant(
  sql: Sql,
  typedId: string,
): Promise<Entitlement & { sourceId: string; accountId: string }> {
  const [grant] = await sql.query<Entitlement & { sourceId: string; accountId: string }>(
    'select source_id, account_id, feature, quantity, expires_at from paidonce.grants where source_id = $1',
    [idOfManualGrant(Number(/^(?:manual:|#)?(\d{1,15})$/.exec(typedId.trim())?.[1] ?? 0))],
  );
  if (grant) return grant;
  throw new PaidonceError(
    'not_found',
    'There is no such manual grant. `paidonce events show <account>` lists them, as manual:12.',
  );
}

/** Takes back one grant that was made by hand, and leaves all else that the account has of its feature. */
export async function removeGrant(parts: AccessParts, typedId: string, signature: Signature): Promise<void> {
  const { sourceId, accountId, feature } = await findManualGrant(parts.db, typedId);
  return changeAccess(parts, accountId, async (sql) => {
    await replaceGrants(sql, sourceId, []);
    await recordAction(sql, { action: 'ungrant', target: sourceId, accountId, feature, ...signature });
  });
}

/** Hides what the account has of the feature so far, through later syncs and renewals. A new purchase counts. */
export function revokeByHand(parts: AccessParts, request: AccessRequest): Promise<void> {
  return changeAccess(parts, request.accountId, async (sql) => {
    await requireFeature(sql, request.accountId, request.feature);
    await recordAction(sql, { action: 'revoke', ...request });
  });
}

export async function requireFeature(sql: Sql, accountId: string, feature: string): Promise<void> {
  const features = (await entitlementsOf(sql, accountId)).map((each) => each.feature);
  if (features.includes(feature)) return;
  const has = features.join(', ') || 'nothing';
  throw new PaidonceError('not_found', `${accountId} does not have ${feature}, so nothing was revoked. It has ${has}.`);
}

export async function moveByHand(
  parts: AccessParts,
  { from, to }: { from: string; to: string },
  signature: Signature,
): Promise<void> {
  const jobs = await parts.db.transaction(async (sql) => {
    const { saleIds, jobs } = await mergeAccounts(parts, sql, from, to);
    await recordAction(sql, {
      action: 'move',
      accountId: to,
      target: targetOfAccount(from),
      details: { moved: saleIds.length },
      ...signature,
    });
    return jobs;
  });
  parts.jobs.start(jobs);
}

export function undoRevoke(parts: AccessParts, request: AccessRequest): Promise<void> {
  const { accountId, feature } = request;
  return changeAccess(parts, accountId, async (sql) => {
    const wasRevoked = await endRevocations(sql, accountId, feature);
    if (!wasRevoked) throw new PaidonceError('not_found', `${feature} is not revoked for ${accountId}.`);
    await recordAction(sql, { action: 'undo_revoke', ...request });
  });
}

function changeAccess(
  parts: AccessParts,
  accountId: string,
  change: (sql: Transaction) => Promise<void>,
): Promise<void> {
  return parts.db.transaction(async (sql) => {
    await change(sql);
    await chainPassesOf(sql, [{ accountId, pass: true }]);
    await recordAccessJobs(parts, sql, [accountId]);
  });
}
