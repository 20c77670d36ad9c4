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

/** It opens with a payment that gave nothing. Otherwise it says what the buyer has, or why they have nothing. */
export function answerOf(facts: AccountFacts): Answer {
  const { entitlements, credits, problems } = facts;
  const amounts = (sign: number): string[] =>
    credits
      .filter(({ balance }) => Math.sign(balance) === sign)
      .map(({ credit, balance }) => `${numberText(sign * balance)} ${credit}`);
  const held = [
    ...entitlements.map((each) => featureText(isRenewing(each, facts) ? { ...each, expiresAt: null } : each)),
    ...amounts(1),
  ];
  const has = held.length > 0 ? `They have ${listText(held)}` : null;
  const unserved = paidForNothing(facts);
  if (unserved) return { text: has ? `${unserved} ${has} all the same.` : unserved, tone: 'bad' };
  const owed = amounts(-1);
  const { text, tone } = has ? withAccess(has, facts) : withoutAccess(facts, owed.length > 0);
  const debt = owed.length > 0 && `They owe ${listText(owed)}, which they had spent before a payment was taken back.`;
  const [worst] = problems.filter((problem) => problem.urgency !== 'quiet');
  const trouble = worst && `Needs attention: ${worst.title.replace(/^./, (first) => first.toLowerCase())}.`;
  return {
    text: [debt, text, trouble].filter(Boolean).join(' '),
    tone: worst?.urgency === 'page' ? 'bad' : debt || trouble ? 'waiting' : tone,
  };
}

/** Its end is then only that of the grace after the next renewal, which would confuse beside the date of that. */
function isRenewing({ expiresAt }: Entitlement, { subscriptions }: AccountFacts): boolean {
  return subscriptions.some(
    ({ status, cancelAt, accessUntil }) =>
      (status === 'active' || status === 'trialing') && !cancelAt && accessUntil === expiresAt,
  );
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

function withoutAccess(facts: AccountFacts, owes: boolean): Answer {
  const { credits, movedTo } = facts;
  const why = whyNoAccess(facts);
  const none = `They have no access${credits.length > 0 ? ' and no credits' : ''}.`;
  if (why) return { ...why, text: owes ? `${why.text}.` : `${none} ${why.text}.` };
  if (movedTo) return { text: `Everything that this account had was moved to ${movedTo}.`, tone: 'plain' };
  return { text: 'This account has bought nothing, and has no access.', tone: 'plain' };
}

function whyNoAccess({ grants, orders: [order], subscriptions: [subscription], now }: AccountFacts): Answer | null {
  const revoked = distinct(grants.map((grant) => (stateOfGrant(grant, now) === 'revoked' ? grant.feature : null)));
  if (revoked.length > 0) return { text: `An operator revoked ${listText(revoked)}`, tone: 'plain' };
  const isOrderLatest =
    order &&
    !order.subscriptionId &&
    (order.paidAt ?? order.createdAt) >= (subscription?.endedAt ?? subscription?.startedAt ?? '');
  if (subscription && !isOrderLatest) {
    const chargedBack = order?.status === 'disputed' ? `${fateOfOrder(order)}. ` : '';
    return {
      text: `${chargedBack}Their subscription ${subscriptionText(subscription)}`,
      tone: subscription.endedAt ? 'plain' : 'waiting',
    };
  }
  const ended = grants.find(({ sourceId }) => !order || sourceId === order.id)?.expiresAt;
  const ranOut = ended && `ran out on ${dayText(ended)}`;
  if (!order) return ranOut ? { text: `What was granted by hand ${ranOut}`, tone: 'plain' } : null;
  const isUnderWay = order.status === 'pending' || order.status === 'requires_action';
  return {
    text: `${fateOfOrder(order)}${ranOut ? `, and that ${ranOut}` : ''}`,
    tone: isUnderWay ? 'waiting' : 'plain',
  };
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
