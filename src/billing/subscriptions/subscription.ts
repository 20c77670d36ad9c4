import { isDeepStrictEqual } from 'node:util';
import { nextRevision } from '../../ledger/effects/revisions.js';
import type { Owner } from '../../ledger/owners.js';
import type { Sale } from '../../platform/config/config.js';
import type { IsoTime, OpenInvoice, Subscription } from '../../platform/public-types.js';
import { latest } from '../../platform/values/time.js';
import { type Match, type MatchedLine, type Unmatched, withoutMatch } from '../sales/catalog.js';
import { type OrderRecord, orderFromPurchase, type Prompt } from '../sales/order.js';
import type { Purchase } from '../sales/purchase.js';
import type { ComingChange } from './coming-changes.js';
import type { PaidAccess } from './paid-access.js';
import type { Problem } from './problems.js';
import type { SignUp, SubscriptionState } from './subscription-state.js';

/** A subscription as it is stored. */
export interface SubscriptionRecord extends Subscription, Owner {
  lines: MatchedLine[];
  /** The items that give access. Null in a row that 0.1.0 wrote, whose `lines` all last until `accessUntil`. */
  access: (MatchedLine & { until: IsoTime; paidThrough?: IsoTime | null })[] | null;
  problems: Problem[];
  comingChanges: ComingChange[];
  checkout: SignUp | null;
  sessionId: string | null;
  startedAt: IsoTime;
  endedAt: IsoTime | null;
  trialStart: IsoTime | null;
  failedInvoices: OpenInvoice[];
  /** The payments of its unpaid invoices. A read of the subscription covers their events. */
  unpaidPaymentIds: string[];
  /** Once such an invoice is void, Stripe no longer shows that its change never applied. */
  pendingUpdateInvoiceIds: string[];
  unmatched: Unmatched | null;
  revision: number;
}

/** The subscription as a sale of its present items, and then of those that give access. */
export function saleOfSubscription(
  state: SubscriptionState,
  access: PaidAccess,
  stored: SubscriptionRecord | undefined,
): Sale {
  const { id, items, customerId, customerMetadata, email, stripeAccount } = state;
  const checkout = state.checkout ?? stored?.checkout;
  const earlierPlan = access.items.filter(({ priceId }) => !items.some((item) => item.priceId === priceId));
  return {
    id,
    lines: [...items, ...earlierPlan].map(withoutMatch),
    customerId,
    customerMetadata,
    email,
    stripeAccount,
    metadata: { ...checkout?.metadata, ...state.metadata },
    clientReferenceId: checkout?.clientReferenceId ?? null,
  };
}

/** `terms` are those of the sale that `saleOfSubscription` gives. */
export function subscriptionFromState(
  stored: SubscriptionRecord | undefined,
  state: SubscriptionState,
  paid: PaidAccess,
  { lines, ...terms }: Match & Owner,
): SubscriptionRecord {
  const { id, status, customerId, stripeAccount, startedAt, currentPeriodEnd, cancelAt, endedAt } = state;
  const { trialStart, trialEnd, collectionPaused, items, invoices, debts } = state;
  const checkout = state.checkout ?? stored?.checkout ?? null;
  const access = (terms.unmatched ? [] : paid.items).map((item) => {
    const { entry = null, ignored } = lines.find((line) => line.priceId === item.priceId) ?? {};
    return { ...item, entry, ignored };
  });
  const plan = access[0] ?? items[0];
  const record: SubscriptionRecord = {
    ...{ id, status, customerId, stripeAccount, startedAt, currentPeriodEnd, cancelAt, endedAt },
    ...{ trialStart, trialEnd, collectionPaused, checkout, access, ...terms },
    lines: lines.slice(0, items.length),
    sessionId: checkout?.sessionId ?? null,
    plan: plan?.lookupKey ?? plan?.priceId ?? null,
    email: state.email ?? stored?.email ?? null,
    name: state.name ?? stored?.name ?? null,
    locale: checkout?.locale ?? state.locale ?? null,
    metadata: saleOfSubscription(state, paid, stored).metadata,
    accessUntil: latest(access.map((item) => item.until)),
    failedInvoices: paid.failedInvoices,
    problems: paid.problems,
    comingChanges: state.comingChanges,
    unpaidPaymentIds: [...invoices, ...debts].flatMap((invoice) =>
      invoice.status === 'paid' ? [] : invoice.paymentIds,
    ),
    pendingUpdateInvoiceIds: invoices.flatMap((invoice) => (invoice.isOfPendingUpdate ? invoice.id : [])),
    revision: stored?.revision ?? 0,
  };
  return stored && !hasChanged(stored, record) ? record : { ...record, revision: nextRevision(record.revision) };
}

function hasChanged(before: SubscriptionRecord, after: SubscriptionRecord): boolean {
  const essentials = (record: SubscriptionRecord): unknown[] => [
    record.accountId,
    record.status,
    record.plan,
    record.currentPeriodEnd,
    record.cancelAt,
    record.collectionPaused,
    record.lines.map((line) => [line.priceId, line.quantity]),
  ];
  return !isDeepStrictEqual(essentials(before), essentials(after));
}

export function publicSubscription(record: SubscriptionRecord): Subscription {
  return {
    id: record.id,
    accountId: record.accountId,
    status: record.status,
    plan: record.plan,
    lines: record.lines.map(withoutMatch),
    currentPeriodEnd: record.currentPeriodEnd,
    cancelAt: record.cancelAt,
    trialEnd: record.trialEnd,
    collectionPaused: record.collectionPaused,
    accessUntil: record.accessUntil,
    email: record.email,
    name: record.name,
    locale: record.locale,
    metadata: record.metadata,
    customerId: record.customerId,
    stripeAccount: record.stripeAccount,
  };
}

/** The order for one of a subscription's paid invoices. */
export function orderOfInvoice(
  base: OrderRecord,
  invoice: Purchase,
  lines: MatchedLine[],
  subscription: Pick<
    SubscriptionRecord,
    'id' | 'endedAt' | 'accountId' | 'ownerSource' | 'unmatched' | 'email' | 'locale' | 'metadata'
  >,
  prompt: Prompt,
): OrderRecord {
  const { id, endedAt, accountId, ownerSource } = subscription;
  // An invoice that was fulfilled stays so, whatever plan the subscription has since moved to.
  const unmatched = base.paidAt && !base.unmatched ? null : subscription.unmatched;
  const bought = {
    ...invoice,
    email: invoice.email ?? subscription.email,
    locale: subscription.locale,
    metadata: { ...subscription.metadata, ...invoice.metadata },
  };
  const order = orderFromPurchase(base, bought, { lines, unmatched, accountId, ownerSource }, prompt);
  return { ...order, subscriptionId: id, subscriptionEndedAt: endedAt };
}
