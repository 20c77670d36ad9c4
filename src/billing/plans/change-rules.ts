import type Stripe from 'stripe';
import { PaidonceError } from '../../platform/errors.js';
import type { IsoTime } from '../../platform/public-types.js';
import { fields } from '../../platform/stripe/fields.js';
import { invalidInput } from '../../platform/values/input.js';
import { sumOf } from '../../platform/values/lists.js';
import { toUnix } from '../../platform/values/time.js';
import type { PricedLine } from '../checkout/prices.js';
import { hasEnded, hasForeignSchedule, type LivePlan, periodEndOf, type TargetItem } from './steps.js';

/** Payment methods that answer days later, for which Stripe cannot hold a change back. */
const DELAYED_METHOD = /_debit$|^(us_bank_account|nz_bank_account|customer_balance|boleto)$/;

export interface ItemUpdate extends Partial<TargetItem> {
  id?: string;
  deleted?: true;
}

export function planConflict({ subscription }: LivePlan, why: string): PaidonceError {
  return new PaidonceError('conflict', `Subscription ${subscription.id} ${why}.`);
}

export function requireOwnSchedule(plan: LivePlan): void {
  if (hasForeignSchedule(plan))
    throw planConflict(
      plan,
      "follows a schedule that paidonce did not make. Change or release that in Stripe's Dashboard",
    );
}

export function requireRunning(plan: LivePlan): void {
  const { status } = plan.subscription;
  if (hasEnded(plan)) throw planConflict(plan, 'has ended. A checkout starts a new one');
  if (status === 'incomplete') throw planConflict(plan, 'awaits its first payment');
  if (status === 'paused') throw planConflict(plan, 'is paused. The buyer can start it again in the portal');
}

/** A quantity that is not given stays as it is, so that a change of plan does not drop a team's seats. */
export function targetItems({ items }: LivePlan, lines: PricedLine[], given: (number | undefined)[]): TargetItem[] {
  const only = items.length === 1 && lines.length === 1 ? items[0] : undefined;
  return lines.map(({ priceId: price, metered }, index) => {
    const present = items.find((item) => item.price.id === price) ?? only;
    return metered ? { price } : { price, quantity: given[index] ?? present?.quantity ?? 1 };
  });
}

/** Each new price takes over an item that is no longer wanted, if there is one of its kind. */
export function itemUpdates({ items }: LivePlan, target: TargetItem[]): ItemUpdate[] {
  const spare = items.filter((item) => !target.some(({ price }) => price === item.price.id));
  const takeSpare = ({ quantity }: TargetItem): Stripe.SubscriptionItem | undefined => {
    const index = spare.findIndex(
      ({ price }) => (price.recurring?.usage_type === 'metered') === (quantity === undefined),
    );
    return index < 0 ? undefined : spare.splice(index, 1)[0];
  };
  const kept = target.map((wanted) => ({
    id: (items.find((item) => item.price.id === wanted.price) ?? takeSpare(wanted))?.id,
    ...wanted,
  }));
  return [...kept, ...spare.map(({ id }) => ({ id, deleted: true as const }))];
}

/** The time of an earlier preview, or else the present. In Unix seconds. */
export function prorationTime(plan: LivePlan, pinned: IsoTime | undefined): number {
  if (!pinned) return plan.now;
  const time = toUnix(pinned);
  if (time > plan.now) throw invalidInput('prorationDate', 'is in the future. Give the one that preview returned');
  if (plan.items.some((item) => time < item.current_period_start))
    throw planConflict(plan, 'has begun a new period since that preview. Preview the change again');
  return time;
}

/**
 * By the change's own lines, since a preview also holds pending invoice items. Where a change bills nothing at once,
 * Stripe previews the next renewal instead, and that has no line from now.
 */
export function isUpgrade(plan: LivePlan, preview: Stripe.Invoice, prorationDate: number): boolean {
  const isOwn = ({ period, parent }: Stripe.InvoiceLineItem): boolean =>
    Boolean(parent?.subscription_item_details) && period.start >= prorationDate && period.start < periodEndOf(plan);
  const cost = sumOf(preview.lines.data.filter(isOwn));
  return plan.subscription.status !== 'trialing' && preview.total > 0 && cost > 0;
}

/** Whether Stripe can keep the old items until the invoice is paid. A pending update takes only prices and quantities. */
export function canWaitForPayment({ subscription }: LivePlan, updates: ItemUpdate[]): boolean {
  const method =
    subscription.default_payment_method ??
    fields(fields(subscription.customer).invoice_settings).default_payment_method;
  return (
    subscription.collection_method === 'charge_automatically' &&
    !DELAYED_METHOD.test(String(fields(method).type)) &&
    !updates.some((update) => update.deleted)
  );
}
