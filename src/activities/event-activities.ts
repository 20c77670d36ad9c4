import { Context, type Info } from '@temporalio/activity';
import { CancelledFailure } from '@temporalio/common';
import { type ChargeParts, charge } from '../billing/fulfilment/charge.js';
import { type EntitlementParts, entitle } from '../billing/fulfilment/entitlement.js';
import type { Charged, Entitled, EventRef } from '../billing/fulfilment/step-results.js';
import { type FailureParts, recordFailure, recordFirstFailure } from '../ledger/stuck/failures.js';
import { Retries } from '../ledger/stuck/retries.js';
import type { StuckStep } from '../ledger/stuck/stuck-table.js';
import type { Reporting } from '../platform/telemetry/error-reports.js';
import type { TemporalLink } from '../platform/temporal/link.js';
import { attemptOf, tracedStep } from './tracing.js';
import { asTry, failureOfTry } from './try.js';

export interface EventActivities {
  charge(event: EventRef): Promise<Charged>;
  entitlement(charged: Charged): Promise<Entitled>;
  /** `email`, each `hook:<name>`, and those of any other kind of effect. Each says what it did. */
  [effects: string]: (input: never) => Promise<unknown>;
}

type Parts = ChargeParts & EntitlementParts & FailureParts & Reporting & { temporal: TemporalLink };

/** The steps of an event, by the names that Temporal knows them by. Each serves as a local and a regular activity. */
export function eventActivities(parts: Parts): EventActivities {
  const { effects } = parts;
  const retries = new Retries(parts);
  const step =
    <Input extends EventRef, Result>(run: (input: Input, info: Info, stuck?: StuckStep) => Promise<Result>) =>
    (input: Input): Promise<Result> =>
      asTry(parts.temporal, (info) => {
        const ref = { eventId: input.eventId, step: info.activityType };
        return tracedStep(parts.db, input.eventId, info, () =>
          info.isLocal ? run(input, info) : retries.run(ref, (stuck) => run(input, info, stuck)),
        );
      }).catch((error) => fail(parts, input.eventId, error));
  const carryOut = step((entitled: Entitled, { activityType }) => effects.carryOut(activityType, entitled));
  return {
    charge: step(({ eventId }, { isLocal }, stuck) => charge(parts, eventId, { firstTry: isLocal, stuck })),
    entitlement: step((charged: Charged) => entitle(parts, charged)),
    ...Object.fromEntries(effects.activities.map((name) => [name, carryOut])),
    // Temporal runs this in place of an activity that the worker lacks. Another worker may have a newer config.
    default: carryOut,
  };
}

async function fail(parts: FailureParts & Reporting, eventId: string, error: unknown): Promise<never> {
  if (error instanceof CancelledFailure) throw error;
  const { info } = Context.current();
  const { isLocal, activityType: step, attempt } = info;
  const name = step.replace(/^hook:/, '');
  parts.reportError(error, { kind: name === step ? 'step' : 'hook', name, eventId, attempt: attemptOf(info) });
  if (isLocal) throw failureOfTry(await recordFirstFailure(parts, { eventId, step }, error));
  const { cause, retryInMs } = await recordFailure(parts, { eventId, step, attempt, error });
  throw failureOfTry(cause, { inMs: retryInMs });
}
