// What a subscriber should have, worked out with none of paidonce's or the simulator's code.
// Times are hours since the sign-up.

export const DAY = 24;
export const PERIOD = 20 * DAY;
export const RETRY_DAYS = [3, 5, 7];
export const DUE_DAYS = 5;
export const OVERDUE_DAYS = 10;
const GRACE = 7 * DAY;
const DEBIT_GRACE = 21 * DAY;
const DRAFT_HOURS = 1;
const UNPAID_HOURS = 23;

export type Card = 'succeeds' | 'insufficient_funds' | 'authentication_required' | 'bank_debit';
/** Each feature's quantity. */
export type Plan = Record<string, number>;
export type Payment = { refunded?: boolean; chargeback?: 'open' | 'won' | 'lost' };

export interface Bill {
  /** A `pending` one becomes a `change` when it is paid. */
  kind: 'first' | 'renewal' | 'change' | 'pending';
  state: 'draft' | 'open' | 'paid' | 'void' | 'uncollectible';
  created: number;
  periodEnd: number;
  failures: number;
  due?: number;
  /** When Stripe next does something with it. */
  nextStep?: number;
  debit?: 'under way' | 'failed';
  /** Several bills can share one. */
  payment?: Payment;
  waived?: boolean;
  inPause?: boolean;
  unfinalizable?: boolean;
  paidAfterEnd?: boolean;
  /** The plans on either side of a change. */
  before?: Plan;
  after?: Plan;
}

/** What Stripe has billed and collected for one subscription. */
export class Billing {
  now = 0;
  status = 'active';
  bills: Bill[] = [];
  periodEnd = PERIOD;
  card: Card = 'succeeds';
  finalizes = true;
  pause?: 'void' | 'keep_as_draft' | 'mark_uncollectible';
  cancelAt?: number;
  endedAt?: number;
  endedForDebt = false;
  hadTrial = false;
  isSent = false;
  /** The end of a first period that costs nothing in advance: a trial's, an import's or a metered plan's. */
  freeUntil = 0;
  oneTime?: string;

  constructor(
    public plan: Plan,
    readonly dunning: { endStatus: string; endInvoice: string },
  ) {}

  get hasEnded() {
    return this.status === 'canceled' || this.status === 'incomplete_expired';
  }

  bill(kind: Bill['kind'], fields: Partial<Bill> = {}): Bill {
    const due = this.isSent ? this.now + DUE_DAYS * DAY : undefined;
    this.bills.push({
      kind,
      state: 'draft',
      created: this.now,
      periodEnd: this.periodEnd,
      failures: 0,
      due,
      ...fields,
    });
    return this.bills.at(-1);
  }

  /** A change that is invoiced at once. One that lowers the price leaves nothing to pay. */
  change(after: Plan, { isCheaper, mayWait }) {
    for (const bill of this.bills) if (bill.kind === 'pending') bill.state = 'void';
    const bill = this.bill(mayWait ? 'pending' : 'change', { before: this.plan, after });
    if (!mayWait) this.plan = after;
    if (isCheaper) this.pay(bill);
    else this.collect(bill);
  }

  collect(bill: Bill) {
    if (bill.state === 'draft') {
      bill.inPause = Boolean(this.pause);
      bill.unfinalizable = !this.finalizes && this.pause !== 'keep_as_draft';
      if (bill.unfinalizable || this.pause === 'keep_as_draft') return;
      bill.state = { void: 'void', mark_uncollectible: 'uncollectible' }[this.pause] ?? 'open';
    }
    if (bill.state !== 'open') return;
    if (bill.due) bill.nextStep = bill.due;
    else if (this.card === 'succeeds') this.pay(bill, {});
    else if (this.card === 'bank_debit') bill.debit = 'under way';
    else this.fail(bill);
  }

  pay(bill: Bill, payment?: Payment) {
    if (bill.kind === 'pending' && !this.hasEnded) {
      this.plan = bill.after;
      bill.kind = 'change';
    }
    // Paying a draft finalizes it.
    this.close(bill, { state: 'paid', payment, debit: undefined, unfinalizable: false, paidAfterEnd: this.hasEnded });
  }

  close(bill: Bill, fields: Partial<Bill>) {
    Object.assign(bill, { nextStep: undefined }, fields);
    const isLatest = this.after(bill).every((later) => later.state === 'void');
    if (isLatest && !this.hasEnded && bill.kind !== 'pending' && this.status !== 'trialing') this.status = 'active';
  }

