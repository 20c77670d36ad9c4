// The least that anything with a workflow per purchase can cost: each request eagerly starts a workflow with one
// empty local activity, and is answered once that has run.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { QuickWorker } from '../../src/worker/quick-worker.js';
import { serveWebhook, variable } from '../support/baseline.js';
import { bundleOf } from '../support/bundle.js';

/** Enough that every start finds one free, and is eager. */
const SLOTS = 64;

async function main(): Promise<void> {
  Runtime.install({ logger: new DefaultLogger('WARN') });
  const taskQueue = variable('TEMPORAL_TASK_QUEUE');
  const connection = await NativeConnection.connect({ address: variable('TEMPORAL_ADDRESS') });
  const client = new Client({ connection });
  const waiting = new Map<string, () => void>();
  const worker = await QuickWorker.create({
    ...{ connection, taskQueue, maxConcurrentWorkflowTaskExecutions: SLOTS, maxConcurrentWorkflowTaskPolls: 4 },
    workflowBundle: bundleOf(join(__dirname, 'workflows.ts')),
    activities: { nothing: async (id: string) => waiting.get(id)?.() },
  });
  serveWebhook(async () => {
    const workflowId = randomUUID();
    const ran = new Promise<void>((resolve) => waiting.set(workflowId, resolve));
    await client.workflow.start('trivial', { taskQueue, workflowId, args: [workflowId], requestEagerStart: true });
    await ran;
    waiting.delete(workflowId);
  });
  await worker.run();
  process.exit(0);
}

void main();
