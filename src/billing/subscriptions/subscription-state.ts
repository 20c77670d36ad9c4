import type { IsoTime, LineItem } from '../../platform/public-types.js';
import type { BilledLine } from '../sales/catalog.js';
import type { ComingChange } from './coming-changes.js';

// What Stripe says of a subscription and its invoices. What follows from that is in paid-access.ts.

/** What only a sign-up's Session knows. Stripe copies none of it to the subscription. */
export interface SignUp {
  sessionId: string;
  clientReferenceId: string | null;
  metadata: Record<string, string>;
  locale?: string | null;
}

export interface SubscriptionItem extends LineItem {
  itemId: string;
  period: { start: IsoTime; end: IsoTime };
}

export interface SubscriptionInvoice {
  id: string;
  /** A `period` is the first or a renewal. A `change` is of the plan or seats. */
  purpose: 'period' | 'change' | 'other';
  status: 'draft' | 'open' | 'paid' | 'void' | 'uncollectible';
  /** What has come of collecting it. Stripe has `given up` on an uncollectible one that the shop did not waive. */
  collection: 'untried' | 'under way' | 'failed' | 'debit failed' | 'given up';
  /** Why a draft stays one, if it does. */
  held: 'by the shop' | 'by an error' | null;
  /** Its due date, or else its creation. */
  dueAt: IsoTime;
  hasDueDate: boolean;
  /** Its change waits for it to be paid, or waited until it lapsed. Stripe shows only the first. */
  isOfPendingUpdate: boolean;
  chargedBack: boolean;
  /** In full. */
  refunded: boolean;
  amount: number;
  currency: string;
  payUrl: string | null;
  paymentIds: string[];
  lines: BilledLine[];
}

export interface SubscriptionState {
  id: string;
  status: string;
  items: SubscriptionItem[];
  /** Newest first, back to the last period that was paid for. */
  invoices: SubscriptionInvoice[];
  /** Older ones that are still open. */
  debts: SubscriptionInvoice[];
  metadata: Record<string, string>;
  customerId: string;
  customerMetadata: Record<string, string>;
  email: string | null;
  name: string | null;
  /** The customer's preferred language. */
  locale: string | null;
  stripeAccount: string | null;
  startedAt: IsoTime;
  currentPeriodEnd: IsoTime | null;
  cancelAt: IsoTime | null;
  endedAt: IsoTime | null;
  endedForNonPayment: boolean;
  trialStart: IsoTime | null;
  trialEnd: IsoTime | null;
  collectionPaused: string | null;
  comingChanges: ComingChange[];
  /** Null where it was not looked up, or there is none. */
  checkout: SignUp | null;
}

const RUNNING_STATUSES = ['trialing', 'active', 'past_due', 'unpaid'];
const STOPPED_STATUSES = ['incomplete', 'incomplete_expired', 'canceled', 'paused'];

/** Whether the status lets paid time count. */
export function isRunning(status: string): boolean {
  return RUNNING_STATUSES.includes(status);
}

export function isKnownStatus(status: string): boolean {
  return isRunning(status) || STOPPED_STATUSES.includes(status);
}
