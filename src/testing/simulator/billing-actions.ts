import type Stripe from 'stripe';
import { InvoiceActions } from './invoice-actions.js';
import { describeSubscription, resumeSubscription, type Subscribed, startSubscription } from './model/billing.js';
import { resolveBasket } from './model/catalog.js';
import { advanceClock } from './model/clock.js';
import { DRAFT_TIME } from './model/collection.js';
import { ensureCustomer, liveCustomer } from './model/customers.js';
import { addItem, changeItems, removeItem } from './model/item-changes.js';
import { reportUsage } from './model/item-lines.js';
import type { Session } from './model/sessions.js';
import { itemsOf, periodEnd } from './model/subscription-items.js';
import {
  type CancellationReason,
  cancelSubscription,
  deleteCustomer,
  forceStatus,
  pauseCollection,
  pauseSubscription,
  runningSubscription,
  scheduleCancellation,
  undoCancellation,
  updateSubscription,
} from './model/subscriptions.js';
import type { ChangeBilling, Duration, ItemChange, LineOptions, PauseOptions, SubscribeOptions } from './options.js';
import type { Target } from './payment-actions.js';
import { invalid } from './state/errors.js';
import type { Metadata } from './state/objects.js';
import { DAY, HOUR, toSeconds, type WithEvents } from './state/world.js';

/** A subscription after an action, and the events that it made. */
export type SubscriptionChange = WithEvents<Subscribed>;
/** With `via: 'api'` there is no `session`. */
export type SignUp = SubscriptionChange & { session: Session };

type SubscriptionTarget = Target<'subscription'>;

/** What happens to subscriptions, and the clock that drives them. */
export class BillingActions extends InvoiceActions {
  /** The simulator's present: real time, plus all that it has been advanced by. */
  now(): Date {
    return new Date(Date.now() + this.world.offsetSeconds * 1000);
  }

  /** Moves the clock and runs what falls due. As in Stripe, a renewal is charged an hour after its period starts. */
  advance(by: Duration): { events: Stripe.Event[] } {
    const { days = 0, hours = 0, minutes = 0, seconds = 0, ...others } = by;
    if (typeof by !== 'object' || Object.keys(others).length > 0)
      throw invalid('advance takes { days, hours, minutes, seconds }.');
    return { events: advanceClock(this.world, days * DAY + hours * HOUR + minutes * 60 + seconds) };
  }

  /** Advances the clock, for everything, to just after this subscription's next renewal is charged. */
  advanceToRenewal(subscription: SubscriptionTarget): SubscriptionChange {
    const { due } = this.change('subscription', subscription, (id) => ({
      due: periodEnd(itemsOf(this.world, id)) + DRAFT_TIME,
    }));
    const { events } = this.advance({ seconds: Math.max(due - this.world.now(), 0) });
    return { ...this.change('subscription', subscription, (id) => describeSubscription(this.world, id)), events };
  }

  /** Starts a monthly subscription, unless the lines say otherwise, and takes its first payment. */
  subscribe(options: SubscribeOptions = {}): SignUp {
    if (options.via === 'api') return this.create(options, () => this.subscribeByApi(options)) as SignUp;
    if (options.daysUntilDue !== undefined || options.billingAnchor)
      throw invalid("`daysUntilDue` and `billingAnchor` need `via: 'api'`.");
    const signUp = this.buy({ ...options, mode: 'subscription' });
    if (!signUp.subscription)
      throw invalid("Checkout makes no subscription with a card that fails; use `via: 'api'` for an incomplete one.");
    return signUp as SignUp;
  }

  /** Replaces the items. With `item`, or with no price named, it changes one item, by default the first. */
  changeItems(subscription: SubscriptionTarget, change: ItemChange): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => changeItems(this.world, found, change));
  }

  /** Adds an item, such as an add-on, beside those that there are. */
  addItem(subscription: SubscriptionTarget, item: LineOptions & ChangeBilling): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => addItem(this.world, found, item));
  }

  /** Removes the item with this id or price id. */
  removeItem(subscription: SubscriptionTarget, item: string, billing: ChangeBilling = {}): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => removeItem(this.world, found, item, billing));
  }

  /** Counts units for a metered item, by default the first, to be billed when its period ends. */
  reportUsage(subscription: SubscriptionTarget, units: number, item?: string): void {
    this.changeSubscription(subscription, (found) => reportUsage(this.world, found, units, item));
  }

  /** Replaces a subscription's metadata. */
  setSubscriptionMetadata(subscription: SubscriptionTarget, metadata: Metadata): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => updateSubscription(this.world, found, { metadata }));
  }

  /** Sets the status to `paused`; or with `collection`, sets `pause_collection`, which leaves the status alone. */
  pause(subscription: SubscriptionTarget, { collection, resumesAt }: PauseOptions = {}): SubscriptionChange {
    if (resumesAt && !collection) throw invalid('Only paused collection resumes by itself: give `collection` too.');
    return this.changeSubscription(subscription, (found) =>
      collection
        ? pauseCollection(this.world, found, collection, toSeconds(resumesAt))
        : pauseSubscription(this.world, found),
    );
  }

  /** Ends either kind of pause. After a `paused` status, a new period starts and is charged. */
  resume(subscription: SubscriptionTarget): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => resumeSubscription(this.world, found));
  }

  /** Cancels at the period's end, or `at`. Only classic mode sets `cancel_at_period_end`. */
  scheduleCancellation(
    subscription: SubscriptionTarget,
    { at, mode }: { at?: Date | number; mode?: 'classic' | 'flexible' } = {},
  ): SubscriptionChange {
    return this.changeSubscription(subscription, (found) =>
      scheduleCancellation(this.world, found, toSeconds(at), mode),
    );
  }

  /** Withdraws a scheduled cancellation. */
  undoCancellation(subscription: SubscriptionTarget): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => undoCancellation(this.world, found));
  }

  /** Cancels a subscription now. `reason` goes in its `cancellation_details`. */
  cancel(subscription: SubscriptionTarget, { reason }: { reason?: CancellationReason } = {}): SubscriptionChange {
    return this.changeSubscription(subscription, (found) => cancelSubscription(this.world, found, reason));
  }

  /** Forces any status, with none of what would lead to it. */
  setStatus(subscription: SubscriptionTarget, status: Stripe.Subscription['status']): SubscriptionChange {
    return this.change('subscription', subscription, (id) =>
      describeSubscription(this.world, forceStatus(this.world, this.world.store.get('subscription', id), status)),
    );
  }

  /** Deletes a customer, which cancels their subscriptions. */
  deleteCustomer(customer: Target<'customer'>): WithEvents<{ customer: Stripe.DeletedCustomer }> {
    return this.change('customer', customer, (id) => ({
      customer: deleteCustomer(this.world, liveCustomer(this.world, id)),
    }));
  }

  private changeSubscription(
    target: SubscriptionTarget,
    work: (subscription: Stripe.Subscription) => unknown,
  ): SubscriptionChange {
    return this.change('subscription', target, (id) => {
      work(runningSubscription(this.world, id));
      return describeSubscription(this.world, id);
    });
  }

  private subscribeByApi(options: SubscribeOptions): Subscribed {
    const { world } = this;
    const { account, metadata } = options;
    const subscriptionMetadata = {
      ...(account && { account_id: account }),
      ...metadata,
      ...options.subscriptionMetadata,
    };
    const customer = ensureCustomer(world, options);
    const plan = { ...options, subscriptionMetadata, customer, lines: resolveBasket(world, options, true) };
    return describeSubscription(
      world,
      startSubscription(world, plan, { ...options, email: customer.email ?? undefined }, false),
    );
  }
}
