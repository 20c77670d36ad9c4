import { PaidonceError } from '../../platform/errors.js';
import { followPayment, type OrderRecord, orderFromPurchase, type Prompt } from '../sales/order.js';
import { isInFlight, type Purchase } from '../sales/purchase.js';

/**
 * What a payment that names a registered order means for it. The order follows one payment alone. Money that it cannot
 * take, a `duplicate` or a `mismatch`, gets a row and a finding of its own.
 */
function roleOfPayment(order: OrderRecord, purchase: Purchase): 'follow' | 'none' | 'duplicate' | 'mismatch' {
  const followed = isFollowing(order, purchase);
  const collected = purchase.state === 'collected';
  if (order.paidAt) return followed ? 'follow' : collected ? 'duplicate' : 'none';
  const matches =
    purchase.currency === order.currency && (collected ? purchase.collected : purchase.amount) === order.amount;
  if (collected) return matches ? 'follow' : 'mismatch';
  if (followed) return 'follow';
  if (isInFlight(order.paymentState)) return 'none';
  const isOwnIntent = purchase.paymentId !== null && purchase.paymentId === order.intentId;
  // A bank debit may have failed before we first see it. It must not hide another payment's state.
  const untried = order.paymentId === null && order.openAttempt === null;
  const failedUnseen = untried && purchase.state === 'failed' && purchase.buyerHasLeft;
  return isOwnIntent || (matches && (isInFlight(purchase.state) || failedUnseen)) ? 'follow' : 'none';
}

function isFollowing(order: OrderRecord, purchase: Purchase): boolean {
  return purchase.paymentId !== null && purchase.paymentId === order.paymentId;
}

/** The order as if no payment had been tried. */
export function withoutPayment(order: OrderRecord): OrderRecord {
  return {
    ...order,
    status: 'pending',
    paymentState: 'awaiting',
    sessionId: null,
    paymentId: null,
    invoiceId: null,
    chargeId: null,
    customerId: null,
    stripeAccount: null,
    presentment: null,
    failure: null,
  };
}

/** Why no further payment may be started for the order, if there is a reason. */
export function obstacleToPaying(order: OrderRecord): string | null {
  if (!order.registered) return 'was not registered by the app';
  if (order.paidAt) return 'is already paid';
  if (isInFlight(order.paymentState)) return 'has a payment under way';
  if (order.paymentState === 'canceled' && order.paymentId === order.intentId) {
    return 'is canceled. Register a new order, or a new amount';
  }
  return null;
}

export function orderNotFound(): PaidonceError {
  return new PaidonceError('not_found', 'There is no order with this id.');
}

export function orderConflict(id: string, why: string): PaidonceError {
  return new PaidonceError('conflict', `Order ${id} ${why}.`);
}

/** Money that was set aside stays so until an operator retries its event. */
export function mayPayRegistered(stored: OrderRecord | undefined, { retried }: Prompt): boolean {
  return !stored || stored.registered || (retried && stored.status === 'unmatched');
}

/** A registered order after a payment that names it, and the row for money that it cannot take. Each only if it changes. */
export function afterPayment(
  order: OrderRecord,
  purchase: Purchase,
  setAside: OrderRecord | undefined,
  prompt: Prompt,
): { order?: OrderRecord; setAside?: OrderRecord } {
  const role = roleOfPayment(order, purchase);
  if (role === 'none') return {};
  if (role === 'follow') return { order: followPayment(order, purchase, prompt) };
  const terms = {
    lines: purchase.lines.map((line) => ({ ...line, entry: null })),
    unmatched: { reason: role, orderId: order.id },
    accountId: order.accountId,
    ownerSource: order.ownerSource,
  };
  return {
    order: isFollowing(order, purchase) ? withoutPayment(order) : undefined,
    setAside: orderFromPurchase(setAside, purchase, terms, prompt),
  };
}
