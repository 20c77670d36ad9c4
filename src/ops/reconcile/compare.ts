import { closeBySubject } from '../../ledger/findings/finding-table.js';
import { driftOf, driftOfOwner, type Snapshot, saleIdOf, stripeIdsOf } from './drift.js';
import { saveDrift } from './drift-table.js';
import { withoutOtherDeployments } from './other-deployments.js';
import { type Repair, repair } from './repair.js';
import type { List } from './run.js';
import { askAfterOrder, askAfterSubscription, listSnapshots } from './snapshots.js';
import { progressTo, type Step, type StepResult, stripeOf } from './step.js';
import { markListed, storedAbout, type Unlisted, unlistedOrders, unlistedSubscriptions } from './stored-sales.js';

/** Well under the 50 requests that Stripe allows at once. */
const READS_AT_ONCE = 20;

/** Compares one page of a list with what is stored. Where they agree, that one request is all it costs. */
export async function compareList(step: Step, list: List): Promise<StepResult> {
  const { db, run } = step;
  const { plan, place } = run;
  const { items: listed, next } = await listSnapshots(stripeOf(step), list, plan, place.cursor);
  const { items, skipped } = await withoutOtherDeployments(step, listed);
  if (plan.kind === 'reconcile' && (list === 'charges' || list === 'subscriptions'))
    await markListed(db, run.id, listed.map(saleIdOf));
  const since = list === 'subscriptions' ? undefined : plan.since;
  return {
    ...progressTo(next, since, plan.until),
    skipped,
    ...(await actOn(step, await findDrift(step, items), items.length)),
  };
}

export async function compareStoredOrders(step: Step): Promise<StepResult> {
  const orders = await unlistedOrders(step.db, unlisted(step));
  return compareStored(step, orders, (order) => askAfterOrder(stripeOf(step), order));
}

export async function compareStoredSubscriptions(step: Step): Promise<StepResult> {
  const subscriptions = await unlistedSubscriptions(step.db, unlisted(step));
  return compareStored(step, subscriptions, (subscription) => askAfterSubscription(stripeOf(step), subscription));
}

function unlisted({ run: { id, plan, place }, stage }: Step): Unlisted {
  const { since, until } = plan;
  return { since, until, runId: id, stripeAccount: stage.stripeAccount, afterId: place.cursor, limit: READS_AT_ONCE };
}

async function compareStored<Row extends { id: string }>(
  step: Step,
  rows: Row[],
  ask: (row: Row) => Promise<Snapshot>,
): Promise<StepResult> {
  const found = await findDrift(step, await Promise.all(rows.map(ask)));
  const lacking = found.filter(({ drift }) => drift.kind === 'paid_without_charge').map((each) => each.snapshot);
  const cleared = rows.filter(({ id }) => !lacking.some((each) => id === (each.orderId ?? each.subscriptionId)));
  if (cleared.length > 0 && !step.run.plan.dryRun)
    await closeBySubject(step.db, 'paid_without_charge', { among: cleared.map((row) => row.id) });
  return { cursor: rows.at(-1)?.id ?? null, ...(await actOn(step, found, rows.length)) };
}

async function findDrift({ db, config, run }: Step, snapshots: Snapshot[]): Promise<Repair[]> {
  const stored = await storedAbout(db, snapshots);
  return snapshots.flatMap((snapshot, index) => {
    const about = stored[index] ?? {};
    const ofOwner = run.plan.kind === 'backfill' ? driftOfOwner(snapshot, about, Boolean(config.resolveAccount)) : null;
    const drift = driftOf(snapshot, about) ?? ofOwner;
    return drift ? [{ snapshot, drift, stored: about, saleIds: stripeIdsOf(snapshot) }] : [];
  });
}

// A reconciliation notes what it finds, for after the catch-up. A backfill repairs as it goes.
async function actOn(step: Step, found: Repair[], checked: number): Promise<Pick<StepResult, 'checked' | 'drifted'>> {
  const { db, run } = step;
  const { plan, place } = run;
  let drifted = found.length;
  if (plan.kind === 'reconcile') await saveDrift(db, run.id, found);
  else if (!plan.dryRun) drifted = await repair(step, found);
  return { checked: place.checked + checked, drifted: place.drifted + drifted };
}
