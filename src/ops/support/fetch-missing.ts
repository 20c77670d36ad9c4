import { envelopeOf } from '../../ledger/envelope.js';
import type { NewEvent } from '../../ledger/events.js';
import type { Jobs } from '../../ledger/jobs.js';
import { entryOfEvent, type RoutingPolicy, type SubjectKind } from '../../ledger/routing.js';
import { PaidonceError } from '../../platform/errors.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { explainStripeError, isMissing, isStripeError } from '../../platform/stripe/errors.js';
import { scopeOf } from '../../platform/stripe/scope.js';
import { fromUnix } from '../../platform/values/time.js';

const SOURCE = 'retry';

/** By the prefix of an id. */
const OBJECTS = [
  [/^cs_/, 'session', 'checkout/sessions'],
  [/^pi_/, 'payment', 'payment_intents'],
  [/^(ch|py)_/, 'charge', 'charges'],
  [/^(re|pyr)_/, 'refund', 'refunds'],
  [/^(dp|du)_/, 'dispute', 'disputes'],
  [/^in_/, 'invoice', 'invoices'],
  [/^sub_/, 'subscription', 'subscriptions'],
] satisfies [RegExp, SubjectKind, string][];

export interface FetchParts {
  stripe: StripeClients;
  jobs: Jobs;
  routing: RoutingPolicy;
}

/** A row for the ledger: Stripe's own event, or a job that reads the object. */
export async function fetchFromStripe(parts: FetchParts, id: string, stripeAccount: string | null): Promise<NewEvent> {
  try {
    return await (id.startsWith('evt_') ? fetchEvent : jobOfObject)(parts, id, stripeAccount);
  } catch (error) {
    if (!isStripeError(error)) throw error;
    if (!isMissing(error)) throw new PaidonceError('unavailable', explainStripeError(error).message);
    const older = id.startsWith('evt_')
      ? " Stripe keeps events for 30 days: for an older one, give its object's id."
      : '';
    throw new PaidonceError(
      'not_found',
      `Neither the ledger nor Stripe has ${id}. Check the key's account and mode, or add --stripe-account.${older}`,
    );
  }
}

async function fetchEvent(parts: FetchParts, id: string, stripeAccount: string | null): Promise<NewEvent> {
  const stripe = parts.stripe.at('urgent');
  const { api, options } = scopeOf(stripe, stripeAccount);
  const event = await api.events
    .retrieve(id, {}, options)
    .catch((error) => (isMissing(error) ? stripe.v2.core.events.retrieve(id, {}, options) : Promise.reject(error)));
  const envelope = envelopeOf(event);
  if (!envelope) throw new PaidonceError('unavailable', `Stripe's answer for ${id} is no event.`);
  const entry = entryOfEvent(
    { ...envelope, stripeAccount: envelope.stripeAccount ?? stripeAccount },
    SOURCE,
    parts.routing,
  );
  return { entry, payload: JSON.stringify(event) };
}

async function jobOfObject(parts: FetchParts, id: string, stripeAccount: string | null): Promise<NewEvent> {
  const [, kind, path] = OBJECTS.find(([prefix]) => prefix.test(id)) ?? [];
  if (!kind)
    throw new PaidonceError('not_found', `No event, order or Stripe object with work to retry has the id ${id}.`);
  const stripe = parts.stripe.at('urgent');
  // A job for a mistyped id would stay stuck for ever, so Stripe is asked first.
  const { options } = scopeOf(stripe, stripeAccount);
  const { created } = await stripe.rawRequest('GET', `/v1/${path}/${encodeURIComponent(id)}`, undefined, options);
  return parts.jobs.asEvent({
    eventId: await parts.jobs.id(SOURCE, id),
    kind: SOURCE,
    source: SOURCE,
    subject: { kind, id },
    stripeAccount,
    objectId: id,
    // Its time is compared with `fulfilFrom`, and a subscription's state is today's.
    createdAt: kind === 'subscription' ? new Date().toISOString() : fromUnix(created),
  });
}

/** Whether a retry could fetch what this id names. */
export function isFetchable(id: string): boolean {
  return id.startsWith('evt_') || OBJECTS.some(([prefix]) => prefix.test(id));
}
