import type Stripe from 'stripe';
import type { Sql } from '../../platform/database/database.js';
import type { Refund } from '../../platform/public-types.js';
import { DEPLOYMENT_METADATA_KEY } from '../../platform/stripe/fields.js';
import { PAGE_SIZE, scopeOf } from '../../platform/stripe/scope.js';
import type { OrderRecord } from '../sales/order.js';
import { findOrder } from '../sales/order-table.js';
import { refundOf } from '../sales/read-payment.js';
import { awaitSync, inRounds, sendWrite, syncJob, type WriteKind, type WriteParts } from '../writes/send.js';
import { beginWrite, type StripeWrite, writesHolding } from '../writes/write-table.js';
import type { RefundInput } from './input.js';
import { amountToRefund, checkSameRefund, obstacleToRefunding } from './refund-rules.js';
import { orderConflict, orderNotFound } from './registered-order.js';

/** The caller's key goes in the refund's metadata, where it outlives Stripe's idempotency key and our database. */
const KEY_METADATA_KEY = 'paidonce_refund_key';

interface RefundRequest {
  key: string;
  amount: number;
  paymentId: string;
  stripeAccount: string | null;
}

type RefundWrite = StripeWrite<RefundRequest, Stripe.RefundCreateParams>;

/** Its row is kept, and holds the key for good. */
export const REFUND_WRITES: WriteKind<RefundWrite, Stripe.Refund> = {
  movesMoney: true,
  mayBeGivenUp: false,
  send: (stripe, { params, request }, options) =>
    stripe.v1.refunds.create(params, { ...scopeOf(stripe, request.stripeAccount).options, ...options }),
  find: async (stripe, { request }) => withKey(await refundsOf(stripe, request), request.key),
  finish: async (_sql, { request: { paymentId, stripeAccount }, saleId }, refund, jobs) => [
    await syncJob(jobs, { kind: 'payment', id: paymentId }, refund.id, { stripeAccount, orderId: saleId }),
  ],
};

/** Makes the order's one refund with this key, or gives it as it is now. */
export async function refundOrder(parts: WriteParts, id: string, input: RefundInput): Promise<Refund> {
  const { db } = parts;
  const stripe = parts.stripe.at('urgent');
  const { key, reason } = input;
  const holds = [`refund:${key}`];
  const refund = await inRounds(async () => {
    const [write] = await writesHolding<RefundWrite>(db, { saleId: id }, holds);
    if (write) {
      checkSameRefund(id, write.request.amount, input.amount);
      const { api, options } = scopeOf(stripe, write.request.stripeAccount);
      if (write.objectId) return api.refunds.retrieve(write.objectId, {}, options);
      const made = await sendWrite(parts, REFUND_WRITES, write);
      if (made) await awaitSync(parts, write.request.paymentId, made.id);
      return made;
    }
    const order = await paidOrder(db, id);
    const { paymentId, stripeAccount } = order;
    const refunds = await refundsOf(stripe, order);
    const earlier = withKey(refunds, key);
    if (earlier) {
      checkSameRefund(id, earlier.amount, input.amount);
      return earlier;
    }
    const amount = amountToRefund(order, refunds.map(refundOf), input.amount);
    const metadata = { [KEY_METADATA_KEY]: key, [DEPLOYMENT_METADATA_KEY]: await parts.deployment.id() };
    const params = { ...paymentParam(paymentId), amount, reason, metadata };
    const request = { key, amount, paymentId, stripeAccount };
    await beginWrite(db, { saleId: id }, { kind: 'refund', holds, request, params });
    return undefined;
  });
  return refundOf(refund);
}

export async function paidOrder(sql: Sql, id: string): Promise<OrderRecord & { paymentId: string }> {
  const order = await findOrder(sql, id);
  if (!order) throw orderNotFound();
  const sharing = await sql.query('select from paidonce.orders where payment_id = $1', [order.paymentId]);
  const obstacle = obstacleToRefunding(order, sharing.length);
  if (obstacle) throw orderConflict(id, obstacle);
  return { ...order, paymentId: order.paymentId ?? '' };
}

function paymentParam(id: string): { payment_intent: string } | { charge: string } {
  return id.startsWith('pi_') ? { payment_intent: id } : { charge: id };
}

function refundsOf(
  stripe: Stripe,
  { paymentId, stripeAccount }: Pick<RefundRequest, 'paymentId' | 'stripeAccount'>,
): Promise<Stripe.Refund[]> {
  const { api, options } = scopeOf(stripe, stripeAccount);
  return Array.fromAsync(api.refunds.list({ ...paymentParam(paymentId), limit: PAGE_SIZE }, options));
}

function withKey(refunds: Stripe.Refund[], key: string): Stripe.Refund | undefined {
  return refunds.find((refund) => refund.metadata?.[KEY_METADATA_KEY] === key);
}
