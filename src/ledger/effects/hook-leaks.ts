import { AsyncLocalStorage } from 'node:async_hooks';
import type { Sql } from '../../platform/database/database.js';
import type { Reporting } from '../../platform/telemetry/error-reports.js';
import { dayOf } from '../../platform/values/time.js';
import { raiseAlert } from '../alerts/alert-table.js';

interface HookRun {
  name: string;
  eventId: string;
  /** Errors that it threw or rejected with where nothing awaited them. */
  leaks: unknown[];
  ended: boolean;
}

const hookRuns = new AsyncLocalStorage<HookRun>();

/** Runs a hook, and fails if it leaked an error meanwhile, since some of its work is then undone. */
export async function catchingLeaks(about: Pick<HookRun, 'name' | 'eventId'>, hook: () => unknown): Promise<void> {
  const run: HookRun = { ...about, leaks: [], ended: false };
  try {
    await hookRuns.run(run, hook);
  } finally {
    run.ended = true;
  }
  if (run.leaks.length > 0) throw run.leaks[0];
}

/** Keeps a hook's leaked error from ending the process. Only for a process that is ours: an app has its own rules. */
export function surviveHookLeaks({ db, log, describe, reportError }: Reporting & { db: Sql }): void {
  // Node also brings unhandled rejections here.
  process.on('uncaughtException', (error) => {
    const run = hookRuns.getStore();
    if (!run) {
      console.error(error);
      process.exit(1);
    }
    run.leaks.push(error);
    const { name, eventId } = run;
    // A hook that is still running fails with it, and is reported then.
    if (run.ended) reportError(error, { kind: 'hook', name, eventId });
    const message = `The ${name} hook leaked an error for ${eventId}: ${describe(error)}. Await all that it starts.`;
    log.error({ eventId, hook: name, cause: describe(error) }, 'a hook leaked an error');
    raiseAlert(db, log, { key: `hook_leak:${name}:${dayOf()}`, kind: 'hook_leak', message }).catch(() => {});
  });
}
