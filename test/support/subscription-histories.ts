import * as fc from 'fast-check';
import type { SignUp, Simulator, SubscribeOptions } from '../../src/testing/simulator/index.js';
import {
  type Bill,
  Billing,
  type Card,
  DAY,
  DUE_DAYS,
  heldChange,
  isSettled,
  OVERDUE_DAYS,
  PERIOD,
  type Plan,
  RETRY_DAYS,
  standing,
} from './subscription-model.js';

/** Each feature has a price of its own. They are close enough that no credit ever covers a renewal. */
const AMOUNTS = { pro: 2000, team: 2400, extra: 500, usage: 10, kit: 700 };
const SEATS = 10;
const MOVES_PER_STOP = 2;

export const CATALOG = Object.fromEntries(
  Object.keys(AMOUNTS).map((feature) => [`price_${feature}`, { features: { [feature]: 1 } }]),
);

/**
 * The hours at which histories move: at the sign-up, then in each period during the grace, after it, and after the
 * last retry. Their odd hours keep any two of Stripe's timers from falling together.
 */
export const STOPS = [0, ...[0, 1, 2].flatMap((n) => [50, 244, 438].map((hour) => n * PERIOD + hour)), 3 * PERIOD + 50];

const STARTS = [
  ...['checkout', 'trial', 'checkout', 'dashboard', 'one-time line', 'bank debit'],
  ...['sent', 'trial', 'import', 'metered', 'declined'],
];
const DUNNINGS = ['canceled', 'unpaid', 'past_due'].flatMap((endStatus) =>
  ['open', 'uncollectible'].map((endInvoice) => ({ endStatus, endInvoice })),
);

/** For each history and stop, numbers that each pick one of the moves then possible. */
export function randomChoices(seed: number, count: number): Promise<number[][][]> {
  const atStop = fc.array(fc.noBias(fc.nat()), { minLength: MOVES_PER_STOP, maxLength: MOVES_PER_STOP });
  return fc.sample(fc.array(atStop, { minLength: STOPS.length, maxLength: STOPS.length }), { seed, numRuns: count });
}

/** Something that can happen next, to both the simulator and the model. It has no weight where it cannot. */
type Move = [name: string, weight: number | boolean | undefined, ...steps: (() => unknown)[]];

function lineOf(feature: string, quantity?: number) {
  const cycle = { interval: 'day', intervalCount: PERIOD / DAY } as const;
  return { price: `price_${feature}`, amount: AMOUNTS[feature], quantity, metered: feature === 'usage', ...cycle };
}

const linesOf = (plan: Plan) => Object.entries(plan).map(([feature, quantity]) => lineOf(feature, quantity));
const costOf = (plan: Plan) => linesOf(plan).reduce((sum, line) => sum + line.amount * line.quantity, 0);

/** One subscription, in the simulator and in the model side by side. */
export class History {
  readonly model: Billing;
  readonly signUp: SignUp;
  /** The moves made so far, to tell a failure by. */
  readonly moves: string[];
  readonly account: string;
  /** The period in which prorations were left for the next invoice. */
  private unbilledUntil = 0;
  private readonly disputes = new Map<object, { id: string }>();

  constructor(
    private readonly stripe: Simulator,
    index: number,
  ) {
    const [start, dunning] = [STARTS[index % STARTS.length], DUNNINGS[index % DUNNINGS.length]];
    this.account = `account_${index}`;
    this.moves = [`${start} (then ${dunning.endStatus}, ${dunning.endInvoice})`];
    this.model = new Billing(start === 'metered' ? { usage: 1 } : { pro: SEATS }, dunning);
    this.signUp = stripe.subscribe({
      account: this.account,
      lines: linesOf(this.model.plan),
      dunning: { ...dunning, retryDays: RETRY_DAYS, overdueDays: OVERDUE_DAYS },
      ...this.optionsOf(start),
    } as SubscribeOptions);
    this.begin(start);
  }

  /** The simulator's invoices, in the order of the model's bills. */
  invoices() {
    return this.stripe.all('invoice').filter((invoice) => invoice.customer === this.signUp.customer.id);
  }

