import type { Sql } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';
import { invalidInput } from '../../platform/values/input.js';
import { fromUnix } from '../../platform/values/time.js';
import type { LotChange } from './burn.js';
import { queryJson } from './credit-table.js';
import type { Refreshed } from './refresh.js';
import { type LotSource, sourceOfLot } from './statement.js';
import type { Use } from './uses.js';

const PAGE = 100;

/** One change of a balance. All of them add up to it. */
export interface CreditEntry extends LotSource {
  at: IsoTime;
  /** A `release` is what settling a hold gave back. A `withdrawal` ends a trial's or an advance's credits early. */
  kind: LotChange['kind'] | Use['kind'];
  /** Above zero where it adds to the balance. */
  amount: number;
}

export interface CreditHistory {
  /** Newest first. */
  entries: CreditEntry[];
  /** For the next page. Null on the last. */
  cursor: string | null;
}

/** The second, then the row that the entry is stored under, and its number there. */
type Place = [at: number, group: number, number: number];

/** Within a second, lots come before the spends and losses after them. */
const [BEFORE_SPENDS, AFTER_SPENDS] = [0, Number.MAX_SAFE_INTEGER];

const ENTRIES = `select json_build_object('place', json_build_array(at, id, number), 'kind', kind, 'key', key,
    'amount', case when kind in ('spend', 'hold') then -amount else amount end)::text as json
  from unnest($1::bigint[]) id, lateral (
    select at, number, kind, key, amount from paidonce.credit_entries
    where credit_account = id
      and (at, number) < ($2, case when id = $3 then $4::bigint when id < $3 then ${AFTER_SPENDS} else 0 end)
    order by at desc, number desc limit ${PAGE + 1}) page`;

export async function historyOfCredit(
  sql: Sql,
  { facts, standing }: Refreshed,
  cursor?: string | null,
): Promise<CreditHistory> {
  const from: Place = cursor ? placeOf(cursor) : [facts.now + 1, BEFORE_SPENDS, 0];
  const uses = await queryJson<Omit<CreditEntry, 'at'> & { place: Place }>(sql, ENTRIES, [facts.row.ids, ...from]);
  const changes = standing.changes.map(({ at, kind, amount, lot }, index) => {
    const place: Place = [at, amount > 0 || kind === 'expiry' ? BEFORE_SPENDS : AFTER_SPENDS, index];
    return { place, kind, amount, ...sourceOfLot(lot) };
  });
  const older = [...uses, ...changes]
    .filter(({ place }) => compare(place, from) < 0)
    .sort((first, second) => compare(second.place, first.place));
  const page = older.slice(0, PAGE);
  return {
    entries: page.map(({ place, ...entry }) => ({ at: fromUnix(place[0]), ...entry })),
    cursor: older.length > PAGE ? (page.at(-1)?.place.join('-') ?? null) : null,
  };
}

function placeOf(cursor: string): Place {
  if (!/^\d{1,16}-\d{1,16}-\d{1,16}$/.test(cursor))
    throw invalidInput('cursor', 'must be the cursor of an earlier page');
  return cursor.split('-').map(Number) as Place;
}

function compare(first: Place, second: Place): number {
  return first[0] - second[0] || first[1] - second[1] || first[2] - second[2];
}
