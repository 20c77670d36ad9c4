import { labelOfLine } from '../billing/mails/order-rows.js';
import { isOutstanding, type ListedEvent } from '../ops/support/event-list.js';
import type { ListedFinding } from '../ops/support/findings.js';
import type { History, InStripe, LinkedEvent, LinkedHistory } from '../ops/support/history.js';
import type { FoundEffect, FoundGrant, FoundOrder, FoundSubscription } from '../ops/support/history-queries.js';
import type { ManualAction } from '../ops/support/manual-actions.js';
import { unmatchedText } from '../ops/support/phrases.js';
import type { Entitlement } from '../platform/public-types.js';
import { formatMoney } from '../platform/values/money.js';
import { type Cell, shortTime, table } from './print.js';

/** What is wrong comes first, then what the buyer has, then how that came about. */
export function historyLines(history: LinkedHistory): string[] {
  const { accounts, orders, subscriptions, events, effects, findings, actions } = history;
  const unlinked = events.some((event) => event.startedAt && !event.workflowUrl);
  return [
    ...section('Needs attention', attention(history)),
    ...accounts.flatMap((account) => accountLines(account, history.grants)),
    ...subscriptions.flatMap(subscriptionLines),
    ...orders.flatMap(orderLines),
    ...section('Mails and hooks', table(effects.map(effectRow))),
    ...section('Events', eventLines(events)),
    ...section('Closed findings', findingTable(findings.filter((finding) => finding.closedAt))),
    ...section('Done by hand', table(actions.map(actionRow))),
    ...(history.truncated ? ['', 'Older orders or events are left out. --limit shows more.'] : []),
    ...(unlinked ? ['', 'Set TEMPORAL_UI_URL for links into the Temporal UI.'] : []),
  ].slice(1);
}

/** What is wrong now, a line each. */
function attention({ events, findings }: LinkedHistory): string[] {
  return [
    ...events
      .filter(isOutstanding)
      .flatMap((event) => [
        `${event.eventId} is ${event.status}: ${stateOf(event)}`,
        ...(event.workflowUrl ? [`  ${event.workflowUrl}`] : []),
      ]),
    ...findings.filter((each) => !each.closedAt).map(({ id, kind, detail }) => `Finding #${id}, ${kind}: ${detail}`),
  ];
}

/** What became of an event, or why it has not finished. */
export function stateOf(event: ListedEvent): string {
  switch (event.status) {
    case 'done':
      return event.outcome ?? '';
    case 'covered':
      return `its work was done by ${event.coveredBy}`;
    case 'ignored':
      return '';
    case 'terminated':
      return 'an operator ended its workflow; only `paidonce events retry` starts it again';
    case 'waiting':
      return 'waits for another event to do its work, as a renewal does for an hour; if this lasts, run `paidonce doctor`';
    default:
      if (event.lastError) return event.lastError;
      if (event.startedAt && event.attempts > 0) return 'under way';
      return 'no worker has taken it yet; if this lasts, run `paidonce doctor`';
  }
}

export function accessText(entitlements: Entitlement[]): string {
  return entitlements.map(entitlementText).join(', ') || 'none';
}

export function findingTable(findings: ListedFinding[]): string[] {
  if (findings.length === 0) return [];
  return table([
    ['FINDING', 'OPENED', 'STATE', 'KIND', 'ACCOUNT', 'DETAIL'],
    ...findings.map(({ id, kind, urgency, openedAt, closedAt, resolution, accountId, detail }) => [
      `#${id}`,
      shortTime(openedAt),
      closedAt ? (resolution ? 'resolved' : 'repaired') : urgency,
      kind,
      accountId,
      resolution ? `${detail} Resolution: ${resolution}` : detail,
    ]),
  ]);
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', title, ...lines.map((line) => `  ${line}`)] : [];
}

/** Leaves out the labels that have no value. */
function fields(values: Record<string, Cell>): string[] {
  return table(Object.entries(values).filter(([, value]) => value));
}

function joined(parts: Cell[], separator = ', '): string {
  return parts.filter(Boolean).join(separator);
}

function entitlementText({ feature, quantity, expiresAt }: Entitlement): string {
  return joined([feature, quantity !== 1 && `× ${quantity}`, expiresAt && `until ${shortTime(expiresAt)}`], ' ');
}

