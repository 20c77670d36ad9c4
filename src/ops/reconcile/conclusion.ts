import { findingsOfOrder } from '../../billing/sales/order-findings.js';
import type { Finding } from '../../ledger/findings/finding.js';
import type { IsoTime } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { type Drift, driftOf, isAboutSubscription, type Snapshot, type Stored, stripeIdsOf } from './drift.js';

/** Between Stripe and what is stored, as a run found it. */
export interface Disagreement {
  snapshot: Snapshot;
  drift: Drift;
  /** Taken after the snapshot was. */
  rowVersion: number;
}

/** A ledger row that has yet to do its work on a sale. */
export interface Blocker {
  eventId: string;
  state: 'terminated' | 'stuck' | 'under_way';
  lastError: string | null;
}

/** One sale, after whatever repairs there were. */
interface DriftedSale {
  disagreements: (Disagreement & { stored: Stored })[];
  blocker: Blocker | undefined;
  /** False in a dry run. */
  tried: boolean;
}

export interface Conclusion {
  finding: Finding;
  repaired: boolean;
  /** The entitlement step does not know of it, so only a later run can see that its cause is gone. */
  carried: boolean;
}

const NO_DRIFT: Drift = { kind: null, cause: 'differs', detail: '' };

/** What still disagrees. Stripe may have moved on since the snapshot, so a later read of it is believed. */
export function driftNow({ snapshot, rowVersion }: Disagreement, stored: Stored): Drift | null {
  const drift = driftOf(snapshot, stored);
  const row = isAboutSubscription(snapshot) ? stored.subscription : stored.order;
  return drift?.cause === 'differs' && row?.entitled && row.readVersion > rowVersion ? null : drift;
}

/** Null where there is nothing to tell a person. */
export function conclusionOn({ disagreements, blocker, tried }: DriftedSale, fulfilFrom: IsoTime): Conclusion | null {
  const worst = worstOf(disagreements);
  if (!worst) return null;
  const { order, subscription } = worst.stored;
  if (order?.unmatched && order.entitled) {
    const finding = findingsOfOrder(order, fulfilFrom).find((each) => each.subject === order.id);
    return finding ? { finding, repaired: false, carried: false } : null;
  }
  if (isAboutSubscription(worst.snapshot) && subscription?.unmatched?.reason === 'ignored') return null;
  // A further payment of an invoice, whose order goes by the first.
  if (order?.paymentId && order.entitled && order.paymentId !== (worst.snapshot.paymentId ?? order.paymentId))
    return null;

  const stripeIds = distinct(disagreements.flatMap(({ snapshot }) => stripeIdsOf(snapshot)));
  const standing = worstOf(
    disagreements.flatMap((each) => ({ ...each, drift: driftNow(each, each.stored) ?? NO_DRIFT })),
  );
  if (!standing) return { finding: findingOf(worst, stripeIds, fulfilFrom), repaired: true, carried: false };
  if (blocker?.state === 'under_way') return null;
  // The repair found that this refund's money was never collected.
  if (tried && !blocker && !order && standing.drift.kind === 'amount_mismatch') return null;
  const finding = findingOf(standing, stripeIds, fulfilFrom);
  const carried = finding.kind !== 'paid_without_charge';
  return { finding: { ...finding, detail: finding.detail + noteOn(blocker) }, repaired: false, carried };
}

function worstOf(disagreements: DriftedSale['disagreements']): DriftedSale['disagreements'][number] | undefined {
  return (
    disagreements.find(({ drift }) => drift.kind === 'paid_not_fulfilled') ??
    disagreements.find(({ drift }) => drift.kind)
  );
}

function findingOf(
  { snapshot, drift, stored }: DriftedSale['disagreements'][number],
  stripeIds: string[],
  fulfilFrom: IsoTime,
): Finding {
  const { sessionId, invoiceId, paymentId, subscriptionId, objectId, amount = null, currency = null } = snapshot;
  const isAboutNamed = drift.kind !== 'paid_not_fulfilled' || !stored.namedOrder?.paidAt;
  const order = stored.order ?? (isAboutNamed ? stored.namedOrder : undefined);
  // With no order yet, this is the id that it will get, so the entitlement step finds the same row.
  const orderId = isAboutSubscription(snapshot) ? null : (order?.id ?? sessionId ?? invoiceId ?? paymentId ?? null);
  const served = drift.cause === 'missing' && snapshot.at < fulfilFrom;
  const hasNothing = drift.kind === 'paid_not_fulfilled' && !stored.subscription?.hasGrants;
  return {
    orderId,
    stripeIds,
    amount,
    currency,
    detail: drift.detail,
    kind: drift.kind as Finding['kind'],
    subject: orderId ?? subscriptionId ?? objectId,
    accountId: (order ?? stored.subscription)?.accountId ?? null,
    urgency: served ? 'quiet' : hasNothing ? 'page' : 'alert',
  };
}

function noteOn(blocker: Blocker | undefined): string {
  if (!blocker) return '';
  const { eventId, state, lastError } = blocker;
  if (state === 'terminated') return ` An operator ended ${eventId}; \`paidonce events retry\` runs it again.`;
  return ` ${eventId} is stuck${lastError ? ` at ${lastError}` : '.'}`;
}
