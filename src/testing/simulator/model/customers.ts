import type Stripe from 'stripe';
import type { Behaviour, Buyer, CustomerChange, CustomerOptions, PaymentOptions } from '../options.js';
import { missing } from '../state/errors.js';
import { idOf, NO_ADDRESS, nulls, type Ref } from '../state/objects.js';
import type { World } from '../state/world.js';
import { delayOf } from './delayed-methods.js';

const CUSTOMER_NULLS = nulls(
  'address currency customer_account default_source description discount phone shipping test_clock',
);
const INVOICE_SETTINGS = nulls('custom_fields default_payment_method footer rendering_options');

const CARD = {
  brand: 'visa',
  checks: { address_line1_check: null, address_postal_code_check: 'pass', cvc_check: 'pass' },
  country: 'US',
  exp_month: 12,
  exp_year: 2040,
  fingerprint: 'SimulatedCard001',
  funding: 'credit',
  last4: '4242',
  regulated_status: 'unregulated',
  wallet: null,
};
const BANK_ACCOUNT = {
  account_holder_type: 'individual',
  account_type: 'checking',
  bank_name: 'STRIPE TEST BANK',
  fingerprint: 'SimulatedBank001',
  last4: '6789',
  routing_number: '110000000',
};
const METHOD_FIELDS: Record<string, object> = { card: CARD, us_bank_account: BANK_ACCOUNT };

/** A different address each time, so that two buyers are never taken for one. */
export function newEmail(world: World): string {
  return `buyer-${world.random.token(10).toLowerCase()}@example.com`;
}

export function createCustomer(world: World, options: CustomerOptions): Stripe.Customer {
  const customer = world.store.add<Stripe.Customer>({
    ...world.stamp('cus', options.id),
    object: 'customer',
    ...CUSTOMER_NULLS,
    balance: 0,
    delinquent: false,
    email: options.email ?? null,
    invoice_prefix: world.random.token(8).toUpperCase(),
    invoice_settings: INVOICE_SETTINGS,
    metadata: options.metadata ?? {},
    name: options.name ?? null,
    next_invoice_sequence: 1,
    preferred_locales: options.preferredLocales ?? [],
    tax_exempt: 'none',
  });
  return world.emit('customer.created', customer);
}

/** The customer, unless it is unknown or deleted. */
export function liveCustomer(world: World, ref: Ref): Stripe.Customer {
  const customer = world.store.get('customer', ref, 'customer');
  if ('deleted' in customer) throw missing('customer', idOf(ref), 'customer');
  return customer;
}

/** A draft follows its customer's details, and a finalized invoice keeps those it had. */
export function updateCustomer(world: World, ref: Ref, change: CustomerChange): Stripe.Customer {
  const customer = liveCustomer(world, ref);
  const { email = customer.email, name = customer.name ?? null } = change;
  const merged = Object.entries({ ...customer.metadata, ...change.metadata }).filter(([, value]) => value);
  for (const invoice of world.store.list('invoice', 'customer', customer)) {
    if (invoice.status === 'draft') world.store.update(invoice, { customer_email: email, customer_name: name });
  }
  const metadata = change.metadata ? Object.fromEntries(merged) : customer.metadata;
  return world.change('customer.updated', customer, { email, name, metadata });
}

export function ensureCustomer(world: World, { customer, email, name }: Buyer): Stripe.Customer {
  const id = customer === true ? undefined : (idOf(customer) ?? undefined);
  if (id && world.store.find('customer', id)) return liveCustomer(world, id);
  return createCustomer(world, { id, email: email ?? newEmail(world), name });
}

export function createPaymentMethod(
  world: World,
  behaviour: Behaviour,
  buyer: Buyer,
  id?: string,
): Stripe.PaymentMethod {
  const { email = null, name = null } = buyer;
  const type = behaviour === 'bank_debit' ? 'us_bank_account' : (delayOf(behaviour)?.methodType ?? 'card');
  const method = {
    ...world.stamp('pm', id),
    object: 'payment_method',
    allow_redisplay: 'unspecified',
    billing_details: { address: NO_ADDRESS, email, name, phone: null, tax_id: null },
    customer: null,
    customer_account: null,
    metadata: {},
    type,
    [type]: METHOD_FIELDS[type] ?? {},
  };
  return world.store.add(method as Stripe.PaymentMethod, { behaviour });
}

/** The payment method that the options name, or a new one that behaves as they say. */
export function chosenMethod(world: World, options: PaymentOptions & Buyer): Stripe.PaymentMethod {
  if (options.paymentMethod) return world.store.get('payment_method', options.paymentMethod, 'payment_method');
  return createPaymentMethod(
    world,
    options.bankDebit ? 'bank_debit' : (options.delayed ?? options.card ?? 'succeeds'),
    options,
  );
}

export function attach(world: World, method: Stripe.PaymentMethod, customer: Ref): Stripe.PaymentMethod {
  if (method.customer === idOf(customer)) return method;
  return world.change('payment_method.attached', method, { customer: idOf(customer) });
}

export function behaviourOf(world: World, method: Ref): Behaviour {
  return world.store.notes(method).behaviour ?? 'succeeds';
}

/** The `payment_method_details` of a charge or a setup attempt. */
export function methodDetails(method: Stripe.PaymentMethod): object {
  if (method.type !== 'card') return { type: method.type, [method.type]: METHOD_FIELDS[method.type] ?? {} };
  return CARD_DETAILS;
}

const CARD_DETAILS = {
  type: 'card',
  card: {
    ...CARD,
    ...nulls('authorization_code installments mandate network_transaction_id three_d_secure'),
    extended_authorization: { status: 'disabled' },
    incremental_authorization: { status: 'unavailable' },
    multicapture: { status: 'unavailable' },
    network: 'visa',
    network_token: { used: false },
  },
};