  fail(bill: Bill) {
    const retryDays = RETRY_DAYS[bill.failures++];
    bill.debit = bill.debit === 'under way' ? 'failed' : undefined;
    if (bill.kind === 'first' && bill.debit) bill.state = 'void';
    else if (bill.kind === 'first' || bill.kind === 'pending') bill.nextStep = this.now + UNPAID_HOURS;
    else if (this.hasEnded) return;
    else if (retryDays === undefined) this.giveUp(bill);
    else this.fallBehind(bill, 'past_due', this.now + retryDays * DAY);
  }

  cancel(forDebt = false) {
    this.status = 'canceled';
    this.endedAt = this.now;
    this.endedForDebt = forDebt;
    const isCharged = (bill: Bill) => bill.kind !== 'pending' && !(bill.due && bill.state === 'open');
    for (const bill of this.bills.filter(isCharged)) bill.nextStep = undefined;
  }

  advanceTo(time: number) {
    while (this.now < time) {
      this.now++;
      if (this.now === this.periodEnd && !this.hasEnded) this.renew();
      for (const bill of this.bills) if (bill.nextStep === this.now) this.step(bill);
    }
  }

  after(bill: Bill | undefined): Bill[] {
    return this.bills.slice(this.bills.indexOf(bill) + 1);
  }

  private renew() {
    if (this.cancelAt === this.now) return this.cancel();
    if (this.status === 'trialing') this.status = 'active';
    this.periodEnd += PERIOD;
    const staysDraft = this.status === 'unpaid' || this.pause === 'keep_as_draft';
    this.bill('renewal', { inPause: Boolean(this.pause), nextStep: staysDraft ? undefined : this.now + DRAFT_HOURS });
  }

  private step(bill: Bill) {
    bill.nextStep = undefined;
    if (this.status === 'incomplete') this.status = 'incomplete_expired';
    if (bill.kind === 'pending' || this.status === 'incomplete_expired') bill.state = 'void';
    else if (!bill.due || bill.state === 'draft') this.collect(bill);
    else if (this.now === bill.due) this.fallBehind(bill, 'past_due', this.now + OVERDUE_DAYS * DAY);
    else this.giveUp(bill);
  }

  private giveUp(bill: Bill) {
    bill.state = this.dunning.endInvoice as Bill['state'];
    this.fallBehind(bill, this.dunning.endStatus);
  }

  private fallBehind(bill: Bill, status: string, nextStep?: number) {
    bill.nextStep = nextStep;
    const latest = this.after(bill).findLast(({ state }) => state !== 'draft' && state !== 'void');
    if (latest?.state === 'paid' || this.hasEnded) return;
    if (status === 'canceled') this.cancel(true);
    else if (this.status !== 'unpaid') this.status = status;
  }
}

const isPeriod = (bill: Bill) => bill.kind === 'first' || bill.kind === 'renewal';
const isChargedBack = ({ payment }: Bill) => payment?.chargeback === 'open' || payment?.chargeback === 'lost';

/** Paid or waived, and not under a chargeback. A voided change waives nothing, nor does a void over a failed debit. */
export function isSettled(bill: Bill): boolean {
  if (bill.state === 'paid') return !isChargedBack(bill);
  return Boolean(bill.waived) && (bill.state === 'uncollectible' || (isPeriod(bill) && !bill.debit));
}

/** How far the subscription is paid, and the invoices since then that are not. */
export function standing(billing: Billing) {
  let last: Bill | undefined;
  let unpaid: Bill[] = [];
  let paidThrough = billing.freeUntil;
  for (const bill of billing.bills) {
    if (bill.kind === 'pending') continue;
    // A change takes nothing away, so one that is unpaid leaves a pause its time, and stays unpaid.
    const isFree = isPeriod(bill) && bill.inPause && bill.state !== 'paid' && !unpaid.some(isPeriod);
    const isVoidedChange = bill.kind === 'change' && bill.state === 'void' && !bill.debit;
    if (isPeriod(bill) && (isSettled(bill) || isFree)) paidThrough = bill.periodEnd;
    if (isPeriod(bill) && (isSettled(bill) || (isFree && unpaid.length === 0))) [last, unpaid] = [bill, []];
    else if (!isSettled(bill) && !isVoidedChange && !isFree) unpaid.push(bill);
  }
  return { last, unpaid, paidThrough };
}

