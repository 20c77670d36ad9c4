import { LEFT_TO_DEPLOYMENT } from '../../billing/fulfilment/step-results.js';
import { findingOfOtherDeployment } from '../../ledger/findings/finding.js';
import { raiseFindings } from '../../ledger/findings/finding-table.js';
import type { Sql } from '../../platform/database/database.js';
import { otherDeployment } from '../../platform/stripe/fields.js';
import { distinct } from '../../platform/values/lists.js';
import type { Snapshot } from './drift.js';
import type { Place } from './run.js';
import type { Step } from './step.js';
import { listedAmong, markListed } from './stored-sales.js';

/**
 * Leaves out, and counts, the objects that name another deployment. Stripe copies no such mark to a subscription's
 * charge, a refund or a dispute, so those are known by a Session or invoice that the run has listed before them.
 */
export async function withoutOtherDeployments(
  { db, log, deployment, run }: Step,
  listed: Snapshot[],
): Promise<{ items: Snapshot[]; skipped: Place['skipped'] }> {
  const ownId = await deployment.id();
  const others = listed.flatMap((snapshot) => otherDeployment(snapshot.deployment, ownId) ?? []);
  const skipped = new Map(Object.entries(run.place.skipped ?? {}));
  for (const id of others) skipped.set(id, (skipped.get(id) ?? 0) + 1);
  if (skipped.size === 0) return { items: listed, skipped: {} };
  if (deployment.livemode && !run.plan.dryRun)
    await raiseFindings(db, log, distinct(others).map(findingOfOtherDeployment));

  const known = await listedAmong(db, run.id, listed.flatMap(keysOf));
  const isTheirs = (snapshot: Snapshot): boolean =>
    snapshot.deployment
      ? otherDeployment(snapshot.deployment, ownId) !== null
      : keysOf(snapshot).some((key) => known.has(key));
  await markListed(db, run.id, listed.filter(isTheirs).flatMap(keysOf));
  return { items: listed.filter((snapshot) => !isTheirs(snapshot)), skipped: Object.fromEntries(skipped) };
}

function keysOf({ paymentId, subscriptionId }: Snapshot): string[] {
  return distinct([paymentId, subscriptionId]).map((id) => `other:${id}`);
}

/** The repairs that found another deployment's mark, on an object too old for the run to list. */
export async function jobsLeftToOthers(sql: Sql, jobIds: string[]): Promise<Set<string>> {
  const rows = await sql.query<{ eventId: string }>(
    'select event_id from paidonce.stripe_events where event_id = any ($1) and starts_with(outcome, $2)',
    [jobIds, LEFT_TO_DEPLOYMENT],
  );
  return new Set(rows.map((row) => row.eventId));
}
