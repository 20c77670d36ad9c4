import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { isWorkerAlive } from '../../ledger/workers.js';
import { causeOf } from '../../platform/causes.js';
import type { Settings } from '../../platform/config/settings.js';
import { PaidonceError } from '../../platform/errors.js';
import type { Describe } from '../../platform/telemetry/log.js';
import type { TemporalLink } from '../../platform/temporal/link.js';
import { advanceRun } from './advance.js';
import type { Run, RunRequest } from './run.js';
import { findRun } from './run-table.js';
import type { RunParts } from './step.js';

const POLL_MS = 200;
/** Temporal is asked on every so many polls whether the workflow has ended without finishing its run. */
const POLLS_PER_DESCRIBE = 5;
/** A run is left to its worker after failing for this many times the patience with repairs: a minute by default. */
const FAILING_PATIENCE = 2;

type RequestParts = Omit<RunParts, 'stopping'> & { temporal: TemporalLink; settings: Settings; describe: Describe };

export interface Follower {
  /** A run that is under way with this id is joined. */
  workflowId: string;
  onProgress?(run: Run): void;
  /** Called whenever no worker is running. */
  onNoWorker?(): Promise<void>;
}

/** Has a worker do a run, within that worker's share of Stripe's rate, and waits for its end. */
export async function requestRun(parts: RequestParts, request: RunRequest, follower: Follower): Promise<Run> {
  const { db, timing } = parts;
  const { workflowId } = follower;
  if (request.dryRun && !(await isWorkerAlive(db))) return dryRunHere(parts, request, follower);
  const runId = await start(parts, request, workflowId);
  let soundAt = Date.now();
  for (let polls = 1; ; polls++) {
    const ended = polls % POLLS_PER_DESCRIBE === 0 && (await endOf(parts, workflowId));
    const run = await findRun(db, runId);
    if (run) follower.onProgress?.(run);
    if (run?.finishedAt) return run;
    if (ended) throw new PaidonceError('unavailable', `The run ${ended}. ${run?.lastError ?? ''}`.trim());
    if (!run?.lastError) soundAt = Date.now();
    else if (Date.now() - soundAt > FAILING_PATIENCE * timing.repairPatienceMs)
      throw new PaidonceError('unavailable', `${run.lastError}\nA worker keeps trying it, as workflow ${workflowId}.`);
    if (!(await isWorkerAlive(db))) await follower.onNoWorker?.();
    await sleep(POLL_MS);
  }
}

/** A dry run with no worker is done here, since starting one would also act on whatever events are waiting. */
async function dryRunHere(parts: RequestParts, request: RunRequest, follower: Follower): Promise<Run> {
  const unstoppable = { ...parts, stopping: new AbortController().signal };
  const id = randomUUID();
  for (;;) {
    const run = await advanceRun(unstoppable, id, request, POLL_MS).catch((error) => {
      throw new PaidonceError('unavailable', causeOf(error, parts.describe).message);
    });
    follower.onProgress?.(run);
    if (run.finishedAt) return run;
  }
}

async function start(parts: RequestParts, request: RunRequest, workflowId: string): Promise<string> {
  const begin = async (client: Client, taskQueue: string): Promise<string> => {
    // A workflow stays open a little longer than its run, and for good if its worker stops just then.
    const last = await parts.temporal.workflow(workflowId);
    const isOver = last && (await findRun(parts.db, last.firstRunId))?.finishedAt;
    await client.workflow.start('compareWithStripe', {
      taskQueue,
      workflowId,
      args: [request],
      staticSummary: `\`paidonce ${request.kind}\``,
      workflowIdConflictPolicy: isOver ? 'TERMINATE_EXISTING' : 'USE_EXISTING',
      workflowExecutionTimeout: request.kind === 'backfill' ? undefined : '23h',
    });
    return (await parts.temporal.workflow(workflowId))?.firstRunId ?? workflowId;
  };
  return parts.temporal
    .call(({ client, taskQueue }) => begin(client, taskQueue))
    .catch((error) => {
      const { address } = parts.settings.temporal;
      const cause = parts.describe(error.cause ?? error);
      throw new PaidonceError('unavailable', `Temporal at ${address} cannot be used. Check TEMPORAL_ADDRESS. ${cause}`);
    });
}

// A Temporal that cannot be reached may come back, and the run with it.
async function endOf({ temporal }: RequestParts, workflowId: string): Promise<string | false> {
  const status = await temporal.workflow(workflowId).then(
    (workflow) => workflow?.status,
    () => 'RUNNING',
  );
  if (!status) return 'was lost by Temporal. Run the command again';
  return (
    !['RUNNING', 'PAUSED', 'CONTINUED_AS_NEW'].includes(status) && `ended as ${status.toLowerCase().replace('_', ' ')}`
  );
}
