import type Stripe from 'stripe';
import type { Metadata, Ref } from './state/objects.js';

/** What `startSimulator` takes. */
export interface SimulatorOptions {
  /** Default: a free port. */
  port?: number;
  /** Makes ids and every random choice repeatable. */
  seed?: number | string;
  secretKey?: string;
  webhookSecret?: string;
  /** Default: true only if `secretKey` is a live key. */
  livemode?: boolean;
  dunning?: Partial<Dunning>;
  /** Unlike Stripe, lets a Session name any price in any mode, for an app whose prices are in a real account. */
  anyPrice?: boolean;
  /** Awaited before each API request is answered. */
  beforeRequest?: () => Promise<void>;
}

/** What follows a failed renewal. */
export interface Dunning {
  /** Days from each failed attempt to the next. */
  retryDays: number[];
  /** The subscription's status once the retries are used up. */
  endStatus: 'canceled' | 'unpaid' | 'past_due';
  /** The invoice's status then. */
  endInvoice: 'open' | 'uncollectible';
  /** A sent invoice has no retries: it comes to that end so many days after its due date. */
  overdueDays: number;
}

/** How a payment method answers a charge. Any other string is a decline code, such as `insufficient_funds`. */
export type Behaviour = 'succeeds' | 'authentication_required' | 'bank_debit' | (string & {});

/** A voucher to pay in a shop, a transfer to send, or a bank account to verify by two small deposits. */
export type DelayedMethod = 'voucher' | 'bank_transfer' | 'microdeposits';

/** Where and when an action happens. */
export interface Placement {
  connectedAccount?: string;
  /** A date or Unix seconds. Default: the simulator's present. */
  created?: Date | number;
}

/** One line of a purchase. */
export interface LineOptions {
  /** A price id, made on the spot if unknown. Without it or a known lookup key, the line gets a new price. */
  price?: string;
  /** Of one unit, in minor units. Default: the price's own, or 2000 for a new one. */
  amount?: number;
  quantity?: number;
  lookupKey?: string;
  product?: string;
  description?: string;
  interval?: 'day' | 'week' | 'month' | 'year';
  intervalCount?: number;
  /** In a subscription, bills this line on the first invoice only. */
  oneOff?: boolean;
  /** In a subscription, has no quantity, and bills what `reportUsage` counted once the period is over. */
  metered?: boolean;
}

/** One line, given by the options themselves, or several in `lines`. */
export interface Basket extends LineOptions {
  lines?: LineOptions[];
  currency?: string;
}

export interface Adjustments {
  discount?: { percent?: number; amount?: number };
  tax?: { percent: number; inclusive?: boolean };
  /** In minor units. */
  shipping?: number;
}

/** A line with its price looked up. */
export interface Line {
  price: Stripe.Price;
  quantity: number;
  /** Of all its units, before discount and tax. */
  subtotal: number;
  description: string;
  period?: { start: number; end: number };
  subscriptionItem?: string;
  proration?: boolean;
  /** For unused time, the line that had billed it. */
  credits?: { invoice: string; invoice_line_items: string[] };
}

export interface Buyer {
  email?: string;
  name?: string;
  /** A customer, an id (made on the spot if unknown), or true for a new one. A purchase without it is a guest's. */
  customer?: Ref | true;
}

export interface PaymentOptions {
  /** How the buyer's new card behaves. */
  card?: Behaviour;
  /** A saved payment method to use instead. */
  paymentMethod?: Ref;
  /** Pays by a bank debit, which stays `processing` until `settle` or `failDebit`. */
  bankDebit?: boolean;
  /** Pays in a way that waits in `requires_action` for the buyer, until `settle` or `failDebit`. */
  delayed?: DelayedMethod;
  /** One declined attempt comes first: true, or its decline code. */
  declineFirst?: boolean | string;
}

/** What a Checkout passes on to its payments, its subscription's renewals included. */
export interface SaleTerms {
  /** Adaptive Pricing: the buyer pays in this currency, `rate` of its minor units for each of the price's. */
  presentment?: { currency: string; rate: number };
  /** Stripe is the merchant of record, and withholds the tax of a one-off purchase. */
  managedPayments?: boolean;
}

export interface SubscriptionTerms extends SaleTerms {
  trialDays?: number;
  /** Starts the trial without a card, and says what happens if it ends with none. */
  trialWithoutCard?: 'cancel' | 'pause' | 'create_invoice';
  billingMode?: 'classic' | 'flexible';
  subscriptionMetadata?: Metadata;
  /** For this subscription alone, in place of the simulator's. */
  dunning?: Partial<Dunning>;
}

