import type Stripe from 'stripe';
import type { Sql } from '../../platform/database/database.js';
import { isStripeError } from '../../platform/stripe/errors.js';
import { DEPLOYMENT_METADATA_KEY } from '../../platform/stripe/fields.js';
import { madeSince } from '../../platform/stripe/scope.js';
import { learnCustomer } from '../sales/customers.js';
import { findMarked, inRounds, marked, sendWrite, type WriteKind, type WriteParts } from '../writes/send.js';
import { beginWrite, dropIfUntouched, dropWrite, type StripeWrite, writesHolding } from '../writes/write-table.js';

type CustomerWrite = StripeWrite<unknown, Stripe.CustomerCreateParams>;

const HOLDS = ['customer'];

export const CUSTOMER_WRITES: WriteKind<CustomerWrite, Stripe.Customer> = {
  movesMoney: false,
  mayBeGivenUp: true,
  send: (stripe, write, options) => stripe.v1.customers.create(marked(write), options),
  find: (stripe, write) =>
    findMarked(stripe.v1.customers.list({ ...madeSince(write.createdAt), email: write.params.email }), write),
  finish: async (sql, write, customer) => {
    // The row has the account as it is now, after any move.
    await learnCustomer(sql, customer.id, write.accountId ?? '');
    await dropWrite(sql, write);
    return [];
  },
};

/** The account's own Stripe customer, which is the one that it has had longest. An account may be named after one. */
export async function knownCustomer(sql: Sql, accountId: string): Promise<string | undefined> {
  const [row] = await sql.query<{ id: string }>(
    `select id from (
       select id, linked_at from paidonce.customers where account_id = $1 and not unusable
       union all
       select $1, '-infinity' where starts_with($1, 'cus_') and not exists (select from paidonce.customers where id = $1)
     ) known order by linked_at, id limit 1`,
    [accountId],
  );
  return row?.id;
}

/** The account's own Stripe customer, made on first need. */
export async function ensureCustomer(parts: WriteParts, accountId: string, email?: string): Promise<string> {
  const { db, deployment } = parts;
  return inRounds(async () => {
    // In this order, since a write is dropped as its customer is stored.
    const [write] = await writesHolding<CustomerWrite>(db, { accountId }, HOLDS);
    const known = await knownCustomer(db, accountId);
    if (known) {
      if (write?.sends === 0) await dropIfUntouched(db, write);
      return known;
    }
    const metadata = { account_id: accountId, [DEPLOYMENT_METADATA_KEY]: await deployment.id() };
    if (write) await sendWrite(parts, CUSTOMER_WRITES, write);
    else
      await beginWrite(db, { accountId }, { kind: 'customer', holds: HOLDS, request: {}, params: { email, metadata } });
    return undefined;
  });
}

/** Stripe does not have the customer that a request named. */
export function isCustomerMissing(error: unknown): boolean {
  return isStripeError(error) && error.code === 'resource_missing' && error.param === 'customer';
}

/** Its sales stay the account's, and the account gets another customer on its next need. */
export async function markUnusable(sql: Sql, customerId: string): Promise<void> {
  await sql.query(
    `insert into paidonce.customers (id, account_id, unusable) values ($1, $1, true)
     on conflict (id) do update set unusable = true`,
    [customerId],
  );
}
