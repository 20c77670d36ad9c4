import { isDeepStrictEqual } from 'node:util';
import { type Effect, hookEffect, mailEffect, stateHookEffect } from '../../ledger/effects/effect.js';
import type { MailFacts, PlanTerms } from '../../platform/config/mail-options.js';
import { effectKey } from '../../platform/keys.js';
import type { IsoTime, Order } from '../../platform/public-types.js';
import { latest } from '../../platform/values/time.js';
import { creditsSold } from '../credits/credit-terms.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import { type OrderRecord, publicOrder } from './order.js';
import { isChargeback, refundCounts } from './purchase.js';

/** The subscription whose invoice an order is. */
type Renewing = Pick<SubscriptionRecord, 'currentPeriodEnd' | 'cancelAt' | 'endedAt' | 'collectionPaused'>;

/** Everything that the order's present state calls for. Unique keys drop what was recorded before. */
export function effectsOfOrder(record: OrderRecord, now: IsoTime, subscription?: Renewing): Effect[] {
  if (record.unmatched) return [];
  return record.paidAt ? effectsOfPayment(record, record.paidAt, subscription) : effectsOfFailure(record, now);
}

function effectsOfPayment(record: OrderRecord, paidAt: IsoTime, subscription?: Renewing): Effect[] {
  const order = publicOrder(record);
  const { id: sourceId, email, intentId } = record;
  const payment = { sourceId, ids: [sourceId], at: paidAt };
  const effects = [hookEffect('orderPaid', { order }, payment)];
  if (!isZeroInvoice(record)) effects.push(mailEffect('receipt', email, receiptFacts(record, subscription), payment));
  if (intentId && intentId !== record.paymentId) {
    const key = effectKey('cancel-intent', intentId);
    effects.push({ key, kind: 'cancel_intent', name: intentId, sourceId, recipient: null, facts: {}, at: paidAt });
  }
  for (const refund of record.refunds.filter((each) => refundCounts(each) && each.status !== 'requires_action')) {
    const occasion = { sourceId, ids: [refund.id], at: refund.createdAt };
    effects.push(mailEffect('refund', email, { ...receiptFacts(record), refund }, occasion));
    effects.push(hookEffect('orderRefunded', { order, refund }, occasion));
  }
  for (const dispute of record.disputes.filter(isChargeback)) {
    effects.push(
      hookEffect('orderDisputed', { order, dispute }, { sourceId, ids: [dispute.id], at: dispute.createdAt }),
    );
  }
  return effects;
}

export function receiptFacts(record: OrderRecord, subscription?: Renewing): MailFacts['receipt'] {
  const { amount, collected } = record;
  const credits = creditsSold(record);
  return {
    order: publicOrder(record),
    ...(collected !== amount && { paid: collected }),
    ...(credits.length > 0 && { credits }),
    ...(subscription && { plan: planTerms(record, subscription) }),
  };
}

function planTerms(
  { lines }: OrderRecord,
  { currentPeriodEnd, cancelAt, endedAt, collectionPaused }: Renewing,
): PlanTerms {
  // Usage and earlier changes are billed in arrears, so the period that starts last is the one being paid for.
  const periods = lines.flatMap(({ billedAs, period }) =>
    billedAs === 'plan' && period && period.start < period.end ? period : [],
  );
  const start = latest(periods.map((period) => period.start));
  const endsAt = endedAt ?? cancelAt;
  const renews = !endedAt && !collectionPaused && currentPeriodEnd !== null && (!endsAt || endsAt > currentPeriodEnd);
  return {
    period: periods.find((period) => period.start === start) ?? null,
    renewsAt: renews ? currentPeriodEnd : null,
    endsAt,
  };
}

function effectsOfFailure(record: OrderRecord, at: IsoTime): Effect[] {
  const { id: sourceId, status, failure, failureNotice, email } = record;
  if (!failure || (status !== 'failed' && status !== 'requires_action')) return [];
  const order = publicOrder(record);
  const effects: Effect[] = [];
  if (status === 'failed') {
    effects.push(
      hookEffect('paymentFailed', { order }, { sourceId, ids: [sourceId, record.chargeId ?? 'untried'], at }),
    );
  }
  if (failureNotice) {
    const kind = status === 'failed' ? 'payment-failed' : 'action-required';
    effects.push(mailEffect(kind, email, { order }, { sourceId, ids: [sourceId, failureNotice], at }));
  }
  return effects;
}

function isZeroInvoice({ amount, subscriptionId, invoiceId, sessionId }: OrderRecord): boolean {
  return amount === 0 && (subscriptionId !== null || (invoiceId !== null && sessionId === null));
}

/** What has changed of an order since the entitlement step last saw it. */
export interface OrderChange {
  /** Null for an order that it has not seen. */
  before: Pick<Order, 'status' | 'accountId' | 'amountRefunded'> | null;
  revision: number;
}

export function changeOfOrder(record: OrderRecord, change: OrderChange | null, at: IsoTime): Effect[] {
  if (!change || record.unmatched) return [];
  const after = publicOrder(record);
  // No hook has heard of an order that was unmatched.
  const before = change.before && change.before.status !== 'unmatched' ? { ...after, ...change.before } : null;
  if (isDeepStrictEqual(before, after)) return [];
  const occasion = { sourceId: record.id, subject: record.id, at };
  return [stateHookEffect('orderChanged', { before, after, revision: change.revision }, occasion)];
}
