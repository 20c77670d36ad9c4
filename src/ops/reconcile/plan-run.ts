import { neededEventTypes } from '../../ledger/routing.js';
import { checkpointOf, LAST_CATCH_UP, LAST_RECONCILIATION } from '../../platform/database/checkpoints.js';
import { nextVersion } from '../../platform/database/row-versions.js';
import { presentTime } from '../../platform/database/server.js';
import type { IsoTime } from '../../platform/public-types.js';
import { addMs, earlier, HOUR_MS } from '../../platform/values/time.js';
import { type Plan, type RunRequest, stagesOf } from './run.js';
import type { RunParts } from './step.js';

/** Two nights, so that each sale is looked at twice and one failed run leaves no gap. */
const DEFAULT_WINDOW_HOURS = 48;
/** Covers a difference between Stripe's clock and ours, and an object that Stripe lists late. */
const OVERLAP_MS = 600_000;

/** Fixes the period that a run covers, and its stages. */
export async function planRun({ db, config, timing, hooks, deployment }: RunParts, request: RunRequest): Promise<Plan> {
  const now = await presentTime(db);
  const { createdAt } = await deployment.read();
  const reachOf = async (name: string): Promise<IsoTime | undefined> => {
    const last = await checkpointOf(db, name);
    return last && addMs(last, -timing.reconcileMarginMs - OVERLAP_MS);
  };
  const window = addMs(now, -HOUR_MS * (config.reconcile?.windowHours ?? DEFAULT_WINDOW_HOURS));
  const gapless = (await reachOf(LAST_RECONCILIATION)) ?? createdAt;
  const since = request.since ?? (request.kind === 'backfill' ? undefined : earlier(window, gapless));
  const eventsSince = (await reachOf(LAST_CATCH_UP)) ?? earlier(window, createdAt);
  return {
    ...request,
    now,
    since,
    stamp: await nextVersion(db),
    // A backfill makes no findings, so it need not wait to see what is on its way.
    until: request.kind === 'backfill' ? now : addMs(now, -timing.reconcileMarginMs),
    eventsSince: earlier(eventsSince, request.since),
    leavesNoGap: since !== undefined && since <= gapless,
    stages: stagesOf(request.kind, config.connectedAccounts ?? [], neededEventTypes(hooks.keys())),
  };
}
