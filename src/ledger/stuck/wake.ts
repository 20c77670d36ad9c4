import type { Timing } from '../../platform/config/timing.js';
import type { Sql } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import type { TemporalLink } from '../../platform/temporal/link.js';
import { forgetStuckStep, type StepRef } from './stuck-table.js';

/** How many steps may be on their way for one shared cause. More would only queue, ahead of fresh work. */
const WOKEN_AT_ONCE = 40;
/** A woken step that has neither failed nor got through by then is woken again. Longer than a mail may take. */
const WOKEN_FOR = "interval '30 seconds'";
/** Time for a failure to reach Temporal after the ledger. A try that is still running cannot be woken. */
const ASLEEP = `failed_at < now() - interval '200 ms' and (woken_at is null or woken_at < now() - ${WOKEN_FOR})`;
const FIRST_PROBE_MS = 1_000;

const ANY_WAITING = prepared('select from paidonce.stuck_steps where waits_for is not null limit 1');

interface WakeParts {
  db: Sql;
  timing: Timing;
  temporal: TemporalLink;
}

type Woken = StepRef & { workflowId: string };

/**
 * Cuts short Temporal's wait for steps whose cause may be over: one probe for each shared cause that is failing, and
 * all the others once a step has got through. It is safe to run in several workers at once.
 */
export async function wakeStuckSteps({ db, timing, temporal }: WakeParts): Promise<void> {
  if ((await db.query(ANY_WAITING)).length === 0) return;
  const woken = await takeNextInSeries(db);
  for (const { name, room } of await causesWithRoom(db, timing.retryCapMs))
    woken.push(...(await take(db, 'waits_for = $2', [room, name])));
  await Promise.all(
    woken.map(async (each) => (await temporal.retryNow(each.workflowId, each.step)) || forgetStuckStep(db, each)),
  );
}

// Probes come about as far apart as the cause is old, up to the longest pause.
function causesWithRoom(sql: Sql, longestPauseMs: number): Promise<{ name: string; room: number }[]> {
  return sql.query(
    `with waited_for as (
       select * from paidonce.shared_causes c where exists (select from paidonce.stuck_steps where waits_for = c.name)),
     probed as (
       update paidonce.shared_causes set probed_at = now()
       where name in (select name from waited_for) and failing_since is not null
         and probed_at <= now() - least($1 * interval '1 ms', greatest($2 * interval '1 ms', probed_at - failing_since))
       returning name)
     select name, 1 as room from probed
     union all
     select name, greatest(0, $3 - (
       select count(*) from paidonce.stuck_steps where waits_for = name and woken_at >= now() - ${WOKEN_FOR}))
     from waited_for where failing_since is null`,
    [longestPauseMs, FIRST_PROBE_MS, WOKEN_AT_ONCE],
  );
}

/** Steps whose hook waited for an earlier run, which has since ended. */
function takeNextInSeries(sql: Sql): Promise<Woken[]> {
  return take(
    sql,
    `exists (
       select from paidonce.effects f join paidonce.stripe_events e using (event_id)
       where f.key = waits_for and (f.status <> 'owed' or e.status = 'terminated'))`,
    [WOKEN_AT_ONCE],
  );
}

// Those that failed longest ago go first, so a probe that fails for a reason of its own is not the next probe too.
function take(sql: Sql, condition: string, values: [limit: number, ...unknown[]]): Promise<Woken[]> {
  return sql.query(
    `update paidonce.stuck_steps s set woken_at = now() from paidonce.stripe_events e
     where e.event_id = s.event_id and (s.event_id, s.step) in (
       select event_id, step from paidonce.stuck_steps where ${condition} and ${ASLEEP}
       order by failed_at limit $1 for update skip locked)
     returning s.event_id, s.step, coalesce(e.workflow_id, e.event_id) as workflow_id`,
    values,
  );
}
