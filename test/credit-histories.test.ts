import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { EVENT_TYPES } from '../src/ledger/routing.js';
import { balanceOf, packLot, planLots, type Spend, trialLot } from './support/credit-model.js';
import { CREDIT_CATALOG, type CreditShop, creditShop, PLANS } from './support/credits.js';

// For a wider search: HISTORY_SEED=20 HISTORY_COUNT=100 npx vitest run test/credit-histories.test.ts
const SEED = Number(process.env.HISTORY_SEED ?? 3);
const COUNT = Number(process.env.HISTORY_COUNT ?? 4);
/** Whether each stop's events are held back until the next, so that its spends are made without them. */
const LATE = [false, true, false, true, true, false, false, true, false, true, false, false];
/** No lot starts or ends at a stop, so real seconds that pass there do not matter. */
const HOURS_APART = 149;
const HOLD_SECONDS = [3600, 7 * 86_400];

type Move = [name: string, possible: unknown, act: () => unknown];

/** A guest and an account, which may be merged. */
class History {
  readonly moves: string[] = [];
  readonly sides;
  private readonly holds = [];
  private readonly payments = [];
  private readonly signUps = [];

  constructor(
    private readonly shop: CreditShop,
    private readonly choices: number[],
  ) {
    this.sides = [0, 1].map(() => ({ user: shop.holder(), lots: [], trials: [], spends: [] as Spend[] }));
  }

  get now() {
    return Math.floor(this.shop.stripe.now().getTime() / 1000);
  }

  private pick<Item>(items: Item[]): Item {
    return items[this.choices.pop() % items.length];
  }

  private play(moves: Move[]) {
    const [name, , act] = this.pick(moves.filter(([, possible]) => possible));
    this.moves.push(name);
    return act();
  }

  inStripe() {
    const side = this.pick(this.sides);
    for (const plan of this.signUps) this.follow(plan);
    return this.play([
      ...this.buying(side),
      ...this.signUps.flatMap((plan) => this.changing(plan)),
      ...this.takingBack(),
    ]);
  }

  private buying(side): Move[] {
    const { stripe } = this.shop;
    const buy = (price: string, amount: number, days?: number) => () => {
      const quantity = this.pick([1, 1, 3]);
      const pack = side.user.buy({ price, quantity });
      side.lots.push(() => packLot(stripe, pack, amount * quantity, days));
      this.payments.push({ id: pack.paymentIntent.id });
    };
    const subscribe = () => {
      const name = this.pick(['small', 'large', 'rolling', 'rolling', 'plain', 'yearly']);
      const trialDays = name === 'rolling' ? this.pick([undefined, 9]) : undefined;
      const signUp = side.user.subscribe({
        ...PLANS[name],
        trialDays,
        dunning: { retryDays: [20], endStatus: 'past_due' },
      });
      side.lots.push(() => planLots(stripe, signUp, CREDIT_CATALOG));
      if (trialDays) side.trials.push(() => trialLot(stripe, signUp, 100));
      this.signUps.push({ signUp, side, name });
      this.moves.push(`${name} ${trialDays ?? ''}`);
    };
    const hasPlan = this.signUps.some((plan) => plan.side === side && !plan.ended);
    return [
      ['buy', true, buy('price_pack', 1000)],
      ['buy short', true, buy('price_short', 300, 10)],
      ...Array(4).fill(['subscribe', !hasPlan, subscribe]),
    ];
  }

  /** Notes a new invoice's payment. A renewal that has failed is paid now, so that no advance outlasts a stop. */
  private follow(plan) {
    const { stripe } = this.shop;
    const { status, latest_invoice } = stripe.get('subscription', plan.signUp.subscription);
    if (status === 'past_due' && plan.failedOnce) {
      stripe.succeedRenewals(plan.signUp);
      stripe.payInvoice(plan.signUp);
      plan.failing = false;
    }
    plan.failedOnce = status === 'past_due' && !plan.failedOnce;
    const id = this.shop.latestPayment(plan.signUp);
    if (id && id !== plan.payment?.id) {
      plan.payment = { id, plan, invoice: latest_invoice };
      this.payments.push(plan.payment);
    }
    plan.isActive = status === 'active';
    plan.isChanged = stripe.get('invoice', latest_invoice).billing_reason === 'subscription_update';
  }

  private changing(plan): Move[] {
    const { stripe } = this.shop;
    const { signUp } = plan;
    const isCalm = plan.isActive && plan.name !== 'yearly' && !plan.failing && !plan.payment?.dispute;
    const change = () => {
      plan.name = this.pick(['small', 'large', 'rolling', 'plain'].filter((name) => name !== plan.name));
      stripe.changeItems(signUp, { ...PLANS[plan.name], quantity: this.pick([1, 2]) });
      // The shop pays any credit out, so that each later invoice has a payment.
      stripe.patch('customer', signUp.customer, { balance: 0 });
      this.moves.push(plan.name);
    };
    const fail = () => {
      plan.failing = true;
      stripe.failRenewals(signUp);
    };
    const cancel = () => {
      plan.ended = true;
      stripe.cancel(signUp);
    };
    return [
      ...Array(2).fill(['change to', isCalm, change]),
      ['fail renewal', isCalm && !plan.isChanged, fail],
      ['cancel', !plan.ended && !plan.failing, cancel],
    ];
  }

