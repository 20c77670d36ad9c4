import type { Settings } from '../../platform/config/settings.js';
import { isOutstanding, type ListedEvent } from './event-list.js';
import type { History } from './history.js';
import type { FoundOrder, FoundSubscription } from './history-queries.js';
import { Links } from './links.js';

export type InStripe<Sale> = Sale & { stripeUrl: string | null };
export type LinkedEvent = ListedEvent & { workflowUrl: string | null };

export interface LinkedHistory extends History {
  orders: InStripe<FoundOrder>[];
  subscriptions: InStripe<FoundSubscription>[];
  events: LinkedEvent[];
}

/** What is wrong now, a line each. */
export function attention({ events, findings }: LinkedHistory): string[] {
  return [
    ...events
      .filter(isOutstanding)
      .flatMap((event) => [
        `${event.eventId} is ${event.status}: ${stateOf(event)}`,
        ...(event.workflowUrl ? [`  ${event.workflowUrl}`] : []),
      ]),
    ...findings.filter((each) => !each.closedAt).map(({ id, kind, detail }) => `Finding #${id}, ${kind}: ${detail}`),
  ];
}

/** What became of an event, or why it has not finished. */
export function stateOf(event: ListedEvent): string {
  switch (event.status) {
    case 'done':
      return event.outcome ?? '';
    case 'covered':
      return `its work was done by ${event.coveredBy}`;
    case 'ignored':
      return '';
    case 'terminated':
      return 'an operator ended its workflow; only `paidonce events retry` starts it again';
    case 'waiting':
      return 'waits for another event to do its work, as a renewal does for an hour; if this lasts, run `paidonce doctor`';
    default:
      if (event.lastError) return event.lastError;
      if (event.startedAt && event.attempts > 0) return 'under way';
      return 'no worker has taken it yet; if this lasts, run `paidonce doctor`';
  }
}

export function withLinks(history: History, settings: Settings): LinkedHistory {
  // A command may run with no Stripe key, and then only the events tell the mode.
  const links = new Links(settings, history.events.findLast((event) => event.status !== 'ignored')?.livemode);
  return {
    ...history,
    orders: history.orders.map((order) => ({ ...order, stripeUrl: links.order(order) })),
    subscriptions: history.subscriptions.map((each) => ({ ...each, stripeUrl: links.inStripe(each.id, each) })),
    events: history.events.map((event) => ({ ...event, workflowUrl: links.workflow(event) })),
  };
}
