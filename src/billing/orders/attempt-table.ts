import { asRows, type Sql } from '../../platform/database/database.js';
import type { Attempt } from './attempt.js';

const COLUMNS = `order_id, number, event_id, action, version, customer_id, payment_method_id, manual_capture, session_id,
  sent_at, prior_try, outcome`;

export async function nextAttemptNumber(sql: Sql, orderId: string): Promise<number> {
  const [row] = await sql.query<{ number: number }>(
    'select coalesce(max(number), 0) + 1 as number from paidonce.payment_attempts where order_id = $1',
    [orderId],
  );
  return row?.number ?? 1;
}

export async function insertAttempt(sql: Sql, attempt: Attempt): Promise<void> {
  await sql.query(
    `insert into paidonce.payment_attempts (${COLUMNS})
     select ${COLUMNS} from jsonb_populate_recordset(null::paidonce.payment_attempts, $1)`,
    [asRows([attempt])],
  );
}

export async function findAttempt(sql: Sql, by: 'event_id' | 'session_id', id: string): Promise<Attempt | undefined> {
  return (await sql.query<Attempt>(`select ${COLUMNS} from paidonce.payment_attempts where ${by} = $1`, [id]))[0];
}

export async function attemptWithKey(sql: Sql, orderId: string, key: string): Promise<Attempt | undefined> {
  const text = `select ${COLUMNS} from paidonce.payment_attempts where order_id = $1 and $2 = any (request_keys)`;
  return (await sql.query<Attempt>(text, [orderId, key]))[0];
}

export async function noteKey(sql: Sql, { eventId }: Attempt, key: string): Promise<void> {
  const text = 'update paidonce.payment_attempts set request_keys = request_keys || $2::text where event_id = $1';
  await sql.query(text, [eventId, key]);
}

export async function latestAttempt(sql: Sql, orderId: string, number?: number): Promise<Attempt | undefined> {
  const [attempt] = await sql.query<Attempt>(
    `select ${COLUMNS} from paidonce.payment_attempts where order_id = $1 and number = coalesce($2, number)
     order by number desc limit 1`,
    [orderId, number],
  );
  return attempt;
}

/**
 * Commits that the call which moves money is about to be made. Gives nothing where what it was decided on is out of
 * date: the order has been paid or changed, or another try of this attempt was first.
 */
export async function clearToSend(sql: Sql, attempt: Attempt, priorTry: string | null): Promise<Attempt | undefined> {
  const [cleared] = await sql.query<Attempt>(
    `update paidonce.payment_attempts a
     set sent_at = coalesce(sent_at, now()), prior_try = case when sent_at is null then $2 else prior_try end
     from paidonce.orders o
     where a.event_id = $1 and a.outcome is null and (a.sent_at is null) = $3
       and o.id = a.order_id and o.open_attempt = a.number and o.paid_at is null
       and (a.action <> 'charge' or o.payment_state not in ('processing', 'authorised'))
     returning a.*`,
    [attempt.eventId, priorTry, attempt.sentAt === null],
  );
  return cleared;
}

export async function markSettled(sql: Sql, orderId: string, number: number, outcome: string): Promise<void> {
  await sql.query(
    'update paidonce.payment_attempts set outcome = $3 where order_id = $1 and number = $2 and outcome is null',
    [orderId, number, outcome],
  );
}

/** The first card chosen for an attempt stands, since its key must never meet another. */
export async function noteCard(
  sql: Sql,
  { eventId, orderId }: Attempt,
  card: { id: string; email: string | null },
): Promise<void> {
  await sql.query(
    `with buyer as (
       update paidonce.orders set email = $4, stamp = nextval('paidonce.stamps') where id = $3 and email is null)
     update paidonce.payment_attempts set payment_method_id = $2 where event_id = $1 and payment_method_id is null`,
    [eventId, card.id, orderId, card.email],
  );
}
