import type { Transporter } from 'nodemailer';
import type { Pool } from 'pg';
import type Stripe from 'stripe';

export const SCHEMA = `
  select pg_advisory_xact_lock(hashtext('textbook'));
  create schema if not exists textbook;
  create table if not exists textbook.orders (
    id text primary key, account_id text not null, email text, amount bigint not null, currency text not null,
    receipt_sent_at timestamptz);
  create table if not exists textbook.grants (
    order_id text not null, account_id text not null, feature text not null, primary key (order_id, feature));
  create index if not exists grants_by_account on textbook.grants (account_id, feature);
  create or replace view textbook.entitlements as select distinct account_id, feature from textbook.grants`;

/** Whatever is bought gives this. */
const FEATURE = 'pro';

export interface Order {
  id: string;
  accountId: string;
  email: string | null;
  total: string;
  items: string[];
}

export interface Activities {
  /** Null for a Session that is not paid. */
  recordOrder(sessionId: string): Promise<Order | null>;
  recordRenewal(invoiceId: string): Promise<Order | null>;
  grantAccess(order: Order): Promise<void>;
  sendReceipt(order: Order): Promise<void>;
}

export type Paced = <Result>(call: () => Promise<Result>) => Promise<Result>;

/** Each is safe to retry. */
export function createActivities(stripe: Stripe, pool: Pool, mail: Transporter, paced: Paced): Activities {
  const record = async (
    order: Pick<Order, 'id' | 'accountId' | 'email'>,
    amount: number | null,
    currency: string | null,
    lines: { quantity: number | null; description: string | null }[],
  ): Promise<Order> => {
    await pool.query(
      `insert into textbook.orders (id, account_id, email, amount, currency) values ($1, $2, $3, $4, $5)
       on conflict do nothing`,
      [order.id, order.accountId, order.email, amount, currency],
    );
    const items = lines.map((line) => `${line.quantity} x ${line.description}`);
    return { ...order, items, total: `${((amount ?? 0) / 100).toFixed(2)} ${currency?.toUpperCase()}` };
  };
  return {
    async recordOrder(id) {
      const session = await paced(() => stripe.checkout.sessions.retrieve(id, { expand: ['line_items'] }));
      if (session.payment_status === 'unpaid') return null;
      const order = {
        id,
        accountId: session.client_reference_id ?? id,
        email: session.customer_details?.email ?? null,
      };
      return record(order, session.amount_total, session.currency, session.line_items?.data ?? []);
    },

    async recordRenewal(id) {
      const invoice = await paced(() => stripe.invoices.retrieve(id));
      if (invoice.status !== 'paid') return null;
      const accountId = invoice.parent?.subscription_details?.metadata?.account_id ?? String(invoice.customer);
      return record(
        { id, accountId, email: invoice.customer_email },
        invoice.total,
        invoice.currency,
        invoice.lines.data,
      );
    },

    async grantAccess({ id, accountId }) {
      await pool.query('insert into textbook.grants values ($1, $2, $3) on conflict do nothing', [
        id,
        accountId,
        FEATURE,
      ]);
    },

    async sendReceipt({ id, email, items, total }) {
      const unsent = await pool.query('select from textbook.orders where id = $1 and receipt_sent_at is null', [id]);
      if (!email || unsent.rowCount === 0) return;
      await mail.sendMail({
        to: email,
        subject: 'Your receipt',
        text: ['Thank you for your order.', ...items, `Total: ${total}`].join('\n'),
        headers: { 'X-Paidonce-Mail': 'receipt' },
      });
      await pool.query('update textbook.orders set receipt_sent_at = now() where id = $1', [id]);
    },
  };
}
