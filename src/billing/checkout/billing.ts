import { prepared } from '../../platform/database/prepared.js';
import type { Entitlement, IsoTime, LineItem, OpenInvoice, Order, Subscription } from '../../platform/public-types.js';
import { entitlementsOf } from '../access/grant-table.js';
import { balancesOf } from '../credits/present.js';
import type { CreditParts } from '../credits/refresh.js';
import { withoutMatch } from '../sales/catalog.js';
import type { ComingChange } from '../subscriptions/coming-changes.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import { nameOf } from './offer.js';

/** About a screen. */
const RECENT_ORDERS = 20;

/** All that a billing page shows. It holds nothing that the buyer may not see. */
export interface Billing {
  /** Those that have not ended, newest first. */
  subscriptions: BilledSubscription[];
  /** The latest 20 that were paid, or are being paid, newest first. */
  orders: BilledOrder[];
  entitlements: Entitlement[];
  /** Each credit that the config names, or that the account has. */
  credits: { credit: string; balance: number }[];
}

export interface BilledSubscription
  extends Pick<Subscription, 'id' | 'status' | 'plan' | 'lines' | 'trialEnd' | 'accessUntil'> {
  /** When its next period begins. Null where there will be none. */
  renewsAt: IsoTime | null;
  /** When a scheduled cancellation takes effect. */
  endsAt: IsoTime | null;
  /** A change that takes effect `at`. */
  scheduledChange: PlanChange | null;
  /** A change that takes effect once its invoice is paid, and lapses `at`. */
  pendingChange: PlanChange | null;
  /** The invoice that has failed or is overdue, or that of a pending change. Of several, it is the one that access depends on. */
  unpaidInvoice: Pick<OpenInvoice, 'id' | 'amount' | 'currency' | 'payUrl' | 'dueAt'> | null;
}

export interface PlanChange {
  plan: string;
  lines: LineItem[];
  at: IsoTime;
}

export type BilledOrder = Pick<
  Order,
  'id' | 'status' | 'amount' | 'amountRefunded' | 'currency' | 'presentment' | 'lines' | 'paidAt' | 'subscriptionId'
>;

const SUBSCRIPTIONS = prepared(
  `select id, status, plan, lines, trial_end, access_until, current_period_end, cancel_at, coming_changes, failed_invoices
   from paidonce.subscriptions
   where account_id = $1 and ended_at is null and status <> 'incomplete_expired'
     and coalesce(unmatched ->> 'reason', 'catalog') = 'catalog'
   order by started_at desc, id`,
);

const ORDERS = prepared(
  `select id, status, amount, amount_refunded, currency, presentment, lines, paid_at, subscription_id
   from paidonce.orders
   where account_id = $1 and status <> 'unmatched' and payment_state in ('collected', 'processing', 'authorised')
   order by coalesce(paid_at, created_at) desc, created_at desc limit ${RECENT_ORDERS}`,
);

/** From our own tables, with no call to Stripe. */
export async function billingOf(parts: CreditParts, accountId: string): Promise<Billing> {
  const sql = parts.db;
  const subscriptions = await sql.query<SubscriptionRecord>(SUBSCRIPTIONS, [accountId]);
  const orders = await sql.query<BilledOrder>(ORDERS, [accountId]);
  return {
    subscriptions: subscriptions.map(billedSubscription),
    orders: orders.map((order) => ({ ...order, lines: order.lines.map(withoutMatch) })),
    entitlements: await entitlementsOf(sql, accountId),
    credits: await balancesOf(parts, accountId),
  };
}

/** The unpaid invoice that the buyer should pay first. */
export function invoiceToPay({ failedInvoices }: Pick<SubscriptionRecord, 'failedInvoices'>): OpenInvoice | undefined {
  const payable = failedInvoices.filter((invoice) => !invoice.voided);
  return payable.find((invoice) => !invoice.besideAccess) ?? payable[0];
}

function billedSubscription(record: SubscriptionRecord): BilledSubscription {
  const { id, status, plan, trialEnd, accessUntil, currentPeriodEnd, cancelAt } = record;
  const change = (kind: ComingChange['kind']): PlanChange | null => {
    const found = record.comingChanges.find((each) => each.kind === kind);
    return found?.lines[0] ? { plan: nameOf(found.lines[0]), lines: found.lines, at: found.at } : null;
  };
  const endsFirst = cancelAt !== null && cancelAt <= (currentPeriodEnd ?? cancelAt);
  const unpaid = invoiceToPay(record) ?? record.comingChanges[0]?.invoice;
  return {
    ...{ id, status, plan, trialEnd, accessUntil },
    lines: record.lines.map(withoutMatch),
    renewsAt: endsFirst || status === 'paused' || status === 'incomplete' ? null : currentPeriodEnd,
    endsAt: cancelAt,
    scheduledChange: change('scheduled'),
    pendingChange: change('pending'),
    unpaidInvoice: unpaid
      ? { id: unpaid.id, amount: unpaid.amount, currency: unpaid.currency, payUrl: unpaid.payUrl, dueAt: unpaid.dueAt }
      : null,
  };
}
