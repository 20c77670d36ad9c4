import type { Engine } from '../../engine.js';
import type { Entitlement, OrderStatus } from '../../platform/public-types.js';
import type { Stack } from './stack.js';

/** What one buyer has, as the database and the inbox show it. */
export interface Outcome {
  orders: { id: string; status: OrderStatus; amount: number; amountRefunded: number; currency: string }[];
  subscriptions: { id: string; status: string; cancelAt: string | null }[];
  /** The present access that these orders and subscriptions give. */
  access: (Entitlement & { accountId: string })[];
  credits: { accountId: string; credit: string; balance: number }[];
  mails: { kind: string; subject: string }[];
  findings: { kind: string; detail: string }[];
}

interface Unfinished {
  eventId: string;
  eventType: string;
  lastError: string | null;
}

const BOUGHT = `select id from paidonce.orders where email = $1
  union all select id from paidonce.subscriptions where email = $1`;

/** By address, since the config's `resolveAccount` may give a purchase to any account. */
export async function outcomeFor({ engine: { db }, servers }: Stack, email: string): Promise<Outcome> {
  const rows = <Row>(text: string): Promise<Row[]> => db.query<Row>(text, [email]);
  return {
    orders: await rows(
      'select id, status, amount, amount_refunded, currency from paidonce.orders where email = $1 order by created_at',
    ),
    subscriptions: await rows(
      'select id, status, cancel_at from paidonce.subscriptions where email = $1 order by started_at',
    ),
    access: await rows(
      `select * from paidonce.entitlements where (account_id, feature) in (
         select account_id, feature from paidonce.grants
         where source_id in (${BOUGHT}) and (expires_at is null or expires_at > paidonce.now()))
       order by feature`,
    ),
    credits: await rows(
      `select * from paidonce.credit_balances
       where account_id in (select account_id from paidonce.orders where email = $1) order by credit`,
    ),
    findings: await rows(
      `select kind, detail from paidonce.findings where closed_at is null
       and (order_id in (${BOUGHT}) or stripe_ids && array(${BOUGHT})) order by id`,
    ),
    mails: await mailsTo(servers.mailpitUrl, email),
  };
}

/** The events recorded after this version was taken that are still to finish. One stuck from before does not count. */
export function unfinishedSince({ db }: Engine, version: number): Promise<Unfinished[]> {
  return db.query(
    `select event_id, event_type, last_error from paidonce.stripe_events
     where status in ('waiting', 'pending') and stamp > $1 order by last_error`,
    [version],
  );
}

async function mailsTo(mailpitUrl: string, email: string): Promise<Outcome['mails']> {
  const get = async <Reply>(path: string): Promise<Reply> =>
    (await fetch(`${mailpitUrl}/api/v1/${path}`)).json() as Promise<Reply>;
  const { messages } = await get<{ messages: { ID: string; Subject: string }[] }>(
    `search?query=${encodeURIComponent(`to:${email}`)}`,
  );
  return Promise.all(
    messages.reverse().map(async ({ ID, Subject: subject }) => {
      const headers = await get<Record<string, string[]>>(`message/${ID}/headers`);
      return { kind: headers['X-Paidonce-Mail']?.[0] ?? 'other', subject };
    }),
  );
}
