import type { IsoTime } from '../../platform/public-types.js';
import type { OrderRecord } from '../sales/order.js';
import type { SavedCard } from '../sales/purchase.js';
import { obstacleToPaying } from './registered-order.js';

/** The state that a capture or a cancel aims at. */
const DONE = { capture: 'collected', cancel: 'canceled' };

export interface AttemptRequest {
  action: 'charge' | 'capture' | 'cancel';
  customerId: string | null;
  /** A charge with none is of the card that its customer has saved when it runs. */
  paymentMethodId: string | null;
  manualCapture: boolean;
}

/** One request to charge, capture or cancel. Once it has an outcome it never runs again. */
export interface Attempt extends AttemptRequest {
  orderId: string;
  number: number;
  eventId: string;
  version: number;
  sessionId: string | null;
  sentAt: IsoTime | null;
  /** The intent's last try before this one was sent. */
  priorTry: string | null;
  outcome: string | null;
}

/** Whether the request only asks again for what the last attempt is doing, or has done. */
export function repeats(request: AttemptRequest, last: Attempt, order: OrderRecord): boolean {
  if (!asksTheSame(request, last, order)) return false;
  return last.outcome === null || (request.action !== 'charge' && last.outcome === DONE[request.action]);
}

export function asksTheSame(request: AttemptRequest, last: Attempt, order: OrderRecord): boolean {
  return (
    last.action === request.action &&
    last.version === order.version &&
    last.customerId === request.customerId &&
    last.paymentMethodId === request.paymentMethodId &&
    last.manualCapture === request.manualCapture
  );
}

/** Why the order does not allow the request, if there is a reason. */
export function obstacleTo({ action }: AttemptRequest, order: OrderRecord): string | null {
  if (action === 'charge') return obstacleToPaying(order);
  if (order.paymentState === 'authorised') return null;
  return `is ${order.status}, with no authorised payment to ${action}`;
}

/** Why a card that a setup-mode Session saved must not be charged for the order, if there is a reason. */
export function reasonNotToCharge(
  order: OrderRecord | undefined,
  event: { eventType: string; stripeAccount: string | null; createdAt: IsoTime; receivedAt: IsoTime },
  card: SavedCard,
  fulfilFrom: IsoTime,
): string | null {
  if (!order?.registered || !order.versionAt) return 'card saved, no order to charge';
  if (event.stripeAccount) return 'not charged: the card is on a connected account';
  const completedAt = event.eventType.endsWith('checkout.session.completed') ? event.createdAt : card.savedAt;
  if (completedAt < fulfilFrom) return 'not charged: before fulfilFrom';
  // Stripe's times are whole seconds, so the event's arrival decides within one.
  const agreedTo = Date.parse(order.versionAt) < Date.parse(completedAt) + 1000 && order.versionAt <= event.receivedAt;
  if (!agreedTo) return 'not charged: the amount was set after the card was saved';
  const obstacle = obstacleToPaying(order);
  return obstacle && `not charged: the order ${obstacle}`;
}
