import { addPrice, DEFAULT_CURRENCY, isMetered } from '../model/catalog.js';
import { createCustomer, liveCustomer, updateCustomer } from '../model/customers.js';
import { createRefund } from '../model/refunds.js';
import { expireSession, openWaitingSession } from '../model/sessions.js';
import type { CheckoutOptions, LineOptions } from '../options.js';
import { invalid } from '../state/errors.js';
import type { World } from '../state/world.js';
import type { Params } from './params.js';
import { type Call, type Route, route } from './route.js';

const MAX_REFERENCE_LENGTH = 200;

/** The second line's parameters are accepted and have no effect. */
const SESSION_PARAMS = `cancel_url client_reference_id currency customer customer_creation customer_email expires_at invoice_creation line_items locale metadata mode payment_intent_data redirect_on_completion return_url setup_intent_data subscription_data success_url ui_mode
  allow_promotion_codes allowed_payment_method_types automatic_tax billing_address_collection custom_text customer_update payment_method_collection submit_type tax_id_collection`;

function readLine(world: World, row: Params, mode: CheckoutOptions['mode']): LineOptions & { currency: string } {
  const listed = world.store.find('price', row.text('price'));
  if (listed && isMetered(listed)) {
    if (row.has('quantity')) throw invalid('A metered price takes no quantity.', undefined, 'line_items');
    return { price: listed.id, currency: listed.currency };
  }
  const quantity = row.integer('quantity') ?? Number(row.required('quantity'));
  if (!row.has('price_data') && world.anyPrice) {
    return { price: row.required('price'), quantity, currency: DEFAULT_CURRENCY, oneOff: mode !== 'subscription' };
  }
  if (!row.has('price_data')) {
    const price = world.store.get('price', row.required('price'), 'line_items');
    if (!price.active) throw invalid('The price specified is inactive.', undefined, 'line_items');
    return { price: price.id, quantity, currency: price.currency, oneOff: !price.recurring };
  }
  const data = row.nested('price_data');
  const product = data.text('product');
  return {
    amount: data.integer('unit_amount') ?? Number(data.required('unit_amount')),
    currency: data.required('currency').toLowerCase(),
    description: product ? undefined : data.nested('product_data').required('name'),
    interval: data.nested('recurring').oneOf('interval', ['day', 'week', 'month', 'year']),
    intervalCount: data.nested('recurring').integer('interval_count'),
    oneOff: !data.has('recurring'),
    product: product && world.store.get('product', product, 'line_items').id,
    quantity,
  };
}

function readBasket({ world, params }: Call): CheckoutOptions {
  params.required('mode');
  const mode = params.oneOf('mode', ['payment', 'subscription', 'setup']);
  const lines = params.rows('line_items').map((row) => readLine(world, row, mode));
  const refuse = (message: string): Error => invalid(message, undefined, 'line_items');
  if ((mode === 'setup') !== (lines.length === 0))
    throw refuse('`line_items` is required in payment and subscription mode only.');
  if ((mode === 'subscription') !== lines.some((line) => !line.oneOff)) {
    throw refuse('Subscription mode needs a recurring price, and no other mode takes one.');
  }
  if (lines.some((line) => line.currency !== lines[0]?.currency))
    throw refuse('All prices must have the same currency.');
  return { mode, lines, currency: lines[0]?.currency ?? params.text('currency') };
}

/** Checks the parameters that depend on the mode, and on where the form is shown. True for a hosted page. */
function checkForm(params: Params): boolean {
  const isHosted =
    (params.oneOf('ui_mode', ['hosted_page', 'embedded_page', 'elements']) ?? 'hosted_page') === 'hosted_page';
  const mode = params.text('mode');
  const unfit = [
    ...(isHosted ? ['return_url', 'redirect_on_completion'] : ['success_url', 'cancel_url']),
    ...(params.text('redirect_on_completion') === 'never' ? ['return_url'] : []),
    ...(mode === 'payment' ? [] : ['payment_intent_data']),
    ...(mode === 'subscription' ? [] : ['subscription_data']),
    ...(params.has('customer') ? ['customer_email', 'customer_creation'] : []),
  ].find((name) => params.has(name));
  if (unfit) throw invalid(`You cannot pass ${unfit} with these other parameters.`, undefined, unfit);
  // No simulated customer has an address.
  for (const [option, field] of [
    ['automatic_tax', 'address'],
    ['tax_id_collection', 'name'],
  ] as const) {
    const maySave = params.nested('customer_update').text(field) === 'auto';
    if (params.has('customer') && params.nested(option).flag('enabled') && !maySave)
      throw invalid(
        `${option} needs the customer's ${field}. Set customer_update[${field}] to "auto".`,
        undefined,
        option,
      );
  }
  if (params.text('ui_mode') === 'embedded_page' && params.text('redirect_on_completion') !== 'never')
    params.required('return_url');
  return isHosted;
}

