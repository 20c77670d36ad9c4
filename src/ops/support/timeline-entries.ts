import { holdsMoneyBack, type PaymentState, RELEASED } from '../../billing/sales/purchase.js';
import type { Dispute, IsoTime, Refund } from '../../platform/public-types.js';
import { formatMoney } from '../../platform/values/money.js';
import type { ListedEvent } from './event-list.js';
import type { FoundEffect, FoundOrder, FoundSubscription } from './history-queries.js';
import type { Links } from './links.js';
import type { ManualAction } from './manual-actions.js';
import { actionText, disputeText, failureText, purchaseText, unmatchedText } from './phrases.js';
import type { Remedy } from './remedies.js';

/** Whether something went well, is still under way, or needs a look. */
export type Tone = 'good' | 'waiting' | 'bad' | 'plain';

/** One thing that happened to an account. */
export interface TimelineEntry {
  kind: 'payment' | 'refund' | 'dispute' | 'subscription' | 'mail' | 'action' | 'event';
  at: IsoTime;
  title: string;
  note: string | null;
  tone: Tone;
  /** The order, refund, dispute, subscription or event, as Stripe or the app knows it. */
  id: string | null;
  /** What can be done to it. */
  actions: Remedy[];
  stripeUrl: string | null;
  workflowUrl: string | null;
}

type Wording = Pick<TimelineEntry, 'title' | 'tone'> & Partial<TimelineEntry>;

const MAILS: Record<string, string> = {
  receipt: 'Receipt',
  refund: 'Refund notice',
  'payment-failed': 'Mail about a failed payment',
  'action-required': 'Mail asking to confirm a payment',
  'invoice-failed': 'Mail about a failed subscription payment',
};

/** Puts stored rows into words, with their links. `events` are those that the rows name. */
export class EntryWriter {
  constructor(
    private readonly links: Links,
    private readonly events: ListedEvent[],
  ) {}

  payment(order: FoundOrder): TimelineEntry {
    const { id, paidAt, paymentId, unmatched, entitledBy } = order;
    const isRefundable = paidAt && paymentId && order.collected > order.amountRefunded && order.status !== 'disputed';
    return entry('payment', paidAt ?? order.createdAt, {
      ...wordingOfPayment(order),
      id,
      actions: [
        ...(paidAt && !unmatched ? (['resendReceipt'] as const) : []),
        ...(isRefundable ? (['refund'] as const) : []),
        ...(entitledBy ? (['retry'] as const) : []),
      ],
      stripeUrl: this.links.order(order),
      workflowUrl: this.workflow(entitledBy),
    });
  }

  refund(order: FoundOrder, { id, amount, status, createdAt }: Refund): TimelineEntry {
    const money = formatMoney(amount, order.currency);
    const wordings: Record<string, Wording> = {
      succeeded: { title: `Refunded ${money}`, tone: 'plain' },
      failed: { title: `A refund of ${money} bounced`, tone: 'bad' },
      canceled: { title: `A refund of ${money} was cancelled`, tone: 'plain' },
      [RELEASED]: { title: `${money} of the authorisation was released`, tone: 'plain' },
    };
    const wording = wordings[status] ?? { title: `A refund of ${money} is under way`, tone: 'waiting' };
    const note = `Of the payment of ${purchaseText(order, order.collected)}.`;
    return entry('refund', createdAt, { ...wording, id, note, stripeUrl: this.links.order(order) });
  }

  dispute(order: FoundOrder, dispute: Dispute): TimelineEntry {
    const { id, amount, createdAt } = dispute;
    const title = `Disputed ${purchaseText(order, amount)}`;
    const tone = holdsMoneyBack(dispute) ? 'bad' : 'plain';
    return entry('dispute', createdAt, {
      id,
      title,
      tone,
      note: disputeText(dispute),
      stripeUrl: this.links.inStripe(id, order),
    });
  }

