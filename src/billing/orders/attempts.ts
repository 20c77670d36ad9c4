import type { LedgerEvent, Startable } from '../../ledger/events.js';
import type { Job, Jobs } from '../../ledger/jobs.js';
import { groupOfOrder } from '../../ledger/routing.js';
import { type Database, lockName, type Transaction } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import type { IsoTime, PaymentFailure } from '../../platform/public-types.js';
import { type OrderRecord, statusOf } from '../sales/order.js';
import { lockOrder, type StoredOrder, writeOrder } from '../sales/order-table.js';
import { isPayable, type SavedCard } from '../sales/purchase.js';
import { type Attempt, type AttemptRequest, asksTheSame, obstacleTo, reasonNotToCharge, repeats } from './attempt.js';
import {
  attemptWithKey,
  findAttempt,
  insertAttempt,
  latestAttempt,
  markSettled,
  nextAttemptNumber,
  noteKey,
} from './attempt-table.js';
import { orderConflict, orderNotFound, withoutPayment } from './registered-order.js';

/** Of an attempt that was never allowed to charge, and so has nothing to do with any order's payment. */
const NO_VERSION = 0;
const UNSENT = { sentAt: null, priorTry: null, outcome: null };

/** The outcome of an attempt that Stripe would not even try. */
export const REFUSED = 'refused';

/**
 * Commits an attempt with the ledger row that will run it. A repeat of the attempt under way joins it, and so does
 * one that repeats its `key`, at any time.
 */
export async function requestAttempt(
  db: Database,
  jobs: Jobs,
  orderId: string,
  request: AttemptRequest,
  key?: string,
): Promise<OrderRecord> {
  // A refusal is returned and not thrown, so that it does not cost the connection.
  const result = await db.transaction(async (sql) => {
    const order = await lockOrder(sql, orderId);
    if (!order) return orderNotFound();
    const keyed = key && (await attemptWithKey(sql, orderId, key));
    if (keyed && asksTheSame(request, keyed, order)) return { order, recorded: [] };
    if (keyed) return orderConflict(orderId, 'had this key with another card or amount. Give another try another key');
    const last = await latestAttempt(sql, orderId, order.openAttempt ?? undefined);
    if (last && repeats(request, last, order)) {
      if (key) await noteKey(sql, last, key);
      return { order, recorded: [] };
    }
    const busy = order.openAttempt !== null && `has a ${last?.action} under way`;
    const obstacle = obstacleTo(request, order) ?? busy;
    if (obstacle) return orderConflict(orderId, obstacle);
    return beginAttempt(sql, jobs, order, request, key);
  });
  if (result instanceof PaidonceError) throw result;
  jobs.start(result.recorded);
  return result.order;
}

/** For a locked order that allows the request. Its job is to be started once the transaction has committed. */
export async function beginAttempt(
  sql: Transaction,
  jobs: Jobs,
  order: StoredOrder,
  request: AttemptRequest,
  key?: string,
): Promise<{ order: OrderRecord; recorded: Startable[] }> {
  const { id: orderId, version } = order;
  const number = await nextAttemptNumber(sql, orderId);
  const eventId = await jobs.id(request.action, orderId, number);
  const attempt = { ...request, ...UNSENT, orderId, number, eventId, version, sessionId: null };
  const opened = await open(sql, order, attempt);
  if (key) await noteKey(sql, attempt, key);
  return { order: opened, recorded: await jobs.record(sql, [jobOfAttempt(attempt, opened)]) };
}

function jobOfAttempt({ eventId, orderId, action }: Attempt, order: OrderRecord): Job {
  const about = { orderId, urgent: true, groupKey: groupOfOrder(orderId), objectId: order.paymentId };
  return { eventId, kind: action, source: 'app', subject: { kind: 'attempt', id: orderId }, ...about };
}

async function open(sql: Transaction, order: StoredOrder, attempt: Attempt): Promise<OrderRecord> {
  // A charge starts afresh from a Checkout that failed or was cancelled.
  const leavesCheckout = attempt.action === 'charge' && order.paymentId !== order.intentId;
  const opened: OrderRecord = {
    ...(leavesCheckout ? withoutPayment(order) : order),
    openAttempt: attempt.number,
    status: 'pending',
    failure: null,
    failureNotice: null,
  };
  await insertAttempt(sql, attempt);
  await writeOrder(sql, opened, { over: order });
  return opened;
}

/** A setup-mode Session makes one attempt ever. Where it may not charge, that attempt is settled from the start. */
export async function attemptOfSavedCard(
  db: Database,
  event: LedgerEvent,
  card: SavedCard,
  fulfilFrom: IsoTime,
): Promise<Attempt> {
  const { sessionId, customerId, paymentMethodId } = card;
  // A card saved for no order is filed under its Session.
  const orderId = card.orderId ?? sessionId;
  return db.transaction(async (sql) => {
    await lockName(sql, `setup:${orderId}`);
    const order = await lockOrder(sql, orderId);
    const earlier = await findAttempt(sql, 'session_id', sessionId);
    if (earlier) return earlier;
    const outcome = reasonNotToCharge(order, event, card, fulfilFrom);
    if (!outcome && order?.openAttempt != null)
      throw new Error(`Order ${orderId} has another attempt under way. This one waits for it.`);
    const request = { action: 'charge', manualCapture: false, customerId, paymentMethodId } as const;
    const version = order && !outcome ? order.version : NO_VERSION;
    const place = { orderId, number: await nextAttemptNumber(sql, orderId), version };
    const attempt: Attempt = { ...request, ...place, ...UNSENT, eventId: event.eventId, sessionId, outcome };
    await (order && !outcome ? open(sql, order, attempt) : insertAttempt(sql, attempt));
    return attempt;
  });
}

export interface Settlement {
  outcome: string;
  /** The intent need not show it: a refusal leaves no trace there, and neither does every decline. */
  failure?: PaymentFailure;
  /** Names the one mail that tells the buyer, who is not there to see the failure. */
  notice?: string;
}

/** After this the attempt never runs again, and the order shows its outcome and is free for another. */
export function settleAttempt(db: Database, attempt: Attempt, settlement: Settlement): Promise<void> {
  return db.transaction(async (sql) => {
    const order = await lockOrder(sql, attempt.orderId);
    await markSettled(sql, attempt.orderId, attempt.number, settlement.outcome);
    if (order?.openAttempt !== attempt.number) return;
    const { failure, notice = null } = settlement;
    const failed = failure && isPayable(order.paymentState) && { failure, failureNotice: notice };
    const settled = { ...order, ...failed, openAttempt: null };
    await writeOrder(sql, { ...settled, status: statusOf(settled) }, { over: order });
  });
}
