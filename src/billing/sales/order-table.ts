import { nextRevision } from '../../ledger/effects/revisions.js';
import { type Sql, snakeCase, type Transaction } from '../../platform/database/database.js';
import { VERSION_COLUMNS, type Versioned, type Write, writeVersioned } from '../../platform/database/row-versions.js';
import { sharedSelect, sharedStatement } from '../../platform/database/shared-statement.js';
import { blankOrder, type OrderRecord } from './order.js';
import type { OrderChange } from './order-effects.js';
import type { Purchase } from './purchase.js';

export type StoredOrder = OrderRecord & Versioned;

type ChangedOrder = StoredOrder & { change: OrderChange | null };
type OrderToEntitle = ChangedOrder & { hasFindings: boolean };

export const ORDER_COLUMNS = [...Object.keys(blankOrder('', 0, '')).map(snakeCase), VERSION_COLUMNS].join(', ');
const SELECT = `select ${ORDER_COLUMNS} from paidonce.orders`;

export async function findOrder(sql: Sql, id: string): Promise<StoredOrder | undefined> {
  return (await sql.query<StoredOrder>(`${SELECT} where id = $1`, [id]))[0];
}

const OF_PURCHASE = sharedSelect<StoredOrder>(
  'session_id text, payment_id text, invoice_id text',
  `${SELECT} where session_id = asked.session_id or payment_id = asked.payment_id or invoice_id = asked.invoice_id
   order by status = 'unmatched', created_at`,
);

/** An order is found by any of its Stripe ids, so one purchase is one order whichever event comes first. */
export function findOrdersOfPurchase(sql: Sql, { sessionId, paymentId, invoiceId }: Purchase): Promise<StoredOrder[]> {
  return OF_PURCHASE(sql, { sessionId, paymentId, invoiceId });
}

export async function lockOrder(sql: Transaction, id: string): Promise<StoredOrder | undefined> {
  return (await sql.query<StoredOrder>(`${SELECT} where id = $1 for update`, [id]))[0];
}

export function writeOrder(sql: Sql, order: OrderRecord, write: Write): Promise<void> {
  return writeVersioned(sql, 'orders', order, write);
}

/** A count that is lost, to another write or a restore, costs only a replay. */
export async function noteSpentKeys(sql: Sql, id: string, count: number): Promise<void> {
  await sql.query('update paidonce.orders set spent_keys = greatest(spent_keys, $2) where id = $1', [id, count]);
}

/** Drops a row that gave nothing, once its payment turns out to belong to another order. */
export async function dropUnmatchedOrder(sql: Sql, id: string): Promise<void> {
  await sql.query(
    `with dropped as (delete from paidonce.orders where id = $1 and status = 'unmatched' returning id)
     update paidonce.findings set closed_at = now(), repaired = true
     where order_id in (select id from dropped) and closed_at is null`,
    [id],
  );
}

// An update cannot return what a row held before, so this locks the rows and reads that first.
function takingChanges(condition: string, alsoSet = '', alsoGive = ''): string {
  return `with old as (
      select * from jsonb_to_recordset($1) as (place integer, asked_id text, least_revision integer, event_id text), lateral (
        select id as locked_id, changed_from as before, changed_from is not null or entitled_status is null as has_changed
        from paidonce.orders where ${condition} for update) locked)
    update paidonce.orders
    set changed_from = null, revision = case when has_changed then greatest(revision + 1, least_revision) else revision end
      ${alsoSet}
    from old where id = locked_id and id = any (array(select locked_id from old))
    returning place, ${ORDER_COLUMNS} ${alsoGive},
      case when has_changed then jsonb_build_object('before', before, 'revision', revision) end as change`;
}

const LOCK_TO_ENTITLE = sharedStatement<OrderToEntitle>(() =>
  takingChanges(
    'id = asked_id',
    ', entitled_stamp = read_stamp, entitled_status = status, entitled_by = event_id',
    ', exists (select from paidonce.findings where order_id = locked_id and closed_at is null offset 0) as has_findings',
  ),
);
const TAKE_CHANGED = sharedStatement<ChangedOrder>(() =>
  takingChanges('account_id = asked_id and changed_from is not null'),
);

/** Locks an order for the entitlement step. Once that commits, the order's last read can cover waiting events. */
export async function lockToEntitle(
  sql: Transaction,
  id: string,
  eventId: string,
): Promise<OrderToEntitle | undefined> {
  return (await LOCK_TO_ENTITLE(sql, { askedId: id, leastRevision: nextRevision(0), eventId }))[0];
}

/** The account's orders that have changed outside any event, as by a move. Each change is given out once. */
export function takeChangedOrders(sql: Transaction, accountId: string): Promise<ChangedOrder[]> {
  return TAKE_CHANGED(sql, { askedId: accountId, leastRevision: nextRevision(0) });
}

export interface InvoiceOrder extends Pick<OrderRecord, 'disputes' | 'amountRefunded'> {
  entitled: boolean;
}

const OF_INVOICES = sharedSelect<InvoiceOrder & { invoiceId: string }>(
  'ids text[]',
  `select invoice_id, disputes, amount_refunded, entitled_status is not distinct from status and unmatched is null as entitled
   from paidonce.orders where invoice_id = any (asked.ids)`,
);

/** What a subscription's access needs of its invoices' orders, by invoice. */
export async function ordersOfInvoices(sql: Sql, ids: string[]): Promise<Map<string, InvoiceOrder>> {
  const rows = await OF_INVOICES(sql, { ids });
  return new Map(rows.map((row) => [row.invoiceId, row]));
}
