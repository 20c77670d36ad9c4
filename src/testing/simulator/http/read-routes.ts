import type Stripe from 'stripe';
import { currentBalance } from '../model/balance.js';
import { hasEnded } from '../model/subscriptions.js';
import { invalid, missing } from '../state/errors.js';
import type { Kind, Objects } from '../state/objects.js';
import { API_VERSION, DAY, type World } from '../state/world.js';
import { snapshotIdOf, thinTwin } from '../thin-events.js';
import { PAGING, pageOfItems, pageOfKind, type Query, timeRange } from './paging.js';
import type { Params } from './params.js';
import { type Call, type Route, route, wildcard } from './route.js';

/** Seconds for which Stripe keeps an event. */
const EVENT_LIFETIME = 30 * DAY;
const MAX_EVENT_TYPES = 20;
const MAX_LOOKUP_KEYS = 10;

/** Keeps the objects whose fields equal the parameters of the same names. */
function matching<K extends Kind>(...fields: (keyof Objects[K] & string)[]): (call: Call) => Query<K> {
  return ({ params }) => {
    const given = fields.filter((field) => params.has(field));
    return { keep: (object) => given.every((field) => String(object[field]) === params.text(field)) };
  };
}

function resource<K extends Kind>(path: string, kind: K, filters: string, query?: (call: Call) => Query<K>): Route[] {
  return [
    route(`GET /v1/${path}/:id`, '', ({ world, id }) => world.store.get(kind, id)),
    route(`GET /v1/${path}`, `${PAGING} created ${filters}`, (call) =>
      pageOfKind(call.world.store, kind, call.params, query?.(call)),
    ),
  ];
}

function boundedList(params: Params, name: string, most: number): string[] {
  const values = params.texts(name);
  if (values.length > most) throw invalid(`You may give at most ${most} ${name}.`, undefined, name);
  return values;
}

function subscriptionQuery({ params }: Call): Query<'subscription'> {
  const status = params.text('status');
  const price = params.text('price');
  const hasStatus = (subscription: Stripe.Subscription): boolean => {
    if (status === 'ended') return hasEnded(subscription);
    return status ? status === 'all' || status === subscription.status : subscription.status !== 'canceled';
  };
  const { from, to } = timeRange(params, 'current_period_start');
  const hasPeriod = ({ items }: Stripe.Subscription): boolean => {
    const start = Math.max(0, ...items.data.map((item) => item.current_period_start));
    return from <= start && start <= to;
  };
  return {
    keep: (found) =>
      hasStatus(found) && hasPeriod(found) && (!price || found.items.data.some((item) => item.price.id === price)),
  };
}

function priceQuery(call: Call): Query<'price'> {
  const keys = boundedList(call.params, 'lookup_keys', MAX_LOOKUP_KEYS);
  const { keep } = matching<'price'>('active', 'currency', 'type')(call);
  return { keep: (price) => Boolean(keep?.(price)) && (keys.length === 0 || keys.includes(price.lookup_key ?? '')) };
}

function productQuery(call: Call): Query<'product'> {
  const ids = call.params.texts('ids');
  const { keep } = matching<'product'>('active')(call);
  return { keep: (product) => Boolean(keep?.(product)) && (ids.length === 0 || ids.includes(product.id)) };
}

function invoicePaymentQuery(call: Call): Query<'invoice_payment'> {
  const payment = call.params.nested('payment');
  if (call.params.has('payment')) payment.required('type');
  return { ...matching<'invoice_payment'>('status')(call), links: { payment_intent: payment.text('payment_intent') } };
}

function eventQuery({ world, params, delivery }: Call): Query<'event'> {
  const types = boundedList(params, 'types', MAX_EVENT_TYPES);
  if (params.has('type') && types.length > 0)
    throw invalid('You may only specify one of these parameters: type, types.');
  const pattern = wildcard(params.text('type') ?? '*');
  const delivered = params.has('delivery_success') ? params.flag('delivery_success') : undefined;
  return {
    since: world.now() - EVENT_LIFETIME,
    keep: ({ id, type }) =>
      (types.length > 0 ? types.includes(type) : pattern.test(type)) &&
      (delivered === undefined || delivered === delivery.acknowledged.has(id)),
  };
}

