import type { Sql, Transaction } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import { VERSION_COLUMNS, type Versioned, type Write, writeVersioned } from '../../platform/database/row-versions.js';
import type { SubscriptionRecord } from './subscription.js';

export type StoredSubscription = SubscriptionRecord & Versioned & { movedFrom: string | null };

export const SUBSCRIPTION_COLUMNS = `id, account_id, owner_source, status, plan, lines, current_period_end, cancel_at,
  access_until, email, name, locale, metadata, customer_id, stripe_account, checkout, session_id, started_at, ended_at,
  trial_start, trial_end, collection_paused, access, problems, moved_from, coming_changes,
  failed_invoices, unpaid_payment_ids, pending_update_invoice_ids, unmatched, revision, ${VERSION_COLUMNS}`;
const SELECT = `select ${SUBSCRIPTION_COLUMNS} from paidonce.subscriptions`;

export async function findSubscription(sql: Sql, id: string): Promise<StoredSubscription | undefined> {
  return (await sql.query<StoredSubscription>(prepared(`${SELECT} where id = $1`), [id]))[0];
}

export async function lockSubscription(sql: Transaction, id: string): Promise<StoredSubscription | undefined> {
  return (await sql.query<StoredSubscription>(prepared(`${SELECT} where id = $1 for update`), [id]))[0];
}

export function unendedSubscriptions(
  sql: Sql,
  by: 'account_id' | 'customer_id',
  id: string,
): Promise<StoredSubscription[]> {
  return sql.query<StoredSubscription>(prepared(`${SELECT} where ${by} = $1 and ended_at is null order by id`), [id]);
}

export function writeSubscription(sql: Sql, subscription: SubscriptionRecord, write: Write): Promise<void> {
  return writeVersioned(sql, 'subscriptions', subscription, write);
}

/** From here on the subscription's last read can cover waiting events, so one that is held for it waits no longer. */
export async function markSubscriptionEntitled(sql: Transaction, id: string, eventId: string): Promise<void> {
  await sql.query(
    prepared(`with entitled as (
       update paidonce.subscriptions set entitled_stamp = read_stamp, entitled_by = $2 where id = $1 returning customer_id)
     update paidonce.stripe_events set run_at = now(), held_until = now() where event_id = any (array(
       select event_id from paidonce.stripe_events
       where group_key = (select customer_id from entitled) and received_at > now() - interval '1 day'
         and subscription_id = $1 and held_until > now() for update skip locked))`),
    [id, eventId],
  );
}

export function lockSubscriptionsOf(sql: Transaction, accountId: string): Promise<StoredSubscription[]> {
  return sql.query(`${SELECT} where account_id = $1 and entitled_by is not null order by id for update`, [accountId]);
}