  private takingBack(): Move[] {
    const { stripe } = this.shop;
    const payment = this.pick([...this.payments.slice(-4), {}]);
    const { id, plan, refund, dispute } = payment;
    // The model does not know what an unused-time line gives back of a line that is charged back.
    const isLatest = () => stripe.get('subscription', plan.signUp.subscription).latest_invoice === payment.invoice;
    const set = (field: string, make: () => unknown) => () => (payment[field] = make());
    const share = () => Math.ceil(this.pick([0.37, 1]) * stripe.get('payment_intent', id).amount);
    return [
      ['refund', id && !refund && !dispute, set('refund', () => stripe.refund(id, { amount: share() }))],
      ['bounce', refund && !payment.bounce, set('bounce', () => stripe.bounceRefund(refund))],
      [
        'dispute',
        id && !refund && !dispute && (!plan || (isLatest() && !plan.failing)),
        set('dispute', () => stripe.dispute(id)),
      ],
      ...Array(2).fill([
        'ruling',
        dispute && !payment.ruling,
        set('ruling', () => stripe.setDisputeStatus(dispute, this.pick(['won', 'lost']))),
      ]),
    ];
  }

  async inApp(mayMerge: boolean) {
    const side = this.pick(this.sides);
    const { user } = side;
    const key = `k${this.choices.length}`;
    const amount = Math.max(1, Math.floor((await user.balance()) * this.pick([0.1, 0.5, 0.9, 1, 1.1])));
    const spend = async () => (await user.spend(amount, key)).ok && side.spends.push({ at: this.now, amount });
    const hold = async () => {
      const seconds = this.pick(HOLD_SECONDS);
      const held = { at: this.now, amount, key, side, deadline: this.now + seconds };
      if ((await user.hold(amount, key, seconds)).ok) for (const list of [this.holds, side.spends]) list.push(held);
    };
    const settle = async () => {
      const held = this.holds.pop();
      const cost = Math.floor(held.amount * this.pick([0, 0.4, 1]));
      const owner = this.sides.includes(held.side) ? held.side : this.sides[0];
      expect((await owner.user.settle(cost, held.key)).ok).toBe(this.now < held.deadline);
      if (this.now < held.deadline) Object.assign(held, { amount: cost, deadline: undefined });
    };
    const grant = async () => {
      const lot = { amount: 250, start: this.now, end: this.now + this.pick([4, 20]) * 86_400, free: true };
      await user.grant(lot.amount, { expiresAt: new Date(lot.end * 1000) });
      side.lots.push(() => lot);
    };
    const merge = async () => {
      const [target, guest] = [this.sides[0], this.sides.pop()];
      await this.shop.paidonce.moveAccount(guest.user.account, target.user.account);
      for (const list of ['lots', 'trials', 'spends']) target[list].push(...guest[list]);
    };
    await this.play([
      ...Array(3).fill([`spend ${amount}`, true, spend]),
      [`hold ${amount}`, true, hold],
      ...Array(3).fill(['settle', this.holds.length, settle]),
      ['grant', true, grant],
      ['merge', mayMerge && this.sides.length > 1, merge],
    ]);
  }

  async check() {
    for (const { user, lots, trials, spends } of this.sides) {
      const trial = trials.map((lot) => lot()).sort((a, b) => a.start - b.start);
      const standing = spends.filter(({ deadline = Number.POSITIVE_INFINITY }) => deadline > this.now);
      const wanted = balanceOf([...lots.flatMap((lot) => lot()), ...trial.slice(0, 1)], standing, this.now);
      const [balance, history] = [await user.balance(), await user.history()];
      const told = `${this.moves.join(', ')}\n${history.map(({ at, kind, amount }) => `${at} ${kind} ${amount}`).join('\n')}`;
      expect([balance, history.reduce((sum, entry) => sum + entry.amount, 0)], told).toEqual([wanted, wanted]);
    }
  }
}

test('balances end at the model’s, however their events come', { timeout: 120_000 + 5_000 * COUNT }, async () => {
  const shop = await creditShop();
  onTestFinished(shop.stop);
  shop.stripe.setEndpoint({ url: `${shop.url}/api/stripe/webhook`, enabledEvents: [...EVENT_TYPES] });
  const choices = await fc.sample(fc.array(fc.noBias(fc.nat()), { minLength: 500, maxLength: 500 }), {
    seed: SEED,
    numRuns: COUNT,
  });
  const histories = choices.map((own) => new History(shop, own));
  for (const [stop, isLate] of LATE.entries()) {
    for (const _turn of [1, 2]) {
      for (const history of histories) history.inStripe();
      await shop.advance({ minutes: 5 });
    }
    const events = shop.stripe.undelivered().filter((_event, index) => !isLate || index % 4 === 0);
    await shop.deliver(events, { times: 2, shuffle: true, parallel: 8 });
    for (const _turn of [1, 2, 3]) {
      await Promise.all(histories.map((history) => history.inApp(!isLate && stop > 3)));
      await shop.advance({ minutes: 5 });
    }
    for (const history of histories) history.moves.push('|');
    if (!isLate) await Promise.all(histories.map((history) => history.check()));
    await shop.advance({ hours: HOURS_APART });
  }
});
