import type { IsoTime } from '../../platform/public-types.js';
import { invalidInput } from '../../platform/values/input.js';
import { distinct } from '../../platform/values/lists.js';
import type { ViewParts } from './account-view.js';
import { eventsWithIds } from './event-list.js';
import { effectsWithKeys, ordersWithIds, subscriptionsWithIds } from './history-queries.js';
import { Links } from './links.js';
import { actionsWithIds } from './manual-actions.js';
import { EntryWriter, type TimelineEntry } from './timeline-entries.js';

const PAGE_SIZE = 50;

export interface Timeline {
  /** Newest first. */
  entries: TimelineEntry[];
  /** Give this as `before` for the next page. Null on the last. */
  older: string | null;
}

/** Where an entry's row is. `part` is a refund or dispute of an order, or the start or end of a subscription. */
interface Position {
  at: IsoTime;
  kind: TimelineEntry['kind'];
  id: string;
  part: string;
  key: string;
}

// Only ids and times are sorted. The rows of one page are then read in full. In a tie, a payment comes before its mail.
const POSITIONS = `
  with orders as materialized (
    select id, coalesce(paid_at, created_at) as at, refunds, disputes from paidonce.orders where account_id = $1),
  subscriptions as (select id, started_at, ended_at from paidonce.subscriptions where account_id = $1),
  positions (at, rank, kind, id, part) as (
    select started_at, 1, 'subscription', id, 'start' from subscriptions
    union all select at, 2, 'payment', id, '' from orders
    union all select (each ->> 'createdAt')::timestamptz, 3, 'refund', id, each ->> 'id'
      from orders, jsonb_array_elements(refunds) each where refunds <> '[]'
    union all select (each ->> 'createdAt')::timestamptz, 4, 'dispute', id, each ->> 'id'
      from orders, jsonb_array_elements(disputes) each where disputes <> '[]'
    union all select ended_at, 5, 'subscription', id, 'end' from subscriptions where ended_at is not null
    union all select created_at, 6, 'action', id::text, '' from paidonce.manual_actions where account_id = $1
    union all select received_at, 7, 'event', event_id, ''
      from paidonce.stripe_events where account_id = $1 and status not in ('covered', 'ignored')
    union all select coalesce(done_at, created_at), 8, 'mail', key, '' from paidonce.effects
      where kind = 'mail' and source_id = any (array(select id from orders union all select id from subscriptions)))
  select * from (
    select date_trunc('milliseconds', at) as at, kind, id, part, concat(rank, id, part) collate "C" as key from positions) p
  where $2::timestamptz is null or (at, key) < ($2, $3)
  order by at desc, key desc limit $4`;

export async function timelineOf({ db, settings }: ViewParts, accountId: string, before?: string): Promise<Timeline> {
  const found = await db.query<Position>(POSITIONS, [accountId, ...positionOf(before), PAGE_SIZE + 1]);
  const positions = found.slice(0, PAGE_SIZE);
  const idsOf = (...kinds: Position['kind'][]): string[] =>
    distinct(positions.map(({ kind, id }) => (kinds.includes(kind) ? id : null)));
  const [orders, subscriptions, mails, actions] = await Promise.all([
    ordersWithIds(db, idsOf('payment', 'refund', 'dispute')),
    subscriptionsWithIds(db, idsOf('subscription')),
    effectsWithKeys(db, idsOf('mail')),
    actionsWithIds(db, idsOf('action').map(Number)),
  ]);
  const events = await eventsWithIds(
    db,
    distinct([...idsOf('event'), ...orders.map((order) => order.entitledBy), ...mails.map((mail) => mail.eventId)]),
  );
  const write = new EntryWriter(new Links(settings), events);
  const entriesAt = ({ kind, id, part }: Position): TimelineEntry[] => {
    const named = orders.filter((order) => order.id === id);
    const isPart = (each: { id: string }): boolean => each.id === part;
    const writers: Record<Position['kind'], () => TimelineEntry[]> = {
      payment: () => named.map((order) => write.payment(order)),
      refund: () => named.flatMap((order) => order.refunds.filter(isPart).map((refund) => write.refund(order, refund))),
      dispute: () =>
        named.flatMap((order) => order.disputes.filter(isPart).map((dispute) => write.dispute(order, dispute))),
      subscription: () =>
        subscriptions.filter((each) => each.id === id).map((each) => write.subscription(each, part as 'start' | 'end')),
      mail: () => mails.filter(({ key }) => key === id).map((mail) => write.mail(mail)),
      action: () => actions.filter((action) => action.id === Number(id)).map((action) => write.action(action)),
      event: () => events.filter(({ eventId }) => eventId === id).map((event) => write.event(event)),
    };
    return writers[kind]();
  };
  const last = found.length > PAGE_SIZE && positions.at(-1);
  return { entries: positions.flatMap(entriesAt), older: last ? `${Date.parse(last.at)}.${last.key}` : null };
}

function positionOf(before: string | undefined): [at: Date | null, key: string | null] {
  if (before === undefined) return [null, null];
  const [, ms, key] = /^(\d{1,14})\.(.+)$/.exec(before) ?? [];
  if (!key) throw invalidInput('before', "must be a timeline's older");
  return [new Date(Number(ms)), key];
}