function recentEvent(world: World, id: string): Stripe.Event {
  const event = world.store.get('event', id);
  if (event.created < world.now() - EVENT_LIFETIME) throw missing('event', id);
  return event;
}

function account({ world }: Call): object {
  return {
    id: world.store.account || world.accountId,
    object: 'account',
    business_profile: { name: 'Simulated Shop', support_email: null, url: null },
    charges_enabled: true,
    country: 'US',
    default_currency: 'usd',
    details_submitted: true,
    email: 'owner@example.com',
    payouts_enabled: true,
    settings: { dashboard: { display_name: 'Simulated Shop', timezone: 'Etc/UTC' } },
    type: 'standard',
  };
}

function webhookEndpoints({ world, delivery, params }: Call): object {
  const endpoints = [...delivery.endpoints.values()].map((endpoint) => ({
    id: `we_${endpoint.name}`,
    object: 'webhook_endpoint',
    api_version: API_VERSION,
    application: endpoint.connect ? 'ca_simulated' : null,
    created: endpoint.created,
    description: null,
    enabled_events: endpoint.enabledEvents,
    livemode: world.livemode,
    metadata: {},
    status: endpoint.disabled ? 'disabled' : 'enabled',
    url: endpoint.urls[0],
  }));
  return pageOfItems(endpoints, params);
}

export const READ_ROUTES: Route[] = [
  ...resource(
    'checkout/sessions',
    'checkout.session',
    'payment_intent subscription customer status payment_link',
    matching('status', 'payment_link'),
  ),
  ...resource('payment_intents', 'payment_intent', 'customer'),
  ...resource('charges', 'charge', 'customer payment_intent'),
  ...resource('refunds', 'refund', 'charge payment_intent'),
  ...resource('disputes', 'dispute', 'charge payment_intent'),
  ...resource('subscriptions', 'subscription', 'customer status price current_period_start', subscriptionQuery),
  ...resource(
    'invoices',
    'invoice',
    'customer subscription status collection_method',
    matching('status', 'collection_method'),
  ),
  ...resource('invoice_payments', 'invoice_payment', 'invoice payment status', invoicePaymentQuery),
  ...resource('balance_transactions', 'balance_transaction', 'source type currency', matching('type', 'currency')),
  ...resource('prices', 'price', 'lookup_keys active currency product type', priceQuery),
  ...resource('products', 'product', 'active ids', productQuery),
  ...resource('payment_methods', 'payment_method', 'customer type', matching('type')),
  ...resource('setup_intents', 'setup_intent', 'customer', matching('customer')),
  ...resource('customers', 'customer', 'email', ({ params }) => ({
    keep: (customer) => !('deleted' in customer) && (!params.has('email') || customer.email === params.text('email')),
  })),
  route('GET /v1/checkout/sessions/:id/line_items', PAGING, ({ world: { store }, id, params }) =>
    pageOfItems(store.notes(store.get('checkout.session', id)).sessionLines ?? [], params),
  ),
  route('GET /v1/invoices/:id/lines', PAGING, ({ world: { store }, id, params }) =>
    pageOfItems(store.notes(store.get('invoice', id)).invoiceLines ?? [], params),
  ),
  route('GET /v1/subscription_items', `${PAGING} subscription`, ({ world: { store }, params }) =>
    pageOfItems(
      store.notes(store.get('subscription', params.required('subscription'), 'subscription')).items ?? [],
      params,
    ),
  ),
  route('GET /v1/events', `${PAGING} created type types delivery_success`, (call) =>
    pageOfKind(call.world.store, 'event', call.params, eventQuery(call)),
  ),
  route('GET /v1/events/:id', '', ({ world, id }) => recentEvent(world, id)),
  route('GET /v2/core/events/:id', '', ({ world, id }) => {
    const snapshot = recentEvent(world, snapshotIdOf(id));
    return { ...thinTwin(snapshot), snapshot_event: snapshot.id };
  }),
  route('GET /v1/webhook_endpoints', PAGING, webhookEndpoints),
  route('GET /v1/account', '', account),
  route('GET /v1/balance', '', ({ world }) => currentBalance(world)),
];
