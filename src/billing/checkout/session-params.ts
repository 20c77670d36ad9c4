import type Stripe from 'stripe';
import { DEPLOYMENT_METADATA_KEY, ORDER_METADATA_KEY } from '../../platform/stripe/fields.js';
import { shorten } from '../../platform/values/text.js';
import type { OrderRecord } from '../sales/order.js';
import type { CheckoutInput } from './input.js';
import type { PricedLine } from './prices.js';

type Params = Stripe.Checkout.SessionCreateParams;

/** Stripe's limit on a product's name. */
const MAX_NAME_LENGTH = 250;

export interface SessionTerms {
  accountId: string;
  customerId: string;
  deploymentId: string;
  /** A registered order, or else the lines. */
  order?: OrderRecord;
  lines: PricedLine[];
  trialDays?: number;
}

/** The caller's own parameters, with ours over them. */
export function sessionParams({ successUrl, cancelUrl, stripe = {} }: CheckoutInput, terms: SessionTerms): Params {
  const { order, lines, trialDays } = terms;
  const ours = {
    account_id: terms.accountId,
    [DEPLOYMENT_METADATA_KEY]: terms.deploymentId,
    ...(order && { [ORDER_METADATA_KEY]: order.id }),
  };
  const named = <Data extends { metadata?: Stripe.Emptyable<Stripe.MetadataParam> }>(data: Data): Data => ({
    ...data,
    metadata: { ...data.metadata, ...ours },
  });
  const isHosted = (stripe.ui_mode ?? 'hosted_page') === 'hosted_page';
  return {
    ...named(stripe),
    customer: terms.customerId,
    customer_update: customerUpdateOf(stripe),
    line_items: order ? [lineOfOrder(order)] : lines.map(itemOf),
    ...(isHosted && { success_url: successUrl, cancel_url: cancelUrl }),
    ...(!isHosted && stripe.redirect_on_completion !== 'never' && { return_url: successUrl }),
    ...(lines.some((line) => line.recurring)
      ? {
          mode: 'subscription',
          subscription_data: { ...named(stripe.subscription_data ?? {}), trial_period_days: trialDays },
        }
      : { mode: 'payment', payment_intent_data: named(stripe.payment_intent_data ?? {}) }),
  };
}

// The customer is made with no address or name, so Stripe refuses tax unless Checkout may save those.
function customerUpdateOf(stripe: NonNullable<CheckoutInput['stripe']>): Params['customer_update'] {
  if (!stripe.automatic_tax?.enabled && !stripe.tax_id_collection?.enabled) return stripe.customer_update;
  return {
    address: 'auto',
    ...(stripe.tax_id_collection?.enabled && { name: 'auto' }),
    ...(stripe.shipping_address_collection && { shipping: 'auto' }),
    ...stripe.customer_update,
  };
}

function itemOf({ priceId, quantity, metered }: PricedLine): { price: string; quantity?: number } {
  return { price: priceId, ...(!metered && { quantity }) };
}

// A registered order has only a total.
function lineOfOrder({ amount, currency, lines }: OrderRecord): NonNullable<Params['line_items']>[number] {
  const names = lines.map(({ description, quantity }) => (quantity > 1 ? `${quantity} × ${description}` : description));
  const product_data = { name: shorten(names.join(', '), MAX_NAME_LENGTH) };
  return { quantity: 1, price_data: { currency, unit_amount: amount, product_data } };
}
