import type { Addressee } from '../../platform/config/mail-options.js';
import type { Sql } from '../../platform/database/database.js';
import type { CheckoutOutcome } from '../../platform/public-types.js';
import { type CheckoutFacts, checkoutOutcomeOf } from './state-rules.js';

/** What has become of a Checkout, and whose it is, once that is known. */
export interface CheckoutNews {
  outcome: CheckoutOutcome;
  buyer: Addressee | null;
}

export const NO_NEWS: CheckoutNews = { outcome: { state: 'confirming' }, buyer: null };

const SALE = `'status', status, 'unmatched', unmatched, 'accountId', account_id, 'email', email, 'locale', locale,
  'hasUnknownLine', lines @? '$[*] ? (@.entry == null && !exists(@.ignored))'`;

/** Sessions of which nothing is stored are left out. */
export async function checkoutNews(sql: Sql, sessionIds: string[]): Promise<Map<string, CheckoutNews>> {
  const rows = await sql.query<CheckoutFacts & { askedId: string }>(
    `select asked_id, o.facts as order, s.facts as subscription, a.order_id is not null as saved_card
     from unnest($1::text[]) asked_id
     left join paidonce.payment_attempts a on a.session_id = asked_id
     left join lateral (
       select jsonb_build_object(${SALE}, 'isEntitled', entitled_by is not null,
         'hasAccess', coalesce(access_until > paidonce.now(), false), 'awaitsPayment', unpaid_payment_ids <> '{}') as facts
       from paidonce.subscriptions where session_id = asked_id limit 1) s on true
     left join lateral (
       select jsonb_build_object(${SALE}, 'entitledStatus', entitled_status, 'paymentState', payment_state,
         'amount', amount, 'collected', collected, 'amountRefunded', amount_refunded, 'subscriptionId', subscription_id,
         'isSessionOver', status in ('failed', 'requires_action') and exists (
           select from paidonce.stripe_events where object_id = asked_id and entitled_at is not null)) as facts
       from paidonce.orders where session_id = asked_id or (id, version) = (a.order_id, a.version) limit 1) o on true
     where o.facts is not null or s.facts is not null or a.order_id is not null`,
    [sessionIds],
  );
  return new Map(rows.map((row) => [row.askedId, newsOf(row)]));
}

function newsOf(facts: CheckoutFacts): CheckoutNews {
  const sale = facts.subscription ?? facts.order;
  const buyer = sale && { accountId: sale.accountId, email: sale.email, locale: sale.locale };
  return { outcome: checkoutOutcomeOf(facts), buyer };
}

export async function checkoutOutcome(sql: Sql, sessionId: string): Promise<CheckoutOutcome> {
  return { ...((await checkoutNews(sql, [sessionId])).get(sessionId) ?? NO_NEWS).outcome };
}
