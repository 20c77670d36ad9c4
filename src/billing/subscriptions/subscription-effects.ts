import { type Effect, hookEffect, mailEffect, stateHookEffect } from '../../ledger/effects/effect.js';
import type { IsoTime } from '../../platform/public-types.js';
import { addDays, latest } from '../../platform/values/time.js';
import { publicSubscription, type SubscriptionRecord } from './subscription.js';

/** Stripe announces a trial's end three days ahead. The extra hour allows for an event that is dated a little early. */
const TRIAL_NOTICE_DAYS = 3 + 1 / 24;

export function effectsOfSubscription(record: SubscriptionRecord, now: IsoTime): Effect[] {
  if (record.unmatched) return [];
  const subscription = publicSubscription(record);
  const sourceId = record.id;
  return [
    ...changeOfSubscription(record, now),
    ...endOfTrial(record, now),
    ...record.failedInvoices.flatMap((invoice) => {
      const occasion = { sourceId, ids: [invoice.id], at: invoice.dueAt };
      return [
        mailEffect('invoice-failed', record.email, { subscription, invoice }, occasion),
        hookEffect('paymentFailed', { subscription, invoice }, occasion),
      ];
    }),
  ];
}

export function changeOfSubscription(record: SubscriptionRecord, at: IsoTime): Effect[] {
  const { id, revision, unmatched } = record;
  const facts = { subscription: publicSubscription(record), revision };
  return unmatched ? [] : [stateHookEffect('subscriptionChanged', facts, { sourceId: id, subject: id, at })];
}

// From the present state, so Stripe's notice of a trial that has since been ended or extended does nothing.
function endOfTrial(record: SubscriptionRecord, now: IsoTime): Effect[] {
  const { id, status, trialStart, trialEnd, startedAt } = record;
  if (status !== 'trialing' || !trialEnd) return [];
  const began = trialStart ?? startedAt;
  const noticeFrom = addDays(trialEnd, -TRIAL_NOTICE_DAYS);
  if (now < noticeFrom) return [];
  const occasion = { sourceId: id, ids: [id, began], at: latest([noticeFrom, began]) ?? began };
  return [hookEffect('trialEnding', { subscription: publicSubscription(record) }, occasion)];
}