function accountLines(
  { accountId, searchAs, entitlements, credits }: History['accounts'][number],
  grants: FoundGrant[],
): string[] {
  const own = grants.filter((grant) => grant.accountId === accountId);
  return section(
    `Account ${accountId}`,
    table([
      ['Access now', accessText(entitlements)],
      ...credits.map(({ credit, balance }) => ['Credits', `${balance} ${credit}`]),
      ...own.map((grant) => [
        'Grant',
        joined([
          entitlementText(grant),
          grant.startsAt && `starting ${shortTime(grant.startsAt)}`,
          `from ${grant.sourceId}`,
          grant.revoked && 'revoked by hand',
        ]),
      ]),
      ['UI search', `AccountId=${JSON.stringify(searchAs)}`],
    ]),
  );
}

function orderLines(order: InStripe<FoundOrder>): string[] {
  const { id, status, amount, items, failure, unmatched, refunds, disputes } = order;
  const money = (minor: number): string => formatMoney(minor, order.currency);
  const aftermath = (list: FoundOrder['refunds']): string =>
    joined(list.map((each) => `${each.id} ${money(each.amount)} ${each.status}`));
  const { sessionId, paymentId, chargeId, invoiceId, subscriptionId, customerId } = order;
  return section(
    `Order ${id}: ${status}, ${money(amount)}`,
    fields({
      Unmatched: unmatched && unmatchedText(unmatched),
      Failure: failure && joined([failure.code, failure.declineCode]),
      Paid: order.paidAt && shortTime(order.paidAt),
      Buyer: joined([order.name, order.email, order.accountId && `account ${order.accountId}`]),
      Items: joined(items.map(itemText)),
      Refunds: aftermath(refunds),
      Disputes: aftermath(disputes),
      Ids: joined(
        [sessionId, paymentId, chargeId, invoiceId, subscriptionId, customerId].filter((each) => each !== id),
      ),
      Stripe: order.stripeUrl,
    }),
  );
}

function itemText(item: FoundOrder['items'][number]): string {
  return joined([labelOfLine(item), item.priceId && `(${item.priceId})`], ' ');
}

function subscriptionLines(subscription: InStripe<FoundSubscription>): string[] {
  const { id, status, unmatched, currentPeriodEnd, cancelAt, accessUntil, endedAt, name, email } = subscription;
  return section(
    `Subscription ${id}: ${status}`,
    fields({
      Unmatched: unmatched && unmatchedText(unmatched),
      Plan: subscription.plan,
      Buyer: joined([name, email, subscription.customerId]),
      'Period ends': !endedAt && currentPeriodEnd && shortTime(currentPeriodEnd),
      Cancels: !endedAt && cancelAt && shortTime(cancelAt),
      Ended: endedAt && shortTime(endedAt),
      'Access until': accessUntil && shortTime(accessUntil),
      Stripe: subscription.stripeUrl,
    }),
  );
}

function effectRow({ kind, name, status, recipient, sourceId, note, createdAt, doneAt }: FoundEffect): Cell[] {
  const state = kind === 'mail' && status === 'done' ? 'sent' : status;
  return [shortTime(doneAt ?? createdAt), `${name} ${kind}`, state, recipient, sourceId, note];
}

function eventLines(events: LinkedEvent[]): string[] {
  const rows = table(
    events.map((event) => [
      shortTime(event.receivedAt),
      event.eventId,
      event.eventType,
      event.status,
      joined([stateOf(event), event.attempts > 1 && `(begun ${event.attempts} times)`], ' '),
    ]),
  );
  return rows.flatMap((row, index) => (events[index]?.workflowUrl ? [row, `  ${events[index].workflowUrl}`] : row));
}

function actionRow({ createdAt, actor, action, feature, target, details, expiresAt, reason }: ManualAction): Cell[] {
  const { amount, currency, credit, unanswered } = details ?? {};
  const size = amount && (currency ? formatMoney(amount, currency) : `${amount} ${credit}`);
  const what = [
    action,
    feature,
    size,
    target,
    expiresAt && `until ${shortTime(expiresAt)}`,
    unanswered && '(unanswered)',
  ];
  return [shortTime(createdAt), actor, joined(what, ' '), reason];
}

export function eventTable(events: ListedEvent[]): string[] {
  return table([
    ['RECEIVED', 'EVENT', 'TYPE', 'STATUS', 'ACCOUNT', 'RESULT OR CAUSE'],
    ...events.map((event) => [
      shortTime(event.receivedAt),
      event.eventId,
      event.eventType,
      event.status,
      event.accountId,
      stateOf(event),
    ]),
  ]);
}
