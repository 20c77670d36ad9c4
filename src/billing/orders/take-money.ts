import type Stripe from 'stripe';
import { raiseAlert } from '../../ledger/alerts/alert-table.js';
import { Overtaken, untilNotOvertaken } from '../../platform/database/row-versions.js';
import { attemptKey } from '../../platform/keys.js';
import type { PaymentFailure } from '../../platform/public-types.js';
import { declineOf, isServerError, isUnexpectedState, refusalOf } from '../../platform/stripe/errors.js';
import { idOf } from '../../platform/stripe/fields.js';
import { scopeOf } from '../../platform/stripe/scope.js';
import type { Logger } from '../../platform/telemetry/log.js';
import { closeSessionOfOrder } from '../checkout/sessions.js';
import type { Recorded, SalesRecorded } from '../fulfilment/step-results.js';
import type { OrderRecord } from '../sales/order.js';
import { findOrder } from '../sales/order-table.js';
import { isInFlight, isPayable, type PaymentState } from '../sales/purchase.js';
import { failureOf, stateOfIntent } from '../sales/read-payment.js';
import type { WriteParts } from '../writes/send.js';
import type { Attempt } from './attempt.js';
import { clearToSend, findAttempt, noteCard } from './attempt-table.js';
import { REFUSED, type Settlement, settleAttempt } from './attempts.js';
import { cancelIntent, captureMethodOf, intentOfOrder, isOfOtherCustomer, lastTryOf, updateIntent } from './intent.js';
import { savedCardOfCustomer } from './saved-card.js';

/** Reads a payment from Stripe and stores what it shows. */
export type RecordPayment = (id: string, stripeAccount: string | null) => Promise<Recorded[]>;

interface MoneyParts extends WriteParts {
  log: Logger;
}

const SUPERSEDED = { outcome: 'superseded' };
const NO_SAVED_CARD = { code: 'no_saved_card', declineCode: null };
const CUSTOMER_MISMATCH = { code: 'customer_mismatch', declineCode: null };

/**
 * Runs an attempt to its outcome, unless it has one. An error that leaves the outcome unknown is thrown, and the next
 * try looks at the intent before it repeats the same call under the same key.
 */
export async function runAttempt(parts: MoneyParts, attempt: Attempt, record: RecordPayment): Promise<SalesRecorded> {
  const settlement = attempt.outcome === null && (await untilNotOvertaken(() => settlementOf(parts, attempt)));
  const stored = await findOrder(parts.db, attempt.orderId);
  const order = stored?.version === attempt.version ? stored : undefined;
  // Stored before the attempt closes, so the order goes from `pending` straight to its outcome.
  const recorded = order ? await recordPaymentOf(attempt, order, record) : [];
  if (settlement) await settleAttempt(parts.db, attempt, settlement);
  if (order && !recorded.some((row) => row.id === order.id)) {
    recorded.push({ kind: 'order', id: order.id, customerId: order.customerId });
  }
  const settled = await findAttempt(parts.db, 'event_id', attempt.eventId);
  return { recorded, note: settled?.sentAt ? undefined : (settled?.outcome ?? undefined) };
}

// A charge reads its own intent even where something else has paid the order: it may be a second payment.
async function recordPaymentOf(attempt: Attempt, order: OrderRecord, record: RecordPayment): Promise<Recorded[]> {
  if (attempt.action === 'charge') return order.intentId ? record(order.intentId, null) : [];
  return order.paymentId ? record(order.paymentId, order.stripeAccount) : [];
}

async function settlementOf(parts: MoneyParts, { eventId, orderId }: Attempt): Promise<Settlement> {
  const attempt = await findAttempt(parts.db, 'event_id', eventId);
  const order = await findOrder(parts.db, orderId);
  if (!attempt || order?.openAttempt !== attempt.number) return SUPERSEDED;
  if (order.paidAt) return { outcome: order.paymentState };
  try {
    if (attempt.action !== 'charge') return { outcome: await captureOrCancel(parts, attempt, order) };
    if (isInFlight(order.paymentState)) return { outcome: order.paymentState };
    return await (attempt.paymentMethodId ? chargeCard(parts, attempt, order) : chooseCard(parts, attempt));
  } catch (error) {
    const decline = declineOf(error);
    if (decline) return declined(attempt, decline.failure, decline.chargeId);
    const refusal = refusalOf(error);
    if (!refusal) throw error;
    return refuse(parts, attempt, refusal, "Check the customer, card and amount. Stripe's Dashboard logs say more.");
  }
}

async function chooseCard(parts: MoneyParts, attempt: Attempt): Promise<Settlement> {
  const card = await savedCardOfCustomer(scopeOf(parts.stripe.at('urgent'), null), attempt.customerId ?? '');
  if (!card) return refuse(parts, attempt, NO_SAVED_CARD, `${attempt.customerId} no longer has a saved card.`);
  await noteCard(parts.db, attempt, card);
  return settlementOf(parts, attempt);
}

