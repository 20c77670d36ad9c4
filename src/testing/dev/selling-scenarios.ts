import type { Checkout } from '../../billing/checkout/checkout.js';
import { PaidonceError } from '../../platform/errors.js';
import type { LineOptions, SignUp } from '../simulator/index.js';
import { lineOfKey } from './catalog.js';
import type { Expected } from './expected.js';
import { FULFILLED } from './purchase-scenarios.js';
import type { Scenario, Stage } from './stage.js';

const ACTIVE: Expected = { ...FULFILLED, subscriptions: ['active'] };
const UPGRADED: Expected = { ...ACTIVE, orders: ['paid', 'paid'], mails: ['receipt', 'receipt'] };
const MONTHLY = {
  interval: 'month',
  interval_count: 1,
  meter: null,
  trial_period_days: null,
  usage_type: 'licensed',
} as const;

function expectStatus<Answer extends { status: string }>(answer: Answer, status: Answer['status']): Answer {
  if (answer.status === status) return answer;
  throw new PaidonceError('conflict', `The call answered ${answer.status}, and not ${status}.`);
}

/** The id of the key's price, which is made if the simulator has none. */
function priceOf({ stripe, key }: Stage, terms: LineOptions = {}): string {
  const known = stripe.all('price').find((price) => [price.id, price.lookup_key, price.product].includes(key));
  return (known ?? stripe.addPrice({ ...lineOfKey(key), ...terms })).id;
}

function checkout(stage: Stage): Promise<Checkout> {
  const { account, email } = stage.buyer;
  return stage.paidonce.checkout(account, { price: priceOf(stage), email, successUrl: 'http://localhost/success' });
}

/** A scenario that starts with a subscription. Only a recurring price can be a plan, so the key's is one meanwhile. */
function withPlan(summary: string, quantity: number, play: (stage: Stage, plan: SignUp) => Promise<void>): Scenario {
  return {
    summary,
    play: async (stage) => {
      const { stripe, key, buyer } = stage;
      const { id, type, recurring } = stripe.get('price', priceOf(stage, { interval: 'month' }));
      stripe.patch('price', id, { type: 'recurring', recurring: recurring ?? MONTHLY });
      try {
        const caption = `${buyer.account} subscribes to ${quantity} × ${key}.`;
        await play(stage, await stage.step(caption, ACTIVE, () => stripe.subscribe({ ...buyer, price: id, quantity })));
      } finally {
        stripe.patch('price', id, { type, recurring });
      }
    },
  };
}

async function changeTwice(stage: Stage, { subscription }: SignUp, quantity: number, status: string): Promise<void> {
  const change = (): Promise<{ status: string }> => stage.paidonce.subscriptions.change(subscription.id, { quantity });
  for (const answer of await Promise.all([change(), change()])) expectStatus(answer, status);
}

export const SELLING: Record<string, Scenario> = {
  'two-tabs': {
    summary: 'checkout in two tabs gives one Session, which is paid once',
    play: async (stage) => {
      await stage.step('The buyer presses Buy in two tabs, and pays.', FULFILLED, async () => {
        const tabs = await Promise.all([checkout(stage), checkout(stage)]);
        for (const id of new Set(tabs.map((tab) => expectStatus(tab, 'open').sessionId)))
          stage.stripe.completeCheckout(id ?? '');
      });
    },
  },
  'refund-twice': {
    summary: 'orders.refund is called twice with one key, and refunds once',
    play: async (stage) => {
      const { session } = await stage.step('The buyer pays.', FULFILLED, () => stage.stripe.buy(stage.sale));
      const half = { key: 'ticket-1', amount: Math.ceil((session.amount_total ?? 0) / 2) };
      await stage.step(
        'The app refunds half, twice over.',
        { ...FULFILLED, mails: ['receipt', 'refund'] },
        async () => {
          await stage.orders.refund(session.id, half);
          stage.stripe.forgetIdempotencyKeys();
          await stage.orders.refund(session.id, half);
        },
      );
    },
  },
  'change-up': withPlan(
    'subscriptions.change adds a seat from two tabs, and invoices it once',
    1,
    async (stage, plan) => {
      await stage.step('The buyer adds a seat in two tabs.', UPGRADED, () => changeTwice(stage, plan, 2, 'applied'));
    },
  ),
  'change-declined': withPlan(
    'an upgrade is declined and keeps the old plan, until its invoice is paid',
    1,
    async (stage, plan) => {
      stage.stripe.failRenewals(plan.customer);
      await stage.step('The buyer adds a seat, and the card is declined.', ACTIVE, () =>
        changeTwice(stage, plan, 2, 'pending'),
      );
      await stage.step('The buyer pays by the link.', UPGRADED, () =>
        stage.stripe.payInvoice(stage.stripe.get('subscription', plan.subscription).latest_invoice as string),
      );
    },
  ),
  'change-down': withPlan(
    'a downgrade waits for the end of the period, and a cancellation replaces it',
    2,
    async (stage, plan) => {
      const { subscriptions } = stage.paidonce;
      const { id } = plan.subscription;
      await stage.step('The buyer drops a seat.', ACTIVE, () => changeTwice(stage, plan, 1, 'scheduled'));
      await stage.step('The buyer cancels.', ACTIVE, async () =>
        expectStatus(await subscriptions.cancel(id), 'scheduled'),
      );
      await stage.step('The buyer resumes.', ACTIVE, async () =>
        expectStatus(await subscriptions.resume(id), 'applied'),
      );
    },
  ),
};
