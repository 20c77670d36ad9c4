/** Kinds that follow from an order's stored state, and so close by themselves when it changes. */
export const ORDER_FINDING_KINDS = [
  'paid_not_fulfilled',
  'amount_mismatch',
  'duplicate_payment',
  'unknown_line',
  'refund_bounced',
  'invoice_after_end',
  // Only 0.1.0 raised this one.
  'item_not_granted',
] as const;

export const SUBSCRIPTION_FINDING_KINDS = [
  'unknown_status',
  'unknown_plan',
  'locked_out',
  'debit_failed',
  'old_debt',
  'change_not_paid',
  'unpaid_nothing_open',
  'paid_time_lost',
  'collection_paused',
  'renewal_not_finalized',
] as const;

export type FindingKind =
  | (typeof ORDER_FINDING_KINDS)[number]
  | (typeof SUBSCRIPTION_FINDING_KINDS)[number]
  | 'paid_without_charge'
  | 'duplicate_subscription'
  | 'duplicate_purchase'
  | 'subscription_drift'
  | 'card_not_charged'
  | 'credit_drift'
  | 'event_terminated'
  | 'owner_unknown'
  | 'other_deployment'
  | 'mail_undeliverable';

/** Something that a person should know of. One kind and subject is one fact, however often it is seen. */
export interface Finding {
  kind: FindingKind;
  subject: string;
  orderId: string | null;
  accountId: string | null;
  stripeIds: string[];
  amount: number | null;
  currency: string | null;
  /** Holds ids and amounts, never a name or an address: it is sent to Slack. */
  detail: string;
  urgency: 'page' | 'alert' | 'quiet';
}

export function findingOfTerminated(
  event: Pick<Finding, 'orderId' | 'accountId'> & { eventId: string; eventType: string; subjectId: string | null },
): Finding {
  const { eventId, eventType, subjectId, orderId, accountId } = event;
  return {
    kind: 'event_terminated',
    subject: eventId,
    orderId,
    accountId,
    amount: null,
    currency: null,
    stripeIds: subjectId ? [eventId, subjectId] : [eventId],
    detail: `An operator ended ${eventId} (${eventType}) before it was done. Retry it, or resolve this finding.`,
    urgency: 'alert',
  };
}

export function findingOfUnknownOwner(objectId: string, eventId: string): Finding {
  return {
    kind: 'owner_unknown',
    subject: objectId,
    orderId: null,
    accountId: null,
    stripeIds: [objectId, eventId],
    amount: null,
    currency: null,
    detail: `resolveAccount still does not know whose ${objectId} is, so its buyer has no access.`,
    urgency: 'page',
  };
}

export function findingOfOtherDeployment(id: string): Finding {
  return {
    kind: 'other_deployment',
    subject: id,
    orderId: null,
    accountId: null,
    stripeIds: [],
    amount: null,
    currency: null,
    detail:
      `Live sales of the deployment ${id} are left alone. If this database has replaced that one's, set ` +
      'PAIDONCE_DEPLOYMENT to that id and run `paidonce backfill`. Otherwise resolve this finding.',
    urgency: 'alert',
  };
}
