import type { Timing } from '../platform/config/timing.js';
import type { Sql } from '../platform/database/database.js';
import { prepared } from '../platform/database/prepared.js';
import type { IsoTime } from '../platform/public-types.js';
import { UNFINISHED } from './backlog.js';
import { STARTABLE, type Startable } from './events.js';
import { WITHDRAWAL_TYPES } from './routing.js';

const LEASE = `$2 * interval '1 ms'`;

/** Events that have no workflow yet: buyers first, then oldest first. */
export function leaseUnstarted(sql: Sql, limit: number, leaseMs: number): Promise<Startable[]> {
  return lease(sql, { where: 'started_at is null and run_at <= now()', order: 'urgent desc, run_at' }, [
    limit,
    leaseMs,
  ]);
}

/** Refunds and cancellations that have no workflow yet, however many buyers are ahead of them. */
export function leaseUnstartedWithdrawals(sql: Sql, limit: number, leaseMs: number): Promise<Startable[]> {
  const where = 'started_at is null and not urgent and run_at <= now() and event_type = any ($3)';
  return lease(sql, { where, order: 'run_at' }, [limit, leaseMs, WITHDRAWAL_TYPES]);
}

/**
 * Unfinished events whose workflow Temporal may have lost, or an operator ended. One that has long been stuck is asked
 * about less often: after a tenth of its age, up to thirty times the usual pause.
 */
export function leaseUnfinished(sql: Sql, limit: number, leaseMs: number, earlyMs: number): Promise<Startable[]> {
  const where = `started_at is not null and run_at <= now() + $3 * interval '1 ms'`;
  const length = `least(30 * ${LEASE}, greatest(${LEASE}, (
    select (now() - min(since)) / 10 from paidonce.stuck_steps s where s.event_id = stripe_events.event_id)))`;
  return lease(sql, { where, order: 'run_at', length }, [limit, leaseMs, earlyMs]);
}

function lease(
  sql: Sql,
  { where, order, length = LEASE }: { where: string; order: string; length?: string },
  values: [limit: number, leaseMs: number, ...unknown[]],
): Promise<Startable[]> {
  return sql.query<Startable>(
    `update paidonce.stripe_events set run_at = now() + ${length}
     where event_id = any (array(
       select event_id from paidonce.stripe_events where status = 'pending' and ${where}
       order by ${order} limit $1 for update skip locked))
     returning ${STARTABLE}`,
    values,
  );
}

export async function markStarted(sql: Sql, { eventId, restart }: Startable, { recheckMs }: Timing): Promise<void> {
  await sql.query(
    `update paidonce.stripe_events set started_at = now(), restart = false, run_at = now() + $3 * interval '1 ms'
     where event_id = $1 and started_at is null and restart = $2`,
    [eventId, restart, recheckMs],
  );
}

/** For a workflow that is gone or closed while its event is unfinished. */
export async function markForRestart(sql: Sql, eventId: string): Promise<void> {
  await sql.query(
    `update paidonce.stripe_events set started_at = null, restart = true, run_at = now()
     where event_id = $1 and status = 'pending'`,
    [eventId],
  );
}

export async function markTerminated(sql: Sql, eventId: string): Promise<boolean> {
  const rows = await sql.query(
    `update paidonce.stripe_events set status = 'terminated', outcome = 'an operator ended its workflow'
     where event_id = $1 and status = 'pending' and not restart returning true`,
    [eventId],
  );
  return rows.length > 0;
}

/** An operator's retry: each event gets a new workflow, whatever became of the last, and the catalog is read afresh. */
export function markForRetry(sql: Sql, eventIds: string[]): Promise<Startable[]> {
  return sql.query<Startable>(
    `with forgotten as (delete from paidonce.stuck_steps where event_id = any ($1))
     update paidonce.stripe_events
     set status = 'pending', started_at = null, restart = true, retried_at = now(), run_at = now(), held_until = null,
       entitled_at = null, processed_at = null, covered_by = null, outcome = null, last_error = null, needs_person = false
     where event_id = any ($1) and status <> 'ignored'
     returning ${STARTABLE}`,
    [eventIds],
  );
}

/** A timed-out attempt can record an effect after its workflow has ended. The event then runs again to carry it out. */
export async function reopenOwing(sql: Sql): Promise<void> {
  await sql.query(
    `update paidonce.stripe_events set status = 'pending', processed_at = null, run_at = now()
     where status = 'done' and event_id = any (array(select event_id from paidonce.effects where status = 'owed'))`,
  );
}

export async function setWorkflowId(sql: Sql, eventId: string, workflowId: string): Promise<void> {
  await sql.query('update paidonce.stripe_events set workflow_id = $2 where event_id = $1', [eventId, workflowId]);
}

/** An event that no workflow has begun on, and where Stripe's lists have its sale. */
export interface InLine extends Startable {
  saleId: string;
  saleCreatedAt: IsoTime;
  /** For a subscription's invoice, when that was made. */
  billedAt: IsoTime | null;
}

const LISTED_SALES = {
  session: `select subject_id as sale_id, object_created_at as sale_created_at, null::timestamptz as billed_at
    where subject_kind = 'session' and event_type <> 'checkout.session.expired'`,
  subscription: `select subscription_id as sale_id,
      case when subject_kind = 'subscription' then object_created_at
        else (select started_at from paidonce.subscriptions s where s.id = e.subscription_id) end as sale_created_at,
      case when subject_kind = 'invoice' then object_created_at end as billed_at
    where subject_kind in ('invoice', 'subscription')`,
};

/** In the order in which they will be started. */
export function eventsInLine(
  sql: Sql,
  kind: keyof typeof LISTED_SALES,
  stripeAccount: string | null,
  limit: number,
): Promise<InLine[]> {
  return sql.query<InLine>(
    `select ${STARTABLE}, sale.*
     from (
       select * from paidonce.stripe_events
       where ${UNFINISHED} and status = 'pending' and attempts = 0 and retried_at is null
         and stripe_account is not distinct from $1
       order by urgent desc, stamp limit $2) e,
       lateral (${LISTED_SALES[kind]}) sale
     where sale_created_at is not null order by urgent desc, stamp`,
    [stripeAccount, limit],
  );
}

/** A quick look, which spares an idle worker the planning of the sweep's other statements. */
export async function whatIsDue(sql: Sql): Promise<{ waiting: boolean; unstarted: boolean }> {
  const isDue = (which: string): string =>
    `coalesce((select min(run_at) from paidonce.stripe_events where ${which}) <= now(), false)`;
  const unstarted = (urgent: string): string => isDue(`status = 'pending' and started_at is null and ${urgent}`);
  const [due] = await sql.query<{ waiting: boolean; unstarted: boolean }>(
    prepared(
      `select ${isDue("status = 'waiting'")} as waiting, ${unstarted('urgent')} or ${unstarted('not urgent')} as unstarted`,
    ),
  );
  return due ?? { waiting: true, unstarted: true };
}
