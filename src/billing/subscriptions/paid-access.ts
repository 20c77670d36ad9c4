import type { IsoTime, LineItem, OpenInvoice } from '../../platform/public-types.js';
import { addDays, earlier, later, latest } from '../../platform/values/time.js';
import { type BilledLine, withoutMatch } from '../sales/catalog.js';
import {
  arrearsOf,
  billsPeriod,
  hasFailed,
  type JudgedInvoice,
  standingOf,
  unpaidSinceLastPeriod,
} from './invoice-standing.js';
import { isCharge, linesOfItem, planInForce } from './plan-in-force.js';
import { type Problem, problemsOf } from './problems.js';
import { isRunning, type SubscriptionItem, type SubscriptionState } from './subscription-state.js';

/** Stripe retries a failed renewal over about a week. */
export const DEFAULT_GRACE_DAYS = 7;
/** The slowest bank debit, SEPA, can take 14 business days to succeed or fail. */
const DEBIT_UNDER_WAY_DAYS = 21;

export interface PaidAccess {
  /** The items that give access, each with its end. Stored, so that access ends on time if no further event comes. */
  items: (LineItem & { until: IsoTime; paidThrough: IsoTime | null })[];
  /** The invoices that the buyer is to be asked to pay. */
  failedInvoices: OpenInvoice[];
  problems: Problem[];
}

/** What a subscription gives, and where its money and its access disagree. It goes by Stripe's present state alone. */
export function paidAccess(state: SubscriptionState, graceDays: number, now: IsoTime): PaidAccess {
  const invoices = judgeInvoices(state, now);
  const plan = planInForce(state.items, invoices);
  const times = plan.map((item) => ({ item, ...paidTimeOf(item, state, invoices) }));
  const items = times.flatMap(({ item, paidThrough, nextUnpaid }) => {
    const graceFrom = nextUnpaid?.dueAt ?? paidThrough;
    const days = daysOfGrace(state, invoices, nextUnpaid, graceDays);
    const until = latest([paidThrough, days === null || !graceFrom ? null : addDays(graceFrom, days)]);
    return until ? { ...withoutMatch(item), paidThrough, until: earlier(until, state.cancelAt ?? until) } : [];
  });
  const chargedBack = isPeriodChargedBack(invoices);
  const paidThrough = chargedBack ? null : latest(times.map((each) => each.paidThrough));
  return {
    items: isRunning(state.status) && !chargedBack ? items : [],
    failedInvoices: failedInvoicesOf(state, invoices),
    problems: problemsOf(state, { invoices, plan, paidThrough, now }),
  };
}

// A pending update's invoice changes nothing until it is paid, whether it has been tried or has lapsed.
function judgeInvoices(state: SubscriptionState, now: IsoTime): JudgedInvoice[] {
  return state.invoices
    .filter((invoice) => !invoice.isOfPendingUpdate || invoice.status === 'paid')
    .map((invoice) => ({ ...invoice, standing: standingOf(invoice, state, now) }));
}

/** How far an item is paid, and the oldest later invoice that is unpaid. */
function paidTimeOf(
  { itemId, period }: SubscriptionItem,
  state: SubscriptionState,
  invoices: JudgedInvoice[],
): { paidThrough: IsoTime | null; nextUnpaid: JudgedInvoice | undefined } {
  const settled = invoices.filter(({ standing }) => standing === 'settled');
  const unpaid = invoices.filter(({ standing }) => standing === 'unpaid');
  const paid = latest([endOfPaidLines(settled, itemId, state), state.trialEnd]);
  const billedUntil = (invoice: JudgedInvoice): IsoTime =>
    latest(
      linesOfItem(invoice, itemId)
        .filter(isCharge)
        .map((line) => line.period.end),
    ) ?? '';
  // Where items have different intervals, this one's invoice may be older than another's that is paid.
  const nextUnpaid =
    unpaidSinceLastPeriod(invoices).at(-1) ?? unpaid.findLast((invoice) => billedUntil(invoice) > (paid ?? ''));
  // An item that a refused change has put back has the period of that change, which a paused one may have followed.
  const newest = invoices.find(billsPeriod);
  const periodEnd = later(period.end, newest?.standing === 'spared' ? billedUntil(newest) : '');
  // No invoice asks for the present period where the item is metered, imported or billed later, or collection is paused.
  const isInvoiced = [...settled, ...unpaid].some((invoice) => billedUntil(invoice) >= periodEnd);
  return { paidThrough: isInvoiced || arrearsOf(invoices).length > 0 ? paid : periodEnd, nextUnpaid };
}

function endOfPaidLines(settled: JudgedInvoice[], itemId: string, state: SubscriptionState): IsoTime | null {
  const lines = linesOfItem({ lines: settled.toReversed().flatMap((invoice) => invoice.lines) }, itemId);
  const last = lines.findLast(isCharge);
  if (!last) return null;
  // A trial that is cut short keeps the line that it began with.
  if (isTrial(last, state)) return state.trialEnd;
  const credit = lines.find((line) => !isCharge(line) && line.period.start > last.period.start);
  return earlier(last.period.end, credit?.period.start);
}

export function isTrial({ period }: BilledLine, { trialStart, trialEnd }: SubscriptionState): boolean {
  if (!period || !trialStart || !trialEnd) return false;
  return period.start >= trialStart && period.start < trialEnd;
}

/** Null for none at all. */
function daysOfGrace(
  state: SubscriptionState,
  invoices: JudgedInvoice[],
  nextUnpaid: JudgedInvoice | undefined,
  graceDays: number,
): number | null {
  const paysForTime = ({ status, lines }: JudgedInvoice): boolean =>
    status === 'paid' && lines.some((line) => line.itemId && !isTrial(line, state));
  const failedAfterTrial =
    state.trialEnd !== null && !invoices.some(paysForTime) && unpaidSinceLastPeriod(invoices).some(hasFailed);
  if (state.status === 'unpaid' || failedAfterTrial) return null;
  return nextUnpaid?.collection === 'under way' ? Math.max(DEBIT_UNDER_WAY_DAYS, graceDays) : graceDays;
}

function isPeriodChargedBack(invoices: JudgedInvoice[]): boolean {
  const decided = invoices.filter(({ standing }) => standing === 'settled' || standing === 'charged back');
  return decided.find(billsPeriod)?.standing === 'charged back';
}

function failedInvoicesOf(state: SubscriptionState, invoices: JudgedInvoice[]): OpenInvoice[] {
  // A first payment fails in front of the buyer, and paying for an ended subscription would not bring it back.
  if (state.status === 'incomplete' || state.endedAt) return [];
  const arrears = arrearsOf(invoices);
  const isOwed = (invoice: JudgedInvoice): boolean =>
    invoice.standing === 'unpaid' || (invoice.standing === 'refused change' && invoice.status === 'open');
  return [...invoices.filter(isOwed), ...state.debts].filter(hasFailed).map((invoice) => {
    const { id, amount, currency, payUrl, dueAt, status, purpose } = invoice;
    const besideAccess = purpose === 'change' ? 'change' : 'debt';
    const standsAside = !arrears.some((each) => each.id === id);
    return {
      id,
      amount,
      currency,
      payUrl,
      dueAt,
      ...(status === 'void' && { voided: true }),
      ...(standsAside && { besideAccess }),
    };
  });
}
