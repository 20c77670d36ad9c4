import type Stripe from 'stripe';
import type { IsoTime } from '../../platform/public-types.js';
import { idOf, WRITE_METADATA_KEY } from '../../platform/stripe/fields.js';
import { fromUnix, timeOrNull } from '../../platform/values/time.js';
import { nextPhase, sameItems } from '../subscriptions/coming-changes.js';

// A call names the state that it wants. From that and Stripe's present state follows the one next step, so a call that
// is repeated, or cut short and taken up again, does only what is still missing.

/** A subscription as Stripe has it now. */
export interface LivePlan {
  subscription: Stripe.Subscription;
  items: Stripe.SubscriptionItem[];
  schedule: Stripe.SubscriptionSchedule | null;
  latestInvoice: Stripe.Invoice | null;
  /** Unix seconds, by Stripe's clock. */
  now: number;
}

export interface TargetItem {
  price: string;
  quantity?: number;
}

export type Goal =
  /** `update` is sent only while the latest invoice is still `after`. With none, it is on these items or waits for them. */
  | { kind: 'now'; items: TargetItem[]; update?: Stripe.SubscriptionUpdateParams; after: string | null }
  | { kind: 'later'; items: TargetItem[] }
  | { kind: 'cancel'; now: boolean }
  | { kind: 'resume' };

export type Step =
  | { call: 'void' | 'release'; id: string }
  | { call: 'update'; id: string; params: Stripe.SubscriptionUpdateParams }
  | { call: 'schedule' | 'end'; id: string }
  | { call: 'phases'; id: string; schedule: Stripe.SubscriptionSchedule; items: TargetItem[] };

/** What has come of a change, a cancellation or its withdrawal. */
export interface PlanOutcome {
  /** `pending` waits for its invoice to be paid, and the old plan runs on meanwhile. */
  status: 'applied' | 'scheduled' | 'pending';
  /** Where the buyer can pay, if it is `pending`. */
  url: string | null;
  /** When it takes effect, if it is `scheduled`. */
  at: IsoTime | null;
}

/** `outdated` where the goal was chosen for a state that has passed. */
export type Next = Step | PlanOutcome | 'outdated';

const APPLIED: PlanOutcome = { status: 'applied', url: null, at: null };

export function periodEndOf({ items }: LivePlan): number {
  return Math.min(...items.map((item) => item.current_period_end));
}

export function hasEnded({ subscription: { status } }: LivePlan): boolean {
  return status === 'canceled' || status === 'incomplete_expired';
}

export function isCancelling({ subscription }: LivePlan): boolean {
  return subscription.cancel_at !== null || subscription.cancel_at_period_end;
}

export function awaitsPaymentFor({ subscription }: LivePlan, items: TargetItem[]): boolean {
  return sameItems(subscription.pending_update?.subscription_items ?? [], items);
}

/** A schedule cannot be marked as it is made. One with nothing ahead may be ours, and nothing is lost with it. */
export function hasForeignSchedule({ schedule }: LivePlan): boolean {
  if (!schedule || schedule.metadata?.[WRITE_METADATA_KEY]) return false;
  return nextPhase(schedule) !== undefined || schedule.end_behavior !== 'release';
}

/** Whether the cancellation is at once. Without a running period there is no end to wait for. */
function endsAtOnce({ subscription: { status } }: LivePlan, now: boolean): boolean {
  return now || status === 'incomplete' || status === 'paused';
}

export function nextStep(goal: Goal, plan: LivePlan): Next {
  if (hasEnded(plan)) return goal.kind === 'cancel' ? APPLIED : 'outdated';
  if (goal.kind === 'cancel') return towardsCancellation(goal.now, plan);
  if (goal.kind === 'resume') return towardsRenewal(plan);
  if (hasForeignSchedule(plan)) return 'outdated';
  return goal.kind === 'now' ? towardsItems(goal, plan) : towardsSchedule(goal.items, plan);
}

/** Voiding its invoice is how Stripe drops a pending change. */
function dropPending({ subscription, latestInvoice }: LivePlan): Step | undefined {
  return subscription.pending_update && latestInvoice ? { call: 'void', id: latestInvoice.id } : undefined;
}

/** Cancelling a schedule would end the subscription. */
function dropSchedule({ schedule }: LivePlan): Step | undefined {
  return schedule ? { call: 'release', id: schedule.id } : undefined;
}

function towardsItems({ items, update, after }: Goal & { kind: 'now' }, plan: LivePlan): Next {
  const { subscription, latestInvoice: invoice } = plan;
  const pending: PlanOutcome = { status: 'pending', url: invoice?.hosted_invoice_url ?? null, at: null };
  if (awaitsPaymentFor(plan, items)) return dropSchedule(plan) ?? pending;
  if (sameItems(plan.items, items)) {
    // Where Stripe could not hold the change back, it is on the subscription, but gives nothing until it is paid.
    const hasFailed =
      invoice?.billing_reason === 'subscription_update' &&
      invoice.status === 'open' &&
      subscription.status === 'past_due';
    return dropPending(plan) ?? dropSchedule(plan) ?? (hasFailed ? pending : APPLIED);
  }
  // A new invoice is this very change, declined and lapsed, or something that has altered its price.
  if (!update || idOf(invoice) !== after) return 'outdated';
  return dropPending(plan) ?? dropSchedule(plan) ?? { call: 'update', id: subscription.id, params: update };
}

function towardsSchedule(items: TargetItem[], plan: LivePlan): Next {
  const { schedule, subscription } = plan;
  if (sameItems(plan.items, items) || isCancelling(plan)) return 'outdated';
  const voiding = dropPending(plan);
  if (voiding) return voiding;
  if (!schedule) return { call: 'schedule', id: subscription.id };
  const phase = nextPhase(schedule);
  if (phase && sameItems(phase.items, items)) return { status: 'scheduled', url: null, at: fromUnix(phase.start_date) };
  const [only, another] = schedule.phases;
  const isFresh = !another && only?.end_date === periodEndOf(plan) && sameItems(only.items, plan.items);
  return isFresh ? { call: 'phases', id: schedule.id, schedule, items } : { call: 'release', id: schedule.id };
}

function towardsCancellation(now: boolean, plan: LivePlan): Next {
  const { id, cancel_at: cancelAt, cancel_at_period_end: atPeriodEnd } = plan.subscription;
  const isForeign = hasForeignSchedule(plan);
  const tidying = dropPending(plan) ?? (isForeign ? undefined : dropSchedule(plan));
  if (endsAtOnce(plan, now)) return tidying ?? { call: 'end', id };
  if (atPeriodEnd || (cancelAt !== null && cancelAt <= periodEndOf(plan)))
    return tidying ?? { status: 'scheduled', url: null, at: timeOrNull(cancelAt ?? periodEndOf(plan)) };
  return isForeign ? 'outdated' : (tidying ?? { call: 'update', id, params: { cancel_at_period_end: true } });
}

function towardsRenewal(plan: LivePlan): Next {
  const { id, cancel_at_period_end: atPeriodEnd } = plan.subscription;
  if (!isCancelling(plan)) return APPLIED;
  if (hasForeignSchedule(plan)) return 'outdated';
  const params = atPeriodEnd ? { cancel_at_period_end: false } : { cancel_at: '' as const };
  return dropSchedule(plan) ?? { call: 'update', id, params };
}
