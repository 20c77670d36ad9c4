import type { Sql } from '../../platform/database/database.js';
import { distinct } from '../../platform/values/lists.js';
import type { ViewParts } from './account-view.js';
import { findHistory } from './history.js';
import { Links } from './links.js';
import { actionsAbout, targetOfAccount } from './manual-actions.js';
import { type InboxItem, problemsAmong } from './problems.js';
import { searchKeysOf } from './search-keys.js';
import { EntryWriter, type TimelineEntry } from './timeline-entries.js';

const MAX_ORDERS = 20;
const MAX_SIMILAR = 5;
/** The slips of a longer address are too many to look up in a moment. */
const MAX_SLIPPED_LENGTH = 64;
const ADDRESS_CHARACTERS = [...'abcdefghijklmnopqrstuvwxyz0123456789.-_'];

/** An account, with the buyer of its latest purchase. */
export interface FoundAccount {
  accountId: string;
  name: string | null;
  email: string | null;
}

export interface SearchResult {
  /** What was looked for, without the name or `mailto:` that came with an address. */
  term: string;
  accounts: FoundAccount[];
  /** Accounts that bought under an address one slip of the finger away. */
  similar: FoundAccount[];
  /** What is wrong with what was found, and is on none of those accounts' pages. */
  problems: InboxItem[];
  /** Payments and events that belong to no account. */
  unowned: TimelineEntry[];
}

export async function search(parts: ViewParts, typed: string): Promise<SearchResult> {
  const { db, settings } = parts;
  const { term, address } = searchKeysOf(typed);
  const [history, similar, [customer]] = await Promise.all([
    findHistory(db, typed, MAX_ORDERS),
    address ? boughtUnder(db, slipsOf(address.toLowerCase())) : [],
    db.query<{ accountId: string }>(
      'select account_id from paidonce.customers where id = $1 or account_id = $1 limit 1',
      [term],
    ),
  ]);
  const { orders = [], subscriptions = [], events = [], findings = [], actions = [] } = history ?? {};
  // An account that was moved has only that move left, which is on the page of the account that it went to.
  const moves = await actionsAbout(db, searchKeysOf(typed).accountIds.map(targetOfAccount), [], 1);
  const accountIds = distinct(
    [...(history?.accounts ?? []), ...actions, ...moves, customer].map((each) => each?.accountId),
  );
  const accounts = accountIds.map((accountId) => {
    const { name = null, email = null } =
      [...orders, ...subscriptions].find((sale) => sale.accountId === accountId) ?? {};
    return { accountId, name, email };
  });
  const isElsewhere = ({ accountId }: { accountId: string | null }): boolean =>
    !accountId || !accountIds.includes(accountId);
  const { problems } = await problemsAmong(
    parts,
    findings.filter(isElsewhere).map(({ id }) => id),
    events.filter(isElsewhere).map(({ eventId }) => eventId),
  );
  const entries = new EntryWriter(new Links(settings), events);
  const unowned = [
    ...orders.filter(isElsewhere).map((order) => entries.payment(order)),
    ...(accounts.length + orders.length === 0 ? events.map((event) => entries.event(event)) : []),
  ];
  return { term, accounts, similar: similar.filter(isElsewhere).slice(0, MAX_SIMILAR), problems, unowned };
}

/** Every text that differs by one character left out, added, mistyped or swapped with the next. */
function slipsOf(address: string): string[] {
  if (address.length > MAX_SLIPPED_LENGTH) return [];
  const slips = Array.from({ length: address.length + 1 }, (_, at) => {
    const [before, here, after] = [address.slice(0, at), address.slice(at, at + 1), address.slice(at + 1)];
    const typed = ADDRESS_CHARACTERS.flatMap((character) => [character, character + here]);
    return [...['', ...typed].map((text) => before + text + after), before + after.slice(0, 1) + here + after.slice(1)];
  });
  return distinct(slips.flat()).filter((slip) => slip !== address);
}

// One look in the index for each. Given them as a list, the planner may scan every order instead.
function boughtUnder(sql: Sql, addresses: string[]): Promise<FoundAccount[]> {
  return sql.query(
    `select distinct on (account_id) account_id, name, email from unnest($1::text[]) address, lateral (
       select account_id, name, email from paidonce.orders
       where lower(email) = address and email is not null and account_id is not null limit 1) bought
     limit $2`,
    [addresses, MAX_SIMILAR + MAX_ORDERS],
  );
}
