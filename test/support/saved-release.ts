import type { Shop } from '../../src/testing/index.js';

/** A folder per release, holding what a user of that release would have stored. */
export const RELEASES = 'test/fixtures/releases';

/** The config that the saved database was made under, but for its hook. */
export const RELEASE_CONFIG = {
  catalog: {
    price_pro: { features: ['pro'] },
    price_seats: { features: { seats: 5 } },
    price_pass: { features: ['gym'], days: 30 },
    price_pack: { credits: { tokens: 500 } },
    price_small: { features: ['plan'], credits: { tokens: 100 } },
    price_large: { features: ['plan'], credits: { tokens: { amount: 1000, rollover: 200 } } },
  },
  report: { to: 'books@example.com' },
};

/** From 0.2.0 on, this account has used `checkout`, changes of plan, refunds and credits. */
export const SELLING_ACCOUNT = 'user_5';

/** What a database says through the library and the documented tables, with access judged at the given time. */
export async function publicState({ query, paidonce }: Shop, at: string) {
  await query(
    `create or replace function paidonce.now() returns timestamptz language sql as $$ select '${at}'::timestamptz $$`,
  );
  const ids = await query<{ id: string }>('select id from paidonce.orders order by id collate "C"');
  const state = {
    orders: await Promise.all(ids.map(({ id }) => paidonce.orders.get(id))),
    entitlements: await query('select * from paidonce.entitlements order by account_id collate "C", feature'),
    subscriptions: await query(
      'select id, account_id, plan, status, current_period_end, cancel_at from paidonce.subscriptions',
    ),
    billing: await paidonce.billing(SELLING_ACCOUNT),
    credits: await paidonce.credits.statement(SELLING_ACCOUNT, 'tokens'),
    creditHistory: await paidonce.credits.history(SELLING_ACCOUNT, 'tokens'),
    writes: await query('select id, kind, holds, object_id from paidonce.stripe_writes order by id collate "C"'),
    events: await query(
      'select event_id, event_type, status, attempts from paidonce.stripe_events order by event_id collate "C"',
    ),
  };
  return JSON.parse(JSON.stringify(state));
}
