import * as fc from 'fast-check';
import type { Simulator } from '../../src/testing/simulator/index.js';
import {
  type Outcome,
  PART,
  PaymentModel,
  PERIOD_DAYS,
  PRICE,
  purchaseOutcome,
  SubscriptionModel,
} from './history-model.js';
import { registeredOrder } from './orders.js';
import type { TestShop } from './shop.js';

/** A history has this many rounds, with a billing period between each and the next. */
export const ROUNDS = 3;

const PURCHASES = ['checkout', 'with invoice', 'declined first', 'bank debit', 'invoice', 'registered'] as const;
const SIGN_UPS = ['sign-up', 'api sign-up', 'trial'] as const;

/** For each round, numbers that each pick one of the moves then possible. */
const choices = fc.array(fc.array(fc.noBias(fc.nat()), { minLength: 1, maxLength: 3 }), {
  minLength: ROUNDS,
  maxLength: ROUNDS,
});

export async function randomHistories(seed: number, count: number) {
  const starts = [...PURCHASES, ...SIGN_UPS, ...SIGN_UPS];
  const samples = await fc.sample(choices, { seed, numRuns: count });
  return samples.map((rounds, index) => ({ start: starts[index % starts.length], rounds }));
}

/** Something that can happen next, if it is possible: it changes both the simulator and the model. */
type Move = [name: string, possible: boolean, play: () => unknown];

export interface Player {
  account: string;
  email: string;
  /** The moves made so far, to tell a failure by. */
  actions: string[];
  moves(): Move[];
  nextPeriod(): void;
  expected(): Outcome;
  status(): string;
}

export function play(player: Player, choice: number) {
  const possible = player.moves().filter(([, isPossible]) => isPossible);
  if (possible.length === 0) return;
  const [name, , move] = possible[choice % possible.length];
  player.actions.push(name);
  move();
}

export async function begin(shop: TestShop, start: string, index: number): Promise<Player> {
  const order = start === 'registered' ? await registeredOrder(shop) : undefined;
  const account = order?.id ?? `account_${index}`;
  const buyer = { account, email: `${account}@example.com`, metadata: order?.checkout.metadata };
  const player = SIGN_UPS.includes(start)
    ? subscription(shop.stripe, start, buyer)
    : purchase(shop.stripe, start, buyer);
  return { ...buyer, ...player, actions: [start] };
}

function purchase(stripe: Simulator, start: string, buyer) {
  const options = { ...buyer, price: 'price_pro', amount: PRICE };
  const bankDebit = start === 'bank debit';
  const way = { bankDebit, invoiceCreation: start === 'with invoice', declineFirst: start === 'declined first' };
  const { paymentIntent } =
    start === 'invoice'
      ? stripe.invoice({ ...options, metadata: { account_id: buyer.account } })
      : stripe.buy({ ...options, ...way });
  const model = new PaymentModel(PRICE, bankDebit ? 'pending' : 'collected');
  const aftermath = paymentMoves(stripe, model, paymentIntent.id);
  const end = (money, action) => () => {
    stripe[action](paymentIntent);
    model.money = money;
  };
  return {
    moves: (): Move[] => [
      ['debit arrives', model.money === 'pending', end('collected', 'settle')],
      ['debit fails', model.money === 'pending', end('failed', 'failDebit')],
      ...aftermath(),
    ],
    nextPeriod: () => {},
    expected: () => purchaseOutcome(model),
    status: () => model.status,
  };
}

function paymentMoves(stripe: Simulator, model: PaymentModel, intentId: string): () => Move[] {
  const [refunds, disputes] = [[], []];
  const refund = (amount) => () => {
    refunds.push(stripe.refund(intentId, { amount }));
    model.refunds.push({ amount, bounced: false });
  };
  const dispute = (state) => () => {
    disputes.push(stripe.dispute(intentId, { inquiry: state === 'inquiry' }));
    model.disputes.push(state);
  };
  const bounce = (index) => () => {
    stripe.bounceRefund(refunds[index]);
    model.refunds[index].bounced = true;
  };
  const rule = (index, state) => () => {
    stripe.setDisputeStatus(disputes[index], state === 'open' ? 'needs_response' : state);
    model.disputes[index] = state;
  };
  return () => {
    const left = model.amount - model.refunded;
    const disputable = model.money === 'collected' && disputes.length < 2;
    return [
      ['refund part', model.status === 'paid' && left > PART, refund(PART)],
      ['refund the rest', model.status === 'paid', refund(left)],
      ['inquiry', disputable, dispute('inquiry')],
      ['chargeback', disputable, dispute('open')],
      ...model.refunds.map(({ bounced }, index): Move => [`bounce ${index}`, !bounced, bounce(index)]),
      ...model.disputes.flatMap((state, index): Move[] => [
        [`escalate ${index}`, state === 'inquiry', rule(index, 'open')],
        [`lose ${index}`, state === 'open', rule(index, 'lost')],
        [`win ${index}`, state === 'open' || state === 'lost', rule(index, 'won')],
      ]),
    ];
  };
}

