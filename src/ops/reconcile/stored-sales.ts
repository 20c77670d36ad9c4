import { ORDER_COLUMNS } from '../../billing/sales/order-table.js';
import { SUBSCRIPTION_COLUMNS } from '../../billing/subscriptions/subscription-table.js';
import { LONG_QUERY_MS, type Sql } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';
import type { Snapshot, Stored } from './drift.js';

type Order = NonNullable<Stored['order']>;
type Subscription = NonNullable<Stored['subscription']>;

const HAS_GRANTS = 'exists (select from paidonce.grants where source_id = s.id) as has_grants';
const ORDERS = `select ${ORDER_COLUMNS}, entitled_status is not distinct from status as entitled, ${HAS_GRANTS}
  from paidonce.orders s`;
// By its grants and not its versions, which differ for a moment during every event.
const SUBSCRIPTIONS = `select ${SUBSCRIPTION_COLUMNS}, ${HAS_GRANTS},
  entitled_stamp is not null and not exists (
    select from paidonce.grants g where source_id = s.id and expires_at is distinct from s.access_until
      and expires_at <> all (select (item ->> 'until')::timestamptz from jsonb_array_elements(s.access) item)) as entitled
  from paidonce.subscriptions s`;

/** What is stored about each snapshot, in a query per table that they concern. */
export async function storedAbout(sql: Sql, snapshots: Snapshot[]): Promise<Stored[]> {
  const lookUp = <Row>(text: string, ...lists: string[][]): Promise<Row[]> =>
    lists.some((list) => list.length > 0) ? sql.query<Row>(text, lists) : Promise.resolve([]);
  const all = (field: keyof Snapshot & `${string}Id`, among = snapshots): string[] =>
    among.flatMap((snapshot) => snapshot[field] ?? []);
  const cards = snapshots.filter(({ says }) => says.is === 'savedCard');
  const [orders, subscriptions, attempts] = await Promise.all([
    lookUp<Order>(
      `${ORDERS} where session_id = any ($1) or payment_id = any ($2) or invoice_id = any ($3) or id = any ($4)`,
      all('sessionId'),
      all('paymentId'),
      all('invoiceId'),
      all('orderId'),
    ),
    lookUp<Subscription>(`${SUBSCRIPTIONS} where id = any ($1)`, all('subscriptionId')),
    lookUp<{ sessionId: string }>(
      'select session_id from paidonce.payment_attempts where session_id = any ($1)',
      all('sessionId', cards),
    ),
  ]);
  return snapshots.map(({ sessionId, paymentId, invoiceId, orderId, subscriptionId }) => {
    const ofPayment = orders.filter((order) => paymentId && order.paymentId === paymentId);
    const order =
      orders.find((each) => invoiceId && each.invoiceId === invoiceId) ??
      ofPayment.find((each) => !invoiceId || !each.invoiceId) ??
      orders.find((each) => sessionId && each.sessionId === sessionId);
    return {
      order,
      collectedElsewhere: ofPayment.reduce((sum, each) => sum + (each === order ? 0 : each.collected), 0),
      namedOrder: orders.find((each) => each.id === orderId),
      subscription: subscriptions.find((subscription) => subscription.id === subscriptionId),
      hasAttempt: attempts.some((attempt) => attempt.sessionId === sessionId),
    };
  });
}

/** The order that each of these jobs turned out to be about. */
export async function ordersOfJobs(sql: Sql, jobIds: string[]): Promise<Map<string, Order>> {
  const rows = await sql.query<Order & { jobId: string }>(
    `select e.event_id as job_id, o.* from paidonce.stripe_events e, lateral (${ORDERS} where s.id = e.order_id) o
     where e.event_id = any ($1) and e.subject_kind = 'payment' and e.entitled_at is not null`,
    [jobIds],
  );
  return new Map(rows.map((row) => [row.jobId, row]));
}

export async function markListed(sql: Sql, runId: string, ids: string[]): Promise<void> {
  await sql.query('insert into paidonce.run_listed (run_id, id) select $1, unnest($2::text[]) on conflict do nothing', [
    runId,
    ids,
  ]);
}

export async function listedAmong(sql: Sql, runId: string, ids: string[]): Promise<Set<string>> {
  const text = 'select id from paidonce.run_listed where run_id = $1 and id = any ($2)';
  return new Set((await sql.query<{ id: string }>(text, [runId, ids])).map((row) => row.id));
}

export interface Unlisted {
  runId: string;
  stripeAccount: string | null;
  afterId: string | null;
  limit: number;
  since?: IsoTime;
  until: IsoTime;
}

const notListed = (id: string): string =>
  `not exists (select from paidonce.run_listed l where l.run_id = $1 and l.id = ${id})`;
const unlisted = (condition: string): string => `where stripe_account is not distinct from $2 and id > coalesce($3, '')
  and (${condition} or id in (select subject from paidonce.findings where kind = 'paid_without_charge' and closed_at is null))
  order by id limit $4`;

/**
 * Orders to ask Stripe after: those paid in the period whose charge it did not list, and those whose money is still on
 * its way. A buyer who has not acted in two months will not, and would otherwise cost a read each night for ever.
 */
export function unlistedOrders(
  sql: Sql,
  { runId, stripeAccount, afterId, limit, since, until }: Unlisted,
): Promise<Order[]> {
  return sql.query<Order>(
    `${ORDERS} ${unlisted(`
       status = 'paid' and coalesce(paid_at, created_at) between $5 and $6
         and (payment_id is not null or amount > 0 and invoice_id is null) and ${notListed('s.payment_id')}
       or status in ('pending', 'requires_action') and payment_id is not null and created_at <= $6
         and (payment_state in ('processing', 'authorised')
           or payment_state = 'requires_action' and created_at > $6::timestamptz - interval '60 days')`)}`,
    [runId, stripeAccount, afterId, limit, since, until],
    LONG_QUERY_MS,
  );
}

/** Subscriptions that are stored as live, and that Stripe did not list as such. */
export function unlistedSubscriptions(
  sql: Sql,
  { runId, stripeAccount, afterId, limit, until }: Unlisted,
): Promise<Subscription[]> {
  return sql.query<Subscription>(
    `${SUBSCRIPTIONS} ${unlisted(`ended_at is null and status <> 'canceled' and started_at <= $5 and ${notListed('s.id')}`)}`,
    [runId, stripeAccount, afterId, limit, until],
    LONG_QUERY_MS,
  );
}

/** `underCustomer` are the sales that name no account, and are held under their Stripe customer's id. */
export type SaleCounts = Record<'orders' | 'unmatched' | 'subscriptions' | 'underCustomer', number>;

export async function countSales(sql: Sql): Promise<SaleCounts> {
  const [counts] = await sql.query<SaleCounts>(
    `select count(*) as orders, count(*) filter (where unmatched ->> 'reason' = 'catalog') as unmatched,
       (select count(*) from paidonce.subscriptions where ended_at is null) as subscriptions,
       count(*) filter (where owner_source = 'customer' and unmatched is null and subscription_id is null)
         + (select count(*) from paidonce.subscriptions where owner_source = 'customer' and unmatched is null) as under_customer
     from paidonce.orders`,
    [],
    LONG_QUERY_MS,
  );
  return counts as SaleCounts;
}
