import { checkpointOf, dropCheckpoint, setCheckpoint } from '../../platform/database/checkpoints.js';
import { LONG_QUERY_MS } from '../../platform/database/database.js';
import type { Deployment } from '../../platform/deployment.js';
import { distinct } from '../../platform/values/lists.js';
import { type AccessParts, chainPassesOf, recordAccessJobs } from './changes.js';
import type { Touched } from './grant-table.js';

/** Stands while the database is known to hold no test sale that gives access. */
const LIVE = 'mode:live';

/**
 * Under a live key, takes away what sales from test mode gave. A sale is of the mode of the event that last entitled it.
 * Under a test key it only notes that this has to be done again.
 */
export async function retireTestSales(parts: AccessParts & { deployment: Deployment }): Promise<void> {
  const { db, deployment } = parts;
  await deployment.read();
  if (!deployment.livemode) return void (await dropCheckpoint(db, LIVE));
  if (await checkpointOf(db, LIVE)) return;
  const ofTestMode = `entitled_by in (select event_id from paidonce.stripe_events where not livemode)`;
  const retire = `stamp = nextval('paidonce.stamps'),
    unmatched = jsonb_build_object('reason', 'test', 'at', coalesce(unmatched -> 'at', to_jsonb(paidonce.credit_time())))`;
  const recorded = await db.transaction(async (sql) => {
    const touched = await sql.query<Touched>(
      `with orders as (
         update paidonce.orders set ${retire}, status = 'unmatched', entitled_status = 'unmatched'
         where ${ofTestMode} returning id, customer_id, account_id),
       subscriptions as (
         update paidonce.subscriptions set ${retire}, access = '[]', access_until = null, ended_at = coalesce(ended_at, now())
         where ${ofTestMode} returning id, customer_id, account_id),
       sales as (select * from orders union all select * from subscriptions),
       credits as (
         update paidonce.credit_accounts set valid_until = 0, revision = revision + 1
         where account_id in (select account_id from sales)),
       top_ups as (
         update paidonce.credit_top_ups set settings = null where settings ->> 'customerId' in (select customer_id from sales)),
       customers as (delete from paidonce.customers where id in (select customer_id from sales))
       delete from paidonce.grants where source_id in (select id from sales) returning account_id, days is not null as pass`,
      [],
      LONG_QUERY_MS,
    );
    await chainPassesOf(sql, touched);
    await setCheckpoint(sql, LIVE);
    return recordAccessJobs(parts, sql, distinct(touched.map((each) => each.accountId)));
  });
  parts.jobs.start(recorded);
}