  subscription(subscription: FoundSubscription, moment: 'start' | 'end'): TimelineEntry {
    const { id, planName: plan, startedAt, endedAt } = subscription;
    const [at, title] =
      moment === 'end' && endedAt
        ? [endedAt, `The subscription to ${plan} ended`]
        : [startedAt, `Subscribed to ${plan}`];
    return entry('subscription', at, { id, title, tone: 'plain', stripeUrl: this.links.inStripe(id, subscription) });
  }

  mail({ name, status, recipient, note, eventId, createdAt, doneAt }: FoundEffect): TimelineEntry {
    const [mail, to] = [MAILS[name] ?? `Mail (${name})`, recipient ? ` to ${recipient}` : ''];
    const wordings: Record<FoundEffect['status'], Wording> = {
      done: { title: `${mail} sent${to}`, tone: 'plain' },
      owed: { title: `${mail} not sent yet${to}`, tone: note ? 'bad' : 'waiting' },
      undeliverable: { title: `${mail} could not be delivered${to}`, tone: 'bad' },
      skipped: { title: `${mail} not sent`, tone: 'plain' },
    };
    return entry('mail', doneAt ?? createdAt, { ...wordings[status], note, workflowUrl: this.workflow(eventId) });
  }

  action(action: ManualAction): TimelineEntry {
    const { actor, reason, createdAt, details } = action;
    const title = `${actor ?? 'Someone'} ${actionText(action)}`;
    return entry('action', createdAt, {
      title,
      note: reason && `Reason: ${reason}`,
      tone: details?.unanswered ? 'waiting' : 'plain',
    });
  }

  event(event: ListedEvent): TimelineEntry {
    const { eventId: id, eventType, status, outcome, lastError, coveredBy } = event;
    const states: Record<ListedEvent['status'], string | null> = {
      done: outcome,
      covered: `handled by ${coveredBy}`,
      ignored: 'needs nothing',
      terminated: 'stopped by an operator',
      waiting: 'waits its turn',
      pending: lastError ? `stuck: ${lastError}` : 'under way',
    };
    const tone = status === 'terminated' || lastError ? 'bad' : 'plain';
    const links = {
      stripeUrl: id.startsWith('evt_') ? this.links.inStripe(id, event) : null,
      workflowUrl: this.links.workflow(event),
    };
    return entry('event', event.receivedAt, { id, tone, title: `Event ${eventType}`, note: states[status], ...links });
  }

  private workflow(eventId: string | null): string | null {
    const event = this.events.find((each) => each.eventId === eventId);
    return event ? this.links.workflow(event) : null;
  }
}

function entry(kind: TimelineEntry['kind'], at: IsoTime, wording: Wording): TimelineEntry {
  return { kind, at, note: null, id: null, actions: [], stripeUrl: null, workflowUrl: null, ...wording };
}

function wordingOfPayment(order: FoundOrder): Wording {
  const { status, paymentState, unmatched } = order;
  if (order.paidAt) {
    const title = `Paid ${purchaseText(order, order.collected)}`;
    if (unmatched) return { title, tone: 'bad', note: `It gave nothing, because ${unmatchedText(unmatched)}.` };
    if (status === 'paid') return { title, tone: 'good' };
    return {
      title,
      tone: 'plain',
      note: status === 'refunded' ? 'It has since been refunded in full.' : 'It has since been charged back.',
    };
  }
  const payment = `A payment of ${purchaseText(order, order.amount)} ${unpaidText(order)}`;
  return { title: payment, tone: status === 'failed' ? 'bad' : paymentState === 'canceled' ? 'plain' : 'waiting' };
}

/** Why an order is not paid, to follow "Their payment". */
export function unpaidText({ status, paymentState, failure }: FoundOrder): string {
  if (status === 'failed') return `was declined${failureText(failure)}`;
  const texts: Partial<Record<PaymentState, string>> = {
    processing: 'is waiting for the bank, which can take days',
    authorised: 'is authorised, and has yet to be captured',
    requires_action: 'waits for them to confirm it with their bank',
    canceled: 'was never made, and has expired or been cancelled',
  };
  return texts[paymentState] ?? 'has not been made yet';
}
