import { setTimeout as sleep } from 'node:timers/promises';
import { type NewEvent, recordEvents } from '../../ledger/events.js';
import { objectOfPayload } from '../../ledger/payloads.js';
import { markForRetry } from '../../ledger/queue.js';
import type { SubjectKind } from '../../ledger/routing.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Database, Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import { distinct } from '../../platform/values/lists.js';
import { type EventFilter, eventsWithIds, isOutstanding, type ListedEvent, retryableEventIds } from './event-list.js';
import { type FetchParts, fetchFromStripe } from './fetch-missing.js';
import { findPurchases } from './history.js';
import { recordActions, type Signature } from './manual-actions.js';

/** Each costs a read of Stripe, so this many already take a quarter of an hour at the default rate. */
const MAX_RETRIES = 20_000;
/** More than one order or subscription has. */
const MAX_SALES_OF_AN_ID = 1_000;
const POLL_MS = 100;
const MOVING_MONEY: (SubjectKind | null)[] = ['attempt', 'write', 'setup'];

/** What a retry would do. Making it changes nothing. */
export interface RetryPlan {
  eventIds: string[];
  /** Those among them that the ledger lacks, fetched from Stripe. */
  fetched: NewEvent[];
}

/** Ids of events, orders or Stripe objects. One that is unknown, here and at Stripe, fails the whole plan. */
export async function planRetryOfIds(
  db: Sql,
  parts: FetchParts,
  ids: string[],
  stripeAccount: string | null,
): Promise<RetryPlan> {
  const plan: RetryPlan = { eventIds: [], fetched: [] };
  for (const id of distinct(ids.map((typed) => typed.trim()))) {
    const known = await eventsToRetry(db, id);
    const fetched = known.length > 0 ? [] : [await fetchFromStripe(parts, id, stripeAccount)];
    if (fetched[0]?.entry.pace === 'never') throw ignored(id, fetched[0].entry.eventType);
    plan.eventIds.push(...known, ...fetched.map((event) => event.entry.eventId));
    plan.fetched.push(...fetched);
  }
  return { ...plan, eventIds: distinct(plan.eventIds) };
}

export async function planRetryOfMany(sql: Sql, filter: EventFilter & { unmatched?: boolean }): Promise<RetryPlan> {
  const eventIds = await retryableEventIds(sql, filter, MAX_RETRIES + 1);
  if (eventIds.length <= MAX_RETRIES) return { eventIds, fetched: [] };
  throw new PaidonceError('invalid_input', `Over ${MAX_RETRIES} events match. Narrow them with --since and --until.`);
}

/** Commits the retry. A worker's sweep starts the workflows, so it holds while Temporal or every worker is down. */
export async function retry(
  db: Database,
  timing: Timing,
  { eventIds, fetched }: RetryPlan,
  signature: Signature,
): Promise<void> {
  await db.transaction(async (sql) => {
    if (fetched.length > 0) await recordEvents(sql, fetched, timing);
    const marked = await markForRetry(sql, eventIds);
    await recordActions(
      sql,
      marked.map(({ eventId, accountId }) => ({ action: 'retry', target: eventId, accountId, ...signature })),
    );
  });
}

/** Whether the plan may take or return money. A Checkout may, unless it is known not to be one that saves a card. */
export async function mayMoveMoney(sql: Sql, { eventIds, fetched }: RetryPlan): Promise<boolean> {
  const stored = await sql.query<{ subjectKind: SubjectKind | null; payload: string | null }>(
    `select subject_kind, payload::text from paidonce.stripe_events e where event_id = any ($1)
       and not exists (select from paidonce.orders where session_id = e.subject_id and paid_at is not null)
       and not exists (select from paidonce.subscriptions where session_id = e.subject_id)`,
    [eventIds],
  );
  return [...stored, ...fetched.map(({ entry, payload }) => ({ subjectKind: entry.subjectKind, payload }))].some(
    ({ subjectKind, payload }) =>
      subjectKind === 'session' ? maySaveCard(payload) : MOVING_MONEY.includes(subjectKind),
  );
}

function maySaveCard(payload: string | null): boolean {
  const { mode } = objectOfPayload(payload);
  return mode !== 'payment' && mode !== 'subscription';
}

/** The events once each has finished or failed, or else as they stand when the time is up. */
export async function awaitEvents(sql: Sql, eventIds: string[], waitMs: number): Promise<ListedEvent[]> {
  const deadline = Date.now() + waitMs;
  for (;;) {
    const events = await eventsWithIds(sql, eventIds);
    if (Date.now() >= deadline || events.every((event) => event.status !== 'pending' || event.lastError)) return events;
    await sleep(POLL_MS + events.length / 10);
  }
}

// For an order or object: its events that have not finished, or else the one that last worked out its access.
async function eventsToRetry(sql: Sql, id: string): Promise<string[]> {
  const [event] = await eventsWithIds(sql, [id]);
  if (event?.status === 'ignored') throw ignored(id, event.eventType);
  if (event) return [id];

  const { orders, subscriptions, events } = await findPurchases(sql, id, MAX_SALES_OF_AN_ID);
  const sales = subscriptions.some((each) => each.id === id)
    ? subscriptions
    : orders.length > 0
      ? orders
      : subscriptions;
  // A terminated charge must not start again because its buyer was named.
  const namesBuyer =
    id.includes('@') || id.startsWith('cus_') || [...sales, ...events].some((each) => each.accountId === id);
  if (namesBuyer && !sales.some((sale) => sale.id === id)) {
    throw new PaidonceError('invalid_input', 'That names a buyer. Give an event, order or payment, or use --account.');
  }
  const unfinished = events.filter(isOutstanding);
  return distinct(
    unfinished.length > 0 ? unfinished.map((each) => each.eventId) : sales.map((sale) => sale.entitledBy),
  );
}

function ignored(id: string, eventType: string): PaidonceError {
  return new PaidonceError(
    'invalid_input',
    `${id} is ignored: paidonce does not act on ${eventType}, or it is a test event under a live key. ` +
      'Retry the id of its payment, Session, invoice or subscription instead.',
  );
}