/** Terms that the API and the Dashboard offer, and Checkout does not. */
export interface ApiTerms {
  /** Sends each invoice, due so many days after it is made, instead of charging a card. */
  daysUntilDue?: number;
  /** A future date on which billing starts, as for an imported subscriber. The time until then gets no invoice. */
  billingAnchor?: Date | number;
}

/** What is bought in a Checkout, by whom, and how it is paid. */
export interface CheckoutOptions extends Basket, Adjustments, Buyer, PaymentOptions, SubscriptionTerms, Placement {
  mode?: 'payment' | 'subscription' | 'setup';
  /** Becomes `client_reference_id`. */
  account?: string;
  /** The Session's metadata, which Stripe copies to nothing else. */
  metadata?: Metadata;
  /** The metadata of the PaymentIntent, or of the SetupIntent in setup mode. */
  intentMetadata?: Metadata;
  invoiceCreation?: boolean;
  manualCapture?: boolean;
  /** Keeps the card for later, as `setup_future_usage` does. */
  saveCard?: boolean;
  paymentLink?: string;
  /** The language that Checkout is set to, such as `de`. */
  locale?: Stripe.Checkout.Session.Locale;
  successUrl?: string;
  cancelUrl?: string;
  /** Unix seconds. Default: in 24 hours. */
  expiresAt?: number;
}

/** A sign-up for a subscription. */
export interface SubscribeOptions extends CheckoutOptions, ApiTerms {
  /** Default: `checkout`. With `api` there is no Session, so `account` and `metadata` go in the subscription's metadata. */
  via?: 'checkout' | 'api';
}

/** A new customer, and how their card behaves. */
export interface CustomerOptions extends Placement {
  id?: string;
  email?: string;
  name?: string;
  metadata?: Metadata;
  preferredLocales?: string[];
  card?: Behaviour;
}

/** A customer's new details. `metadata` is merged, and an empty value removes its key. */
export type CustomerChange = Pick<CustomerOptions, 'email' | 'name' | 'metadata'>;

/** A payment made without a Checkout. */
export interface IntentOptions extends Buyer, PaymentOptions, Placement {
  amount?: number;
  currency?: string;
  description?: string;
  metadata?: Metadata;
  manualCapture?: boolean;
}

/** A refund of a charge, in whole or in part. */
export interface RefundOptions extends Pick<Placement, 'created'> {
  /** Default: all that is left. */
  amount?: number;
  pending?: boolean;
  reason?: Stripe.Refund['reason'];
  metadata?: Metadata;
}

/** A chargeback or inquiry on a charge. */
export interface DisputeOptions extends Pick<Placement, 'created'> {
  /** Default: the charge's. */
  amount?: number;
  /** Opens an inquiry, which moves no money, instead of a chargeback. */
  inquiry?: boolean;
  status?: Stripe.Dispute['status'];
  reason?: string;
}

/** A one-off invoice. */
export interface InvoiceOptions extends Basket, Adjustments, Buyer, Placement {
  metadata?: Metadata;
  /** How it is paid, or false to leave it open. Default: `card`. */
  paid?: InvoicePaymentWay | false;
}

/** By card, from the customer's credit, or outside Stripe. */
export type InvoicePaymentWay = 'card' | 'credit' | 'outside';

/** How a change of items is billed. A new interval starts a new period, which is always billed at once. */
export interface ChangeBilling {
  /** Stripe's `always_invoice` (the default), `create_prorations` and `none`. */
  proration?: 'invoice' | 'next_invoice' | 'none';
  /** If the change's invoice is not paid at once, the change waits in `pending_update`. */
  pendingIfIncomplete?: boolean;
  /** Unix seconds as of which it is prorated. Default: now. */
  prorationDate?: number;
}

/** A subscription's new items. */
export interface ItemChange extends Basket, ChangeBilling {
  /** The id or price id of the one item to change. The others stay. */
  item?: string;
}

/** Pauses collection instead of the subscription. */
export interface PauseOptions {
  /** What becomes of the invoices that are made meanwhile. */
  collection?: 'keep_as_draft' | 'mark_uncollectible' | 'void';
  /** When collection resumes by itself. */
  resumesAt?: Date | number;
}

/** For taking in the objects of recorded events. */
export interface AdoptOptions extends Basket {
  /** Keeps the payload's dates. By default its objects are dated now, so that an old recording is still in force. */
  keepDates?: boolean;
}

/** A span of time. Its parts are added up. */
export interface Duration {
  days?: number;
  hours?: number;
  minutes?: number;
  seconds?: number;
}
