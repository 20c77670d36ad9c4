import { Worker } from '@temporalio/worker';

/**
 * Temporal's worker without its check for workflows that never yield. Node starts a thread to time each call into the
 * sandbox, which costs more than the workflow itself. Ours have no unbounded loop, and run none of the app's code.
 */
export class QuickWorker extends Worker {
  protected static override createWorkflowCreator: typeof Worker.createWorkflowCreator = (bundle, options, logger) =>
    Worker.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs: undefined as never }, logger);
}
