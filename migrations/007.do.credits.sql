-- A balance follows from the account's sales, the lots below, its spends and the time. Times here are Unix seconds.

-- The clock of paidonce.now(), which here runs on within a transaction.
create function paidonce.credit_time() returns bigint language sql as $$
  select floor(date_part('epoch', paidonce.now() + (clock_timestamp() - now())))::bigint
$$;

-- One account's one credit, with its balance as last worked out. Its lock puts all that happens to it in order.
create table paidonce.credit_accounts (
  id bigint generated always as identity primary key,
  account_id text not null,
  credit text not null,
  -- Those that were merged into it. Their entries and lots count as its own.
  merged_ids bigint[] not null default '{}',
  balance bigint not null default 0,
  -- In open holds, and so already taken from the balance.
  held bigint not null default 0,
  expired bigint not null default 0,
  -- The running total and the time of its last entry.
  spent bigint not null default 0,
  last_at bigint not null default 0,
  -- Rises with each write, and numbers the entries.
  revision bigint not null default 0,
  -- Between these times only spends change the balance. Null is for ever.
  valid_from bigint not null default 0,
  valid_until bigint default 0,
  -- The part of the config that it was worked out under. Null while a free lot waits for the first use.
  terms text,
  -- Falling below this is a crossing. Null while it is low.
  low_below bigint,
  -- For the sweep: the crossings that creditsLow has yet to be told of, and whether there is anything to do.
  crossings jsonb not null default '[]',
  has_work boolean not null default false,
  constraint one_balance_per_credit unique (account_id, credit)
) with (fillfactor = 70);
create index credits_due on paidonce.credit_accounts (valid_until) where valid_until is not null;
create index credits_with_work on paidonce.credit_accounts (id) where has_work;

create view paidonce.credit_balances as
select account_id, credit, balance::double precision as balance from paidonce.credit_accounts;

-- Each accepted spend and hold, and what a hold gave back.
create table paidonce.credit_entries (
  credit_account bigint not null,
  at bigint not null,
  number bigint not null,
  amount bigint not null constraint entry_amount_positive check (amount > 0),
  -- The running total, so that what was spent by any time takes one look.
  spent bigint not null,
  -- The answer that its key gives.
  balance bigint not null,
  kind text not null,
  key text collate "C" not null,
  -- Of a hold: when it lapses, while it is open, and then what it was settled for and with which answer.
  deadline bigint,
  settled bigint,
  settled_balance bigint,
  -- Of a release or lapse, which counts from when its hold was made: the seconds in between.
  held_during int8range,
  primary key (credit_account, at, number)
);
create unique index one_spend_per_key on paidonce.credit_entries (credit_account, key) where kind in ('spend', 'hold');
create index open_holds on paidonce.credit_entries (credit_account, deadline) where deadline is not null;
create index holds_over_time on paidonce.credit_entries using gist (held_during) where held_during is not null;

-- An account's second as one number, since an index of ranges takes no other column without an extension.
create function paidonce.credit_second(credit_account bigint, at bigint) returns bigint language sql immutable as $$
  select (credit_account << 32) + at
$$;

-- The lots that no sale accounts for: grants, each month's free credits, and advances on a renewal.
create table paidonce.credit_lots (
  credit_account bigint not null,
  kind text not null,
  key text not null,
  amount bigint not null constraint lot_amount_not_negative check (amount >= 0),
  starts_at bigint not null,
  ends_at bigint,
  cuts jsonb not null default '[]',
  reason text,
  -- The answer that a grant's key gives.
  balance bigint not null,
  primary key (credit_account, kind, key)
);

create table paidonce.credit_top_ups (
  credit_account bigint primary key,
  -- Null once it is switched off. The row stays, and with it the count of its orders.
  settings jsonb,
  -- Spending or expiry has made the balance low, and it still is.
  wanted boolean not null default false,
  -- Its last order, that order's month, and how many that month has had.
  number integer not null default 0,
  order_id text,
  month text,
  count_in_month integer not null default 0
);

-- Applies one balance's spends, holds and settlements in order, and answers each with the new balance. One that changes
-- nothing gets what its key did before. Null means that the balance must be waited for, or worked out again.
-- `how` is "if free", which never waits for the lock, "wait", or "unchecked", after which it must be worked out again.
create function paidonce.use_credits(request jsonb, how text) returns jsonb language plpgsql as $$
declare
  account paidonce.credit_accounts;
  hold paidonce.credit_entries;
  uses jsonb := request -> 'uses';
  answers jsonb[] := '{}';
  first_revision bigint;
  moment bigint;
  use_kind text;
  use_key text;
  use_amount bigint;
  use_deadline bigint;
  accepted boolean;
