import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_GRACE_DAYS } from '../../billing/subscriptions/paid-access.js';
import { DAY_MS } from '../../platform/values/time.js';
import type { SignUp, SubscribeOptions } from '../simulator/index.js';
import { lineOfKey } from './catalog.js';
import type { Expected } from './expected.js';
import { FULFILLED } from './purchase-scenarios.js';
import type { Scenario, Stage } from './stage.js';

const PERIOD_DAYS = 30;
const TRIAL_DAYS = 14;
/** Stripe charges a renewal an hour after its period starts. */
const UNTIL_CHARGED_MS = 3_660_000;

const ACTIVE: Expected = { ...FULFILLED, subscriptions: ['active'] };
const PAID_AGAIN: Expected = { ...ACTIVE, orders: ['paid', 'paid'], mails: ['receipt', 'receipt'] };
const ENDED: Expected = { ...ACTIVE, subscriptions: ['canceled'], access: false };

function signUp(stage: Stage, caption?: string, options: SubscribeOptions = {}, expected = ACTIVE): Promise<SignUp> {
  return stage.step(caption ?? `${stage.buyer.account} subscribes to ${stage.key}.`, expected, () =>
    stage.stripe.subscribe({ ...stage.sale, ...options }),
  );
}

/** Terms that start in the past. That brings a renewal due, where moving the clock would age the user's own data. */
function startedAgo(days: number): SubscribeOptions {
  const created = new Date(Date.now() - days * DAY_MS - UNTIL_CHARGED_MS);
  return { created, interval: 'day', intervalCount: PERIOD_DAYS };
}

function graceDays({ config }: Stage): number {
  return config.graceDays ?? DEFAULT_GRACE_DAYS;
}

/** Whether access outlasts a period that ended an hour ago. */
function isInGrace(stage: Stage): boolean {
  return graceDays(stage) * DAY_MS > UNTIL_CHARGED_MS;
}

function signUpLastMonth(stage: Stage): Promise<SignUp> {
  const caption = `${stage.buyer.account} subscribed to ${stage.key} ${PERIOD_DAYS} days ago.`;
  return signUp(stage, caption, startedAgo(PERIOD_DAYS), { ...ACTIVE, access: isInGrace(stage) });
}

async function failRenewal(stage: Stage): Promise<SignUp> {
  const plan = await signUpLastMonth(stage);
  const overdue = { ...ACTIVE, subscriptions: ['past_due'], access: isInGrace(stage) };
  await stage.step(
    'The renewal fails. Access lasts for the grace.',
    { ...overdue, mails: ['receipt', 'invoice-failed'] },
    () => {
      stage.stripe.failRenewals(plan);
      stage.stripe.advance({});
    },
  );
  return plan;
}

/** A sign-up, and then each of these steps. */
function afterSignUp(
  summary: string,
  ...steps: [string, Expected, (stage: Stage, plan: SignUp) => unknown][]
): Scenario {
  return {
    summary,
    play: async (stage) => {
      const plan = await signUp(stage);
      for (const [caption, expected, action] of steps) await stage.step(caption, expected, () => action(stage, plan));
    },
  };
}

function recovery(summary: string, caption: string, way: 'card' | 'credit' | 'outside'): Scenario {
  return {
    summary,
    play: async (stage) => {
      const plan = await failRenewal(stage);
      await stage.step(caption, { ...PAID_AGAIN, mails: ['receipt', 'invoice-failed', 'receipt'] }, () => {
        stage.stripe.succeedRenewals(plan);
        stage.stripe.payInvoice(plan, way);
      });
    },
  };
}

