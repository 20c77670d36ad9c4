import { z } from 'zod';
import { createOrders } from '../../billing/orders/orders.js';
import { orderNotFound } from '../../billing/orders/registered-order.js';
import { createSubscriptions } from '../../billing/plans/subscriptions.js';
import { findSubscription } from '../../billing/subscriptions/subscription-table.js';
import { awaitSync } from '../../billing/writes/send.js';
import type { Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import type { Refund } from '../../platform/public-types.js';
import { MAX_AMOUNT } from '../../platform/stripe/limits.js';
import { whole } from '../../platform/values/input.js';
import { checkText } from '../../platform/values/plain-text.js';
import { dropUnanswered, markAnswered, type NewAction, recordAction, type Signature } from './manual-actions.js';
import { type Acted, actOnce, type By, type ByWithReason, by, byWithReason, checkOptions } from './requests.js';

/** What asks Stripe to move money, or to stop billing. */
export interface StripeCalls {
  /** Refunds an order, by default all that is left. `amount` is in minor units. The order gets one refund for each key. */
  refund(
    orderId: string,
    options: By & { key: string; amount?: number },
  ): Promise<Acted & { orderId: string; refund: Refund }>;
  /** Ends a subscription at the end of its period, or `now` with no refund. */
  cancel(subscriptionId: string, options: ByWithReason & { now?: boolean }): Promise<Acted>;
}

export type StripeCallParts = Parameters<typeof createOrders>[0] & Parameters<typeof createSubscriptions>[0];

const refundOptions = by
  .required({ key: true })
  .extend({ amount: whole(MAX_AMOUNT, 'a whole number of minor units').optional() });
const cancelOptions = byWithReason.extend({ now: z.boolean('must be true or false').default(false) });

export function stripeCalls(parts: StripeCallParts): StripeCalls {
  return {
    refund: async (orderId, options) =>
      refund(parts, checkText(orderId, 'orderId'), checkOptions(refundOptions, options)),
    cancel: async (id, options) => cancel(parts, checkText(id, 'subscriptionId'), checkOptions(cancelOptions, options)),
  };
}

async function refund(
  parts: StripeCallParts,
  orderId: string,
  { amount, ...by }: z.output<typeof refundOptions>,
): ReturnType<StripeCalls['refund']> {
  const orders = createOrders(parts);
  const order = await orders.get(orderId);
  if (!order) throw orderNotFound();
  const { id, accountId, currency } = order;
  const acted = await recordFirst(parts.db, by, {
    action: 'refund',
    target: id,
    accountId,
    details: { amount, currency },
  });
  const made = await unlessRefused(parts.db, acted, orders.refund(id, { key: by.key, amount }));
  const action = await markAnswered(parts.db, acted.action.id, { amount: made.amount });
  if (!acted.repeated && order.paymentId) await awaitSync(parts, order.paymentId, made.id);
  return { ...acted, action, orderId: id, refund: made };
}

async function cancel(
  parts: StripeCallParts,
  id: string,
  { now, ...by }: z.output<typeof cancelOptions>,
): Promise<Acted> {
  const accountId = (await findSubscription(parts.db, id))?.accountId;
  const acted = await recordFirst(parts.db, by, { action: 'cancel', target: id, accountId, details: { now } }, now);
  // The buyer may have resumed it since, and a form that is sent again must not undo that.
  if (!acted.action.details?.unanswered) return acted;
  await unlessRefused(parts.db, acted, createSubscriptions(parts).cancel(id, { now }));
  return { ...acted, action: await markAnswered(parts.db, acted.action.id, {}) };
}

/** Stripe may act and its reply be lost, so who asked is on the record before it is asked. */
async function recordFirst(db: Sql, by: By, asked: Omit<NewAction, keyof Signature>, input?: unknown): Promise<Acted> {
  const { action, repeated } = await actOnce(db, by, { scope: `${asked.action}:${asked.target}`, input }, (signature) =>
    recordAction(db, { ...asked, ...signature, details: { ...asked.details, unanswered: true } }),
  );
  return { action, repeated };
}

async function unlessRefused<Answer>(db: Sql, { action, repeated }: Acted, answer: Promise<Answer>): Promise<Answer> {
  try {
    return await answer;
  } catch (error) {
    if (!repeated && error instanceof PaidonceError && error.code !== 'unavailable')
      await dropUnanswered(db, action.id);
    throw error;
  }
}