function subscription(stripe: Simulator, start: string, buyer) {
  const isTrial = start === 'trial';
  const signUp = stripe.subscribe({
    ...{ ...buyer, price: 'price_seats', amount: PRICE, interval: 'day', intervalCount: PERIOD_DAYS },
    ...{ via: start === 'api sign-up' ? 'api' : 'checkout', trialDays: isTrial ? PERIOD_DAYS : undefined },
  });
  const model = new SubscriptionModel(isTrial);
  const aftermath = isTrial ? () => [] : paymentMoves(stripe, model.payments[0], signUp.paymentIntent.id);
  return {
    moves: () => [...planMoves(stripe, signUp, model), ...billingMoves(stripe, signUp, model), ...aftermath()],
    nextPeriod: () => model.nextPeriod(),
    expected: () => model.outcome(),
    status: () => model.status,
  };
}

/** A move from what it does in the simulator, and what it does to the model. */
function move(name: string, possible: boolean, inStripe: () => unknown, inModel: () => unknown): Move {
  return [name, possible, () => [inStripe(), inModel()]];
}

function planMoves(stripe: Simulator, signUp, model: SubscriptionModel): Move[] {
  const { status, units, leaving, cardFails, isInGoodStanding } = model;
  const set = (changes) => () => Object.assign(model, changes);
  const resize = (quantity, proration) => () => stripe.changeItems(signUp, { quantity, proration });
  const upgraded = () => {
    model.units++;
    model.payments.push(new PaymentModel(PRICE));
  };
  const end = units > 1 ? () => stripe.deleteCustomer(signUp) : () => stripe.cancel(signUp);
  return [
    move('upgrade', status === 'active' && !cardFails, resize(units + 1, 'invoice'), upgraded),
    move('downgrade', isInGoodStanding && units > 1, resize(units - 1, 'none'), set({ units: units - 1 })),
    move('pause', status === 'active' && !leaving, () => stripe.pause(signUp), set({ status: 'paused' })),
    move(
      'resume',
      status === 'paused' && !cardFails,
      () => stripe.resume(signUp),
      () => model.pay(),
    ),
    move(
      'give notice',
      isInGoodStanding && !leaving,
      () => stripe.scheduleCancellation(signUp),
      set({ leaving: true }),
    ),
    move('stay', isInGoodStanding && leaving, () => stripe.undoCancellation(signUp), set({ leaving: false })),
    move('end', status !== 'canceled' && model.payments.length > 1, end, set({ status: 'canceled' })),
  ];
}

function billingMoves(stripe: Simulator, signUp, model: SubscriptionModel): Move[] {
  const { status, cardFails, isInGoodStanding } = model;
  const set = (changes) => () => Object.assign(model, changes);
  const isBehind = status === 'past_due';
  const breaks = move(
    'card breaks',
    isInGoodStanding && !cardFails,
    () => stripe.failRenewals(signUp),
    set({ cardFails: true }),
  );
  return [
    // Dunning has the most ways to go wrong, so it is made likelier.
    ...Array(4).fill(breaks),
    ...Array(6).fill(['stay behind', isBehind, () => {}]),
    move('card mends', isBehind && cardFails, () => stripe.succeedRenewals(signUp), set({ cardFails: false })),
    move('waive', isBehind, () => stripe.writeOffInvoice(signUp), set({ status: 'active' })),
    ...['card', 'credit', 'outside'].map((way) =>
      move(
        `pay by ${way}`,
        isBehind,
        () => stripe.payInvoice(signUp, way),
        () => model.pay(),
      ),
    ),
  ];
}
