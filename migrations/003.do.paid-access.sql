-- ---- Subscriptions --------------------------------------------------------------------------------------------------

alter table paidonce.subscriptions
  -- The items that give access, each with its end. Null in a row from before access followed the invoices.
  add column access jsonb,
  -- Where its money and its access disagree.
  add column problems jsonb not null default '[]',
  -- The invoices that a pending update was seen to wait for.
  add column pending_update_invoice_ids text[] not null default '{}',
  add column trial_start timestamptz,
  add column trial_end timestamptz,
  -- What Stripe does with its invoices while collection is paused.
  add column collection_paused text,
  -- The account that it named before it was moved.
  add column moved_from text;

-- The lookup key last seen on each price. Stripe forgets it when the key moves to a new price.
create table paidonce.prices (
  id text primary key,
  lookup_key text not null
);
insert into paidonce.prices (id, lookup_key)
select distinct on (line ->> 'priceId') line ->> 'priceId', line ->> 'lookupKey'
from paidonce.subscriptions, jsonb_array_elements(lines) line
where line ->> 'priceId' is not null and line ->> 'lookupKey' is not null
order by line ->> 'priceId', stamp desc;

-- ---- Orders ---------------------------------------------------------------------------------------------------------

alter table paidonce.orders
  add column billing_reason text,
  -- One payment can pay several invoices. Their orders are numbered, so two rows still cannot both be its first.
  add column payment_part integer not null default 0,
  add column moved_from text,
  -- Its PaymentIntent and that intent's key name the deployment.
  add column names_deployment boolean not null default false,
  -- Its status, owner and refunded amount as the orderChanged hook last had them, if one has changed since.
  add column changed_from jsonb,
  add column revision integer not null default 0,
  add constraint one_order_per_payment_part unique (payment_id, payment_part),
  drop constraint one_order_per_payment;

-- A trigger, since syncs, moves, attempts and the app's own calls all change orders.
create function paidonce.note_order_change() returns trigger language plpgsql as $$
begin
  new.changed_from := jsonb_build_object(
    'status', old.status, 'accountId', old.account_id, 'amountRefunded', old.amount_refunded);
  return new;
end $$;
create trigger note_change before update of status, account_id, amount_refunded on paidonce.orders for each row
  when (old.changed_from is null and old.entitled_status is not null
    and (old.status, old.account_id, old.amount_refunded) is distinct from (new.status, new.account_id, new.amount_refunded))
  execute function paidonce.note_order_change();

-- ---- Accounts -------------------------------------------------------------------------------------------------------

-- An account's own Stripe customer is the one that it has had longest.
alter table paidonce.customers add column linked_at timestamptz not null default now();
create index customers_by_account on paidonce.customers (account_id, linked_at);

-- Set when a revocation is moved to another account, where it hides only the grants of these sales.
alter table paidonce.manual_actions add column source_ids text[];

create or replace view paidonce.unrevoked_grants as
select source_id, line, feature, account_id, quantity, since, days, starts_at, expires_at
from paidonce.grants g
where not exists (
  select from paidonce.manual_actions r
  where r.action = 'revoke' and r.account_id = g.account_id and r.feature = g.feature and r.created_at >= g.since
    and (r.expires_at is null or r.expires_at > paidonce.now())
    and (r.source_ids is null or g.source_id = any (r.source_ids)));

-- ---- Hooks ----------------------------------------------------------------------------------------------------------

-- Effects of one series run in the order of their revisions.
alter table paidonce.effects add column series text, add column revision integer;
create index effects_in_series on paidonce.effects (series, revision) where status = 'owed' and series is not null;