async function chargeCard(parts: MoneyParts, attempt: Attempt, order: OrderRecord): Promise<Settlement> {
  // No new Session opens while the attempt does, so once this one has expired the buyer cannot pay beside the charge.
  if (!(await closeSessionOfOrder(parts, order.id)))
    return { outcome: 'left to the Checkout that the buyer completed' };
  let intent = await intentOfOrder(parts, order, attempt.customerId);
  if (!intent) return SUPERSEDED;
  if (hasEnded(attempt, intent)) return settlementBy(attempt, intent);
  if (isOfOtherCustomer(intent, attempt.customerId)) {
    const remedy = `Its PaymentIntent is tied to ${idOf(intent.customer)}. Use a card of theirs, or register a new order.`;
    return refuse(parts, attempt, CUSTOMER_MISMATCH, remedy);
  }
  if (attempt.customerId && !intent.customer) intent = await setPayer(parts, attempt, intent);
  return confirm(parts, await clearedToSend(parts, attempt, lastTryOf(intent)), intent.id);
}

// A customer can never be taken off an intent. With the card beside it, Stripe refuses a wrong one before it sticks.
function setPayer(parts: MoneyParts, attempt: Attempt, { id }: Stripe.PaymentIntent): Promise<Stripe.PaymentIntent> {
  const payer = { customer: attempt.customerId ?? undefined, payment_method: attempt.paymentMethodId ?? undefined };
  return updateIntent(parts.stripe.at('urgent'), id, payer);
}

async function clearedToSend(parts: MoneyParts, attempt: Attempt, priorTry: string | null): Promise<Attempt> {
  const cleared = await clearToSend(parts.db, attempt, priorTry);
  if (!cleared) throw new Overtaken();
  return cleared;
}

async function confirm(parts: MoneyParts, attempt: Attempt, id: string): Promise<Settlement> {
  const { paymentIntents } = parts.stripe.at('immediate').v1;
  // The capture method goes with the confirm, so nothing can change it in between.
  const terms = {
    payment_method: attempt.paymentMethodId ?? undefined,
    capture_method: captureMethodOf(attempt.manualCapture),
    off_session: true,
  };
  try {
    const idempotencyKey = attemptKey('confirm', id, attempt.number);
    return settlementBy(attempt, await paymentIntents.confirm(id, terms, { idempotencyKey }));
  } catch (error) {
    if (!isUnexpectedState(error) && !isServerError(error)) throw error;
    const intent = await paymentIntents.retrieve(id);
    if (hasEnded(attempt, intent)) return settlementBy(attempt, intent);
    throw error;
  }
}

// A confirm that ran has left its mark on the intent. This holds after Stripe has forgotten the key.
function hasEnded(attempt: Attempt, intent: Stripe.PaymentIntent): boolean {
  return !isPayable(stateOfIntent(intent)) || (attempt.sentAt !== null && lastTryOf(intent) !== attempt.priorTry);
}

function settlementBy(attempt: Attempt, intent: Stripe.PaymentIntent): Settlement {
  const state = stateOfIntent(intent);
  if (!isPayable(state)) return { outcome: state };
  const code = state === 'requires_action' ? 'authentication_required' : 'card_declined';
  return declined(attempt, failureOf(intent) ?? { code, declineCode: null }, intent.last_payment_error?.charge);
}

function declined(attempt: Attempt, failure: PaymentFailure, chargeId: string | undefined): Settlement {
  return { outcome: 'declined', failure, notice: chargeId ?? `attempt-${attempt.number}` };
}

// Left pending, it would block the app from trying again with the right card.
async function refuse(
  parts: MoneyParts,
  attempt: Attempt,
  failure: PaymentFailure,
  remedy: string,
): Promise<Settlement> {
  const message = `Order ${attempt.orderId} could not be charged (${failure.code}). ${remedy}`;
  await raiseAlert(parts.db, parts.log, { key: `charge_refused:${attempt.eventId}`, kind: 'charge_refused', message });
  return { outcome: REFUSED, failure };
}

// An intent can be captured or cancelled only once, whatever becomes of the key.
async function captureOrCancel(parts: MoneyParts, attempt: Attempt, order: OrderRecord): Promise<PaymentState> {
  const stripe = parts.stripe.at('immediate');
  const { api, options } = scopeOf(stripe, order.stripeAccount);
  const { paymentId: id } = order;
  if (!id) return order.paymentState;
  if (attempt.action === 'cancel') return cancelIntent(stripe, id, options);
  const readState = async (): Promise<PaymentState> =>
    stateOfIntent(await api.paymentIntents.retrieve(id, {}, options));
  const before = await readState();
  if (before !== 'authorised') return before;
  await clearedToSend(parts, attempt, null);
  const idempotencyKey = attemptKey('capture', id, attempt.number);
  try {
    return stateOfIntent(await api.paymentIntents.capture(id, {}, { ...options, idempotencyKey }));
  } catch (error) {
    const after = await readState();
    if (after === 'authorised' && !declineOf(error)) throw error;
    return after;
  }
}
