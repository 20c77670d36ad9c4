import { counted } from '../ops/support/phrases.js';
import { PaidonceError } from '../platform/errors.js';
import { actor } from './environment.js';
import { type FilterOptions, filterOf } from './events.js';
import { eventTable } from './history-lines.js';
import { withSupport } from './open-engine.js';
import { type Output, print } from './print.js';

interface RetryOptions extends FilterOptions, Output {
  unmatched?: boolean;
  stripeAccount?: string;
  dryRun?: boolean;
  reason?: string;
  /** In seconds. */
  wait: number;
}

export async function eventsRetryCommand(ids: string[], options: RetryOptions): Promise<void> {
  const filter = { ...filterOf(options), unmatched: options.unmatched };
  const filtered = Object.values(filter).some((value) => value !== undefined);
  const hasIds = ids.length > 0;
  if (filtered === hasIds) {
    throw new PaidonceError(
      'invalid_input',
      'Give either ids or a filter, such as --status terminated or --unmatched.',
    );
  }
  await withSupport([], async (support) => {
    const terms = {
      actor: actor(),
      reason: options.reason,
      dryRun: options.dryRun,
      stripeAccount: options.stripeAccount,
    };
    const { dryRun, fetched, events, count } = await support.retry(filtered ? filter : ids, {
      ...terms,
      waitSeconds: options.wait,
    });
    print(options, { dryRun, fetched, events }, () => [
      ...fetched.map((id) => `The ledger lacked ${id}, and Stripe has it.`),
      ...(events.length > 0 ? eventTable(events) : []),
      `${dryRun ? 'Would retry' : 'Retried'} ${counted(count, 'event')}.`,
    ]);
  });
}
