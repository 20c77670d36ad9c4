import { distinct, sumOf } from '../../platform/values/lists.js';
import { toUnix } from '../../platform/values/time.js';
import { type CreditOrder, type CreditSubscription, chargedBackAt, refundsOf } from './credit-sales.js';
import { allowanceOf } from './credit-terms.js';
import { type Loss, type Lot, withdrawnAt } from './lot.js';
import { planLinesOf } from './paid-time.js';
import { slicesOf } from './slices.js';

const DAY_SECONDS = 86_400;

/** The lots that follow from an account's sales alone: packs, allowances and its trial. */
export function lotsOfSales(
  orders: CreditOrder[],
  subscriptions: CreditSubscription[],
  credit: string,
  creditsFrom: number,
): Lot[] {
  return [...Map.groupBy(orders, (order) => order.retiredAt)].flatMap(([retiredAt, ofOneMode]) => {
    // What was spent in test mode stays covered, from whenever live sales count.
    const from = retiredAt === null ? creditsFrom : 0;
    const invoices = Map.groupBy(ofOneMode, (order) => order.subscriptionId);
    invoices.delete(null);
    const lots = [
      ...ofOneMode.flatMap((order) => packsOf(order, credit)),
      ...trialOf(ofOneMode, subscriptions, credit),
      ...[...invoices.values()].flatMap((own) => allowancesOf(own, credit, from)),
    ];
    // An allowance has left out its own lines from before then.
    const counted = lots.filter((lot) => lot.kind === 'allowance' || lot.startsAt >= from);
    return counted.map((lot) => withdrawnAt(lot, retiredAt));
  });
}

function packsOf(order: CreditOrder, credit: string): Lot[] {
  return order.lines.flatMap((line): Lot | [] => {
    const sold = line.billedAs ? 0 : (allowanceOf(line.entry, credit)?.amount ?? 0) * line.quantity;
    if (sold === 0) return [];
    const refunds = refundsOf(order, sold);
    const at = chargedBackAt(order);
    const clawbacks: Loss[] = at ? [...refunds, { at, amount: sold - sumOf(refunds), why: 'chargeback' }] : refunds;
    const days = line.days ?? line.entry?.days;
    const endsAt = days ? order.paidAt + Math.ceil(days * DAY_SECONDS) : null;
    return {
      kind: 'pack',
      key: order.id,
      amount: sold - sumOf(clawbacks),
      startsAt: order.paidAt,
      endsAt,
      cuts: [],
      clawbacks,
    };
  });
}

/** An invoice under a chargeback counts as if it had never been paid. */
function allowancesOf(invoices: CreditOrder[], credit: string, creditsFrom: number): Lot[] {
  const slices = (orders: CreditOrder[]): Map<string, Lot> => slicesOf(planLinesOf(orders), credit, creditsFrom);
  const standing = slices(invoices.filter((order) => !chargedBackAt(order)));
  const at = distinct(invoices.map(chargedBackAt)).at(-1);
  for (const [id, asSold] of at ? slices(invoices) : []) {
    const lot = standing.get(id) ?? { ...asSold, amount: 0 };
    const amount = asSold.amount - lot.amount;
    if (at && amount > 0) standing.set(id, { ...lot, clawbacks: [{ at, amount, why: 'chargeback' }] });
  }
  return [...standing.values()];
}

/** The first trial that gives this credit. */
function trialOf(orders: CreditOrder[], subscriptions: CreditSubscription[], credit: string): Lot[] {
  const trials = orders.flatMap((order): Lot | [] => {
    const lines = order.lines.filter((line) => line.inTrial && allowanceOf(line.entry, credit)?.trial);
    const period = lines[0]?.period;
    if (!period) return [];
    const amount = sumOf(
      lines.map((line) => ({ amount: (allowanceOf(line.entry, credit)?.trial ?? 0) * line.quantity })),
    );
    const lot: Lot = { kind: 'trial', key: order.id, amount, startsAt: toUnix(period.start), endsAt: null, cuts: [] };
    const { trialStart, trialEnd, endedAt = null } = subscriptions.find(({ id }) => id === order.subscriptionId) ?? {};
    // The invoice keeps the end that the trial began with, and the subscription may have had another since.
    const latestEnd = trialEnd && trialStart && trialStart <= lot.startsAt ? trialEnd : toUnix(period.end);
    const paid = planLinesOf(orders.filter((each) => each.subscriptionId === order.subscriptionId));
    const endsAt = Math.min(latestEnd, paid.find(({ start }) => start >= lot.startsAt)?.start ?? latestEnd);
    return endsAt > lot.startsAt ? withdrawnAt({ ...lot, endsAt }, endedAt) : [];
  });
  return trials.sort((first, second) => first.startsAt - second.startsAt).slice(0, 1);
}
