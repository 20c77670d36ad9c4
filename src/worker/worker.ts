import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { eventActivities } from '../activities/event-activities.js';
import { runActivities } from '../activities/run-activities.js';
import { noticeLapsedAccess } from '../billing/access/changes.js';
import { retireTestSales } from '../billing/access/test-sales.js';
import { sweepCredits } from '../billing/credits/credit-sweep.js';
import { mayHaveCredits } from '../billing/credits/credit-terms.js';
import { effectKinds } from '../billing/fulfilment/effect-kinds.js';
import { ReadAhead } from '../billing/fulfilment/read-ahead.js';
import { RecentPrices } from '../billing/sales/prices.js';
import { noticeAbandonedWrites } from '../billing/writes/abandoned.js';
import type { Engine } from '../engine.js';
import { deliverAlerts } from '../ledger/alerts/deliver.js';
import { Effects } from '../ledger/effects/effects.js';
import { wakeStuckSteps } from '../ledger/stuck/wake.js';
import { Sweep } from '../ledger/sweep.js';
import { showSignsOfLife } from '../ledger/workers.js';
import type { Paidonce } from '../paidonce.js';
import { sendOf } from '../platform/config/config.js';
import { sharedTransactions } from '../platform/database/shared-transaction.js';
import { createMailer } from '../platform/mail/mailer.js';
import type { Worker as WorkerHandle } from '../platform/public-types.js';
import { repeat } from '../platform/repeat.js';
import { afterFirstTries } from './first-tries.js';
import { QuickWorker } from './quick-worker.js';
import { installRuntime } from './runtime.js';
import { scheduleKeeper } from './schedules.js';

/** From the package's root, so that it is found from the source too. */
const WORKFLOW_BUNDLE = join(__dirname, '../../dist/workflow-bundle.js');
const RECONNECT_PAUSE_MS = 1_000;
const ALERT_PAUSE_MS = 1_000;
const RECHECK_PAUSE_MS = 1_000;
/** Mails and hooks wait in their own bounded queues, so these slots are cheap and must not run out first. */
const ACTIVITY_SLOTS = 1_000;
const TASK_POLLERS = 4;
/** Nearly every workflow ends within its first task, so few are worth keeping. */
const CACHED_WORKFLOWS = 200;
/** A stop waits this long for steps under way. What is cut off after that runs again elsewhere. */
const STOP_PATIENCE_MS = 20_000;

/** Workflows in their first tries: about a second of Stripe's allowance, so that none times out at the limiter. */
function placesFor(stripeMaxRps: number): number {
  return Math.min(40, Math.max(2, Math.ceil(stripeMaxRps)));
}

/**
 * A task keeps its slot after its first tries, until Temporal has stored their results, and each poller holds one. A
 * start that finds none free is not eager, and has to go through the task queue.
 */
function taskSlots(stripeMaxRps: number): number {
  return Math.min(100, Math.max(3, Math.ceil(1.5 * stripeMaxRps))) + TASK_POLLERS;
}

/** Runs workflows and sweeps the ledger until stopped, through outages of Temporal or the database. */
export function startWorker(engine: Engine, paidonce: Paidonce, { schedules } = { schedules: true }): WorkerHandle {
  installRuntime(engine);
  const { settings, timing } = engine;
  const stopping = new AbortController();
  const { signal } = stopping;
  // Every loop, and every repair under way, waits on it.
  setMaxListeners(0, signal);
  const mailer = createMailer(settings.smtp, sendOf(engine.config));
  const parts = { ...engine, paidonce, stopping: signal };
  const effects = new Effects(parts, effectKinds(parts, mailer));
  const forBursts = {
    readAhead: new ReadAhead(parts),
    recentPrices: new RecentPrices(),
    together: sharedTransactions(engine.db),
  };
  const activities = {
    ...eventActivities({ ...parts, ...forBursts, effects }),
    ...runActivities(parts, mailer),
  };
  const sweep = new Sweep(engine);

  const { promise: ready, resolve: onPolling } = Promise.withResolvers<void>();
  engine.alertWatch.start();
  const loops = [
    repeat(engine, 'the delivery of alerts', ALERT_PAUSE_MS, signal, () => deliverAlerts(engine)),
    repeat(engine, 'the Temporal worker', RECONNECT_PAUSE_MS, signal, () =>
      poll(engine, activities, signal, onPolling),
    ),
    repeat(engine, 'the sweep', timing.sweepEveryMs, signal, () => sweep.startOwed()),
    repeat(engine, 'the recheck of workflows', Math.min(RECHECK_PAUSE_MS, timing.recheckMs), signal, () =>
      sweep.recheck(),
    ),
    repeat(engine, 'the waking of stuck steps', timing.sweepEveryMs, signal, () => wakeStuckSteps(engine)),
    repeat(engine, 'the check for abandoned writes', RECHECK_PAUSE_MS, signal, () => noticeAbandonedWrites(engine)),
    schedules &&
      Number.isFinite(timing.scheduleCheckMs) &&
      repeat(engine, 'the set-up of Schedules', RECONNECT_PAUSE_MS, signal, scheduleKeeper(engine)),
    mayHaveCredits(engine.config) &&
      repeat(engine, 'the sweep of credits', timing.sweepEveryMs, signal, () => sweepCredits({ ...parts, effects })),
    engine.hooks.has('accessChanged') &&
      repeat(engine, 'the check for lapsed access', RECHECK_PAUSE_MS, signal, () => noticeLapsedAccess(engine)),
  ];
  return {
    ready,
    stop: async () => {
      stopping.abort();
      await Promise.all(loops);
      await effects.drain();
      mailer?.close();
    },
  };
}

async function poll(engine: Engine, activities: object, signal: AbortSignal, onPolling: () => void): Promise<void> {
  const { temporal, starter } = engine;
  await retireTestSales(engine);
  const { address, namespace, apiKey, tls } = engine.settings.temporal;
  const taskQueue = await temporal.call(async (reachable) => reachable.taskQueue);
  const connection = await NativeConnection.connect({ address, apiKey, tls });
  const places = placesFor(engine.settings.stripeMaxRps);
  const ended = new AbortController();
  try {
    const worker = await QuickWorker.create({
      connection,
      namespace,
      taskQueue,
      activities,
      interceptors: { activity: [afterFirstTries((eventId) => starter.freePlace(eventId))] },
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      maxConcurrentWorkflowTaskExecutions: taskSlots(engine.settings.stripeMaxRps),
      maxConcurrentWorkflowTaskPolls: TASK_POLLERS,
      maxConcurrentActivityTaskExecutions: ACTIVITY_SLOTS,
      maxCachedWorkflows: CACHED_WORKFLOWS,
      stickyQueueScheduleToStartTimeout: '3s',
      shutdownGraceTime: STOP_PATIENCE_MS,
      shutdownForceTime: STOP_PATIENCE_MS + 1_000,
    });
    await worker.runUntil(async () => {
      starter.useWorker({ client: new Client({ connection, namespace }), places });
      engine.log.info({ taskQueue }, 'worker started');
      onPolling();
      await showSignsOfLife(engine.db, engine, AbortSignal.any([signal, ended.signal]));
      starter.useWorker(undefined);
    });
  } finally {
    ended.abort();
    starter.useWorker(undefined);
    await connection.close();
  }
}
