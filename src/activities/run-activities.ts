import { Context } from '@temporalio/activity';
import { CancelledFailure } from '@temporalio/common';
import { advanceRun } from '../ops/reconcile/advance.js';
import { type RunRequest, summaryOfRun } from '../ops/reconcile/run.js';
import { recordRunFailure } from '../ops/reconcile/run-table.js';
import type { RunParts } from '../ops/reconcile/step.js';
import { mailReport, type ReportParts } from '../ops/report/monthly.js';
import type { Cause } from '../platform/causes.js';
import type { Mailer } from '../platform/mail/mailer.js';
import type { Reporting } from '../platform/telemetry/error-reports.js';
import { traced } from '../platform/telemetry/tracing.js';
import type { TemporalLink } from '../platform/temporal/link.js';
import { asTry, failureOfTry } from './try.js';

/** One activity's share of a run. Temporal bills each, and the place is saved in the database after every page. */
const ACTIVITY_SHARE_MS = 60_000;

export interface RunActivities {
  /** Gives a summary once the run is over, and null while there is more to do. */
  advanceRun(input: { runId: string; request: RunRequest }): Promise<string | null>;
  mailReport(): Promise<string>;
}

type Parts = RunParts & ReportParts & Reporting & { temporal: TemporalLink };

export function runActivities(parts: Parts, mailer: Mailer | undefined): RunActivities {
  const causeOfFailed = (error: unknown, work: string, runId?: string): Promise<Cause> => {
    if (error instanceof CancelledFailure) throw error;
    const { attempt } = Context.current().info;
    parts.reportError(error, { kind: 'step', name: work, attempt });
    return recordRunFailure(parts, { error, work, runId, attempt });
  };
  const asTracedTry = <Result>(name: string, work: () => Promise<Result>): Promise<Result> =>
    asTry(parts.temporal, () => traced(name, work, null));
  return {
    advanceRun: ({ runId, request }) =>
      asTracedTry(request.kind, () => advanceRun(parts, runId, request, ACTIVITY_SHARE_MS)).then(
        summaryOfRun,
        async (error) => {
          if (parts.stopping.aborted) return null;
          const cause = await causeOfFailed(error, request.kind, runId);
          // The next run reaches back over this one's period, so there is no need to wait here for a person.
          throw failureOfTry(cause, { never: cause.needsPerson });
        },
      ),
    mailReport: () =>
      asTracedTry('report', () => mailReport(parts, mailer)).catch(async (error) => {
        throw failureOfTry(await causeOfFailed(error, 'report'));
      }),
  };
}