/** The change that gives nothing new and takes nothing away, if no later period has made up for it. */
export function heldChange(billing: Billing): Bill | undefined {
  const hasGoneWrong = (bill: Bill) =>
    bill.state !== 'open' || (bill.due ? bill.due <= billing.now : bill.failures > 0);
  return billing
    .after(standing(billing).last)
    .find((bill) => bill.kind === 'change' && !isSettled(bill) && hasGoneWrong(bill));
}

function accessEnd(billing: Billing): number {
  const { unpaid, paidThrough } = standing(billing);
  if (billing.hasEnded || billing.status === 'incomplete') return 0;
  if (unpaid.some((bill) => isPeriod(bill) && isChargedBack(bill))) return 0;
  const hasPaid = billing.bills.some((bill) => bill.payment);
  const failedAfterTrial = billing.hadTrial && !hasPaid && unpaid.some((bill) => bill.failures > 0);
  const [oldest] = unpaid;
  const graceFrom = oldest ? (oldest.due ?? oldest.created) : paidThrough;
  // Once an invoice has failed it has the plain grace, however it is tried again.
  const graceEnd = graceFrom + (oldest?.debit === 'under way' && oldest.failures === 0 ? DEBIT_GRACE : GRACE);
  const end = billing.status === 'unpaid' || failedAfterTrial ? paidThrough : Math.max(paidThrough, graceEnd);
  return Math.min(end, billing.cancelAt ?? end);
}

function orderStatus(bill: Bill): string {
  if (isChargedBack(bill)) return 'disputed';
  return bill.payment?.refunded ? 'refunded' : 'paid';
}

function disagreements(billing: Billing) {
  const { bills, status, hasEnded, endedAt } = billing;
  const { last, unpaid, paidThrough } = standing(billing);
  const older = bills.slice(0, Math.max(bills.indexOf(last), 0));
  const present = bills.findLast(isPeriod);
  // It was mended then. If that payment is charged back, access goes too, and nothing disagrees.
  const isFollowedByPayment = (bill: Bill) => billing.after(bill).some((later) => isPeriod(later) && later.payment);
  const running = {
    'old debt': older.some((bill) => bill.state === 'open' && bill.debit !== 'under way'),
    'unpaid with nothing open': status === 'unpaid' && bills.every((bill) => bill.state !== 'open'),
    'collection paused': billing.pause && present?.inPause && present.state !== 'paid',
    'cannot be finalized': bills.at(-1)?.unfinalizable,
    'debit failed': unpaid.some((bill) => bill.state === 'void' && bill.debit && !isFollowedByPayment(bill)),
  };
  const ended = {
    'paid after the end': bills.some((bill) => bill.paidAfterEnd && orderStatus(bill) === 'paid'),
    'paid time lost': billing.endedForDebt && last?.payment && orderStatus(last) === 'paid' && paidThrough > endedAt,
  };
  return Object.entries(hasEnded ? ended : running).flatMap(([name, holds]) => (holds ? [name] : []));
}

interface Outcome {
  /** Each feature's quantity, and its end if nothing more happens: null for never, undefined where the rules leave it open. */
  access: Record<string, [quantity: number, end: number | null | undefined]>;
  /** For each of the bills, its order's status, or null where it has no order. */
  orders: (string | null)[];
  /** What findings must report. They may report more. */
  disagreements: string[];
}

export function outcomeOf(billing: Billing): Outcome {
  const { bills, now, oneTime } = billing;
  const end = accessEnd(billing);
  const plan = end > now ? (heldChange(billing)?.before ?? billing.plan) : {};
  // A sent change applies until it is overdue, which can be stored as an end or wait for the event.
  const mayRevert = bills.some((bill) => bill.kind === 'change' && bill.state === 'open' && bill.due > now);
  const orders = bills.map((bill) => (bill.state === 'paid' ? orderStatus(bill) : null));
  const access = Object.entries(plan).map(([feature, quantity]) => [feature, [quantity, mayRevert ? undefined : end]]);
  if (oneTime && orders[0] === 'paid') access.push([oneTime, [1, null]]);
  return { access: Object.fromEntries(access), orders, disagreements: disagreements(billing) };
}