  play(choice: number) {
    const possible = [['', 8] as Move, ...this.planMoves(), ...this.lifeMoves(), ...this.invoiceMoves()];
    const weighted = possible.flatMap((each) => Array(Number(each[1] || 0)).fill(each));
    const [name, , ...steps] = weighted[choice % weighted.length];
    if (name) this.moves.push(`${this.model.now}h ${name}`);
    for (const step of steps) step();
  }

  /** Call it just before the simulator's clock moves. */
  advanceTo(hour: number) {
    if (this.model.plan.usage && !this.model.hasEnded) this.stripe.reportUsage(this.signUp, 100);
    this.model.advanceTo(hour);
  }

  private optionsOf(start: string): SubscribeOptions {
    const { stripe, account, model } = this;
    if (start === 'dashboard')
      return {
        via: 'api',
        account: undefined,
        customer: stripe.createCustomer({ metadata: { account_id: account } }).customer,
      };
    return {
      trial: { trialDays: PERIOD / DAY },
      'one-time line': { lines: [...linesOf(model.plan), { ...lineOf('kit'), oneOff: true }] },
      'bank debit': { bankDebit: true },
      sent: { via: 'api', daysUntilDue: DUE_DAYS },
      import: { via: 'api', billingAnchor: new Date(stripe.now().getTime() + PERIOD * 3_600_000) },
      declined: { via: 'api', card: 'insufficient_funds' },
    }[start];
  }

  private begin(start: string) {
    const { model } = this;
    model.card = { 'bank debit': 'bank_debit', declined: 'insufficient_funds' }[start] ?? 'succeeds';
    model.status = { trial: 'trialing', declined: 'incomplete' }[start] ?? 'active';
    model.isSent = start === 'sent';
    model.hadTrial = start === 'trial';
    model.oneTime = start === 'one-time line' ? 'kit' : undefined;
    if (start === 'import' || start === 'metered') model.freeUntil = PERIOD;
    else if (start === 'trial') model.pay(model.bill('first'));
    else if (start === 'sent') model.bill('first', { nextStep: 1 });
    else model.collect(model.bill('first'));
  }

  private setCard(card: Card) {
    const { stripe, signUp } = this;
    stripe.failRenewals(signUp, card);
    // A failed charge counts as a debit by the type of its method.
    const type = card === 'bank_debit' ? 'us_bank_account' : 'card';
    for (const method of stripe.all('payment_method'))
      if (method.customer === signUp.customer.id) stripe.patch('payment_method', method, { type });
    this.model.card = card;
  }

  /** A plan changes only while nothing is owed or held, since the rules do not say how changes stack on a debt. */
  private planMoves(): Move[] {
    const { model } = this;
    const { extra, ...base } = model.plan;
    const [[feature, seats]] = Object.entries(base);
    const isClear = ['active', 'trialing'].includes(model.status) && standing(model).unpaid.length === 0;
    if (!isClear || heldChange(model) || feature === 'usage') return [];
    const addOn = extra ? { extra } : {};
    const targets: [string, Plan][] = [
      [feature === 'pro' ? 'upgrade' : 'downgrade', { [feature === 'pro' ? 'team' : 'pro']: seats, ...addOn }],
      [seats > SEATS ? 'fewer seats' : 'more seats', { [feature]: seats > SEATS ? SEATS : SEATS + 1, ...addOn }],
      [extra ? 'remove add-on' : 'add-on', extra ? base : { ...base, extra: 1 }],
    ];
    return targets.flatMap(([name, plan]) => [...this.unbilledChanges(name, plan), ...this.billedChanges(name, plan)]);
  }

  private unbilledChanges(name: string, plan: Plan): Move[] {
    const { stripe, signUp, model } = this;
    const isWaiting = model.bills.some((bill) => bill.kind === 'pending' && bill.state === 'open');
    // Stripe then shows just what it shows after a change that applied and was voided, which the rules treat otherwise.
    const repeatsLapsed = model
      .after(standing(model).last)
      .filter((bill) => bill.kind === 'pending')
      .some(({ before, after }) =>
        Object.keys(after).some((key) => after[key] !== before[key] && after[key] === plan[key]),
      );
    return (['none', 'next_invoice'] as const).map(
      (proration): Move => [
        `${name}, proration ${proration}`,
        !isWaiting && !repeatsLapsed,
        () => stripe.changeItems(signUp, { lines: linesOf(plan), proration }),
        () => {
          model.plan = plan;
          this.unbilledUntil = model.periodEnd;
        },
      ],
    );
  }

