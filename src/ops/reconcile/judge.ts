import type { Finding } from '../../ledger/findings/finding.js';
import { raiseFindings, saveRepaired } from '../../ledger/findings/finding-table.js';
import { PAGE_SIZE } from '../../platform/stripe/scope.js';
import { distinct } from '../../platform/values/lists.js';
import { findBlockers } from './blockers.js';
import { conclusionOn } from './conclusion.js';
import type { Stored } from './drift.js';
import { type DriftRow, driftToJudge, saveConclusions } from './drift-table.js';
import { jobsLeftToOthers } from './other-deployments.js';
import { repairJobId } from './repair.js';
import type { Step, StepResult } from './step.js';
import { ordersOfJobs, storedAbout } from './stored-sales.js';

/** Looks again at the next of the sales that disagreed, and stores a finding for each, repaired or not. */
export async function judgeDrift(step: Step): Promise<StepResult> {
  const { db, log, deployment, timing, run } = step;
  const rows = await driftToJudge(db, run.id, run.place.cursor, PAGE_SIZE);
  if (rows.length === 0) return { cursor: null };
  const all = await afterRepairs(step, rows);
  const blockerOf = await findBlockers(db, timing.stuckMs, rows);
  const fulfilFrom = await deployment.fulfilFrom();
  const tried = !run.plan.dryRun;
  const conclusions = distinct(all.map((row) => row.saleId)).flatMap((saleId) => {
    const disagreements = all.filter((row) => row.saleId === saleId);
    const conclusion = conclusionOn(
      { disagreements, tried, blocker: disagreements.map(blockerOf).find(Boolean) },
      fulfilFrom,
    );
    return conclusion ? [{ ...conclusion, saleId, carried: conclusion.carried && tried }] : [];
  });
  if (tried) {
    const findings = (repaired: boolean): Finding[] =>
      conclusions.filter((each) => each.repaired === repaired).map((each) => each.finding);
    await saveRepaired(db, findings(true));
    await raiseFindings(db, log, findings(false));
  }
  await saveConclusions(db, run.id, conclusions);
  return { cursor: rows.at(-1)?.saleId ?? null };
}

/** The rows with what is stored now, but for the sales that have turned out to be another deployment's. */
async function afterRepairs({ db, jobs, run }: Step, rows: DriftRow[]): Promise<(DriftRow & { stored: Stored })[]> {
  const snapshots = rows.map((row) => row.snapshot);
  const stored = await storedAbout(db, snapshots);
  const jobIds = await Promise.all(snapshots.map((snapshot) => repairJobId(jobs, run, snapshot)));
  const reached = await ordersOfJobs(db, jobIds);
  const leftToOthers = await jobsLeftToOthers(db, jobIds);
  const theirs = rows.filter((_row, index) => leftToOthers.has(jobIds[index] ?? '')).map((row) => row.saleId);
  return rows
    .map((row, index) => ({
      ...row,
      stored: { ...stored[index], order: stored[index]?.order ?? reached.get(jobIds[index] ?? '') },
    }))
    .filter((row) => !theirs.includes(row.saleId));
}
