import type Stripe from 'stripe';
import type { Expected } from './expected.js';
import { buy, FULFILLED } from './purchase-scenarios.js';
import type { Scenario, Stage } from './stage.js';

const REFUNDED = { orders: ['refunded'], access: false, mails: ['receipt', 'refund'] } satisfies Expected;
const DISPUTED = { orders: ['disputed'], access: false, mails: ['receipt'] } satisfies Expected;

async function buyAndRefund(stage: Stage): Promise<Stripe.Refund> {
  const purchase = await buy(stage);
  return (await stage.step('The shop refunds it in full.', REFUNDED, () => stage.stripe.refund(purchase))).refund;
}

/** A purchase, a chargeback, and then each of these turns. */
function chargeback(summary: string, ...turns: [caption: string, Stripe.Dispute['status'], Expected][]): Scenario {
  return {
    summary,
    play: async (stage) => {
      const { stripe } = stage;
      const purchase = await buy(stage);
      const dispute = await stage.step('The buyer disputes the charge.', DISPUTED, () => stripe.dispute(purchase));
      for (const [caption, status, expected] of turns) {
        await stage.step(caption, expected, () => stripe.setDisputeStatus(dispute, status));
      }
    },
  };
}

export const AFTER_PAYMENT: Record<string, Scenario> = {
  refund: { summary: 'A full refund ends access.', play: buyAndRefund },
  'partial-refunds': {
    summary: 'Two partial refunds: a mail each, and access ends with the second.',
    play: async (stage) => {
      const purchase = await buy(stage);
      await stage.step('The shop refunds a quarter.', { ...FULFILLED, mails: REFUNDED.mails }, () =>
        stage.stripe.refund(purchase, { amount: Math.ceil(purchase.charge.amount / 4) }),
      );
      await stage.step('The shop refunds the rest.', { ...REFUNDED, mails: [...REFUNDED.mails, 'refund'] }, () =>
        stage.stripe.refund(purchase),
      );
    },
  },
  'refund-bounced': {
    summary: 'A refund fails later, and access returns.',
    play: async (stage) => {
      const refund = await buyAndRefund(stage);
      await stage.step('The bank sends the refund back.', { ...FULFILLED, mails: REFUNDED.mails, finding: true }, () =>
        stage.stripe.bounceRefund(refund),
      );
    },
  },
  inquiry: {
    summary: "A bank's inquiry leaves access alone.",
    play: async (stage) => {
      const purchase = await buy(stage);
      await stage.step('The bank asks about the charge.', FULFILLED, () =>
        stage.stripe.dispute(purchase, { inquiry: true }),
      );
    },
  },
  dispute: chargeback('A chargeback ends access.'),
  'dispute-won': chargeback('A chargeback is won, and access returns.', ['The shop wins.', 'won', FULFILLED]),
  'dispute-lost': chargeback('A chargeback is lost.', ['The shop loses.', 'lost', DISPUTED]),
  'dispute-won-late': chargeback(
    'A lost chargeback is won after all.',
    ['The shop loses.', 'lost', DISPUTED],
    ['The bank changes its mind.', 'won', FULFILLED],
  ),
  'two-disputes': {
    summary: 'Two chargebacks on one charge: access returns when both are won.',
    play: async (stage) => {
      const { stripe } = stage;
      const purchase = await buy(stage);
      const half = { amount: Math.floor(purchase.charge.amount / 2) };
      const [first, second] = await stage.step(
        'The buyer disputes each half.',
        DISPUTED,
        () => [stripe.dispute(purchase, half), stripe.dispute(purchase, half)] as const,
      );
      await stage.step('The shop wins one.', DISPUTED, () => stripe.setDisputeStatus(first, 'won'));
      await stage.step('The shop wins the other.', FULFILLED, () => stripe.setDisputeStatus(second, 'won'));
    },
  },
};
