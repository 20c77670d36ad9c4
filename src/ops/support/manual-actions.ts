import { asJson, asRows, type Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { accountTag } from '../../platform/keys.js';
import type { IsoTime } from '../../platform/public-types.js';

/** Amounts and ids of an action. Never a name or an address, since erasing a buyer does not look here. */
export interface ActionDetails {
  quantity?: number;
  /** Of money in minor units, or of credits. */
  amount?: number;
  currency?: string;
  credit?: string;
  /** How many orders and subscriptions a move took. */
  moved?: number;
  /** A cancellation is at once, and not at the period's end. */
  now?: boolean;
  /** Stripe was asked, and its answer has not been seen. */
  unanswered?: boolean;
}

/** One thing that an operator did. */
export interface ManualAction {
  id: number;
  action:
    | 'grant'
    | 'ungrant'
    | 'revoke'
    | 'undo_revoke'
    | 'give_credits'
    | 'take_credits'
    | 'move'
    | 'resend_receipt'
    | 'resolve'
    | 'retry'
    | 'erase'
    | 'refund'
    | 'cancel';
  accountId: string | null;
  feature: string | null;
  /** The event, order, subscription or finding that it was done to, or the account that a move emptied. */
  target: string | null;
  reason: string | null;
  actor: string | null;
  details: ActionDetails | null;
  expiresAt: IsoTime | null;
  createdAt: IsoTime;
}
const GIVEN = 'action, account_id, feature, target, reason, actor, details, expires_at';
const COLUMNS = `id, ${GIVEN}, created_at`;

/** Who asked for an action and why, and the request that it belongs to. */
export interface Signature {
  actor: string;
  reason?: string;
  requestKey?: string;
  requestDigest?: string;
}

export type NewAction = Signature &
  Pick<ManualAction, 'action'> &
  Partial<Pick<ManualAction, 'accountId' | 'feature' | 'target' | 'details' | 'expiresAt'>>;

export function recordActions(sql: Sql, actions: NewAction[]): Promise<ManualAction[]> {
  const columns = `${GIVEN}, request_key, request_digest`;
  return sql.query(
    `insert into paidonce.manual_actions (${columns})
     select ${columns} from jsonb_populate_recordset(null::paidonce.manual_actions, $1) returning ${COLUMNS}`,
    [asRows(actions)],
  );
}

export async function recordAction(sql: Sql, action: NewAction): Promise<ManualAction> {
  return (await recordActions(sql, [action]))[0] as ManualAction;
}

/** What was done under a request's key. Throws where that was something else. */
export async function actionsSigned(sql: Sql, { requestKey, requestDigest }: Signature): Promise<ManualAction[]> {
  const rows = await sql.query<ManualAction & { isSame: boolean }>(
    `select ${COLUMNS}, request_digest = $2 as is_same from paidonce.manual_actions where request_key = $1 order by id`,
    [requestKey, requestDigest],
  );
  if (rows.every((row) => row.isSame)) return rows.map(({ isSame: _isSame, ...action }) => action);
  throw new PaidonceError('conflict', 'This key has been used for another request. Give this one a key of its own.');
}

export function actionsWithIds(sql: Sql, ids: number[]): Promise<ManualAction[]> {
  return sql.query(`select ${COLUMNS} from paidonce.manual_actions where id = any ($1)`, [ids]);
}

/** Newest first. */
export function actionsAbout(
  sql: Sql,
  targets: string[],
  accountIds: string[],
  limit: number,
): Promise<ManualAction[]> {
  return sql.query(
    `select ${COLUMNS} from paidonce.manual_actions where target = any ($1) or account_id = any ($2)
     order by id desc limit $3`,
    [targets, accountIds, limit],
  );
}

/** Notes that Stripe has done what an action asked for. */
export async function markAnswered(sql: Sql, id: number, details: ActionDetails): Promise<ManualAction> {
  const text = `update paidonce.manual_actions set details = details - 'unanswered' || $2
    where id = $1 returning ${COLUMNS}`;
  return (await sql.query<ManualAction>(text, [id, asJson(details)]))[0] as ManualAction;
}

/** Takes an action off the record, where Stripe was asked for it and nothing came of that. */
export async function dropUnanswered(sql: Sql, id: number): Promise<void> {
  await sql.query(`delete from paidonce.manual_actions where id = $1 and details ? 'unanswered'`, [id]);
}

/** How a move names the account that it emptied. An address is hashed. */
export function targetOfAccount(accountId: string): string {
  return `account:${accountTag(accountId)}`;
}

/** Ends the revocations in force. False if there was none. */
export async function endRevocations(sql: Sql, accountId: string, feature: string): Promise<boolean> {
  const rows = await sql.query(
    `update paidonce.manual_actions set expires_at = paidonce.now()
     where action = 'revoke' and account_id = $1 and feature = $2 and (expires_at is null or expires_at > paidonce.now())
     returning true`,
    [accountId, feature],
  );
  return rows.length > 0;
}
