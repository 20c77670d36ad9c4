import type Stripe from 'stripe';
import type { Dispute, PaymentFailure, Presentment, Refund } from '../../platform/public-types.js';
import { idOf } from '../../platform/stripe/fields.js';
import { expanded, PAGE_SIZE, type Scope, wholeList } from '../../platform/stripe/scope.js';
import { fromUnix } from '../../platform/values/time.js';
import { type PaymentState, type Purchase, RELEASED } from './purchase.js';

/** Brings a payment's refunds along in the same read. */
export const PAYMENT_EXPANSION = 'latest_charge.refunds';

/** These fail days after the buyer has gone. */
const BANK_DEBITS = ['us_bank_account', 'sepa_debit', 'bacs_debit', 'au_becs_debit', 'acss_debit', 'nz_bank_account'];

/** The buyer has left with these instructions, and may follow them for days. Any other action is done on the page. */
const INSTRUCTIONS = [
  'boleto_display_details',
  'display_bank_transfer_instructions',
  'konbini_display_details',
  'multibanco_display_details',
  'oxxo_display_details',
  'verify_with_microdeposits',
];

/** What a sale takes from its customer, which the request has asked Stripe to expand. */
export function detailsOfCustomer(
  field: string | Stripe.Customer | Stripe.DeletedCustomer | null,
): Pick<Purchase, 'customerId' | 'customerEmail' | 'customerMetadata' | 'locale'> {
  const customer = expanded(field);
  const present = customer?.deleted ? null : customer;
  return {
    customerId: idOf(customer),
    customerEmail: present?.email ?? null,
    customerMetadata: present?.metadata ?? {},
    locale: present?.preferred_locales?.[0] ?? null,
  };
}

/** A PaymentIntent, or a Charge made without one, as a purchase with no lines. */
export async function readPayment(scope: Scope, id: string): Promise<Purchase> {
  const { api, options } = scope;
  if (id.startsWith('pi_')) {
    return purchaseOfIntent(
      scope,
      await api.paymentIntents.retrieve(id, { expand: [PAYMENT_EXPANSION, 'customer'] }, options),
    );
  }
  const charge = await api.charges.retrieve(id, { expand: ['refunds', 'customer'] }, options);
  const intentId = idOf(charge.payment_intent);
  if (intentId) return readPayment(scope, intentId);
  const state = stateOfCharge(charge);
  const failure = state === 'failed' ? { code: charge.failure_code ?? 'failed', declineCode: null } : null;
  return purchaseOf(scope, charge, charge, { state, failure, collected: charge.amount_captured });
}

export function purchaseOfIntent(scope: Scope, intent: Stripe.PaymentIntent): Promise<Purchase> {
  const outcome = { state: stateOfIntent(intent), failure: failureOf(intent), collected: intent.amount_received };
  return purchaseOf(scope, intent, expanded(intent.latest_charge), outcome);
}

async function purchaseOf(
  scope: Scope,
  payment: Stripe.PaymentIntent | Stripe.Charge,
  charge: Stripe.Charge | null,
  outcome: Pick<Purchase, 'state' | 'failure' | 'collected'>,
): Promise<Purchase> {
  const collected = charge !== null && outcome.state === 'collected';
  return {
    ...outcome,
    discount: 0,
    shipping: 0,
    tax: 0,
    taxIncluded: 0,
    lines: [],
    sessionId: null,
    invoiceId: null,
    clientReferenceId: null,
    buyerHasLeft: BANK_DEBITS.includes(charge?.payment_method_details?.type ?? ''),
    id: payment.id,
    paymentId: payment.id,
    chargeId: charge?.id ?? null,
    amount: payment.amount,
    currency: payment.currency,
    presentment: presentmentOf(payment) ?? null,
    managedPayments: 'managed_payments' in payment && isManaged(payment),
    metadata: payment.metadata ?? {},
    ...detailsOfCustomer(payment.customer),
    billingReason: null,
    email: payment.receipt_email ?? charge?.billing_details?.email ?? null,
    name: charge?.billing_details?.name ?? null,
    stripeAccount: scope.stripeAccount,
    createdAt: fromUnix(payment.created),
    paidAt: collected ? fromUnix(charge.created) : null,
    aftermath: collected ? await readAftermath(scope, charge) : { refunds: [], disputes: [] },
  };
}