begin
  if how = 'if free' then
    select * into account from paidonce.credit_accounts
    where account_id = request ->> 'accountId' and credit = request ->> 'credit' for no key update skip locked;
  else
    select * into account from paidonce.credit_accounts
    where account_id = request ->> 'accountId' and credit = request ->> 'credit' for no key update;
  end if;
  moment := greatest(account.last_at, paidonce.credit_time());
  if not found or how <> 'unchecked' and (account.terms is distinct from request ->> 'terms' or account.valid_until <= moment)
  then return null; end if;
  first_revision := account.revision;

  for position in 0 .. jsonb_array_length(uses) - 1 loop
    use_kind := uses -> position ->> 'kind';
    use_key := uses -> position ->> 'key';
    use_amount := uses -> position -> 'amount';
    if use_kind in ('spend', 'hold') then
      accepted := use_amount <= account.balance;
      if accepted and account.merged_ids <> '{}' then
        accepted := not exists (
          select from paidonce.credit_entries
          where credit_account = any (account.merged_ids) and key = use_key and kind in ('spend', 'hold'));
      end if;
      if accepted then
        -- One more, since part of this second has gone.
        use_deadline := moment + (uses -> position ->> 'seconds')::bigint + 1;
        insert into paidonce.credit_entries (credit_account, at, number, amount, spent, balance, kind, key, deadline)
        values (account.id, moment, account.revision, use_amount, account.spent + use_amount, account.balance - use_amount,
          use_kind, use_key, use_deadline)
        on conflict (credit_account, key) where kind in ('spend', 'hold') do nothing;
        accepted := found;
      end if;
      if accepted then
        account.balance := account.balance - use_amount;
        account.spent := account.spent + use_amount;
        if use_kind = 'hold' then
          account.held := account.held + use_amount;
          account.valid_until := least(account.valid_until, use_deadline);
        end if;
      end if;
    else
      select * into hold from paidonce.credit_entries
      where credit_account = any (account.merged_ids || account.id) and key = use_key and kind in ('spend', 'hold')
      order by deadline limit 1;
      -- What an older hold gives back may have expired since, and what ends a debt may bring free credits.
      accepted := hold.deadline is not null and use_amount <= hold.amount and (use_kind = 'lapse') = (hold.deadline <= moment)
        and (how = 'unchecked' or hold.at >= account.valid_from and account.balance >= 0);
      if accepted then
        account.held := account.held - hold.amount;
        account.balance := account.balance + hold.amount - use_amount;
        account.spent := account.spent - hold.amount + use_amount;
        update paidonce.credit_entries
        set deadline = null, settled = case when use_kind = 'release' then use_amount end, settled_balance = account.balance
        where (credit_account, at, number) = (hold.credit_account, hold.at, hold.number);
        insert into paidonce.credit_entries (credit_account, at, number, amount, spent, balance, kind, key, held_during)
        select account.id, moment, account.revision, hold.amount - use_amount, account.spent, account.balance, use_kind, use_key,
          nullif(int8range(paidonce.credit_second(account.id, hold.at), paidonce.credit_second(account.id, moment), '(]'), 'empty')
        where use_amount < hold.amount;
      end if;
    end if;

    if accepted then
      account.revision := account.revision + 1;
      answers := answers || to_jsonb(account.balance);
    else
      answers := answers || jsonb_build_object('balance', account.balance, 'earlier', (
        select jsonb_build_object('kind', kind, 'amount', amount, 'balance', balance, 'deadline', deadline,
          'settled', settled, 'settledBalance', settled_balance)
        from paidonce.credit_entries
        where credit_account = any (account.merged_ids || account.id) and key = use_key and kind in ('spend', 'hold')
        order by deadline, credit_account <> account.id limit 1));
    end if;
  end loop;

  if account.revision > first_revision then
    update paidonce.credit_accounts
    set balance = account.balance, held = account.held, spent = account.spent, last_at = moment, revision = account.revision,
      valid_until = case when how = 'unchecked' or account.balance + account.held < low_below then 0 else account.valid_until end
    where id = account.id;
  end if;
  return to_jsonb(answers);
end $$;

-- A trigger, since syncs, moves and erasures all change owners. The new owner's balance follows in the same steps.
create function paidonce.outdate_credits_of_old_owner() returns trigger language plpgsql as $$
begin
  update paidonce.credit_accounts set valid_until = 0, revision = revision + 1
  where account_id = old.account_id and valid_until is distinct from 0;
  return null;
end $$;
create trigger outdate_credits after update of account_id on paidonce.orders for each row
  when (old.account_id is distinct from new.account_id) execute function paidonce.outdate_credits_of_old_owner();
create trigger outdate_credits after update of account_id on paidonce.subscriptions for each row
  when (old.account_id is distinct from new.account_id) execute function paidonce.outdate_credits_of_old_owner();
