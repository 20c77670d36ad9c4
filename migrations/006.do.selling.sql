-- Each request that makes or changes something in Stripe, committed before it is sent. Its id keys the request.
create table paidonce.stripe_writes (
  id text primary key default replace(gen_random_uuid()::text, '-', ''),
  kind text not null,
  -- Whose it is: an account's, or else an order's or a subscription's.
  account_id text,
  sale_id text,
  -- While it is here, another write of that account or sale that holds any of these has to take it into account.
  holds text[] not null,
  -- What was asked for, by which a repeat is known.
  request jsonb not null,
  -- Frozen, so that its key never meets others. They may hold personal data, and are dropped once it is finished.
  params jsonb,
  sends integer not null default 0,
  -- False once its last sender has met an error, and so is not at work on it.
  busy boolean not null default true,
  -- What it made. Null until it is finished.
  object_id text,
  -- Its caller left it unfinished, and a job has been recorded for it.
  abandoned boolean not null default false,
  created_at timestamptz not null default now(),
  touched_at timestamptz not null default now(),
  constraint write_has_one_owner check ((account_id is null) <> (sale_id is null))
);
create index writes_by_account on paidonce.stripe_writes (account_id) where account_id is not null;
create index writes_by_sale on paidonce.stripe_writes (sale_id) where sale_id is not null;
create index writes_unfinished on paidonce.stripe_writes (touched_at) where object_id is null and not abandoned;

-- The key does not reach this customer: it is deleted, or of another mode or Stripe account.
alter table paidonce.customers add column unusable boolean not null default false;

-- The version whose client secret the app was given. A browser may pay with that, so Checkout does not sell it too.
alter table paidonce.orders add column secret_version integer;

-- The app's keys that have led to this attempt. A call with one of them makes no other. Null for none, since
-- 0.1.0 writes null to every column that it does not know.
alter table paidonce.payment_attempts add column request_keys text[];

-- Changes of plan that wait for a payment or for their date.
alter table paidonce.subscriptions add column coming_changes jsonb not null default '[]';

-- A pending change holds the link to its invoice, whose page shows the buyer's details.
create function paidonce.keep_changes_erased() returns trigger language plpgsql as $$
begin
  if paidonce.erased_since('-infinity', new.id, new.session_id) or paidonce.erased_since(new.started_at, new.customer_id)
  then new.coming_changes := new.coming_changes #- '{0,invoice}'; end if;
  return new;
end $$;
create trigger keep_changes_erased before insert or update of email on paidonce.subscriptions
  for each row when (new.coming_changes <> '[]') execute function paidonce.keep_changes_erased();
