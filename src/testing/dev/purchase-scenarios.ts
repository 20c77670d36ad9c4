import type { Purchase } from '../simulator/index.js';
import { PARTNER_ACCOUNT } from './catalog.js';
import type { Expected } from './expected.js';
import type { Scenario, Stage } from './stage.js';

export const FULFILLED = { orders: ['paid'], access: true, mails: ['receipt'] } satisfies Expected;
export const PENDING = { orders: ['pending'], access: false, mails: [] } satisfies Expected;
export const FAILED = { orders: ['failed'], access: false, mails: ['payment-failed'] } satisfies Expected;
const UNMATCHED = { orders: ['unmatched'], access: false, mails: [] } satisfies Expected;

export function buy(stage: Stage): Promise<Purchase> {
  const caption = `${stage.buyer.account} buys ${stage.key}. Each event is delivered twice, shuffled.`;
  return stage.step(caption, FULFILLED, () => stage.stripe.buy(stage.sale));
}

function startDebit(stage: Stage): Promise<Purchase> {
  return stage.step('The buyer pays by bank debit, which takes days.', PENDING, () =>
    stage.stripe.buy({ ...stage.sale, bankDebit: true }),
  );
}

/** A scenario of one Checkout, with these options. */
function checkout(summary: string, expected: Expected, options: Parameters<Stage['stripe']['buy']>[0]): Scenario {
  return {
    summary,
    play: (stage) => stage.step(summary, expected, () => stage.stripe.buy({ ...stage.sale, ...options })),
  };
}

export const PURCHASES: Record<string, Scenario> = {
  purchase: { summary: 'A paid Checkout: one order, one grant, one receipt.', play: buy },
  guest: checkout('A guest buys, and is known by address.', FULFILLED, { account: undefined }),
  'with-invoice': checkout('A Checkout also issues an invoice: still one order.', FULFILLED, { invoiceCreation: true }),
  'decline-then-pay': checkout('A card is declined, and the next one pays.', FULFILLED, { declineFirst: true }),
  'bank-debit': {
    summary: 'A bank debit is pending, then paid.',
    play: async (stage) => {
      const debit = await startDebit(stage);
      await stage.step('The money arrives.', FULFILLED, () => stage.stripe.settle(debit));
    },
  },
  'bank-debit-failed': {
    summary: 'A bank debit is pending, then fails.',
    play: async (stage) => {
      const debit = await startDebit(stage);
      await stage.step('The bank refuses it.', FAILED, () => stage.stripe.failDebit(debit));
    },
  },
  expired: {
    summary: 'A Checkout expires unpaid.',
    play: (stage) =>
      stage.step('The buyer leaves, and the Checkout expires.', { ...PENDING, orders: ['canceled'] }, () =>
        stage.stripe.expireCheckout(stage.stripe.openCheckout(stage.sale)),
      ),
  },
  'unknown-price': {
    summary: 'A price that the catalog lacks is paid for: a finding.',
    play: (stage) => {
      const { catalog } = stage.config;
      const mayMatch = typeof catalog === 'function' || '*' in catalog;
      return stage.step('The buyer pays for price_unknown.', mayMatch ? {} : { ...UNMATCHED, finding: true }, () =>
        stage.stripe.buy({ ...stage.buyer, price: 'price_unknown' }),
      );
    },
  },
};

export const DELIVERY: Record<string, Scenario> = {
  connect: checkout('A connected account that the config names makes a sale.', FULFILLED, {
    connectedAccount: PARTNER_ACCOUNT,
  }),
  'connect-stranger': checkout('Any other connected account sells the same: no access.', UNMATCHED, {
    connectedAccount: 'acct_dev_stranger',
  }),
  thin: {
    summary: 'A purchase arrives as thin events alone.',
    play: (stage) =>
      stage.step('A purchase arrives as thin events, which hold only ids.', FULFILLED, () =>
        stage.delivered({ thin: true }, () => stage.stripe.buy(stage.sale)),
      ),
  },
  'thin-and-snapshot': {
    summary: 'A purchase arrives in both forms, and has one effect.',
    play: (stage) =>
      stage.step('Each event of a purchase arrives in both forms.', FULFILLED, () =>
        stage.delivered({ thin: 'both' }, () => stage.stripe.buy(stage.sale)),
      ),
  },
};
