import type Stripe from 'stripe';
import type { Sql } from '../../platform/database/database.js';
import { Overtaken, untilNotOvertaken } from '../../platform/database/row-versions.js';
import type { Order, Refund } from '../../platform/public-types.js';
import { explained } from '../../platform/stripe/errors.js';
import { checkText } from '../../platform/values/plain-text.js';
import { type OrderRecord, publicOrder } from '../sales/order.js';
import { findOrder } from '../sales/order-table.js';
import { isPayable } from '../sales/purchase.js';
import { stateOfIntent } from '../sales/read-payment.js';
import type { AttemptRequest } from './attempt.js';
import { requestAttempt } from './attempts.js';
import {
  type ChargeInput,
  checkCharge,
  checkIntent,
  checkNewOrderId,
  checkOrder,
  checkRefund,
  type IntentInput,
  type OrderInput,
  type RefundInput,
} from './input.js';
import { captureMethodOf, intentOfOrder, isOfOtherCustomer, updateIntent } from './intent.js';
import { refundOrder } from './refund.js';
import { type RegisterParts, registerOrder, requireNoSession } from './register.js';
import { obstacleToPaying, orderConflict, orderNotFound } from './registered-order.js';

/** An order as the calls of `orders` give it. */
export interface OrderView extends Order {
  /** The money is held, and waits for `capture` or `cancel`. */
  authorised: boolean;
}

/** Orders that the app registers, and the ways to pay them. Each call throws a `PaidonceError` that names its cause. */
export interface Orders {
  /** Creates or changes an order. The same input again changes nothing; a new amount or currency raises its version. */
  put(id: string, input: OrderInput): Promise<OrderView>;
  /** Any order, a Checkout's or an invoice's too. */
  get(id: string): Promise<OrderView | null>;
  /** The order's one PaymentIntent, for Stripe Elements or to finish a payment that `requires_action`. */
  paymentIntent(id: string, input?: IntentInput): Promise<{ id: string; clientSecret: string }>;
  /** Charges a saved card. It returns once the attempt is committed; the order then shows the outcome. */
  charge(id: string, input: ChargeInput): Promise<OrderView>;
  /** Takes an authorised payment. */
  capture(id: string): Promise<OrderView>;
  /** Releases an authorised payment. */
  cancel(id: string): Promise<OrderView>;
  /** Refunds any paid order, whole or in part. The same key gives the same refund, for ever. */
  refund(id: string, input: RefundInput): Promise<Refund>;
}

const NO_CARD = { customerId: null, paymentMethodId: null, manualCapture: false };

export function createOrders(parts: RegisterParts): Orders {
  const attempt = async (given: string, request: AttemptRequest, key?: string): Promise<OrderView> => {
    const id = checkText(given, 'id');
    await parts.deployment.refuseInShadowRun(`Order ${id}`);
    return viewOf(await requestAttempt(parts.db, parts.jobs, id, request, key));
  };
  return {
    put: async (id, input) =>
      viewOf(await explained('The order', registerOrder(parts, checkNewOrderId(id), checkOrder(input)))),
    get: async (id) => {
      const order = await findOrder(parts.db, checkText(id, 'id'));
      return order ? viewOf(order) : null;
    },
    paymentIntent: async (id, input) =>
      explained('The order', payableIntent(parts, checkText(id, 'id'), checkIntent(input))),
    charge: async (id, input) => {
      const { customer: customerId, paymentMethod: paymentMethodId, capture, key } = checkCharge(input);
      return attempt(id, { action: 'charge', customerId, paymentMethodId, manualCapture: capture === 'manual' }, key);
    },
    capture: (id) => attempt(id, { action: 'capture', ...NO_CARD }),
    cancel: (id) => attempt(id, { action: 'cancel', ...NO_CARD }),
    refund: async (given, input) => {
      const [id, checked] = [checkText(given, 'id'), checkRefund(input)];
      await parts.deployment.refuseInShadowRun(`Order ${id}`);
      return explained('The refund', refundOrder(parts, id, checked));
    },
  };
}

function viewOf(order: OrderRecord): OrderView {
  const idle = order.openAttempt === null;
  // While an attempt runs, the intent still shows the failure of the one before.
  const failure = idle ? order.failure : null;
  return { ...publicOrder(order), failure, authorised: idle && order.paymentState === 'authorised' };
}

async function payableIntent(
  parts: RegisterParts,
  id: string,
  input: IntentInput,
): Promise<{ id: string; clientSecret: string }> {
  await parts.deployment.refuseInShadowRun(`Order ${id}`);
  return untilNotOvertaken(async () => {
    const order = await payableOrder(parts.db, id);
    const intent = await intentOfOrder(parts, order, input.customer);
    if (!intent) throw new Overtaken();
    const state = stateOfIntent(intent);
    if (!isPayable(state)) throw orderConflict(id, `can no longer be paid: its payment is ${state}`);
    await setTerms(parts, id, intent, input);
    await takeFromCheckout(parts, order);
    return { id: intent.id, clientSecret: intent.client_secret ?? '' };
  });
}

// The note comes between two looks: the first spares an order that Checkout has sold, the second finds a late Session.
async function takeFromCheckout(parts: RegisterParts, { id, version }: OrderRecord): Promise<void> {
  await requireNoSession(parts, id);
  await parts.db.query('update paidonce.orders set secret_version = $2 where id = $1', [id, version]);
  await requireNoSession(parts, id);
}

async function setTerms(
  parts: RegisterParts,
  id: string,
  intent: Stripe.PaymentIntent,
  input: IntentInput,
): Promise<void> {
  if (isOfOtherCustomer(intent, input.customer)) {
    throw orderConflict(
      id,
      'has a PaymentIntent of another customer, which Stripe cannot change. Register a new order',
    );
  }
  const change: Stripe.PaymentIntentUpdateParams = {};
  if (input.customer && !intent.customer) change.customer = input.customer;
  const manual = input.capture === 'manual';
  if (input.capture && manual !== (intent.capture_method === 'manual')) change.capture_method = captureMethodOf(manual);
  if (Object.keys(change).length === 0) return;
  if ((await payableOrder(parts.db, id)).openAttempt !== null) throw orderConflict(id, 'has a charge under way');
  await updateIntent(parts.stripe.at('urgent'), intent.id, change);
}

async function payableOrder(db: Sql, id: string): Promise<OrderRecord> {
  const order = await findOrder(db, id);
  if (!order) throw orderNotFound();
  const obstacle = obstacleToPaying(order);
  if (obstacle) throw orderConflict(id, obstacle);
  return order;
}
