import type { IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { formatMoney } from '../../platform/values/money.js';
import type { Grant } from '../access/grants.js';
import { type Match, unknownLines, whyUnmatched } from '../sales/catalog.js';
import { isFullyRefunded, type OrderRecord } from '../sales/order.js';
import { holdsMoneyBack, type PaymentState } from '../sales/purchase.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import { isRunning } from '../subscriptions/subscription-state.js';

// A workflow's result: what was paid, what was given until when, and if nothing, why. It stands in workflow history,
// so it holds amounts, ids and the catalog's names, and nothing that a buyer typed.

/** Keeps a result within a line or two of the Temporal UI. */
const MAX_FEATURES_NAMED = 5;

const NOT_PAID: Record<Exclude<PaymentState, 'collected'>, string> = {
  awaiting: 'is not paid yet',
  requires_action: 'waits for the buyer to confirm it',
  processing: 'waits for the bank',
  authorised: 'is authorised and not captured',
  failed: 'was declined',
  canceled: 'was cancelled or has expired',
};

/** What a sale's part of the result says, beside the access that it gives. */
export interface SaleWords {
  /** Such as "paid $20.00". */
  state: string;
  /** Said where it gives no access and never did. */
  ifNothing: string | null;
  /** What it lacks, though it gives the rest. */
  shortfall: string | null;
}

export function wordsOfOrder(order: OrderRecord): SaleWords {
  const state = moneyPhrase(order);
  // The subscription's own words tell of the plan.
  if (order.subscriptionId) return { state: `invoice ${state}`, ifNothing: null, shortfall: null };
  const unowned = order.status === 'paid' && !order.accountId ? 'it names no account, customer or address' : null;
  return { state, ...whatIsLacking(order, unowned) };
}

export function wordsOfSubscription(subscription: SubscriptionRecord): SaleWords {
  const { status, accountId, accessUntil } = subscription;
  const isUnpaid = status === 'incomplete' || (isRunning(status) && !accessUntil);
  const why = isUnpaid ? 'no payment covers the present period' : accountId ? null : 'it names no account';
  return { state: `subscription ${status}`, ...whatIsLacking(subscription, why) };
}

function moneyPhrase(order: OrderRecord): string {
  const { paymentState, collected, amountRefunded, failure } = order;
  const money = (amount: number): string => formatMoney(amount, order.currency);
  if (paymentState !== 'collected') {
    const state = order.status === 'failed' ? 'failed' : paymentState;
    const code = state === 'failed' && failure ? ` (${failure.declineCode ?? failure.code})` : '';
    return `payment of ${money(order.amount)} ${NOT_PAID[state]}${code}`;
  }
  const refunded = isFullyRefunded(order)
    ? 'refunded in full'
    : amountRefunded > 0 && `refunded ${money(amountRefunded)}`;
  const chargedBack = order.disputes.some(holdsMoneyBack) && 'charged back';
  return [`paid ${money(collected)}`, refunded, chargedBack].filter(Boolean).join(', ');
}

function whatIsLacking({ unmatched, lines }: Match, otherCause: string | null): Omit<SaleWords, 'state'> {
  const unknown = !unmatched && unknownLines(lines);
  const why = unmatched ? whyUnmatched(unmatched, lines) : otherCause;
  return {
    ifNothing: why ? `nothing granted: ${why}` : 'nothing granted',
    shortfall: unknown ? `nothing for ${unknown}: the catalog lacks it` : null,
  };
}

export type StandingGrant = Pick<Grant, 'feature' | 'quantity' | 'expiresAt'> & { revoked?: boolean };

/** Such as "granted pro + seats × 5 until 2027-02-01T09:30Z". None where the sale has no grants. */
export function accessPhrases(grants: StandingGrant[], now: IsoTime): string[] {
  const frameOf = ({ revoked, expiresAt }: StandingGrant): string => {
    if (revoked) return '% stays revoked by hand';
    if (!expiresAt) return 'granted %';
    const time = `${expiresAt.slice(0, 'YYYY-MM-DDTHH:MM'.length)}Z`;
    return expiresAt > now ? `granted % until ${time}` : `access to % ended ${time}`;
  };
  return distinct(grants.map(frameOf)).map((frame) =>
    frame.replace('%', () => featureList(grants.filter((grant) => frameOf(grant) === frame))),
  );
}

function featureList(grants: StandingGrant[]): string {
  const totals = new Map<string, number>();
  for (const { feature, quantity } of grants) totals.set(feature, (totals.get(feature) ?? 0) + quantity);
  const names = [...totals].map(([feature, quantity]) => (quantity === 1 ? feature : `${feature} × ${quantity}`));
  return names.slice(0, MAX_FEATURES_NAMED).join(' + ') + (names.length > MAX_FEATURES_NAMED ? ' and more' : '');
}
