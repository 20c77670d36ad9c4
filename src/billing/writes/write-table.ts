import { asJson, type Database, lockName, type Sql } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';

/** Whose a write is. A sale is an order or a subscription. */
export type WriteOwner = { accountId: string; saleId?: undefined } | { saleId: string; accountId?: undefined };

export interface NewWrite<Request, Params> {
  kind: string;
  holds: string[];
  request: Request;
  params: Params;
}

/** One request to Stripe, committed before it is sent. Its `params` are gone once it has an `objectId`. */
export interface StripeWrite<Request = unknown, Params = unknown> extends NewWrite<Request, Params> {
  id: string;
  accountId: string | null;
  saleId: string | null;
  sends: number;
  objectId: string | null;
  createdAt: IsoTime;
}

const COLUMNS = 'id, kind, account_id, sale_id, holds, request, params, sends, object_id, created_at';

/** The owner's writes that hold any of these, oldest first. */
export function writesHolding<Write extends StripeWrite>(
  sql: Sql,
  { accountId, saleId }: WriteOwner,
  holds: string[],
): Promise<Write[]> {
  return sql.query<Write>(
    `select ${COLUMNS} from paidonce.stripe_writes
     where ${saleId ? 'sale_id' : 'account_id'} = $1 and holds && $2 order by created_at`,
    [saleId ?? accountId, holds],
  );
}

/** The account's writes whose request has this digest. */
export function writesAskedAs<Write extends StripeWrite>(
  sql: Sql,
  accountId: string,
  digest: string,
): Promise<Write[]> {
  return sql.query<Write>(
    `select ${COLUMNS} from paidonce.stripe_writes where account_id = $1 and request ->> 'digest' = $2`,
    [accountId, digest],
  );
}

export function writesOfKind(sql: Sql, accountId: string, kind: string): Promise<StripeWrite[]> {
  return sql.query(`select ${COLUMNS} from paidonce.stripe_writes where account_id = $1 and kind = $2`, [
    accountId,
    kind,
  ]);
}

export async function findWrite<Write extends StripeWrite>(sql: Sql, id: string): Promise<Write | undefined> {
  return (await sql.query<Write>(`select ${COLUMNS} from paidonce.stripe_writes where id = $1`, [id]))[0];
}

/** Commits a write, unless another holds any of the same things. The caller has found that it may stand `beside` some. */
export function beginWrite<Request, Params>(
  db: Database,
  owner: WriteOwner,
  { kind, holds, request, params }: NewWrite<Request, Params>,
  beside: StripeWrite[] = [],
): Promise<StripeWrite<Request, Params> | undefined> {
  return db.transaction(async (sql) => {
    await lockName(sql, `writes:${owner.saleId ?? owner.accountId}`);
    const others = await writesHolding(sql, owner, holds);
    if (others.some((other) => !beside.some(({ id }) => id === other.id))) return undefined;
    const [write] = await sql.query<StripeWrite<Request, Params>>(
      `insert into paidonce.stripe_writes (kind, account_id, sale_id, holds, request, params)
       values ($1, $2, $3, $4, $5, $6) returning ${COLUMNS}`,
      [kind, owner.accountId ?? null, owner.saleId ?? null, holds, asJson(request), asJson(params)],
    );
    return write;
  });
}

/** Commits that it is about to be sent. Gives nothing where it has been finished or dropped meanwhile. */
export async function countSend<Write extends StripeWrite>(sql: Sql, { id }: Write): Promise<Write | undefined> {
  const [write] = await sql.query<Write>(
    `update paidonce.stripe_writes set sends = sends + 1, busy = true, touched_at = now()
     where id = $1 and object_id is null returning ${COLUMNS}`,
    [id],
  );
  return write;
}

/** Notes whether its sender is still at work on it. False where it has been finished or dropped meanwhile. */
export async function markBusy(sql: Sql, { id }: StripeWrite, busy: boolean): Promise<boolean> {
  const rows = await sql.query(
    'update paidonce.stripe_writes set busy = $2, touched_at = now() where id = $1 and object_id is null returning true',
    [id, busy],
  );
  return rows.length > 0;
}

/** Drops it, unless its sender has been at work on it within the lease. True once it is gone. */
export async function dropIfIdle(sql: Sql, write: StripeWrite, leaseMs: number): Promise<boolean> {
  await sql.query(
    `delete from paidonce.stripe_writes where id = $1 and (not busy or touched_at < now() - $2 * interval '1 ms')`,
    [write.id, leaseMs],
  );
  return !(await findWrite(sql, write.id));
}

/** Only one object can be stored for a write. Gives nothing where that is another, or the write has been dropped. */
export async function storeObject<Write extends StripeWrite>(
  sql: Sql,
  { id }: Write,
  objectId: string,
): Promise<Write | undefined> {
  const [write] = await sql.query<Write>(
    `update paidonce.stripe_writes set object_id = $2, params = null
     where id = $1 and coalesce(object_id, $2) = $2 returning ${COLUMNS}`,
    [id, objectId],
  );
  return write;
}

/** Frees what it holds. */
export async function dropWrite(sql: Sql, { id }: StripeWrite): Promise<void> {
  await sql.query('delete from paidonce.stripe_writes where id = $1', [id]);
}

export async function dropIfUnfinished(sql: Sql, { id }: StripeWrite): Promise<void> {
  await sql.query('delete from paidonce.stripe_writes where id = $1 and object_id is null', [id]);
}

/** Drops it, unless somebody has finished it or begun to send it since it was read. True if it did. */
export async function dropIfUntouched(sql: Sql, { id, sends }: StripeWrite): Promise<boolean> {
  const rows = await sql.query(
    'delete from paidonce.stripe_writes where id = $1 and sends = $2 and object_id is null returning true',
    [id, sends],
  );
  return rows.length > 0;
}

/** Unfinished writes that nobody has worked on for so long. Each is handed out once. */
export function takeAbandonedWrites(sql: Sql, idleMs: number, limit: number): Promise<StripeWrite[]> {
  return sql.query<StripeWrite>(
    `update paidonce.stripe_writes set abandoned = true
     where id = any (array(
       select id from paidonce.stripe_writes
       where object_id is null and not abandoned and touched_at < now() - $1 * interval '1 ms'
       limit $2 for update skip locked))
     returning ${COLUMNS}`,
    [idleMs, limit],
  );
}
