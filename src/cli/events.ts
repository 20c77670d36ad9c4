import type { EventFilter } from '../ops/support/event-list.js';
import { PaidonceError } from '../platform/errors.js';
import { eventTable, historyLines } from './history-lines.js';
import { withLedger } from './open-ledger.js';
import { timeOption } from './option-values.js';
import { type Output, print } from './print.js';

export async function eventsListCommand(options: FilterOptions & Output & { limit: number }): Promise<void> {
  const filter = filterOf(options);
  await withLedger(async (support) => {
    const found = await support.events({ ...filter, limit: options.limit + 1 });
    const events = found.slice(0, options.limit);
    print(options, events, () => (events.length > 0 ? eventTable(events) : ['No event matches.']));
    if (found.length > events.length) console.error(`These are the newest ${events.length}. --limit shows more.`);
  });
}

export function eventsShowCommand(term: string, options: Output & { limit: number }): Promise<void> {
  return withLedger(async (support) => {
    const history = await support.history(term, { limit: options.limit });
    if (!history) {
      throw new PaidonceError(
        'not_found',
        `paidonce knows nothing of ${term}. If Stripe's Dashboard shows a payment, its event never arrived: ` +
          'run `paidonce events retry <pi_… id>`, then `paidonce doctor`.',
      );
    }
    print(options, history, () => historyLines(history));
  });
}

export interface FilterOptions extends Pick<EventFilter, 'status' | 'type' | 'account'> {
  since?: string;
  until?: string;
}

export function filterOf({ status, type, account, since, until }: FilterOptions): EventFilter {
  const times = { since: timeOption('--since', since), until: timeOption('--until', until) };
  return { status, type, account, ...times };
}
