import type { CheckoutOutcome, CheckoutReason, OrderStatus } from '../../platform/public-types.js';
import type { Unmatched } from '../sales/catalog.js';
import { isFullyRefunded } from '../sales/order.js';
import type { PaymentState } from '../sales/purchase.js';

interface CheckoutSale {
  unmatched: Unmatched | null;
  /** The catalog lacks one of its lines. */
  hasUnknownLine: boolean;
  accountId: string | null;
  email: string | null;
  locale: string | null;
}

interface CheckoutOrder extends CheckoutSale {
  status: OrderStatus;
  /** Its status when its access was last committed. */
  entitledStatus: OrderStatus | null;
  paymentState: PaymentState;
  amount: number;
  collected: number;
  amountRefunded: number;
  subscriptionId: string | null;
  /** An event of the Session itself is through. False unless the order's last try failed. */
  isSessionOver: boolean;
}

interface CheckoutSubscription extends CheckoutSale {
  status: string;
  isEntitled: boolean;
  hasAccess: boolean;
  awaitsPayment: boolean;
}

/** What is stored about one Session. Beside a subscription, the order is its first invoice. */
export interface CheckoutFacts {
  order: CheckoutOrder | null;
  subscription: CheckoutSubscription | null;
  savedCard: boolean;
}

const CONFIRMING: CheckoutOutcome = { state: 'confirming' };

/** What the workflow has made of a Checkout so far. `paid` only once its access is committed. */
export function checkoutOutcomeOf({ order, subscription, savedCard }: CheckoutFacts): CheckoutOutcome {
  if (subscription) return outcomeOfSubscription(subscription, order);
  if (order) return order.subscriptionId ? CONFIRMING : outcomeOfOrder(order);
  return savedCard ? { state: 'saved' } : CONFIRMING;
}

function outcomeOfOrder(order: CheckoutOrder): CheckoutOutcome {
  const { status, paymentState, unmatched } = order;
  const takenBack = reasonTakenBack(order);
  if (takenBack) return { state: 'failed', reason: takenBack };
  if (order.entitledStatus === 'paid') return paid(order.accountId ? shortfallOf(order, order) : 'unmatched');
  if (paymentState === 'processing') return { state: 'processing' };
  if (paymentState === 'authorised') return { state: 'processing', reason: 'authorised' };
  if (paymentState === 'canceled') return { state: 'failed', reason: 'expired' };
  if (unmatched && paymentState === 'collected') return outcomeOfUnmatched(unmatched);
  if (status !== 'failed' && status !== 'requires_action') return CONFIRMING;
  // While the Session is open, a decline may be an earlier card's, of a buyer who has since paid.
  if (!order.isSessionOver) return { state: 'confirming', reason: 'attempt_declined' };
  return status === 'failed' ? { state: 'failed' } : { state: 'failed', reason: 'action_required' };
}

function outcomeOfSubscription(
  subscription: CheckoutSubscription,
  firstInvoice: CheckoutOrder | null,
): CheckoutOutcome {
  const { status, unmatched } = subscription;
  const takenBack = firstInvoice && reasonTakenBack(firstInvoice);
  if (status === 'incomplete') return { state: 'processing' };
  if (status === 'incomplete_expired') return { state: 'failed' };
  if (status === 'canceled') return { state: 'failed', reason: takenBack ?? 'ended' };
  if (!subscription.isEntitled) return CONFIRMING;
  if (unmatched) return takenBack ? { state: 'failed', reason: takenBack } : outcomeOfUnmatched(unmatched);
  if (!subscription.hasAccess)
    return { state: 'failed', reason: status === 'paused' ? status : (takenBack ?? 'overdue') };
  if (status === 'past_due' || status === 'unpaid') return paid('overdue');
  if (takenBack === 'refunded') return paid(takenBack);
  if (subscription.awaitsPayment && !firstInvoice) return paid('payment_pending');
  return paid(status === 'trialing' ? 'trial' : shortfallOf(subscription, firstInvoice));
}

function paid(reason: CheckoutReason | null): CheckoutOutcome {
  return reason ? { state: 'paid', reason } : { state: 'paid' };
}

/** Why "payment confirmed, and the order is complete" is not the whole truth, if it is not. */
function shortfallOf({ hasUnknownLine }: CheckoutSale, order: CheckoutOrder | null): CheckoutReason | null {
  if (hasUnknownLine) return 'partly_unmatched';
  return order?.amount === 0 ? 'free' : null;
}

function reasonTakenBack(order: CheckoutOrder): 'refunded' | 'disputed' | null {
  if (order.status === 'disputed') return 'disputed';
  return isFullyRefunded(order) ? 'refunded' : null;
}

// Never `failed`, on which a shop's own page would ask the buyer to pay again.
function outcomeOfUnmatched({ reason }: Unmatched): CheckoutOutcome {
  return { state: 'confirming', reason: reason === 'duplicate' || reason === 'ignored' ? reason : 'unmatched' };
}
