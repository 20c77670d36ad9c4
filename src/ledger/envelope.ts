import { type Fields, fields, idOf, isFields, ORDER_METADATA_KEY, textOf } from '../platform/stripe/fields.js';
import type { Envelope } from './routing.js';

/** The end of the year 9999, past which a time no longer sorts as text. */
const MAX_TIME_MS = 253_402_300_799_000;

/** Takes the ids from a snapshot or thin event of any API version. Null where the value is no event. */
export function envelopeOf(value: unknown): Envelope | null {
  const event = fields(value);
  const id = idOf(event.id);
  const type = idOf(event.type);
  const thin = event.object === 'v2.core.event';
  // A `ping` is about no object, and an event typed by hand often leaves out that it is one.
  const isSnapshot = event.object === 'event' || (event.object === undefined && isFields(fields(event.data).object));
  if (typeof event.id !== 'string' || !id || !type || !(thin || isSnapshot)) return null;

  const object = fields(thin ? event.related_object : fields(event.data).object);
  const metadata = fields(object.metadata);
  const accountId = textOf(metadata.account_id);
  const orderId = textOf(metadata[ORDER_METADATA_KEY]);
  // An organisation's destination puts the shop's own account in `context`, before any connected one.
  const contextAccount = idOf(textOf(event.context)?.split('/').at(-1));
  return {
    id,
    type,
    apiVersion: textOf(event.api_version),
    createdAt: timeOf(event.created),
    livemode: event.livemode === true,
    stripeAccount: thin ? contextAccount : idOf(event.account),
    contextAccount,
    objectId: idOf(object.id),
    objectCreatedAt: typeof object.created === 'number' ? timeOf(object.created) : null,
    paymentId: idOf(object.payment_intent),
    chargeId: idOf(object.charge),
    subscriptionId: idOf(object.subscription) ?? idOf(fields(fields(object.parent).subscription_details).subscription),
    customerId: idOf(object.customer),
    clientReferenceId: textOf(object.client_reference_id),
    email: textOf(fields(object.customer_details).email),
    metadata: { ...(accountId && { account_id: accountId }), ...(orderId && { [ORDER_METADATA_KEY]: orderId }) },
    isRenewal: object.billing_reason === 'subscription_cycle',
    onlyBeginsPeriod:
      type === 'customer.subscription.updated' &&
      onlyBeginsPeriod(object, fields(fields(event.data).previous_attributes)),
    isSetupWithoutMandate: object.object === 'setup_intent' && !object.mandate,
  };
}

/** Before API 2025-03-31 the period is on the subscription, and since then on its items. */
const PERIOD_FIELDS = ['latest_invoice', 'items', 'current_period_start', 'current_period_end'];

function onlyBeginsPeriod(subscription: Fields, previous: Fields): boolean {
  const { status, collection_method: method, pause_collection: paused } = subscription;
  if (status !== 'active' || method !== 'charge_automatically' || paused) return false;
  if (!Object.keys(previous).every((key) => PERIOD_FIELDS.includes(key))) return false;
  const itemsOf = ({ items }: Fields): Fields[] => [fields(items).data ?? []].flat().map(fields);
  const planOf = (items: Fields[]): string =>
    JSON.stringify(items.map((item) => [item.id, idOf(item.price), item.quantity]));
  const [now, before] = [subscription, { ...subscription, ...previous }];
  const periodOf = (state: Fields): Fields => ({ ...itemsOf(state)[0], ...state });
  const start = periodOf(now).current_period_start;
  return (
    start !== undefined &&
    start === periodOf(before).current_period_end &&
    planOf(itemsOf(now)) === planOf(itemsOf(before))
  );
}

// Snapshot events give seconds, thin ones a date-time.
function timeOf(created: unknown): string {
  const ms = typeof created === 'number' ? created * 1000 : Date.parse(textOf(created) ?? '');
  return new Date(ms >= 0 && ms <= MAX_TIME_MS ? ms : Date.now()).toISOString();
}
