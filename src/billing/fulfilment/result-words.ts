import type { IsoTime } from '../../platform/public-types.js';
import { distinct, sumOf } from '../../platform/values/lists.js';
import { formatMoney } from '../../platform/values/money.js';
import { timeOrNull } from '../../platform/values/time.js';
import type { Grant } from '../access/grants.js';
import { creditsIn } from '../credits/credit-terms.js';
import { amountAfterCuts } from '../credits/lot.js';
import type { Refreshed } from '../credits/refresh.js';
import { sourceOfLot } from '../credits/statement.js';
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
  /** The credits that a paid order names. */
  credits: string[];
  isInvoice?: true;
}

export function wordsOfOrder(order: OrderRecord): SaleWords {
  const state = moneyPhrase(order);
  const credits = order.paidAt && order.accountId && !order.unmatched ? creditsIn(order.lines) : [];
  // The subscription's own words tell of the plan.
  if (order.subscriptionId)
    return { state: `invoice ${state}`, credits, isInvoice: true, ifNothing: null, shortfall: null };
  const unowned = order.status === 'paid' && !order.accountId ? 'it names no account, customer or address' : null;
  return { state, credits, ...whatIsLacking(order, unowned, credits) };
}

export function wordsOfSubscription(subscription: SubscriptionRecord): SaleWords {
  const { status, accountId, accessUntil } = subscription;
  const isUnpaid = status === 'incomplete' || (isRunning(status) && !accessUntil);
  const why = isUnpaid ? 'no payment covers the present period' : accountId ? null : 'it names no account';
  return {
    state: `subscription ${status}`,
    credits: [],
    ...whatIsLacking(subscription, why, creditsIn(subscription.lines)),
  };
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

function whatIsLacking(
  { unmatched, lines }: Match,
  otherCause: string | null,
  credits: string[],
): Pick<SaleWords, 'ifNothing' | 'shortfall'> {
  const unknown = !unmatched && unknownLines(lines);
  const why = unmatched ? whyUnmatched(unmatched, lines) : otherCause;
  return {
    ifNothing: why ? `nothing granted: ${why}` : credits.length > 0 ? null : 'nothing granted',
    shortfall: unknown ? `nothing for ${unknown}: the catalog lacks it` : null,
  };
}

export type StandingGrant = Pick<Grant, 'feature' | 'quantity' | 'expiresAt'> & { revoked?: boolean };

/** Such as "granted pro + seats × 5 until 2027-02-01T09:30Z". None where the sale has no grants. */
export function accessPhrases(grants: StandingGrant[], now: IsoTime): string[] {
  const frameOf = ({ revoked, expiresAt }: StandingGrant): string => {
    if (revoked) return '% stays revoked by hand';
    if (!expiresAt) return 'granted %';
    return `${expiresAt > now ? 'granted % until' : 'access to % ended'} ${minuteOf(expiresAt)}`;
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

/** What an order's lots now give, what was taken back, and the balance that the account is left with. */
export function creditPhrases(orderId: string, { credits, isInvoice }: SaleWords, balances: Refreshed[]): string[] {
  return balances
    .filter(({ facts }) => credits.includes(facts.credit))
    .flatMap(({ facts: { credit, now }, standing }) => {
      const own = standing.lots.filter((lot) => sourceOfLot(lot).orderId === orderId);
      const running = own.filter((lot) => lot.startsAt <= now && (lot.endsAt ?? Number.POSITIVE_INFINITY) > now);
      const given = sumOf(running.map((lot) => ({ amount: amountAfterCuts(lot) })));
      const end = timeOrNull(running[0]?.endsAt);
      const taken = -sumOf(
        standing.changes.filter(({ kind, lot }) => own.includes(lot) && (kind === 'refund' || kind === 'chargeback')),
      );
      return [
        ...(given > 0 ? [`granted ${given} ${credit}${end ? ` until ${minuteOf(end)}` : ''}`] : []),
        ...(own.length === 0 && !isInvoice ? [`no ${credit}: it was paid before creditsFrom`] : []),
        ...(taken > 0 ? [`${taken} ${credit} taken back`] : []),
        `balance ${standing.balance} ${credit}`,
      ];
    });
}

function minuteOf(time: IsoTime): string {
  return `${time.slice(0, 'YYYY-MM-DDTHH:MM'.length)}Z`;
}
