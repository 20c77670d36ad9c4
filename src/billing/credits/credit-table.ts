import { asRows, type Sql } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import type { SpentBefore } from './burn.js';
import type { CreditTerms } from './credit-terms.js';
import type { CreditFacts, CreditStanding } from './standing.js';

// These statements may run on an app's own connection, whatever its driver and settings. So each gives JSON as text.

/** Names one balance. */
export interface CreditAccount {
  accountId: string;
  credit: string;
}

export async function queryJson<Row>(sql: Sql, text: string, values: unknown[]): Promise<Row[]> {
  return (await sql.query<{ json: string | null }>(prepared(text), values)).map((row) =>
    JSON.parse(row.json ?? 'null'),
  );
}

const OF_ACCOUNT = 'account_id = $1 and credit = $2';
const seconds = (column: string): string => `floor(date_part('epoch', ${column}))`;

/** Undefined where it has to be worked out again. */
export async function cachedBalance(sql: Sql, of: CreditAccount, terms: CreditTerms): Promise<number | undefined> {
  const text = `select balance::text as json from paidonce.credit_accounts
    where ${OF_ACCOUNT} and terms = $3 and (valid_until is null or valid_until > paidonce.credit_time())`;
  return (await queryJson<number>(sql, text, [of.accountId, of.credit, terms.version]))[0];
}

/** Locks a balance's row, and gives its id. */
export async function lockCredit(sql: Sql, { accountId, credit }: CreditAccount): Promise<number | undefined> {
  const text = `select id::text as json from paidonce.credit_accounts where ${OF_ACCOUNT} for no key update`;
  return (await queryJson<number>(sql, text, [accountId, credit]))[0];
}

export async function insertCredit(sql: Sql, { accountId, credit }: CreditAccount): Promise<void> {
  const text = 'insert into paidonce.credit_accounts (account_id, credit) values ($1, $2) on conflict do nothing';
  await sql.query(text, [accountId, credit]);
}

export async function creditsOfAccount(sql: Sql, accountId: string): Promise<string[]> {
  const text = 'select to_json(credit)::text as json from paidonce.credit_accounts where account_id = $1';
  return queryJson(sql, text, [accountId]);
}

// A sale counts once its entitlement step has seen it paid.
const FACTS = `select json_build_object(
    'now', now,
    'credit', credit,
    'row', json_build_object('id', id, 'ids', ids, 'balance', balance, 'held', held, 'expired', expired, 'terms', terms,
      'revision', revision, 'validFrom', valid_from, 'validUntil', valid_until, 'lowBelow', low_below,
      'crossings', crossings, 'hasWork', has_work),
    'orders', array(
      select json_build_object('id', o.id, 'lines', lines, 'subscriptionId', subscription_id, 'collected', collected,
        'amountRefunded', amount_refunded, 'refunds', refunds, 'disputes', disputes, 'paidAt', ${seconds('paid_at')},
        'retiredAt', unmatched -> 'at')
      from paidonce.orders o
      where account_id = $1 and paid_at is not null
        and (entitled_status in ('paid', 'refunded', 'disputed') or unmatched ->> 'at' is not null)
        and (subscription_id is not null or disputes <> '[]' or jsonb_path_exists(lines, '$[*].entry.credits'))
      order by paid_at, o.id),
    'subscriptions', array(
      select json_build_object('id', s.id, 'access', access, 'isBeingStored', entitled_stamp is distinct from read_stamp,
        'trialStart', ${seconds('trial_start')},
        'trialEnd', ${seconds('trial_end')}, 'cancelAt', ${seconds('cancel_at')}, 'endedAt', ${seconds('ended_at')})
      from paidonce.subscriptions s where account_id = $1 order by s.id),
    'storedLots', array(
      select json_build_object('kind', kind, 'key', key, 'amount', amount, 'startsAt', starts_at, 'endsAt', ends_at,
        'cuts', cuts, 'reason', reason, 'balance', l.balance, 'storedUnder', credit_account)
      from paidonce.credit_lots l where credit_account = any (ids) order by starts_at, key),
    'nextDeadline', (
      select min(first.deadline) from unnest(ids) each, lateral (
        select deadline from paidonce.credit_entries where credit_account = each and deadline is not null
        order by deadline limit 1) first),
    'lapsedKeys', array(select key from paidonce.credit_entries where credit_account = any (ids) and deadline <= now),
    'topUp', (
      select json_build_object('settings', settings, 'wanted', wanted, 'number', number, 'month', month,
        'countInMonth', count_in_month, 'lastOrder', (
          select json_build_object('id', o.id, 'status', case when entitled_status = status then status else 'pending' end)
          from paidonce.orders o where o.id = order_id))
      from paidonce.credit_top_ups where credit_account = a.id)
  )::text as json
  from (
    select *, merged_ids || id as ids, greatest(last_at, paidonce.credit_time()) as now
    from paidonce.credit_accounts where ${OF_ACCOUNT}) a`;

