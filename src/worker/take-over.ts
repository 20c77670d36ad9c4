import { arrayFromPayloads, defaultPayloadConverter } from '@temporalio/common';
import { isOlderRunning } from '../ledger/workers.js';
import type { Sql } from '../platform/database/database.js';
import type { TemporalLink } from '../platform/temporal/link.js';
import { WORKFLOW_FORMAT } from '../platform/temporal/task-queue.js';

const TAKE_OVER_DEADLINE_MS = 20_000;

/**
 * Starts again, under the same ids, the comparisons and reports that another release has left open. A comparison goes
 * on from its saved place. Events are not among them: the sweep finds those in the ledger.
 */
export async function takeOverRuns({ db, temporal }: { db: Sql; temporal: TemporalLink }): Promise<void> {
  const base = await temporal.queueBase();
  await temporal.call(async ({ client, taskQueue }) => {
    const query = `ExecutionStatus = "Running" and WorkflowType in ("compareWithStripe", "monthlyReport")
      and TaskQueue starts_with ${JSON.stringify(base)} and TaskQueue != ${JSON.stringify(taskQueue)}`;
    for await (const { workflowId, type } of client.workflow.list({ query })) {
      // The search lags behind the workflows.
      const workflow = await temporal.workflow(workflowId);
      if (workflow?.status !== 'RUNNING' || !workflow.format || workflow.format === WORKFLOW_FORMAT) continue;
      // Ending a workflow does not stop its running try, and a report's mail has no lease to keep two senders apart.
      if (type === 'monthlyReport' && (workflow.tries.length > 0 || (await isOlderRunning(db)))) continue;
      const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
      const { input, workflowExecutionTimeout } = events?.[0]?.workflowExecutionStartedEventAttributes ?? {};
      await client.workflow.start(type, {
        workflowId,
        taskQueue,
        args: arrayFromPayloads(defaultPayloadConverter, input?.payloads),
        memo: { runId: workflow.firstRunId },
        workflowExecutionTimeout: 1000 * Number(workflowExecutionTimeout?.seconds ?? 0) || undefined,
        workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      });
    }
  }, TAKE_OVER_DEADLINE_MS);
}
