import { DUE_SINCE, UNFINISHED } from '../../ledger/backlog.js';
import type { Finding, FindingKind } from '../../ledger/findings/finding.js';
import { PAYMENT_EVENT_TYPES } from '../../ledger/routing.js';
import type { IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import type { ViewParts } from './account-view.js';
import { eventsWithIds, type ListedEvent } from './event-list.js';
import { findingsWithIds, type ListedFinding } from './findings.js';
import { effectsOf, type FoundEffect } from './history-queries.js';
import { Links } from './links.js';
import { type Advice, FINDING_ADVICE, type Remedy, STUCK_ADVICE, UNKNOWN_FINDING } from './remedies.js';

const PAGE_SIZE = 50;
/** A healthy event is through in seconds, or waits a few for another to do its work. */
const STUCK_AFTER = `interval '2 minutes'`;

/** An open finding or a stuck event. */
export interface InboxItem extends Advice {
  kind: FindingKind | 'stuck_event';
  /** `page`: a buyer has paid and has nothing. `quiet`: from before `fulfilFrom`, or not this shop's money. */
  urgency: Finding['urgency'];
  /** The facts, or the cause of the last failure. */
  detail: string;
  since: IsoTime;
  accountId: string | null;
  orderId: string | null;
  subscriptionId: string | null;
  findingId: number | null;
  /** What to retry. */
  retryId: string | null;
  amount: number | null;
  currency: string | null;
  stripeUrl: string | null;
  workflowUrl: string | null;
}

export interface Inbox {
  problems: InboxItem[];
  /** On all pages. */
  total: number;
  page: number;
  pages: number;
}

export function inbox(parts: ViewParts, page: number): Promise<Inbox> {
  return listProblems(parts, { findings: 'true', events: 'true' }, [], page);
}

export function problemsOfAccount(parts: ViewParts, accountId: string): Promise<Inbox> {
  return listProblems(parts, { findings: 'account_id = $4', events: 'account_id = $4' }, [accountId]);
}

export function problemsAmong(parts: ViewParts, findingIds: number[], eventIds: string[]): Promise<Inbox> {
  return listProblems(parts, { findings: 'id = any ($4)', events: 'event_id = any ($5)' }, [findingIds, eventIds]);
}

/** The most urgent first, and among those, whoever has waited longest. */
async function listProblems(
  { db, settings }: ViewParts,
  where: { findings: string; events: string },
  values: unknown[],
  page = 1,
): Promise<Inbox> {
  const rows = await db.query<{
    findingId: number | null;
    eventId: string | null;
    urgency: InboxItem['urgency'];
    total: number;
  }>(
    `select finding_id, event_id, urgency, count(*) over () as total from (
       select id as finding_id, null as event_id, urgency, opened_at as since
       from paidonce.findings where closed_at is null and ${where.findings}
       union all
       select null, event_id, case when urgent and event_type = any ($3) and entitled_at is null and status <> 'terminated'
         then 'page' else 'alert' end, received_at
       from paidonce.stripe_events e
       where ${where.events} and (${UNFINISHED} or status = 'terminated') and case when status = 'terminated'
         then not exists (
           select from paidonce.findings
           where kind = 'event_terminated' and subject = e.event_id and (closed_at is null or resolution is not null))
         -- One that waits for a stuck event is looked at again and again, and is no second problem.
         when status = 'waiting' then run_at < now() - ${STUCK_AFTER}
         else last_error is not null or ${DUE_SINCE} < now() - ${STUCK_AFTER} end) problems
     order by array_position(array['page', 'alert', 'quiet'], urgency), since, finding_id, event_id limit $1 offset $2`,
    [PAGE_SIZE, (page - 1) * PAGE_SIZE, PAYMENT_EVENT_TYPES, ...values],
  );
  const eventIds = distinct(rows.map((row) => row.eventId));
  const [findings, events, effects] = await Promise.all([
    findingsWithIds(
      db,
      rows.flatMap((row) => row.findingId ?? []),
    ),
    eventsWithIds(db, eventIds),
    effectsOf(db, [], eventIds),
  ]);
  const links = new Links(settings);
  const problems = rows.flatMap(({ findingId, eventId, urgency }) => {
    const finding = findings.find(({ id }) => id === findingId);
    const event = events.find((each) => each.eventId === eventId);
    if (finding) return withPossibleActions(problemOfFinding(finding, links));
    const owed = effects.filter((effect) => effect.eventId === eventId);
    return event ? withPossibleActions({ ...problemOfEvent(event, owed, links), urgency }) : [];
  });
  const total = rows[0]?.total ?? 0;
  return { problems, total, page, pages: Math.ceil(total / PAGE_SIZE) };
}

function problemOfFinding(finding: ListedFinding, links: Links): InboxItem {
  const { id, kind, urgency, detail, openedAt, accountId, orderId, stripeIds, amount, currency } = finding;
  const { actions, ...advice } = FINDING_ADVICE[kind] ?? UNKNOWN_FINDING;
  const eventId = kind === 'event_terminated' ? finding.subject : stripeIds.find((each) => each.startsWith('evt_'));
  const objectId = stripeIds.find((each) => each !== eventId) ?? null;
  // Stripe's events of a saved card belong to its Session, and not to the order that waits for it.
  const saleId = kind === 'card_not_charged' ? objectId : (orderId ?? objectId);
  return {
    ...{ ...advice, kind, urgency, detail, accountId, orderId, amount, currency },
    actions: [...actions, 'resolve'],
    since: openedAt,
    subscriptionId: stripeIds.find((each) => each.startsWith('sub_')) ?? null,
    findingId: id,
    retryId: eventId ?? saleId,
    stripeUrl: links.inStripe(objectId),
    workflowUrl: eventId ? links.workflow({ workflowId: eventId, startedAt: openedAt }) : null,
  };
}

function problemOfEvent(event: ListedEvent, owed: FoundEffect[], links: Links): Omit<InboxItem, 'urgency'> {
  const { eventId, eventType, accountId, orderId, subscriptionId, lastError } = event;
  return {
    ...{ ...adviceOnEvent(event, owed), accountId, orderId, subscriptionId },
    ...{ kind: 'stuck_event', findingId: null, amount: null, currency: null },
    detail: `${eventId} (${eventType})${lastError ? `: ${lastError}` : ' has not finished.'}`,
    since: event.receivedAt,
    retryId: eventId,
    stripeUrl: links.inStripe(event.objectId, event),
    workflowUrl: links.workflow(event),
  };
}

function adviceOnEvent({ status, lastError }: ListedEvent, owed: FoundEffect[]): Advice {
  if (status === 'terminated') return STUCK_ADVICE.terminated;
  if (!lastError) return STUCK_ADVICE.untaken;
  if (owed.length === 0) return STUCK_ADVICE.access;
  const mail = owed.find((effect) => effect.kind === 'mail');
  if (!mail) return STUCK_ADVICE.hook;
  return mail.name === 'receipt' ? STUCK_ADVICE.mail : { ...STUCK_ADVICE.mail, actions: ['retry'] };
}

/** Leaves out the actions that would have nothing to act on. */
function withPossibleActions(problem: InboxItem): InboxItem {
  return { ...problem, actions: problem.actions.filter((action) => subjectOf(problem, action)) };
}

/** The id of what a remedy for this problem would act on. */
export function subjectOf(problem: InboxItem, remedy: Remedy): string | number | null {
  const { retryId, orderId, accountId, subscriptionId, findingId } = problem;
  return {
    retry: retryId,
    resendReceipt: orderId,
    grant: accountId,
    refund: orderId,
    cancel: subscriptionId,
    resolve: findingId,
  }[remedy];
}
