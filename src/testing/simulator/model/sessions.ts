import type Stripe from 'stripe';
import type { CheckoutOptions, Line } from '../options.js';
import { invalid } from '../state/errors.js';
import { nulls, type Ref } from '../state/objects.js';
import { DAY, type World } from '../state/world.js';
import { type Amounts, currencyOf, isMetered, resolveBasket, totalUp } from './catalog.js';
import { ensureCustomer } from './customers.js';
import { CONFIRMABLE, cancelIntent } from './intents.js';
import { saleFields } from './sale-terms.js';

export type Session = Stripe.Checkout.Session;

const SESSION_DEFAULTS = {
  ...nulls(
    'after_expiration allow_promotion_codes allowed_payment_method_types billing_address_collection client_secret',
  ),
  ...nulls('collected_information consent consent_collection currency_conversion customer_account customer_details'),
  ...nulls('integration_identifier invoice managed_payments origin_context payment_intent permissions'),
  ...nulls('payment_method_configuration_details recovered_from saved_payment_method_options setup_intent'),
  ...nulls('shipping_address_collection submit_type subscription wallet_options'),
  adaptive_pricing: { enabled: false },
  automatic_tax: { enabled: false, liability: null, provider: null, status: null },
  custom_fields: [],
  custom_text: nulls('after_submit shipping_address submit terms_of_service_acceptance'),
  discounts: [],
  payment_method_collection: 'if_required',
  payment_method_options: { card: { request_three_d_secure: 'automatic' } },
  payment_method_types: ['card'],
  phone_number_collection: { enabled: false },
  shipping_options: [],
  status: 'open',
  ui_mode: 'hosted_page',
} satisfies Partial<Session>;

const INVOICE_DATA = {
  ...nulls('account_tax_ids custom_fields description footer issuer rendering_options'),
  metadata: {},
};

function lineItem(world: World, line: Line & Amounts): Stripe.LineItem {
  return {
    id: world.id('li'),
    object: 'item',
    adjustable_quantity: null,
    amount_discount: line.discount,
    amount_subtotal: line.subtotal,
    amount_tax: line.tax,
    amount_total: line.total,
    currency: line.price.currency,
    description: line.description,
    metadata: {},
    price: line.price,
    quantity: isMetered(line.price) ? null : line.quantity,
  };
}

function amountFields(
  totals: Amounts,
  shipping = 0,
): Pick<Session, 'amount_subtotal' | 'amount_total' | 'shipping_cost' | 'total_details'> {
  const shippingCost = { amount_subtotal: shipping, amount_tax: 0, amount_total: shipping, shipping_rate: null };
  return {
    amount_subtotal: totals.subtotal,
    amount_total: totals.total,
    shipping_cost: shipping ? shippingCost : null,
    total_details: { amount_discount: totals.discount, amount_shipping: shipping, amount_tax: totals.tax },
  };
}

export function payPageUrl(world: World, id: string): string {
  return `${world.url}/pay/${id}`;
}

export function openSession(world: World, options: CheckoutOptions, id?: string): Session {
  const { mode = 'payment' } = options;
  const stamp = world.stamp(`cs_${world.mode}`, id);
  const lines = mode === 'setup' ? [] : resolveBasket(world, options, mode === 'subscription');
  const dueNow = lines.map((line) => (options.trialDays && line.price.recurring ? { ...line, subtotal: 0 } : line));
  const totals = totalUp(dueNow, options);
  const customer = options.customer && options.customer !== true ? ensureCustomer(world, options).id : null;
  const session: Session = {
    ...stamp,
    object: 'checkout.session',
    ...SESSION_DEFAULTS,
    ...amountFields(totals, options.shipping),
    ...saleFields(options, totals.total),
    ...(mode === 'setup' && nulls('amount_subtotal amount_total total_details')),
    cancel_url: options.cancelUrl ?? null,
    client_reference_id: options.account ?? null,
    currency: mode === 'setup' ? (options.currency ?? null) : currencyOf(lines),
    customer,
    customer_creation: customer ? null : options.customer || mode === 'subscription' ? 'always' : 'if_required',
    customer_email: null,
    expires_at: options.expiresAt ?? stamp.created + DAY,
    invoice_creation:
      mode === 'payment' ? { enabled: options.invoiceCreation ?? false, invoice_data: INVOICE_DATA } : null,
    locale: options.locale ?? null,
    metadata: options.metadata ?? {},
    mode,
    payment_link: options.paymentLink ?? null,
    payment_status: mode === 'setup' ? 'no_payment_required' : 'unpaid',
    success_url: options.successUrl ?? 'https://example.com/success?session_id={CHECKOUT_SESSION_ID}',
    url: payPageUrl(world, stamp.id),
  };
  return world.store.add(session, {
    checkout: options,
    sessionLines: totals.lines.map((line) => lineItem(world, line)),
  });
}

/** Opens a Session that waits for its buyer, and so can expire. */
export function openWaitingSession(world: World, options: CheckoutOptions): Session {
  const session = openSession(world, options);
  world.schedule('expireSession', session, session.expires_at);
  return session.customer ? session : world.store.update(session, { customer_email: options.email ?? null });
}

/** What the Session sells, at full price even during a trial. */
export function linesOfSession(world: World, session: Ref): Line[] {
  return (world.store.notes(session).sessionLines ?? []).map((item) => {
    const price = item.price as Stripe.Price;
    const quantity = item.quantity ?? 1;
    return { price, quantity, subtotal: (price.unit_amount ?? 0) * quantity, description: item.description ?? '' };
  });
}

export function sessionStillOpen(world: World, ref: Ref): Session {
  const session = world.store.get('checkout.session', ref);
  if (session.status !== 'open') throw invalid(`Checkout Session ${session.id} is ${session.status}, not open.`);
  return session;
}

export function expireSession(world: World, ref: Ref): Session {
  const session = sessionStillOpen(world, ref);
  const intent = world.store.find('payment_intent', session.payment_intent);
  if (intent && CONFIRMABLE.includes(intent.status)) cancelIntent(world, intent, 'automatic');
  return world.change('checkout.session.expired', session, { status: 'expired', url: null });
}
