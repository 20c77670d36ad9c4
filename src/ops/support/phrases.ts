import { labelOfLine } from '../../billing/mails/order-rows.js';
import type { Unmatched } from '../../billing/sales/catalog.js';
import { isChargeback } from '../../billing/sales/purchase.js';
import type { Dispute, IsoTime, PaymentFailure } from '../../platform/public-types.js';
import { DEFAULT_LOCALE, formatMoney } from '../../platform/values/money.js';
import { shorten } from '../../platform/values/text.js';
import type { FoundOrder, FoundSubscription } from './history-queries.js';
import type { ManualAction } from './manual-actions.js';

// The small pieces of what support reads. Times are in UTC, as in Stripe's events and the Temporal UI.

const DAY = new Intl.DateTimeFormat(DEFAULT_LOCALE, { dateStyle: 'medium', timeZone: 'UTC' });
const LIST = new Intl.ListFormat(DEFAULT_LOCALE);
const MAX_NAMED = 3;

/** Such as "Mar 4, 2026". */
export function dayText(time: IsoTime): string {
  return DAY.format(new Date(time));
}

export function timeText(time: IsoTime): string {
  return `${dayText(time)}, ${time.slice('YYYY-MM-DDT'.length, 'YYYY-MM-DDTHH:MM'.length)} UTC`;
}

export function numberText(number: number): string {
  return number.toLocaleString(DEFAULT_LOCALE);
}

export function counted(number: number, noun: string): string {
  return `${numberText(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/** The first few, and how many more. */
export function listText(items: string[]): string {
  const more = items.length - MAX_NAMED;
  return LIST.format(more > 1 ? [...items.slice(0, MAX_NAMED), `${more} more`] : items);
}

export function untilText(end: IsoTime | null | undefined): string {
  return end ? ` until ${dayText(end)}` : '';
}

/** Such as "seats × 5 until Mar 4, 2026". */
export function featureText({
  feature,
  quantity = 1,
  expiresAt,
}: {
  feature: string | null;
  quantity?: number;
  expiresAt?: IsoTime | null;
}): string {
  return `${feature}${quantity === 1 ? '' : ` × ${numberText(quantity)}`}${untilText(expiresAt)}`;
}

/** Such as "$20.00 for Pro". */
export function purchaseText(order: Pick<FoundOrder, 'items' | 'currency' | 'billingReason'>, amount: number): string {
  const labels = order.items.map((item) => shorten(labelOfLine(item), 80));
  const items = order.billingReason === 'subscription_update' ? 'a change of plan' : listText(labels);
  return `${formatMoney(amount, order.currency)}${items && ` for ${items}`}`;
}

const UNMATCHED: Record<Unmatched['reason'], string> = {
  catalog: "the shop's catalog does not list what was bought",
  ignored: 'it belongs to another product on this Stripe account',
  stranger: "it was made on a Stripe account that is not this shop's",
  test: 'it was a test payment',
  duplicate: 'its order had been paid already',
  mismatch: "its amount or currency was not its order's",
};

export function unmatchedText({ reason }: Pick<Unmatched, 'reason'>): string {
  return UNMATCHED[reason];
}

export function failureText(failure: PaymentFailure | null): string {
  return failure ? ` (${(failure.declineCode ?? failure.code).replaceAll('_', ' ')})` : '';
}

export function disputeText(dispute: Dispute): string {
  const reason = dispute.reason.replaceAll('_', ' ');
  if (!isChargeback(dispute)) return `The bank is asking about it (${reason}). No money has been taken back.`;
  if (dispute.status === 'won') return `The shop won the dispute (${reason}), and has the money back.`;
  return dispute.status === 'lost'
    ? `The shop lost the dispute (${reason}).`
    : `The dispute (${reason}) is open. Answer it in Stripe.`;
}

/** Where a subscription stands, to follow "The subscription". */
export function subscriptionText(subscription: FoundSubscription): string {
  const { status, endedAt, cancelAt, currentPeriodEnd, accessUntil, unmatched } = subscription;
  if (status === 'incomplete_expired') return 'never began, since its first payment was not made';
  if (endedAt) return `ended on ${dayText(endedAt)}`;
  if (unmatched) return `gives nothing, because ${unmatchedText(unmatched)}`;
  if (status === 'incomplete') return 'waits for its first payment';
  if (status === 'paused') return 'is paused';
  if (status === 'past_due' || status === 'unpaid') return 'has a payment overdue';
  if (!accessUntil) return 'is running, but no payment covers the present period';
  if (cancelAt) return `is cancelled, and ends on ${dayText(cancelAt)}`;
  if (status === 'trialing') return `is on trial${untilText(currentPeriodEnd)}`;
  return currentPeriodEnd ? `renews on ${dayText(currentPeriodEnd)}` : 'is running';
}

/** What an operator did, to follow their name. */
export function actionText({ action, feature, target, expiresAt, details }: ManualAction): string {
  const { quantity, amount, currency = '', credit, now, unanswered } = details ?? {};
  const asked = (done: string, toDo: string, what: string): string =>
    unanswered ? `asked Stripe to ${toDo} ${what}, and its answer was not seen` : `${done} ${what}`;
  const source = target?.replace(/^account:/, '').replace(/^email:.*/, 'an account named by an address');
  const texts: Record<ManualAction['action'], () => string> = {
    grant: () => `granted ${featureText({ feature, quantity, expiresAt })}`,
    ungrant: () => `took back a grant of ${feature}`,
    revoke: () => `revoked ${feature}${untilText(expiresAt)}`,
    undo_revoke: () => `restored ${feature}`,
    give_credits: () => `gave ${numberText(amount ?? 0)} ${credit}${untilText(expiresAt)}`,
    take_credits: () => `took away ${numberText(amount ?? 0)} ${credit}`,
    move: () => `moved everything here from ${source}`,
    resend_receipt: () => 'had a receipt sent again',
    resolve: () => `resolved ${target?.replace(':', ' #')}`,
    retry: () => `retried ${target}`,
    erase: () => "erased the buyer's personal data",
    refund: () => asked('refunded', 'refund', amount ? formatMoney(amount, currency) : 'an order'),
    cancel: () => asked('cancelled', 'cancel', `a subscription ${now ? 'at once' : 'at the end of its period'}`),
  };
  // A later release may have recorded a kind that this one does not know.
  return texts[action]?.() ?? action;
}
