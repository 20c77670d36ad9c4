import { IS_REVOKED } from '../../billing/access/grant-table.js';
import type { Unmatched } from '../../billing/sales/catalog.js';
import type { PaymentState } from '../../billing/sales/purchase.js';
import type { Sql } from '../../platform/database/database.js';
import type { Dispute, IsoTime, OrderStatus, PaymentFailure, Refund } from '../../platform/public-types.js';

/** What leads to orders and subscriptions. Any one match is enough. */
export interface SaleKeys {
  /** Order ids, and ids of any Stripe object that an order or subscription holds. */
  ids: string[];
  accountIds: string[];
  address: string | null;
}

interface Sale {
  id: string;
  accountId: string | null;
  email: string | null;
  name: string | null;
  customerId: string | null;
  sessionId: string | null;
  stripeAccount: string | null;
  unmatched: Unmatched | null;
  /** The event that last worked out its access. */
  entitledBy: string | null;
}
const SALE = 'id, account_id, email, name, customer_id, session_id, stripe_account, unmatched, entitled_by, status';

export interface FoundOrder extends Sale {
  status: OrderStatus;
  paymentState: PaymentState;
  amount: number;
  collected: number;
  amountRefunded: number;
  currency: string;
  items: { description: string; quantity: number; priceId: string | null }[];
  failure: PaymentFailure | null;
  paidAt: IsoTime | null;
  createdAt: IsoTime;
  paymentId: string | null;
  intentId: string | null;
  chargeId: string | null;
  invoiceId: string | null;
  subscriptionId: string | null;
  billingReason: string | null;
  refunds: Refund[];
  disputes: Dispute[];
}

export interface FoundSubscription extends Sale {
  status: string;
  plan: string | null;
  /** As the buyer knows it. */
  planName: string;
  currentPeriodEnd: IsoTime | null;
  cancelAt: IsoTime | null;
  accessUntil: IsoTime | null;
  startedAt: IsoTime;
  endedAt: IsoTime | null;
}

const SELECT_ORDERS = `select ${SALE}, payment_state, amount, collected, amount_refunded, currency, failure,
    paid_at, created_at, payment_id, intent_id, charge_id, invoice_id, subscription_id, billing_reason, refunds, disputes,
    (select coalesce(jsonb_agg(jsonb_build_object(
       'description', l -> 'description', 'quantity', l -> 'quantity', 'priceId', l -> 'priceId')), '[]')
     from jsonb_array_elements(lines) l) as items
  from paidonce.orders`;
const SELECT_SUBSCRIPTIONS = `select ${SALE}, plan, current_period_end, cancel_at, access_until, started_at, ended_at,
    coalesce(access -> 0 ->> 'description', lines -> 0 ->> 'description', id) as plan_name
  from paidonce.subscriptions`;

export function ordersWithIds(sql: Sql, ids: string[]): Promise<FoundOrder[]> {
  return sql.query(`${SELECT_ORDERS} where id = any ($1)`, [ids]);
}

export function subscriptionsWithIds(sql: Sql, ids: string[]): Promise<FoundSubscription[]> {
  return sql.query(`${SELECT_SUBSCRIPTIONS} where id = any ($1)`, [ids]);
}

/** Newest first. A null limit gives them all. */
export function searchOrders(sql: Sql, keys: SaleKeys, limit: number | null): Promise<FoundOrder[]> {
  const byId = [
    'id',
    'session_id',
    'payment_id',
    'intent_id',
    'charge_id',
    'invoice_id',
    'subscription_id',
    'customer_id',
  ];
  return sql.query(
    `${SELECT_ORDERS}
     where ${byId.map((column) => `${column} = any ($1)`).join(' or ')}
       or refunds || disputes <> '[]' and refunds || disputes @> any ($2::jsonb[])
       or account_id = any ($3) or lower(email) = lower($4)
     order by coalesce(paid_at, created_at) desc, id limit $5`,
    [keys.ids, keys.ids.map((id) => JSON.stringify([{ id }])), keys.accountIds, keys.address, limit],
  );
}

export function searchSubscriptions(sql: Sql, keys: SaleKeys, limit: number | null): Promise<FoundSubscription[]> {
  return sql.query(
    `${SELECT_SUBSCRIPTIONS}
     where id = any ($1) or session_id = any ($1) or customer_id = any ($1)
       or account_id = any ($2) or lower(email) = lower($3)
     order by started_at desc, id limit $4`,
    [keys.ids, keys.accountIds, keys.address, limit],
  );
}

export interface FoundGrant {
  accountId: string;
  feature: string;
  quantity: number;
  sourceId: string;
  since: IsoTime;
  startsAt: IsoTime | null;
  expiresAt: IsoTime | null;
  revoked: boolean;
}

const GRANT = `account_id, feature, quantity, source_id, since, starts_at, expires_at, ${IS_REVOKED} as revoked`;

export function grantsOfAccounts(sql: Sql, accountIds: string[], limit: number): Promise<FoundGrant[]> {
  return sql.query(
    `select ${GRANT} from paidonce.grants g where account_id = any ($1)
     order by since desc, source_id, line, feature limit $2`,
    [accountIds, limit],
  );
}

/** For each feature, those that have not run out first, and then the newest. `total` counts the feature's grants. */
export function latestGrantsOf(
  sql: Sql,
  accountId: string,
  perFeature: number,
): Promise<(FoundGrant & { total: number })[]> {
  return sql.query(
    `select ${GRANT}, total from (
       select *, count(*) over (partition by feature) as total, row_number() over (
         partition by feature order by coalesce(expires_at <= paidonce.now(), false), since desc, source_id) as place
       from paidonce.grants where account_id = $1) g
     where place <= $2 order by feature, place`,
    [accountId, perFeature],
  );
}

/** As last worked out, which is at most a minute ago and needs no config. */
export function balancesOfAccounts(
  sql: Sql,
  accountIds: string[],
): Promise<{ accountId: string; credit: string; balance: number }[]> {
  return sql.query(
    'select account_id, credit, balance from paidonce.credit_balances where account_id = any ($1) order by credit',
    [accountIds],
  );
}

export interface FoundEffect {
  key: string;
  kind: string;
  name: string;
  status: 'owed' | 'done' | 'skipped' | 'undeliverable';
  eventId: string;
  sourceId: string | null;
  recipient: string | null;
  attempts: number;
  note: string | null;
  createdAt: IsoTime;
  doneAt: IsoTime | null;
}

const SELECT_EFFECTS = `select key, kind, name, status, event_id, source_id, recipient, attempts, note, created_at, done_at
  from paidonce.effects`;

export function effectsWithKeys(sql: Sql, keys: string[]): Promise<FoundEffect[]> {
  return sql.query(`${SELECT_EFFECTS} where key = any ($1)`, [keys]);
}

/** Leaves out the hooks that the config does not have. */
export function effectsOf(sql: Sql, sourceIds: string[], eventIds: string[]): Promise<FoundEffect[]> {
  return sql.query(
    `${SELECT_EFFECTS}
     where (source_id = any ($1) or status = 'owed' and event_id = any ($2)) and note is distinct from 'no such hook'
     order by created_at, key`,
    [sourceIds, eventIds],
  );
}
