import { type Cause, causeOf } from '../../platform/causes.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Sql } from '../../platform/database/database.js';
import { NoRoom, NotNow, OwnerNotYetKnown, WaitsForEffect } from '../../platform/errors.js';
import { digest } from '../../platform/keys.js';
import { stackOfOwnCode } from '../../platform/telemetry/error-reports.js';
import type { Logging } from '../../platform/telemetry/log.js';
import type { Metrics } from '../../platform/telemetry/metrics.js';
import { dayOf } from '../../platform/values/time.js';
import { raiseAlert } from '../alerts/alert-table.js';
import { findEvent, markFailing } from '../events.js';
import { findingOfUnknownOwner } from '../findings/finding.js';
import { raiseFindings } from '../findings/finding-table.js';
import { backOffMs, blindBackOffMs } from './back-off.js';
import { markCauseFailing, markStuck, type StepRef } from './stuck-table.js';

export interface FailureParts extends Logging {
  db: Sql;
  metrics: Metrics;
  timing: Timing;
}

export interface StepFailure extends StepRef {
  attempt: number;
  error: unknown;
}

/** A regular try follows a first one at once, and reports the cause if it lasts. It need not read the sale again. */
export async function recordFirstFailure({ db, describe }: FailureParts, ref: StepRef, error: unknown): Promise<Cause> {
  if (error instanceof OwnerNotYetKnown) await markStuck(db, ref, { sale: error.sale }).catch(() => {});
  return causeOf(error, describe);
}

/** Puts on record why a step failed, and says when it is to be tried again. */
export async function recordFailure(
  parts: FailureParts,
  failure: StepFailure,
): Promise<{ cause: Cause; retryInMs: number }> {
  const { db, timing } = parts;
  const { eventId, step, attempt, error } = failure;
  const cause = causeOf(error, parts.describe);
  if (error instanceof NotNow) return { cause, retryInMs: error.retryInMs };
  const isFault = !(error instanceof NoRoom);
  if (isFault) {
    parts.metrics.stepFailures.inc({ step });
    parts.log.warn({ eventId, step, attempt, cause: cause.message, stack: stackOfOwnCode(error) }, 'step failed');
  }
  try {
    const stuck = await markStuck(db, failure, {
      waitsFor: error instanceof WaitsForEffect ? error.effectKey : cause.shared,
      sale: error instanceof OwnerNotYetKnown ? error.sale : undefined,
    });
    if (isFault) await report(parts, failure, cause);
    return { cause, retryInMs: backOffMs(stuck, timing.slowRetryMs) };
  } catch {
    // The database may be the very thing that is down.
    return { cause, retryInMs: blindBackOffMs(attempt, timing.retryCapMs) };
  }
}

async function report(
  { db, log, timing }: FailureParts,
  { eventId, step, error }: StepFailure,
  cause: Cause,
): Promise<void> {
  if (cause.shared) await markCauseFailing(db, cause.shared);
  await markFailing(db, eventId, `${step}: ${cause.message}`, cause.needsPerson);
  if (error instanceof OwnerNotYetKnown) {
    const event = await findEvent(db, eventId);
    if (event && Date.now() - Date.parse(event.receivedAt) >= timing.ownerPatienceMs)
      await raiseFindings(db, log, [findingOfUnknownOwner(error.sale.id, eventId)]);
  }
  if (!cause.needsPerson) return;
  // One alert a day for one cause, however many events it stops.
  const key = `needs_person:${digest(cause.message.replace(/ \(.*\)$/, ''))}:${dayOf()}`;
  await raiseAlert(db, log, { key, kind: 'needs_person', message: `${eventId} is stuck at ${step}. ${cause.message}` });
}