export async function factsOfCredit(sql: Sql, { accountId, credit }: CreditAccount): Promise<CreditFacts | undefined> {
  return (await queryJson<CreditFacts>(sql, FACTS, [accountId, credit]))[0];
}

// The running total, less what holds from before that time have given back since.
const SPENT_BEFORE = `select json_agg(json_build_array(time, spent))::text as json from (
    select time, sum(
      coalesce((
        select spent from paidonce.credit_entries where credit_account = id and at < time
        order by at desc, number desc limit 1), 0)
      - coalesce((
        select sum(amount) from paidonce.credit_entries where held_during @> paidonce.credit_second(id, time)), 0)
    ) as spent
    from unnest($1::text::bigint[]) id, unnest($2::text::bigint[]) time group by time) totals`;

/** Takes two looks at an index for each time, however many spends there are. */
export async function spentBefore(sql: Sql, ids: number[], times: number[]): Promise<SpentBefore> {
  const [totals] = await queryJson<[number, number][]>(sql, SPENT_BEFORE, [`{${ids}}`, `{${times}}`]);
  return new Map(totals);
}

const SAVE = `with saved as (
    update paidonce.credit_accounts a
    set (balance, expired, valid_from, valid_until, terms, low_below, crossings, has_work, last_at, revision) = (
      n.balance, n.expired, n.valid_from, n.valid_until, n.terms, n.low_below, n.crossings, n.has_work, n.last_at,
      a.revision + 1)
    from jsonb_populate_recordset(null::paidonce.credit_accounts, $1::text::jsonb) n
    where a.id = n.id and a.revision = n.revision returning a.id, a.balance),
  lots as (
    insert into paidonce.credit_lots (credit_account, kind, key, amount, starts_at, ends_at, cuts, reason, balance)
    select coalesce(l.credit_account, saved.id), kind, key, amount, starts_at, ends_at, cuts, reason, saved.balance
    from saved, jsonb_populate_recordset(null::paidonce.credit_lots, $2::text::jsonb) l
    on conflict (credit_account, kind, key) do update
    set amount = excluded.amount, ends_at = excluded.ends_at, cuts = excluded.cuts),
  top_up as (
    update paidonce.credit_top_ups set wanted = not wanted
    where credit_account = (select id from saved) and wanted <> $3::text::boolean)
  select 'true' as json from saved`;

/** False where the row has changed since its facts were read, as it can if the lock was taken outside a transaction. */
export async function saveStanding(sql: Sql, { row, now }: CreditFacts, standing: CreditStanding): Promise<boolean> {
  const cached = { ...standing.cached, id: row.id, revision: row.revision, lastAt: now };
  const lots = standing.lotsToStore.map((lot) => ({ ...lot, creditAccount: lot.storedUnder }));
  const saved = await queryJson(sql, SAVE, [asRows([cached]), asRows(lots), String(standing.topUp?.wanted ?? false)]);
  return saved.length > 0;
}