function createSession(call: Call): object {
  const { world, params } = call;
  const account = params.text('client_reference_id');
  if (account && account.length > MAX_REFERENCE_LENGTH) {
    throw invalid(
      `Invalid string: must be at most ${MAX_REFERENCE_LENGTH} characters`,
      undefined,
      'client_reference_id',
    );
  }
  const customer = params.text('customer');
  const intent = params.nested(params.has('setup_intent_data') ? 'setup_intent_data' : 'payment_intent_data');
  const subscription = params.nested('subscription_data');
  const isHosted = checkForm(params);
  const session = openWaitingSession(world, {
    ...readBasket(call),
    account,
    billingMode: subscription.nested('billing_mode').oneOf('type', ['classic', 'flexible']),
    cancelUrl: params.text('cancel_url'),
    customer: customer ? liveCustomer(world, customer).id : params.text('customer_creation') === 'always' || undefined,
    email: params.text('customer_email'),
    expiresAt: params.integer('expires_at'),
    intentMetadata: intent.metadata(),
    invoiceCreation: params.nested('invoice_creation').flag('enabled'),
    locale: params.text('locale') as CheckoutOptions['locale'],
    manualCapture: intent.text('capture_method') === 'manual',
    metadata: params.metadata(),
    saveCard: intent.has('setup_future_usage'),
    subscriptionMetadata: subscription.metadata(),
    successUrl: params.text('success_url'),
    trialDays: subscription.integer('trial_period_days'),
  });
  if (isHosted) return session;
  return world.store.update(session, {
    cancel_url: null,
    client_secret: `${session.id}_secret_${world.random.token(24)}`,
    return_url: params.text('return_url'),
    success_url: null,
    ui_mode: params.required('ui_mode'),
    url: null,
  });
}

function refund({ world, params }: Call): object {
  const intentId = params.text('payment_intent');
  const chargeId = intentId
    ? world.store.get('payment_intent', intentId, 'payment_intent').latest_charge
    : params.required('charge');
  if (!chargeId) throw invalid(`This PaymentIntent (${intentId}) does not have a successful charge to refund.`);
  const reason = params.oneOf('reason', ['duplicate', 'fraudulent', 'requested_by_customer']);
  const options = { amount: params.integer('amount'), metadata: params.metadata(), reason };
  return createRefund(world, world.store.get('charge', chargeId, 'charge'), options).refund;
}

function changeCustomer({ world, params, id }: Call): object {
  const { metadata: old = {} } = world.store.get('customer', id);
  const removed = Object.fromEntries(Object.keys(old).map((key) => [key, '']));
  const metadata = params.has('metadata') ? { ...removed, ...params.metadata(old) } : undefined;
  return updateCustomer(world, id, { email: params.text('email'), name: params.text('name'), metadata });
}

function createPrice({ world, params }: Call): object {
  const [lookupKey, product] = [params.text('lookup_key'), params.text('product')];
  const terms = {
    amount: params.integer('unit_amount') ?? Number(params.required('unit_amount')),
    description: product ? undefined : params.nested('product_data').required('name'),
    interval: params.nested('recurring').oneOf('interval', ['day', 'week', 'month', 'year']),
    intervalCount: params.nested('recurring').integer('interval_count'),
    product: product && world.store.get('product', product, 'product').id,
  };
  const currency = params.required('currency');
  const [holder] = lookupKey ? world.store.list('price', 'lookup_key', lookupKey) : [];
  if (holder && !params.flag('transfer_lookup_key'))
    throw invalid(`A price (${holder.id}) already uses that lookup key.`, undefined, 'lookup_key');
  if (holder) world.change('price.updated', holder, { lookup_key: null });
  return world.emit('price.created', addPrice(world, { ...terms, lookupKey }, currency));
}

export const SHOP_ROUTES: Route[] = [
  route('POST /v1/checkout/sessions', SESSION_PARAMS, createSession),
  route('POST /v1/checkout/sessions/:id/expire', '', ({ world, id }) => expireSession(world, id)),
  route(
    'POST /v1/prices',
    'currency lookup_key product product_data recurring transfer_lookup_key unit_amount',
    createPrice,
  ),
  route('POST /v1/refunds', 'amount charge metadata payment_intent reason', refund),
  route('POST /v1/customers/:id', 'email metadata name', changeCustomer),
  route('POST /v1/customers', 'email metadata name', ({ world, params }) =>
    createCustomer(world, { email: params.text('email'), name: params.text('name'), metadata: params.metadata() }),
  ),
];
