import type { Sql, Transaction } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import { VERSION_COLUMNS, type Versioned, type Write, writeVersioned } from '../../platform/database/row-versions.js';
import { sharedSelect, sharedStatement } from '../../platform/database/shared-statement.js';
import type { SubscriptionRecord } from './subscription.js';

export type StoredSubscription = SubscriptionRecord & Versioned & { movedFrom: string | null };

export const SUBSCRIPTION_COLUMNS = `id, account_id, owner_source, status, plan, lines, current_period_end, cancel_at,
  access_until, email, name, locale, metadata, customer_id, stripe_account, checkout, session_id, started_at, ended_at,
  trial_start, trial_end, collection_paused, access, problems, moved_from, coming_changes,
  failed_invoices, unpaid_payment_ids, pending_update_invoice_ids, unmatched, revision, ${VERSION_COLUMNS}`;
const SELECT = `select ${SUBSCRIPTION_COLUMNS} from paidonce.subscriptions`;

const FIND = sharedSelect<StoredSubscription>('id text', `${SELECT} where id = asked.id`);

export async function findSubscription(sql: Sql, id: string): Promise<StoredSubscription | undefined> {
  return (await FIND(sql, { id }))[0];
}

interface SubscriptionToEntitle extends StoredSubscription {
  hasFindings: boolean;
  /** Its account has another that has not ended. */
  hasSibling: boolean;
}

const LOCK_TO_ENTITLE = sharedSelect<SubscriptionToEntitle>(
  'id text',
  `select ${SUBSCRIPTION_COLUMNS},
     exists (select from paidonce.findings where stripe_ids @> array[s.id] and closed_at is null) as has_findings,
     exists (
       select from paidonce.subscriptions other where account_id = s.account_id and id <> s.id and ended_at is null
     ) as has_sibling
   from paidonce.subscriptions s where id = asked.id for update`,
);

export async function lockSubscription(sql: Transaction, id: string): Promise<SubscriptionToEntitle | undefined> {
  return (await LOCK_TO_ENTITLE(sql, { id }))[0];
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

const MARK_ENTITLED = sharedStatement(
  () => `with asked as (select * from jsonb_to_recordset($1) as (asked_id text, event_id text)),
    entitled as (
      update paidonce.subscriptions set entitled_stamp = read_stamp, entitled_by = event_id
      from asked where id = asked_id and id = any (array(select asked_id from asked)) returning id, customer_id)
  update paidonce.stripe_events set run_at = now(), held_until = now() where event_id = any (array(
    select event_id from entitled, lateral (
      select event_id from paidonce.stripe_events
      where group_key = entitled.customer_id and received_at > now() - interval '1 day'
        and subscription_id = entitled.id and held_until > now() for update skip locked) held))`,
);

/** From here on the subscription's last read can cover waiting events, so one that is held for it waits no longer. */
export async function markSubscriptionEntitled(sql: Transaction, id: string, eventId: string): Promise<void> {
  await MARK_ENTITLED(sql, { askedId: id, eventId });
}

export function lockSubscriptionsOf(sql: Transaction, accountId: string): Promise<StoredSubscription[]> {
  return sql.query(`${SELECT} where account_id = $1 and entitled_by is not null order by id for update`, [accountId]);
}
