import { setTimeout as sleep } from 'node:timers/promises';
import { raiseAlert } from '../../ledger/alerts/alert-table.js';
import { explainStripeError, isStripeError } from '../../platform/stripe/errors.js';
import { currentTry } from '../../platform/temporal/current-try.js';
import { dayOf } from '../../platform/values/time.js';
import { checkBalances } from './balances.js';
import { catchUp } from './catch-up.js';
import { closeRun } from './close.js';
import { compareList, compareStoredOrders, compareStoredSubscriptions } from './compare.js';
import { carryDrift } from './drift-table.js';
import { judgeDrift } from './judge.js';
import { ownWork } from './ledger-gaps.js';
import { planRun } from './plan-run.js';
import { repairDrift } from './repair.js';
import type { Run, RunRequest, Stage } from './run.js';
import { findRun, insertRun, saveStep } from './run-table.js';
import type { RunParts, Step, StepResult } from './step.js';

const WAIT_POLL_MS = 200;

/** Takes a run on from its saved place for about `forMs`, beginning it if need be, and gives it as it then stands. */
export async function advanceRun(parts: RunParts, id: string, request: RunRequest, forMs: number): Promise<Run> {
  const { db, stopping } = parts;
  let deadline = Number.POSITIVE_INFINITY;
  for (;;) {
    currentTry()?.signal.throwIfAborted();
    const run = await findRun(db, id);
    if (!run) {
      if (request.kind === 'reconcile') await carryDrift(db, id);
      await insertRun(db, id, await planRun(parts, request));
      continue;
    }
    const stage = run.plan.stages[run.place.stage];
    if (!stage || stopping.aborted || Date.now() > deadline) return run;
    // Set only now, so that each call takes at least one step however slow the database is.
    deadline = Math.min(deadline, Date.now() + forMs);
    const place = { ...run.place, ...(await takeStepIfAllowed({ ...parts, run, stage })) };
    await saveStep(db, run, place.cursor === null ? { ...place, stage: place.stage + 1, share: 0 } : place);
  }
}

// One connected account that has left the platform must not stop the checks of all the others.
async function takeStepIfAllowed(step: Step): Promise<StepResult> {
  const { stripeAccount } = step.stage;
  const { plan, place } = step.run;
  if (stripeAccount && place.unreadAccounts.includes(stripeAccount)) return { cursor: null };
  try {
    return await takeStep(step, step.stage);
  } catch (error) {
    if (!stripeAccount || !isStripeError(error) || !explainStripeError(error).needsPerson) throw error;
    const message = `${stripeAccount} of connectedAccounts cannot be checked. ${explainStripeError(error).message}`;
    const key = `account_unreadable:${stripeAccount}:${dayOf(plan.now)}`;
    if (!plan.dryRun) await raiseAlert(step.db, step.log, { key, kind: 'account_unreadable', message });
    return { cursor: null, unreadAccounts: [...place.unreadAccounts, stripeAccount] };
  }
}

function takeStep(step: Step, { name }: Stage): Promise<StepResult> {
  switch (name) {
    case 'stored orders':
      return compareStoredOrders(step);
    case 'stored subscriptions':
      return compareStoredSubscriptions(step);
    case 'events':
      return catchUp(step);
    case 'waiting':
      return waitForOwnWork(step);
    case 'repairs':
      return repairDrift(step);
    case 'findings':
      return judgeDrift(step);
    case 'credits':
      return checkBalances(step);
    case 'closing':
      return closeRun(step);
    default:
      return compareList(step, name);
  }
}

/** Waits for the run's events and repairs for as long as some keep finishing. The cursor is when one last did. */
async function waitForOwnWork({ db, timing, run }: Step): Promise<StepResult> {
  if (run.plan.dryRun) return { cursor: null };
  const { unfinished, mayFinish } = await ownWork(db, run.startedAt);
  const { cursor } = run.place;
  const movedAt = cursor && unfinished >= run.place.unfinished ? Number(cursor) : Date.now();
  if (mayFinish === 0 || Date.now() - movedAt > timing.repairPatienceMs) return { cursor: null, unfinished };
  await sleep(WAIT_POLL_MS);
  return { cursor: String(movedAt), unfinished };
}
