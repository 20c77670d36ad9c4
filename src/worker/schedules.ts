import type { Client, ScheduleOptions, ScheduleSpec } from '@temporalio/client';
import type { Engine } from '../engine.js';
import { isNewestRunning } from '../ledger/workers.js';
import type { RunRequest } from '../ops/reconcile/run.js';
import { DEFAULT_REPORT_TIME_ZONE } from '../ops/report/figures.js';
import type { Config } from '../platform/config/config.js';
import { jobId } from '../platform/keys.js';
import { takeOverRuns } from './take-over.js';

const SETUP_DEADLINE_MS = 20_000;

interface Recurring {
  /** Null where the config has no use for it. */
  spec: ScheduleSpec | null;
  workflowType: string;
  args: RunRequest[];
  /** Under the time between two runs, so that a stuck one has ended when the next is due. */
  timeout: `${number}${'m' | 'h' | 'd'}`;
}

function recurring({ report }: Config): Record<string, Recurring> {
  const timezone = report?.timeZone ?? DEFAULT_REPORT_TIME_ZONE;
  return {
    'catch-up': {
      spec: { intervals: [{ every: '1h', offset: '20m' }] },
      workflowType: 'compareWithStripe',
      args: [{ kind: 'catch-up' }],
      timeout: '55m',
    },
    reconcile: {
      spec: { calendars: [{ hour: 3, minute: 30 }] },
      workflowType: 'compareWithStripe',
      args: [{ kind: 'reconcile' }],
      timeout: '23h',
    },
    report: {
      // Stripe can take an hour to book a charge.
      spec: report?.to ? { calendars: [{ dayOfMonth: 1, hour: 6 }], timezone } : null,
      workflowType: 'monthlyReport',
      args: [],
      timeout: '25d',
    },
  };
}

/** Gives a pass that sets the Schedules up, and does so again whenever Temporal has lost one or another release has it. */
export function scheduleKeeper({ db, config, timing, deployment, temporal }: Engine): () => Promise<void> {
  let checkedAt: number | undefined;
  return async () => {
    if (checkedAt !== undefined && Date.now() - checkedAt < timing.scheduleCheckMs) return;
    if (!(await isNewestRunning(db))) return;
    const id = await deployment.id();
    // Only the first pass overwrites, so that two configs running side by side do not keep undoing each other.
    const overwrite = checkedAt === undefined;
    await temporal.call(async ({ client, taskQueue }) => {
      for (const [name, work] of Object.entries(recurring(config))) {
        await ensure(client, { scheduleId: jobId(id, `paidonce-${name}`), taskQueue, overwrite }, work);
      }
    }, SETUP_DEADLINE_MS);
    checkedAt = Date.now();
    await takeOverRuns({ db, temporal });
  };
}

async function ensure(
  client: Client,
  { scheduleId, taskQueue, overwrite }: { scheduleId: string; taskQueue: string; overwrite: boolean },
  { spec, workflowType, args, timeout }: Recurring,
): Promise<void> {
  const handle = client.schedule.getHandle(scheduleId);
  if (!spec) return overwrite ? handle.delete().catch(unless('ScheduleNotFoundError')) : undefined;
  const definition = {
    spec,
    action: {
      type: 'startWorkflow',
      workflowType,
      args,
      taskQueue,
      workflowId: scheduleId,
      workflowExecutionTimeout: timeout,
    },
    // After an outage of Temporal, only the latest run that was missed is made up for.
    policies: { overlap: 'SKIP', catchupWindow: timeout },
  } satisfies Partial<ScheduleOptions>;
  const existing = await handle.describe().catch(unless('ScheduleNotFoundError'));
  if (!existing) await client.schedule.create({ scheduleId, ...definition }).catch(unless('ScheduleAlreadyRunning'));
  else if (overwrite || existing.action.taskQueue !== taskQueue)
    await handle.update(({ state }) => ({ ...definition, state }));
}

function unless(name: string): (error: Error) => undefined {
  return (error) => {
    if (error.name !== name) throw error;
  };
}
