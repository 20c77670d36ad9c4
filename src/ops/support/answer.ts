import { isFullyRefunded } from '../../billing/sales/order.js';
import type { Entitlement, IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { formatMoney } from '../../platform/values/money.js';
import type { CreditView } from './credit-view.js';
import type { FoundGrant, FoundOrder, FoundSubscription } from './history-queries.js';
import {
  dayText,
  featureText,
  listText,
  numberText,
  purchaseText,
  subscriptionText,
  unmatchedText,
} from './phrases.js';
import type { InboxItem } from './problems.js';
import { type Tone, unpaidText } from './timeline-entries.js';

/** Where an account stands, as support would tell a colleague. */
export interface Answer {
  text: string;
  tone: Tone;
}

export interface AccountFacts {
  entitlements: Entitlement[];
  /** The latest few of each feature. */
  grants: FoundGrant[];
  /** The latest few, newest first. */
  orders: FoundOrder[];
  subscriptions: FoundSubscription[];
  credits: CreditView[];
  problems: InboxItem[];
  /** The account that it was last merged into. */
  movedTo: string | null;
  now: IsoTime;
}

/** It leads with a payment that gave nothing. Otherwise it says what the buyer has, or why they have nothing. */
export function answerOf(facts: AccountFacts): Answer {
  const { entitlements, credits, problems } = facts;
  const amounts = (sign: number): string[] =>
    credits
      .filter(({ balance }) => Math.sign(balance) === sign)
      .map(({ credit, balance }) => `${numberText(sign * balance)} ${credit}`);
  const held = [...entitlements.map(featureText), ...amounts(1)];
  const has = held.length > 0 ? `They have ${listText(held)}` : null;
  const unserved = paidForNothing(facts);
  if (unserved) return { text: has ? `${unserved} ${has} all the same.` : unserved, tone: 'bad' };
  const { text, tone } = withDebt(has ? withAccess(has, facts) : withoutAccess(facts), amounts(-1));
  const [worst] = problems.filter((problem) => problem.urgency !== 'quiet');
  if (!worst) return { text, tone };
  return {
    text: `${text} Needs attention: ${worst.title.replace(/^./, (first) => first.toLowerCase())}.`,
    tone: 'bad',
  };
}

function withDebt(answer: Answer, owed: string[]): Answer {
  if (owed.length === 0) return answer;
  return {
    text: `${answer.text} They owe ${listText(owed)}, which they had spent before the payment was taken back.`,
    tone: 'waiting',
  };
}

function paidForNothing({ orders, problems }: AccountFacts): string | null {
  const order = orders.find(({ id, unmatched }) => unmatched && problems.some(({ orderId }) => orderId === id));
  if (order?.unmatched) return `${paidText(order)} and got nothing, because ${unmatchedText(order.unmatched)}.`;
  const isStuck = problems.some(({ kind, urgency }) => kind === 'stuck_event' && urgency === 'page');
  return isStuck
    ? 'Stripe has told us of a purchase of theirs, but handling it is stuck, so it has given nothing yet.'
    : null;
}

function withAccess(has: string, { subscriptions, grants, orders, credits, now }: AccountFacts): Answer {
  const running = subscriptions.find(({ endedAt }) => !endedAt);
  if (running) {
    const isOverdue = running.status === 'past_due' || running.status === 'unpaid';
    return {
      text: `${has}, and their subscription ${subscriptionText(running)}.`,
      tone: isOverdue ? 'waiting' : 'good',
    };
  }
  const sources = [
    ...grants.filter((grant) => stateOfGrant(grant, now) === 'active').map((grant) => grant.sourceId),
    ...credits.flatMap(({ lots }) => lots.map(({ orderId, key, kind }) => orderId ?? key ?? kind)),
  ];
  const [latest] = orders;
  // The ticket is most likely about the latest order, so that is told even where it gave nothing.
  if (latest && (latest.status !== 'paid' || sources.includes(latest.id))) {
    return { text: `${has}. ${fateOfOrder(latest)}.`, tone: latest.paidAt ? 'good' : 'waiting' };
  }
  return { text: `${has}${sources.every((id) => id.startsWith('manual:')) ? ', granted by hand' : ''}.`, tone: 'good' };
}

function withoutAccess({
  grants,
  credits,
  orders: [order],
  subscriptions: [subscription],
  movedTo,
  now,
}: AccountFacts): Answer {
  const none = (why: string, tone: Tone = 'plain'): Answer => ({
    text: `They have no access${credits.length > 0 ? ' and no credits' : ''}. ${why}.`,
    tone,
  });
  const revoked = grants.filter((grant) => stateOfGrant(grant, now) === 'revoked');
  if (revoked.length > 0)
    return none(`An operator revoked ${listText(distinct(revoked.map((grant) => grant.feature)))}`);
  if (
    subscription &&
    (!order || order.subscriptionId || (subscription.endedAt ?? now) > (order.paidAt ?? order.createdAt))
  ) {
    const chargedBack = order?.subscriptionId && order.status === 'disputed' ? `${fateOfOrder(order)}. ` : '';
    return none(
      `${chargedBack}Their subscription ${subscriptionText(subscription)}`,
      subscription.endedAt ? 'plain' : 'waiting',
    );
  }
  const ended = grants.find(({ sourceId }) => !order || sourceId === order.id)?.expiresAt;
  if (order) {
    const isUnderWay = order.status === 'pending' || order.status === 'requires_action';
    return none(
      `${fateOfOrder(order)}${ended ? `, and that ran out on ${dayText(ended)}` : ''}`,
      isUnderWay ? 'waiting' : 'plain',
    );
  }
  if (ended) return none(`What was granted by hand ran out on ${dayText(ended)}`);
  if (movedTo) return { text: `Everything that this account had was moved to ${movedTo}.`, tone: 'plain' };
  return { text: 'This account has bought nothing, and has no access.', tone: 'plain' };
}

function fateOfOrder(order: FoundOrder): string {
  const { status, unmatched, amountRefunded, currency } = order;
  if (!order.paidAt) return `Their payment of ${purchaseText(order, order.amount)} ${unpaidText(order)}`;
  if (isFullyRefunded(order)) return `${paidText(order)}, and that was refunded in full`;
  if (unmatched) return `${paidText(order)}, which gave nothing because ${unmatchedText(unmatched)}`;
  if (status === 'disputed') return `${paidText(order)}, and their bank has taken that back in a dispute`;
  return `${paidText(order)}${amountRefunded > 0 ? `, of which ${formatMoney(amountRefunded, currency)} was refunded` : ''}`;
}

function paidText(order: FoundOrder): string {
  return `They paid ${purchaseText(order, order.collected)} on ${dayText(order.paidAt ?? order.createdAt)}`;
}

export type GrantState = 'active' | 'coming' | 'ended' | 'revoked';

export function stateOfGrant({ revoked, startsAt, expiresAt }: FoundGrant, now: IsoTime): GrantState {
  if (expiresAt && expiresAt <= now) return 'ended';
  if (revoked) return 'revoked';
  return startsAt && startsAt > now ? 'coming' : 'active';
}