async function readAftermath(scope: Scope, charge: Stripe.Charge): Promise<Purchase['aftermath']> {
  const { api, options } = scope;
  const filter = { charge: charge.id, limit: PAGE_SIZE };
  const mayHaveRefunds = charge.refunds || charge.amount_refunded > 0;
  const refunds = mayHaveRefunds ? await wholeList(charge.refunds, () => api.refunds.list(filter, options)) : [];
  const disputes = charge.disputed ? await Array.fromAsync(api.disputes.list(filter, options)) : [];
  // Stripe lists the newest first.
  const [oldest, ...later] = refunds.map(refundOf).reverse();
  if (oldest && (await isRelease(scope, charge, oldest))) oldest.status = RELEASED;
  return { refunds: oldest ? [oldest, ...later] : [], disputes: disputes.map(disputeOf).reverse() };
}

// Before API 2025-03-31 a partial capture released the rest as a refund. A real one can have the same amount.
async function isRelease({ api, options }: Scope, charge: Stripe.Charge, refund: Refund): Promise<boolean> {
  if (refund.amount !== charge.amount - charge.amount_captured) return false;
  const booked = await api.refunds.retrieve(refund.id, { expand: ['balance_transaction'] }, options);
  const category = expanded(booked.balance_transaction)?.reporting_category;
  return category ? category === 'partial_capture_reversal' : booked.status === 'succeeded';
}

export function refundOf(refund: Stripe.Refund): Refund {
  const { id, amount, status, created } = refund;
  const presentment = presentmentOf(refund);
  return { id, amount, ...(presentment && { presentment }), status: status ?? 'pending', createdAt: fromUnix(created) };
}

export function isManaged({ managed_payments }: { managed_payments: { enabled: boolean } | null }): boolean {
  return managed_payments?.enabled ?? false;
}

function presentmentOf(object: Stripe.PaymentIntent | Stripe.Charge | Stripe.Refund): Presentment | undefined {
  const { presentment_amount: amount = 0, presentment_currency: currency = object.currency } =
    object.presentment_details ?? {};
  return currency === object.currency ? undefined : { amount, currency };
}

function disputeOf({ id, amount, status, reason, created, payment_method_details }: Stripe.Dispute): Dispute {
  const caseType = payment_method_details?.card?.case_type ?? null;
  return { id, amount, status, reason, caseType, createdAt: fromUnix(created) };
}

export function stateOfIntent(intent: Stripe.PaymentIntent): PaymentState {
  switch (intent.status) {
    case 'succeeded':
      return 'collected';
    case 'requires_capture':
      return 'authorised';
    case 'processing':
      return 'processing';
    case 'canceled':
      return 'canceled';
    case 'requires_action':
      return hasInstructions(intent) ? 'processing' : 'requires_action';
    default: {
      const failure = failureOf(intent);
      if (!failure) return 'awaiting';
      return [failure.code, failure.declineCode].includes('authentication_required') ? 'requires_action' : 'failed';
    }
  }
}

function hasInstructions(intent: Stripe.PaymentIntent): boolean {
  return INSTRUCTIONS.includes(intent.next_action?.type ?? '');
}

export function failureOf({ status, last_payment_error: error }: Stripe.PaymentIntent): PaymentFailure | null {
  if (!error || status !== 'requires_payment_method') return null;
  return { code: error.code ?? error.type, declineCode: error.decline_code || null };
}

// `paid` is true for a mere authorisation, so it is of no use here.
function stateOfCharge(charge: Stripe.Charge): PaymentState {
  if (charge.status === 'failed') return 'failed';
  if (charge.status !== 'succeeded') return 'processing';
  return charge.captured ? 'collected' : 'authorised';
}

/** How an intent's last try went. The charge still shows a failed bank debit once the intent is cancelled. */
export async function readLastTry(
  { api, options }: Scope,
  intentId: string,
): Promise<{ state: PaymentState; debitFailed: boolean }> {
  const intent = await api.paymentIntents.retrieve(intentId, { expand: ['latest_charge'] }, options);
  const charge = expanded(intent.latest_charge);
  const debitFailed = charge?.status === 'failed' && BANK_DEBITS.includes(charge.payment_method_details?.type ?? '');
  // Anyone can ask for instructions and never follow them, so they earn a subscriber no more time.
  return { state: hasInstructions(intent) ? 'awaiting' : stateOfIntent(intent), debitFailed };
}