  /** These need a paid line for the present plan, which is how the change's invoice tells what came before it. */
  private billedChanges(name: string, plan: Plan): Move[] {
    const { stripe, signUp, model } = this;
    const isBilled = standing(model).last?.payment && this.unbilledUntil !== model.periodEnd;
    if (!isBilled || model.pause || !model.finalizes) return [];
    const isCheaper = costOf(plan) < costOf(model.plan);
    const change = (card: Card, mayWait: boolean, weight: number): Move => [
      `${name}, invoiced${mayWait ? ' and pending' : ''} (${card})`,
      mayWait && (model.isSent || card === 'bank_debit') ? 0 : weight,
      () => {
        this.setCard(card);
        stripe.changeItems(signUp, { lines: linesOf(plan), pendingIfIncomplete: mayWait });
        // The shop pays any credit out, so that it never decides whether a later invoice is paid.
        stripe.patch('customer', signUp.customer, { balance: 0 });
        model.change(plan, { isCheaper, mayWait });
      },
    ];
    if (isCheaper || model.isSent) return [change(model.card, false, 2)];
    return [
      change('succeeds', false, 1),
      change(model.card, true, 1),
      change('insufficient_funds', false, 1),
      change('insufficient_funds', true, 1),
      change(model.card === 'bank_debit' ? 'bank_debit' : 'authentication_required', false, 1),
    ];
  }

  private lifeMoves(): Move[] {
    const { stripe, signUp, model } = this;
    if (model.hasEnded || model.status === 'incomplete') return [];
    const set = (changes: Partial<Billing>) => () => Object.assign(model, changes);
    const card = (next: Card, weight: number): Move => [
      `card ${next}`,
      model.isSent || model.card === next ? 0 : weight,
      () => this.setCard(next),
    ];
    const { pause, finalizes, cancelAt, periodEnd, isSent, status } = model;
    const isWaiting = model.bills.some((bill) => bill.state === 'draft' && (bill.nextStep || bill.unfinalizable));
    const mayPause = !pause && finalizes && !isWaiting && status !== 'unpaid';
    const pauses = (['void', 'keep_as_draft', 'mark_uncollectible'] as const).map(
      (collection): Move => [
        `pause ${collection}`,
        mayPause && periodEnd - model.now < 2 * DAY,
        () => stripe.pause(signUp, { collection }),
        set({ pause: collection }),
      ],
    );
    // After a resumption, nothing tells a pause's void from a waiver, so none may be left that does not count.
    const mayResume = pause && standing(model).unpaid.length === 0;
    return [
      card('succeeds', 2),
      card('insufficient_funds', 3),
      card('authentication_required', 1),
      card('bank_debit', 1),
      ...pauses,
      ['resume collection', mayResume, () => stripe.resume(signUp), set({ pause: undefined })],
      [
        'finalizing breaks',
        finalizes && !pause && !isSent,
        () => stripe.failFinalization(signUp),
        set({ finalizes: false }),
      ],
      ['finalizing mends', !finalizes && 4, () => stripe.succeedFinalization(signUp), set({ finalizes: true })],
      ['give notice', !cancelAt, () => stripe.scheduleCancellation(signUp), set({ cancelAt: periodEnd })],
      ['stay', cancelAt && 4, () => stripe.undoCancellation(signUp), set({ cancelAt: undefined })],
      ['cancel', model.now > 2 * PERIOD, () => stripe.cancel(signUp), () => model.cancel()],
    ];
  }

