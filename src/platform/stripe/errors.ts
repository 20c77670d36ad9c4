import type Stripe from 'stripe';
import { PaidonceError, type SharedCause } from '../errors.js';
import type { PaymentFailure } from '../public-types.js';
import { stripeSdk } from './sdk.js';

type StripeError = InstanceType<typeof Stripe.errors.StripeError>;

/** The code of a 429 that means that another request, or Stripe itself, is working on the object. */
export const LOCK_TIMEOUT = 'lock_timeout';

interface Explanation {
  message: string;
  needsPerson: boolean;
}

export function isStripeError(error: unknown): error is StripeError {
  return error instanceof stripeSdk().errors.StripeError;
}

export function isMissing(error: unknown): boolean {
  return isStripeError(error) && error.statusCode === 404;
}

export function isForbidden(error: unknown): boolean {
  return isStripeError(error) && error.statusCode === 403;
}

/** The key is wrong or lacks a permission, so the request did nothing. */
export function isKeyRefused(error: unknown): boolean {
  return isStripeError(error) && (error.statusCode === 401 || error.statusCode === 403);
}

/** The intent is not in a state that allows the call, so something else got there first. */
export function isUnexpectedState(error: unknown): boolean {
  return isStripeError(error) && error.code === 'payment_intent_unexpected_state';
}

/** The work may or may not have been done, and the same key will replay the error. */
export function isServerError(error: unknown): boolean {
  return isStripeError(error) && error.statusCode === 500;
}

/** The answer is the one that Stripe stored for the idempotency key, and nothing was tried again. */
export function isReplay(error: unknown): boolean {
  return isStripeError(error) && Boolean(error.headers?.['idempotent-replayed']);
}

/** Not every decline makes a charge, so the reply may be all that tells of it. */
export function declineOf(error: unknown): { failure: PaymentFailure; chargeId: string | undefined } | null {
  if (!(error instanceof stripeSdk().errors.StripeCardError)) return null;
  const failure = { code: error.code ?? 'card_declined', declineCode: error.decline_code || null };
  return { failure, chargeId: error.charge };
}

/** Stripe refused the request itself, as for a card that is not the customer's, and certainly moved no money. */
export function refusalOf(error: unknown): PaymentFailure | null {
  if (!(error instanceof stripeSdk().errors.StripeInvalidRequestError) || isUnexpectedState(error)) return null;
  // A missing intent means another account's key, which says nothing of what became of the charge.
  if (isMissing(error) && error.param !== 'customer' && error.param !== 'payment_method') return null;
  return { code: error.code ?? 'invalid_request', declineCode: null };
}

/** In our own words: the SDK's messages can quote a key or a buyer. */
export function explainStripeError(error: StripeError): Explanation {
  const facts = [error.statusCode, error.code, error.param, error.requestId].filter(Boolean).join(', ');
  const person = (message: string): Explanation => ({ message: `${message} (${facts})`, needsPerson: true });
  if (error.statusCode === 401) return person('Stripe refuses the key. Put a valid one in STRIPE_SECRET_KEY.');
  if (error.statusCode === 403) return person('The Stripe key lacks a permission or access to the account. Grant it.');
  if (error.statusCode === 404) {
    return person("Stripe has no such object. Check that STRIPE_SECRET_KEY is of the event's account and mode.");
  }
  if (error instanceof stripeSdk().errors.StripeIdempotencyError) {
    return person('Stripe saw this idempotency key with other parameters. Look for the request in its Dashboard logs.');
  }
  if (error instanceof stripeSdk().errors.StripeInvalidRequestError) {
    return person('Stripe refuses the request. Its Dashboard logs say why.');
  }
  if (isServerError(error) && isReplay(error)) {
    return person(
      'Stripe failed on this request, and replays that failure for as long as it keeps the idempotency key, a day or more. ' +
        'A new key could charge twice, so the request is repeated until the key lapses, and then goes through.',
    );
  }
  if (error.code === LOCK_TIMEOUT) {
    return { message: `Another request keeps the object locked in Stripe (${facts}).`, needsPerson: false };
  }
  const message =
    error instanceof stripeSdk().errors.StripeRateLimitError
      ? 'Stripe is limiting our rate. If this lasts, lower STRIPE_MAX_RPS.'
      : `Stripe gave no usable answer (${facts || 'no connection'}). If this lasts, check the network and Stripe's status.`;
  return { message, needsPerson: false };
}

/** The cause that this call has in common with all others, unless its failure is about its own object. */
export function sharedCauseOf(error: StripeError): SharedCause | undefined {
  const { statusCode = 500 } = error;
  if (statusCode === 401) return 'stripe key';
  if (statusCode === 403) return 'stripe permission';
  if (error.code === LOCK_TIMEOUT || isReplay(error)) return undefined;
  return statusCode === 429 || statusCode >= 500 ? 'stripe' : undefined;
}

/** Turns Stripe's errors into ones that an app may show. `what` names the request, for one that Stripe refuses. */
export async function explained<Result>(what: string, call: Promise<Result>): Promise<Result> {
  try {
    return await call;
  } catch (error) {
    if (!isStripeError(error)) throw error;
    const refusal = refusalOf(error);
    const code = isKeyRefused(error) ? 'invalid_config' : 'unavailable';
    if (!refusal) throw new PaidonceError(code, explainStripeError(error).message);
    const message = `${error.param ?? what} was refused by Stripe (${refusal.code}).`;
    throw new PaidonceError('invalid_input', message, error.param);
  }
}