export const SUBSCRIPTIONS: Record<string, Scenario> = {
  subscribe: afterSignUp('A sign-up through Checkout: one order for its many events.'),
  'subscribe-api': {
    summary: 'A sign-up through the API, with two items.',
    play: (stage) =>
      signUp(stage, 'The app creates a subscription with two items.', {
        via: 'api',
        lines: [lineOfKey(stage.key), lineOfKey(stage.otherKey)],
      }),
  },
  'owner-last': {
    summary: 'Only the Session names the account, and its event comes last.',
    play: async (stage) => {
      const { stripe } = stage;
      const late = 'checkout.session.completed';
      const { events } = await stage.step("Every event of a sign-up arrives but the Session's.", ACTIVE, () =>
        stage.delivered({ drop: [late] }, () => stripe.subscribe(stage.sale)),
      );
      await stage.step("The Session's event arrives.", ACTIVE, () =>
        stripe.deliver(events.filter(({ type }) => type === late)),
      );
    },
  },
  trial: {
    summary: 'A free trial sends no receipt, then turns into a paid plan.',
    play: async (stage) => {
      const trialing = { subscriptions: ['trialing'], access: isInGrace(stage), mails: [] };
      const terms = { ...startedAgo(TRIAL_DAYS), trialDays: TRIAL_DAYS };
      await signUp(stage, `The buyer began a trial ${TRIAL_DAYS} days ago.`, terms, trialing);
      await stage.step('The trial ends, and the card pays.', { ...ACTIVE, orders: undefined }, () =>
        stage.stripe.advance({}),
      );
    },
  },
  renewal: {
    summary: 'A renewal is a new order with its own receipt.',
    play: async (stage) => {
      await signUpLastMonth(stage);
      await stage.step('The subscription renews.', PAID_AGAIN, () => stage.stripe.advance({}));
    },
  },
  'renewal-failed': { summary: 'A renewal fails: one mail, and access for the grace.', play: failRenewal },
  'renewal-recovered': recovery('A failed renewal is paid after all.', 'The buyer pays the invoice.', 'card'),
  'paid-outside': recovery('A failed renewal is paid outside Stripe.', 'The shop marks the invoice paid.', 'outside'),
  'grace-ended': {
    summary: 'A renewal stays unpaid past the grace, and access has ended.',
    play: (stage) => {
      const days = Math.ceil(graceDays(stage)) + 1;
      return stage.step(
        `A renewal failed ${days} days ago, and is still unpaid.`,
        { orders: ['paid'], access: false },
        () => {
          stage.stripe.failRenewals(stage.stripe.subscribe({ ...stage.sale, ...startedAgo(PERIOD_DAYS + days) }));
          stage.stripe.advance({});
        },
      );
    },
  },
  'change-plan': afterSignUp(
    'An upgrade, then a downgrade.',
    [
      'The buyer upgrades.',
      PAID_AGAIN,
      ({ stripe, otherKey }, plan) => stripe.changeItems(plan, { ...lineOfKey(otherKey), amount: 5000 }),
    ],
    [
      'The buyer goes back.',
      PAID_AGAIN,
      ({ stripe, key }, plan) => stripe.changeItems(plan, { ...lineOfKey(key), proration: 'none' }),
    ],
  ),
  seats: afterSignUp('The quantity rises, and the grant with it.', [
    'The buyer raises the quantity to 3.',
    PAID_AGAIN,
    ({ stripe }, plan) => stripe.changeItems(plan, { quantity: 3 }),
  ]),
  pause: afterSignUp(
    'A subscription is paused, then resumed.',
    ['It is paused.', { ...ENDED, subscriptions: ['paused'] }, ({ stripe }, plan) => stripe.pause(plan)],
    ['It is resumed, and a new period is charged.', PAID_AGAIN, ({ stripe }, plan) => stripe.resume(plan)],
  ),
  cancel: afterSignUp('A cancellation ends access at once.', [
    'The shop cancels it.',
    ENDED,
    ({ stripe }, plan) => stripe.cancel(plan),
  ]),
  'cancel-later': afterSignUp("A cancellation for the period's end sets the expiry.", [
    "The buyer cancels for the period's end.",
    ACTIVE,
    ({ stripe }, plan) => stripe.scheduleCancellation(plan),
  ]),
  resubscribe: afterSignUp(
    'A second subscription is a finding, and outlives the first.',
    [
      'The buyer subscribes to the same again.',
      { ...PAID_AGAIN, subscriptions: ['active', 'active'], finding: true },
      ({ stripe, sale }, { subscription }) =>
        stripe.subscribe({ ...sale, price: subscription.items.data[0]?.price.id }),
    ],
    [
      'The first one ends.',
      { ...PAID_AGAIN, subscriptions: ['canceled', 'active'] },
      ({ stripe }, plan) => stripe.cancel(plan),
    ],
  ),
  'customer-deleted': afterSignUp('Deleting a customer ends their access.', [
    'The shop deletes the customer.',
    ENDED,
    ({ stripe }, plan) => stripe.deleteCustomer(plan),
  ]),
  'paid-after-end': {
    summary: 'An invoice is paid after its subscription ended: a finding.',
    play: async (stage) => {
      const plan = await failRenewal(stage);
      await stage.step('The shop cancels it.', { ...ENDED, mails: undefined }, () => stage.stripe.cancel(plan));
      const expected = { ...ENDED, orders: PAID_AGAIN.orders, mails: undefined, finding: true };
      await stage.step('The buyer pays the old invoice.', expected, async () => {
        // Stripe's times are whole seconds, and "after" needs a later one.
        await sleep(1000);
        stage.stripe.succeedRenewals(plan);
        stage.stripe.payInvoice(plan);
      });
    },
  },
  'unknown-status': afterSignUp('A status that paidonce does not know: no access, and a finding.', [
    'Stripe reports the status "frozen".',
    { ...ENDED, subscriptions: ['frozen'], finding: true },
    ({ stripe }, plan) => stripe.setStatus(plan, 'frozen'),
  ]),
};