  private invoiceMoves(): Move[] {
    const { stripe, model } = this;
    // Stripe's times are whole seconds, which cannot tell whether a payment came just before the end or just after.
    if (model.endedAt === model.now) return [];
    const invoice = (bill: Bill) => this.invoices()[model.bills.indexOf(bill)];
    const owed = model.bills.filter(
      (bill) => bill.state === 'open' && bill.kind !== 'pending' && bill.debit !== 'under way',
    );
    const payTogether = () => {
      const payment = {};
      for (const bill of owed) model.pay(bill, payment);
    };
    return [
      ['pay all at once', owed.length > 1 && 12, () => stripe.payInvoices(owed.map(invoice) as never), payTogether],
      ...model.bills.flatMap((bill, index) =>
        (bill.state === 'paid'
          ? this.paidMoves(bill, () => invoice(bill).id)
          : this.unpaidMoves(bill, () => invoice(bill).id)
        ).map(([name, ...rest]): Move => [`${name} #${index}`, ...rest]),
      ),
    ];
  }

  private unpaidMoves(bill: Bill, id: () => string): Move[] {
    const { stripe, model } = this;
    const intent = () => this.intentOf(id(), 'open');
    if (bill.debit === 'under way') {
      return [
        ['debit arrives', 8, () => stripe.settle(intent()), () => model.pay(bill, {})],
        ['debit fails', 6, () => stripe.failDebit(intent()), () => model.fail(bill)],
      ];
    }
    const isOpen = bill.state === 'open';
    const mayFinalize = bill.state === 'draft' && !bill.nextStep && model.finalizes && !model.pause && !model.hasEnded;
    const mayPay = isOpen || (bill.state === 'uncollectible' && !isSettled(bill)) || mayFinalize;
    const mayWaive = isOpen && model.status !== 'incomplete';
    const waive = (state: 'void' | 'uncollectible', possible: boolean): Move => [
      state,
      possible,
      () => stripe.writeOffInvoice(id(), state),
      () => model.close(bill, { state, waived: true }),
    ];
    const isUrgent = model.status === 'incomplete' || bill.due || bill.kind === 'pending';
    return [
      ['pay', mayPay && (isUrgent ? 8 : 2), () => stripe.payInvoice(id()), () => model.pay(bill, {})],
      [
        'finalize',
        mayFinalize && bill.unfinalizable && 4,
        () => stripe.finalizeInvoice(id()),
        () => model.collect(bill),
      ],
      waive('void', mayWaive),
      waive('uncollectible', mayWaive && bill.kind !== 'pending'),
    ];
  }

  private paidMoves(bill: Bill, id: () => string): Move[] {
    const { stripe, model, disputes } = this;
    const { payment } = bill;
    if (!payment) return [];
    const intent = () => this.intentOf(id(), 'paid');
    const set = (changes) => () => Object.assign(payment, changes);
    const rule = (chargeback: 'won' | 'lost', weight: number | boolean): Move => [
      `chargeback ${chargeback}`,
      weight,
      () => stripe.setDisputeStatus(disputes.get(payment), chargeback),
      set({ chargeback }),
    ];
    // The rules do not say what a chargeback of a change does to those that were made on top of it.
    const isBuiltOn = (each: Bill) => each.payment === payment && each.kind === 'change' && each.after !== model.plan;
    const isUntouched = !payment.chargeback && !payment.refunded && bill.periodEnd >= model.periodEnd - PERIOD;
    // As for a resumption: it would leave a pause's void that does not count, which nothing tells from a waiver.
    const isBeforePause = model.after(bill).some((later) => later.inPause && !['draft', 'paid'].includes(later.state));
    const mayDispute =
      isUntouched &&
      (model.pause || !isBeforePause) &&
      !model.bills.some(isBuiltOn) &&
      !model.bills.some((each) => each.kind === 'pending' && each.state === 'open');
    return [
      ['refund', isUntouched, () => stripe.refund(intent()), set({ refunded: true })],
      [
        'chargeback',
        mayDispute,
        () => disputes.set(payment, stripe.dispute(intent()).dispute),
        set({ chargeback: 'open' }),
      ],
      rule('won', { open: 4, lost: 1 }[payment.chargeback]),
      rule('lost', payment.chargeback === 'open' && 2),
    ];
  }

  private intentOf(invoice: string, status: string): string {
    const payment = this.stripe
      .all('invoice_payment')
      .find((each) => each.invoice === invoice && each.status === status);
    return payment.payment.payment_intent as string;
  }
}
