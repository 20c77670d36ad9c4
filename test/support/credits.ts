import { randomUUID } from 'node:crypto';
import { testShop } from './shop.js';

export const CREDIT_CATALOG = {
  price_pack: { credits: { tokens: 1000 } },
  price_short: { credits: { tokens: 300 }, days: 10 },
  price_bundle: { features: ['guide'], credits: { tokens: 100, images: 5 } },
  price_small: { features: ['pro'], credits: { tokens: 1000 } },
  price_large: { features: ['pro'], credits: { tokens: 5000 } },
  price_rolling: { credits: { tokens: { amount: 1000, rollover: 400, trial: 100 } } },
  price_yearly: { features: ['pro'], credits: { tokens: { amount: 1000, every: 'month', rollover: 500 } } },
  price_plain: { features: ['pro'] },
} as const;

const MONTH = { interval: 'day', intervalCount: 30 } as const;
/** Thirty-day plans, so that half of a period is a whole number of days. */
export const PLANS = {
  small: { price: 'price_small', amount: 1000, ...MONTH },
  large: { price: 'price_large', amount: 4000, ...MONTH },
  rolling: { price: 'price_rolling', amount: 1200, ...MONTH },
  plain: { price: 'price_plain', amount: 500, ...MONTH },
  yearly: { price: 'price_yearly', amount: 10_000, interval: 'year' },
} as const;

export type CreditShop = Awaited<ReturnType<typeof creditShop>>;

export async function creditShop(config = {}, options = {}) {
  const shop = await testShop({ catalog: structuredClone(CREDIT_CATALOG) as never, ...config }, options);
  const { stripe, paidonce } = shop;
  const { credits } = paidonce;
  /** A new account with a customer of its own, and short ways to its tokens. */
  const holder = (account = `user_${randomUUID().slice(0, 8)}`) => {
    const email = `${account}@example.com`;
    const { customer } = stripe.createCustomer({ email, card: 'succeeds' });
    const buyer = { account, email, customer };
    const isOwn = ({ data: { object } }) =>
      JSON.stringify(object).includes(customer.id) ||
      (object.charge && stripe.get('charge', object.charge).customer === customer.id);
    /** Sends this customer's events, and gives the balance that follows. */
    const sync = async () => {
      await shop.deliver(stripe.undelivered().filter(isOwn));
      return credits.balance(account, 'tokens');
    };
    return {
      ...buyer,
      sync,
      buy: (options = {}) => stripe.buy({ price: 'price_pack', amount: 1000, ...buyer, ...options }),
      subscribe: (options: object) => stripe.subscribe({ ...buyer, ...options }),
      after: (time: object) => shop.advance(time).then(sync),
      balance: () => credits.balance(account, 'tokens'),
      statement: () => credits.statement(account, 'tokens'),
      spend: (amount: number, key: string = randomUUID()) => credits.spend(account, 'tokens', amount, { key }),
      hold: (amount: number, key: string, seconds = 600) => credits.hold(account, 'tokens', amount, { key, seconds }),
      settle: (amount: number, key: string) => credits.settle(account, 'tokens', amount, { key }),
      grant: (amount: number, options = {}) =>
        credits.grant(account, 'tokens', amount, { key: randomUUID(), reason: 'a test', ...options }),
      /** Every page, oldest entry first. */
      history: async () => {
        const pages = [await credits.history(account, 'tokens')];
        while (pages[0].cursor) pages.unshift(await credits.history(account, 'tokens', { cursor: pages[0].cursor }));
        return pages.flatMap((page) => page.entries.toReversed());
      },
    };
  };
  /** The payment of a subscription's latest invoice. */
  const latestPayment = ({ subscription }) => {
    const invoice = stripe.get('subscription', subscription).latest_invoice;
    const paid = stripe.all('invoice_payment').find((each) => each.invoice === invoice && each.status === 'paid');
    return paid?.payment.payment_intent as string;
  };
  return { ...shop, credits, holder, latestPayment };
}
