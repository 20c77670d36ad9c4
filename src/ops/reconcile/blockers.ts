import { DUE_SINCE, UNFINISHED } from '../../ledger/backlog.js';
import { envelopeOf } from '../../ledger/envelope.js';
import type { Envelope } from '../../ledger/routing.js';
import type { Sql } from '../../platform/database/database.js';
import { ORDER_METADATA_KEY } from '../../platform/stripe/fields.js';
import type { Blocker } from './conclusion.js';
import type { Snapshot } from './drift.js';

interface Sale {
  snapshot: Snapshot;
  saleIds: string[];
}

export function idsInEvent({ objectId, paymentId, chargeId, subscriptionId, metadata }: Envelope): string[] {
  return [objectId, paymentId, chargeId, subscriptionId, metadata[ORDER_METADATA_KEY]].filter((id) => id != null);
}

/** The events that an operator ended before they gave access, by each id that leads to their sale. */
export async function terminatedById(db: Sql): Promise<Map<string, Blocker>> {
  const byId = new Map<string, Blocker>();
  for (const { eventId, entitled, payload, subjectId, subscriptionId, orderId } of await terminatedEvents(db)) {
    const envelope = envelopeOf(payload);
    for (const id of entitled ? [] : [subjectId, subscriptionId, orderId, ...(envelope ? idsInEvent(envelope) : [])]) {
      if (id) byId.set(id, { eventId, state: 'terminated', lastError: null });
    }
  }
  return byId;
}

/** Gives a way to find the event that a sale must be left to, if it has one. */
export async function findBlockers(
  db: Sql,
  stuckMs: number,
  sales: Sale[],
): Promise<(sale: Sale) => Blocker | undefined> {
  const terminated = await terminatedById(db);
  const ids = sales.flatMap((sale) => sale.saleIds);
  const unfinished = await unfinishedAbout(db, ids, stuckMs);
  return ({ snapshot, saleIds }) =>
    [...saleIds, snapshot.subscriptionId, snapshot.orderId].map((id) => terminated.get(id ?? '')).find(Boolean) ??
    unfinished.find((event) => saleIds.some((id) => event.ids.includes(id)));
}

/** Unfinished events about any of these ids that have yet to give access, the stuck ones first. */
function unfinishedAbout(sql: Sql, ids: string[], stuckMs: number): Promise<(Blocker & { ids: (string | null)[] })[]> {
  return sql.query(
    `select event_id, last_error, array[subject_id, subscription_id, group_key] as ids,
       case when last_error is not null or source = 'reconcile' or ${DUE_SINCE} < now() - $2 * interval '1 ms'
         then 'stuck' else 'under_way' end as state
     from paidonce.stripe_events
     where ${UNFINISHED} and entitled_at is null and array[subject_id, subscription_id, group_key] && $1
     order by state, last_error, received_at`,
    [ids, stuckMs],
  );
}

interface Terminated {
  eventId: string;
  eventType: string;
  accountId: string | null;
  orderId: string | null;
  subjectId: string | null;
  subscriptionId: string | null;
  /** Kept only where it was ended before it gave access. */
  payload: object | null;
  entitled: boolean;
}

export function terminatedEvents(sql: Sql): Promise<Terminated[]> {
  return sql.query<Terminated>(
    `select event_id, event_type, account_id, order_id, subject_id, subscription_id, entitled_at is not null as entitled,
       case when entitled_at is null then payload end as payload
     from paidonce.stripe_events where status = 'terminated'`,
  );
}
