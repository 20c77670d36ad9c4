-- The language that Checkout was shown in, or else the one that the Stripe customer prefers.
alter table paidonce.orders add column locale text;
alter table paidonce.subscriptions add column locale text;

alter table paidonce.manual_actions
  -- Amounts and ids that the other columns have no place for. Never a name or an address.
  add column details jsonb,
  -- The caller's key, and a digest of what was asked under it. A request that repeats the key does nothing more.
  add column request_key text,
  add column request_digest text;
create unique index one_action_per_request on paidonce.manual_actions (request_key, coalesce(target, ''))
  where request_key is not null;

-- The shop's own takings, by day, without visiting the table.
create index takings_by_time on paidonce.orders (paid_at) include (currency, collected, amount_refunded)
  where paid_at is not null and collected > 0
    and (unmatched is null or unmatched ->> 'reason' not in ('ignored', 'stranger', 'test'));

create index findings_by_account on paidonce.findings (account_id) where account_id is not null;
