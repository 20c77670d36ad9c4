import { nextRevision } from '../../ledger/effects/revisions.js';
import type { Startable } from '../../ledger/events.js';
import { lockName, type Transaction } from '../../platform/database/database.js';
import { recordSessionReviews } from '../checkout/after-merge.js';
import { moveCredits } from '../credits/move-credits.js';
import { learnCustomer } from '../sales/customers.js';
import { type AccessParts, chainPassesOf, recordAccessJobs } from './changes.js';
import type { Touched } from './grant-table.js';

export interface Moved {
  /** The orders and subscriptions. */
  saleIds: string[];
  touched: Touched[];
}

/**
 * Hands all that an account has to another: sales, grants, credits, what was done by hand, and Stripe customers. A sale that is
 * moved because its customer's account has been `learned` still goes to any account that it is later found to name.
 */
export async function moveEverything(
  sql: Transaction,
  from: string,
  to: string,
  { learned = false } = {},
): Promise<Moved> {
  if (from === to) return { saleIds: [], touched: [] };
  const change = `set account_id = $2, stamp = nextval('paidonce.stamps'),
    owner_source = case when $3 and owner_source = 'customer' then 'known' else 'claimed' end,
    moved_from = case when owner_source = 'claimed' then moved_from
      when owner_source in ('registered', 'named', 'resolved') then account_id end`;
  // Subscriptions before orders, as the entitlement step locks them.
  const subscriptions = await sql.query<{ id: string }>(
    `update paidonce.subscriptions ${change}, revision = greatest(revision + 1, $4) where account_id = $1 returning id`,
    [from, to, learned, nextRevision(0)],
  );
  const orders = await sql.query<{ id: string }>(
    `update paidonce.orders ${change} where account_id = $1 returning id`,
    [from, to, learned],
  );
  const saleIds = [...orders, ...subscriptions].map((sale) => sale.id);
  const grants = await sql.query<{ pass: boolean }>(
    `with actions as (
       update paidonce.manual_actions set account_id = $2, source_ids = case when action = 'revoke' then coalesce(
         source_ids, $3::text[] || array(select source_id from paidonce.grants where account_id = $1)) end
       where account_id = $1),
     customers as (update paidonce.customers set account_id = $2, linked_at = now() where account_id = $1),
     -- For the operator's lists. Never a row that a step may hold or want, which could deadlock with it.
     events as (
       update paidonce.stripe_events set account_id = $2 where event_id = any (array(
         select event_id from paidonce.stripe_events
         where account_id = $1 and status in ('done', 'covered') for update skip locked))),
     writes as (update paidonce.stripe_writes set account_id = $2 where account_id = $1),
     findings as (update paidonce.findings set account_id = $2 where closed_at is null and account_id = $1)
     update paidonce.grants set account_id = $2 where account_id = $1 returning days is not null as pass`,
    [from, to, saleIds],
  );
  await moveCredits(sql, from, to);
  const pass = grants.some((grant) => grant.pass);
  return { saleIds, touched: grants.length > 0 ? [from, to].map((accountId) => ({ accountId, pass })) : [] };
}

/** Merges one account into another, and counts the orders and subscriptions moved. The hooks run for both. */
export async function moveAccount(parts: AccessParts, from: string, to: string): Promise<number> {
  const { saleIds, jobs } = await parts.db.transaction((sql) => mergeAccounts(parts, sql, from, to));
  parts.jobs.start(jobs);
  return saleIds.length;
}

/** The same, within the caller's transaction. Its jobs are to be started once that has committed. */
export async function mergeAccounts(
  parts: AccessParts,
  sql: Transaction,
  from: string,
  to: string,
): Promise<{ saleIds: string[]; jobs: Startable[] }> {
  // What is bought later as this Stripe customer goes there too.
  if (from.startsWith('cus_')) {
    await lockName(sql, `customer:${from}`);
    await learnCustomer(sql, from, to);
  }
  const { saleIds, touched } = await moveEverything(sql, from, to);
  await chainPassesOf(sql, touched);
  const changed = saleIds.length + touched.length > 0;
  const accessJobs = await recordAccessJobs(parts, sql, changed ? [from, to] : []);
  return { saleIds, jobs: [...accessJobs, ...(await recordSessionReviews(parts.jobs, sql, to))] };
}
