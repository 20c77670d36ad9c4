/** An instant in ISO 8601. A string, so that a record reads the same in a hook, a reply and a stored row. */
export type IsoTime = string;

/** Only `paid` gives access. `failed` can still become `paid`, and `unmatched` is a payment that buys nothing here. */
export type OrderStatus =
  'pending' | 'requires_action' | 'paid' | 'refunded' | 'disputed' | 'failed' | 'canceled' | 'unmatched';

/** One thing bought. Amounts are in the currency's minor unit. */
export interface LineItem {
  description: string;
  quantity: number;
  /** For the whole line, before discount and tax. Null in a registered order, which has only a total. */
  amount: number | null;
  priceId: string | null;
  productId: string | null;
  /** The price's lookup key, or the catalog key of a registered order's item. */
  lookupKey: string | null;
  /** The price's metadata, and over it that of a Checkout's line item. */
  metadata: Record<string, string>;
}

/** Why a payment failed, in Stripe's codes. For the shop's eyes: some codes must not be shown to the buyer. */
export interface PaymentFailure {
  code: string;
  declineCode: string | null;
}

/** A sum as the buyer saw it, in their own currency and its minor unit. */
export interface Presentment {
  amount: number;
  currency: string;
}

/** One purchase: a Checkout, a paid invoice or an order that the app registered. Amounts are in minor units. */
export interface Order {
  id: string;
  accountId: string | null;
  status: OrderStatus;
  version: number;
  amount: number;
  amountRefunded: number;
  currency: string;
  discount: number;
  shipping: number;
  /** Tax added on top of the lines. */
  tax: number;
  /** Tax that the lines' amounts already contain. */
  taxIncluded: number;
  /** What the buyer paid, where Adaptive Pricing converted the price. Every other amount is in `currency`. */
  presentment: Presentment | null;
  /** Sold through Managed Payments, so Stripe mails its receipt and refunds. */
  managedPayments: boolean;
  lines: LineItem[];
  email: string | null;
  name: string | null;
  /** The language that Checkout was set to, or else the Stripe customer's preferred one, such as `de` or `pt-BR`. */
  locale: string | null;
  metadata: Record<string, string>;
  failure: PaymentFailure | null;
  paidAt: IsoTime | null;
  customerId: string | null;
  sessionId: string | null;
  /** The PaymentIntent that the order follows, or the Charge where there is none. */
  paymentId: string | null;
  invoiceId: string | null;
  subscriptionId: string | null;
  /** Why Stripe made its invoice, such as `subscription_create` or `subscription_cycle`. Null where it has none. */
  billingReason: string | null;
  /** The connected account that holds the payment. */
  stripeAccount: string | null;
}

/** One refund of an order. Its amount is in minor units of the order's currency. */
export interface Refund {
  id: string;
  amount: number;
  /** What the buyer gets back, where they paid in another currency. */
  presentment?: Presentment;
  /** Stripe's status. `failed` and `canceled` refunds do not count. */
  status: string;
  createdAt: IsoTime;
}

/** An inquiry or chargeback on an order. Its amount is in minor units. */
export interface Dispute {
  id: string;
  amount: number;
  /** Stripe's status. */
  status: string;
  reason: string;
  /** For a card: `inquiry`, `chargeback`, `block` and so on. */
  caseType: string | null;
  createdAt: IsoTime;
}

/** A subscription invoice that is still to be paid. */
export interface OpenInvoice {
  id: string;
  amount: number;
  currency: string;
  /** Stripe's page on which the buyer can pay it. */
  payUrl: string | null;
  /** Stripe voided it when its bank debit failed, so it can no longer be paid. */
  voided?: true;
  /** Set where access does not depend on it: it is for a `change` of plan, or a `debt` from before a paid period. */
  besideAccess?: 'change' | 'debt';
  dueAt: IsoTime;
}

/** A subscription as Stripe last showed it, and the access that follows from that. */
export interface Subscription {
  id: string;
  accountId: string | null;
  /** Stripe's status. */
  status: string;
  /** The lookup key, or else the price id, of the first item that gives access. A change that is unpaid leaves it. */
  plan: string | null;
  /** Its items as Stripe has them. */
  lines: LineItem[];
  currentPeriodEnd: IsoTime | null;
  /** When a scheduled cancellation takes effect. */
  cancelAt: IsoTime | null;
  trialEnd: IsoTime | null;
  /** While collection is paused, what Stripe does with its invoices: `void`, `keep_as_draft` or `mark_uncollectible`. */
  collectionPaused: string | null;
  /** When access ends unless something more happens. Null where it gives none. */
  accessUntil: IsoTime | null;
  email: string | null;
  name: string | null;
  /** The language that Checkout was set to, or else the Stripe customer's preferred one, such as `de` or `pt-BR`. */
  locale: string | null;
  metadata: Record<string, string>;
  customerId: string;
  stripeAccount: string | null;
}

/** An account's present access to one feature. */
export interface Entitlement {
  feature: string;
  quantity: number;
  expiresAt: IsoTime | null;
}

/**
 * What has become of a Checkout. `processing` waits for the bank, `saved` is a card saved with nothing paid, and an
 * unknown Session reads as `confirming`.
 */
export type CheckoutState = 'confirming' | 'paid' | 'processing' | 'failed' | 'saved';

/** Why a Checkout is in its state, where the state alone would mislead the buyer. */
export type CheckoutReason =
  | 'attempt_declined'
  | 'unmatched'
  | 'duplicate'
  | 'ignored'
  | 'free'
  | 'trial'
  | 'payment_pending'
  | 'partly_unmatched'
  | 'authorised'
  | 'action_required'
  | 'expired'
  | 'refunded'
  | 'disputed'
  | 'ended'
  | 'overdue'
  | 'paused';

/** A Checkout's state, with a reason where there is more to say. */
export interface CheckoutOutcome {
  state: CheckoutState;
  reason?: CheckoutReason;
}

/** A worker in this process, which runs the steps, the sweep and the Schedules. */
export interface Worker {
  /** Resolves once it first polls Temporal. Until then it keeps trying. */
  ready: Promise<void>;
  /** Lets the steps under way finish, and takes no more. */
  stop(): Promise<void>;
}
