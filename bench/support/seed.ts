import { Client } from 'pg';

export interface SeedSize {
  /** Five to a purchase, as Stripe sends them, for the newest orders. */
  events: number;
  /** Each is paid, and has an account, a grant and a sent receipt of its own. */
  orders: number;
}

export const A_MILLION: SeedSize = { events: 1_000_000, orders: 1_000_000 };

const EVENTS_PER_PURCHASE = 5;

/** Order `n`, counted from 1, is `cs_seed_n`, paid by `pi_seed_n`, of the account `seed_n` and `seed_n@example.com`. */
const ORDERS = `
  insert into paidonce.orders (id, account_id, owner_source, status, payment_state, amount, collected, currency, lines,
    email, name, session_id, payment_id, charge_id, paid_at, created_at, entitled_stamp, entitled_status, entitled_by)
  select 'cs_seed_' || n, 'seed_' || n, 'named', 'paid', 'collected', 2000, 2000, 'usd',
    '[{"description": "Pro", "quantity": 1, "amount": 2000, "priceId": "price_pro", "productId": "prod_pro",
       "lookupKey": null, "metadata": {}, "entry": {"features": ["pro"]}}]',
    'seed_' || n || '@example.com', 'Buyer ' || n, 'cs_seed_' || n, 'pi_seed_' || n, 'ch_seed_' || n, at, at,
    0, 'paid', 'evt_seed_' || n || '_4'
  from generate_series(1, $1::int) n, lateral (select now() - interval '7 days' - ($1 - n) * interval '150 s' as at) t`;

const GRANTS = `
  insert into paidonce.grants (source_id, line, feature, account_id, quantity, since)
  select id, 0, 'pro', account_id, 1, paid_at from paidonce.orders where starts_with(id, 'cs_seed_')`;

const RECEIPTS = `
  insert into paidonce.effects (key, kind, name, status, event_id, source_id, recipient, attempts, created_at, done_at)
  select 'receipt:' || id, 'mail', 'receipt', 'done', entitled_by, id, email, 1, paid_at, paid_at
  from paidonce.orders where starts_with(id, 'cs_seed_')`;

/** The events of order `n` are `evt_seed_n_1` to `_5`. Those of the last 90 days still have a payload, of about 2 kB. */
const EVENTS = `
  insert into paidonce.stripe_events (event_id, event_type, created_at, received_at, processed_at, run_at, status,
    attempts, source, livemode, object_id, subject_kind, subject_id, group_key, account_id, order_id, covered_by,
    outcome, payload)
  select 'evt_seed_' || n || '_' || k, type, at, at, at, at, status, (status = 'done')::int, 'webhook', false,
    prefix || n, kind, case when acted then prefix || n end, case when acted then 'pi_seed_' || n end,
    case when acted then 'seed_' || n end, case when acted then 'cs_seed_' || n end,
    case when status = 'covered' then 'evt_seed_' || n || '_4' end,
    case when status = 'done' then 'paid $20.00, granted pro, receipt sent' end,
    case when at > now() - interval '90 days' then json_build_object('type', type, 'data', json_build_object('object',
      json_build_object('id', prefix || n, 'email', 'seed_' || n || '@example.com', 'rest', filler))) end
  from generate_series($1::int - $2::int + 1, $1::int) n,
    (values (1, 'payment_intent.created', 'ignored', 'pi_seed_', null, false),
            (2, 'charge.succeeded', 'ignored', 'ch_seed_', null, false),
            (3, 'payment_intent.succeeded', 'covered', 'pi_seed_', 'payment', true),
            (4, 'checkout.session.completed', 'done', 'cs_seed_', 'session', true),
            (5, 'charge.updated', 'ignored', 'ch_seed_', null, false)) e (k, type, status, prefix, kind, acted),
    lateral (select now() - interval '7 days' - ($1 - n) * interval '150 s' + k * interval '100 ms' as at) t,
    (select string_agg(md5(i::text), '') as filler from generate_series(1, 55) i) f
  order by n, k`;

/** Fills a migrated database with finished purchases, one every 150 s up to a week ago. */
export function seedLedger(databaseUrl: string, { events, orders }: SeedSize = A_MILLION): Promise<void> {
  return seed(databaseUrl, orders, async (client) => {
    await client.query(RECEIPTS);
    await client.query(EVENTS, [orders, Math.min(orders, Math.ceil(events / EVENTS_PER_PURCHASE))]);
  });
}

/** Only the orders and their grants. */
export function seedOrders(databaseUrl: string, orders: number): Promise<void> {
  return seed(databaseUrl, orders);
}

async function seed(databaseUrl: string, orders: number, addMore?: (client: Client) => Promise<void>): Promise<void> {
  const client = new Client({ connectionString: databaseUrl });
  await client.connect();
  try {
    await client.query(ORDERS, [orders]);
    await client.query(GRANTS);
    await addMore?.(client);
    // As autovacuum would have by now.
    await client.query('vacuum analyze');
  } finally {
    await client.end();
  }
}
