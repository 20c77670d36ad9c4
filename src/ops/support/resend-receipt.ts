import { reasonNotToSend } from '../../billing/mails/send.js';
import { receiptFacts } from '../../billing/sales/order-effects.js';
import { findOrder, type StoredOrder } from '../../billing/sales/order-table.js';
import { findSubscription } from '../../billing/subscriptions/subscription-table.js';
import { mailEffect } from '../../ledger/effects/effect.js';
import { recordEffects, skipOwed } from '../../ledger/effects/effect-table.js';
import type { Jobs } from '../../ledger/jobs.js';
import type { Config } from '../../platform/config/config.js';
import type { Database, Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { isOneAddress } from '../../platform/mail/smtp-settings.js';
import { findPurchases } from './history.js';
import { type ManualAction, recordAction, type Signature } from './manual-actions.js';

const ORDERS_NAMED = 5;

export interface ResendRequest {
  /** Anything that leads to exactly one paid order. */
  term: string;
  /** In place of the order's address, for this mail only. */
  to?: string;
}

/** The order whose receipt would be sent, and to whom. */
export async function planResend(
  sql: Sql,
  config: Pick<Config, 'mail'>,
  { term, to }: ResendRequest,
): Promise<{ order: StoredOrder; recipient: string }> {
  const order = await onePaidOrder(sql, term);
  const recipient = to?.trim() ?? order.email;
  if (!recipient || !isOneAddress(recipient)) {
    throw new PaidonceError(
      'invalid_input',
      'There is no usable address to send it to. Give one, such as ada@example.com.',
      'to',
    );
  }
  const skip = reasonNotToSend({ name: 'receipt', recipient }, config.mail);
  if (skip) throw new PaidonceError('conflict', `Receipts are ${skip} in the config.`);
  return { order, recipient };
}

/** Owes the receipt again, in place of any that is stuck, under a new key and so a new Message-ID. A job of its own sends it. */
export async function resendReceipt(
  { db, jobs, config }: { db: Database; jobs: Jobs; config: Pick<Config, 'mail'> },
  request: ResendRequest,
  signature: Signature,
): Promise<void> {
  const { order, recipient } = await planResend(db, config, request);
  const { id: orderId, accountId, stripeAccount } = order;
  const facts = receiptFacts(
    order,
    order.subscriptionId ? await findSubscription(db, order.subscriptionId) : undefined,
  );
  await db.transaction(async (sql) => {
    const action = await recordAction(sql, { action: 'resend_receipt', target: orderId, accountId, ...signature });
    const { createdAt } = action;
    const mail = mailEffect('receipt', recipient, facts, {
      sourceId: orderId,
      ids: [orderId, 'again', createdAt],
      at: createdAt,
    });
    const eventId = await idOfResend(jobs, action);
    const about = {
      orderId,
      createdAt,
      stripeAccount,
      objectId: order.paymentId ?? order.sessionId ?? order.invoiceId,
    };
    await jobs.record(sql, [{ eventId, kind: 'resend', source: 'operator', subject: null, ...about }]);
    await skipOwed(sql, orderId, 'receipt', 'replaced by one that was sent again');
    await recordEffects(sql, eventId, [{ ...mail, skip: null }]);
  });
}

export function idOfResend(jobs: Jobs, { id }: ManualAction): Promise<string> {
  return jobs.id('resend', id);
}

async function onePaidOrder(db: Sql, term: string): Promise<StoredOrder> {
  const { orders, truncated } = await findPurchases(db, term, ORDERS_NAMED);
  const named = orders.filter((order) => order.id === term.trim());
  const paid = (named.length > 0 ? named : orders).filter((order) => order.paidAt && !order.unmatched);
  if (paid.length > 1 || (named.length === 0 && truncated && orders.length === ORDERS_NAMED)) {
    const ids = paid.map((order) => order.id).join(', ');
    throw new PaidonceError('invalid_input', `That leads to several orders. Name one. The newest paid ones: ${ids}.`);
  }
  const order = paid[0] && (await findOrder(db, paid[0].id));
  if (order) return order;
  const why = orders[0]
    ? `Order ${orders[0].id} is ${orders[0].status}, and has no receipt.`
    : 'That leads to no order.';
  throw new PaidonceError('not_found', why);
}
