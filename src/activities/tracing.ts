import type { Info } from '@temporalio/activity';
import { keepTraceparent, traceparentOfEvent } from '../ledger/events.js';
import type { Sql } from '../platform/database/database.js';
import { isTracing, traced } from '../platform/telemetry/tracing.js';

/** A step's short first try is 0, since Temporal counts the regular ones from 1 again. */
export function attemptOf({ isLocal, attempt }: Info): number {
  return isLocal ? 0 : attempt;
}

/**
 * Runs one try of a step in its event's trace. The ledger names that trace, not the workflow, so it also holds after a
 * start by the sweep or a retry. Tracing never fails a step.
 */
export async function tracedStep<Result>(
  db: Sql,
  eventId: string,
  info: Info,
  work: () => Promise<Result>,
): Promise<Result> {
  if (!isTracing()) return work();
  const parent = await traceparentOfEvent(db, eventId).catch(() => null);
  return traced(
    info.activityType,
    async (span) => {
      span.set({ 'event.id': eventId, attempt: attemptOf(info) });
      // An event that was recorded outside any trace begins one here, which its later steps join.
      if (!parent && span.traceparent) await keepTraceparent(db, eventId, span.traceparent).catch(() => {});
      return work();
    },
    parent,
  );
}
