import { setTimeout as sleep } from 'node:timers/promises';
import type { ErrorContext } from '../platform/telemetry/error-reports.js';
import type { Simulator } from './simulator/index.js';

export const SETTLE_TIMEOUT_MS = 30_000;
const SETTLE_POLL_MS = 50;
const BUGS = ['TypeError', 'ReferenceError', 'SyntaxError', 'RangeError', 'AssertionError'];

/** An error as the config's `onError` gets it. */
export interface ReportedError extends ErrorContext {
  error: Error;
}

interface Settling {
  stripe: Simulator;
  query<Row>(text: string): Promise<Row[]>;
}

/** Waits until no event is unfinished. `errors` grows meanwhile, and those before `from` are an earlier wait's. */
export async function settle(
  { stripe, query }: Settling,
  errors: ReportedError[],
  { from, timeoutMs = SETTLE_TIMEOUT_MS }: { from: number; timeoutMs?: number },
): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    await stripe.idle();
    const unfinished = await query<{ eventId: string; line: string }>(
      `select event_id as "eventId", concat_ws(' ', event_id, event_type, status, last_error) as line
       from paidonce.stripe_events where status in ('waiting', 'pending') order by last_error limit 5`,
    );
    if (unfinished.length === 0) return;
    const bug = errors.slice(from).find(isBug);
    if (bug)
      throw new Error(`The ${bug.name} ${bug.kind} failed for ${bug.eventId}: ${bug.error.stack}`, {
        cause: bug.error,
      });
    if (Date.now() > deadline) {
      const cause = errors.findLast(({ eventId }) => unfinished.some((row) => row.eventId === eventId))?.error;
      throw new Error(`Events are unfinished:\n${unfinished.map((row) => row.line).join('\n')}`, { cause });
    }
    await sleep(SETTLE_POLL_MS);
  }
}

// No retry mends these. Any other error may be an outage that the test stages, and so is a TypeError from `fetch`.
function isBug({ kind, error }: ReportedError): boolean {
  return (kind === 'hook' || kind === 'step') && BUGS.includes(error.name) && error.message !== 'fetch failed';
}
