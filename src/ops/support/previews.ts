import { entitlementOf, entitlementsOf } from '../../billing/access/grant-table.js';
import { grantsOfOrder } from '../../billing/access/grants.js';
import type { CreditAccount } from '../../billing/credits/credit-table.js';
import { balanceNamed, type CreditParts } from '../../billing/credits/refresh.js';
import { paidOrder } from '../../billing/orders/refund.js';
import { amountToRefund } from '../../billing/orders/refund-rules.js';
import { lacksFeature } from '../../billing/sales/catalog.js';
import { unendedSubscriptions } from '../../billing/subscriptions/subscription-table.js';
import type { Config } from '../../platform/config/config.js';
import type { Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import type { Entitlement, IsoTime } from '../../platform/public-types.js';
import { invalidInput } from '../../platform/values/input.js';
import { distinct } from '../../platform/values/lists.js';
import { formatMoney } from '../../platform/values/money.js';
import { accountsOfMove, isKnownAccount } from './accounts.js';
import { tooFewCredits } from './credit-calls.js';
import { balancesAroundRefund, standingsOf } from './credit-view.js';
import type { EventCallParts } from './event-calls.js';
import { findingsWithIds } from './findings.js';
import { subscriptionsWithIds } from './history-queries.js';
import { findManualGrant, requireFeature } from './manual-access.js';
import { counted, dayText, featureText, listText, numberText, untilText } from './phrases.js';
import { planResend, type ResendRequest } from './resend-receipt.js';
import { mayMoveMoney, planRetryOfIds } from './retry.js';

// What each action would do, in support's words. Each changes nothing, and throws what its action would.

export interface Preview {
  effects: string[];
  /** What may make the operator think again. */
  warnings: string[];
}

type Parts = EventCallParts & CreditParts & { config: Config };
type Phrase = string | false | null | undefined;

function preview(effects: Phrase[], warnings: Phrase[] = []): Preview {
  const said = (phrases: Phrase[]): string[] => phrases.filter((phrase) => typeof phrase === 'string');
  return { effects: said(effects), warnings: said(warnings) };
}

const UNKNOWN_ACCOUNT = 'No purchase has this account id.';
const NOTHING_IN_STRIPE = 'No money moves, and nothing changes in Stripe.';

export async function previewRetry(parts: Parts, id: string): Promise<Preview> {
  const plan = await planRetryOfIds(parts.db, parts, [id], null);
  return preview(
    [
      plan.fetched.length > 0 && `We have no record of ${id}, and Stripe has it. It is brought in.`,
      `Runs ${counted(plan.eventIds.length, 'event')} again, with Stripe's present state and today's catalog.`,
      'Access that is missing is given, and mails that are stuck are sent. No charge, grant or receipt is repeated.',
    ],
    [
      (await mayMoveMoney(parts.db, plan)) &&
        'This may charge a card or send a refund, if that is what was left unfinished.',
    ],
  );
}

export async function previewResend({ db, config }: Parts, request: ResendRequest): Promise<Preview> {
  const { order, recipient } = await planResend(db, config, request);
  return preview([
    `Sends the receipt for ${formatMoney(order.collected, order.currency)}, paid on ${dayText(order.paidAt ?? '')}, to ${recipient}.`,
    'It takes the place of any receipt for this order that is stuck.',
    recipient !== order.email &&
      `Later mails still go to ${order.email ?? 'nobody'}, unless the address is changed in Stripe.`,
  ]);
}

export async function previewGrant({ db, config }: Parts, accountId: string, grant: Entitlement): Promise<Preview> {
  const { feature } = grant;
  const had = await entitlementOf(db, accountId, feature);
  return preview(
    [
      `Gives ${accountId} ${featureText(grant)}${grant.expiresAt ? '' : ', with no end'}.`,
      had && `That is on top of the ${featureText(had)} that they have.`,
      NOTHING_IN_STRIPE,
    ],
    await doubtsAboutGrant(db, config, accountId, feature),
  );
}

/** Either may be meant, and either may be a slip that leaves the buyer with nothing. */
export async function doubtsAboutGrant(
  sql: Sql,
  { catalog }: Config,
  accountId: string,
  feature: string,
): Promise<string[]> {
  return [
    ...((await isKnownAccount(sql, accountId)) ? [] : [UNKNOWN_ACCOUNT]),
    ...(lacksFeature(catalog, feature) ? ['Nothing in the catalog gives this feature.'] : []),
  ];
}

export async function previewUngrant({ db }: Parts, grantId: string): Promise<Preview> {
  const grant = await findManualGrant(db, grantId);
  return preview([
    `Takes back the grant of ${featureText(grant)} from ${grant.accountId}.`,
    'What they have bought, and other grants, stay.',
  ]);
}

export async function previewRevoke(
  { db }: Parts,
  accountId: string,
  feature: string,
  until: IsoTime | null,
): Promise<Preview> {
  await requireFeature(db, accountId, feature);
  const isBilled = (await unendedSubscriptions(db, 'account_id', accountId)).length > 0;
  return preview(
    [
      `Takes ${feature} from ${accountId}${untilText(until) || ', until someone restores it'}. A new purchase counts again.`,
      NOTHING_IN_STRIPE,
    ],
    [isBilled && 'They have a subscription, which goes on billing unless you cancel it too.'],
  );
}

export function previewRestore(accountId: string, feature: string): Preview {
  return preview([`Ends the revocation of ${feature}, so ${accountId} has again whatever has not run out.`]);
}

/** `amount` is below zero for credits that are taken away. */
export async function previewCredits(
  parts: Parts,
  of: CreditAccount,
  amount: number,
  until?: IsoTime,
): Promise<Preview> {
  const { accountId, credit } = of;
  const { terms } = await balanceNamed(parts, of);
  const found = (await standingsOf(parts, accountId)).find(({ facts }) => facts.credit === credit);
  if (!found && !terms.known) throw invalidInput('The credit', 'is not one that this shop has');
  const before = found?.standing.balance ?? terms.freeEachMonth;
  if (amount < 0 && before + amount < 0) throw tooFewCredits(of, before);
  return preview(
    [
      amount > 0
        ? `Gives ${accountId} ${numberText(amount)} ${credit}${untilText(until)}.`
        : `Takes ${numberText(-amount)} ${credit} from ${accountId}.`,
      balanceChangeText(credit, before, before + amount),
      amount > 0 && 'The reason also goes into the history of their credits, which your app may show them.',
    ],
    [!(await isKnownAccount(parts.db, accountId)) && UNKNOWN_ACCOUNT],
  );
}

function balanceChangeText(credit: string, before: number, after: number): string {
  return `Their balance goes from ${numberText(before)} to ${numberText(after)} ${credit}.`;
}

export async function previewMove({ db }: Parts, typedFrom: string, typedTo: string): Promise<Preview> {
  const { from, to } = await accountsOfMove(db, typedFrom, typedTo);
  const [counts] = await db.query<{ orders: number; subscriptions: number }>(
    `select (select count(*) from paidonce.orders where account_id = $1) as orders,
       (select count(*) from paidonce.subscriptions where account_id = $1) as subscriptions`,
    [from],
  );
  const sales = `${counted(counts?.orders ?? 0, 'order')} and ${counted(counts?.subscriptions ?? 0, 'subscription')}`;
  const access = (await entitlementsOf(db, from)).map(featureText);
  return preview(
    [
      `Moves everything from ${from} to ${to}: ${sales}, with any grants, credits and Stripe customer.`,
      access.length > 0 && `${to} gets ${listText(access)}, and ${from} is left with nothing.`,
      NOTHING_IN_STRIPE,
    ],
    [
      (await isKnownAccount(db, to))
        ? `${to} has purchases or grants of its own. Once merged, the two cannot be parted again.`
        : `No purchase has the account id ${to}. Check that it is spelled as your app has it.`,
    ],
  );
}

export async function previewCancel({ db }: Parts, id: string, now: boolean): Promise<Preview> {
  const [subscription] = await subscriptionsWithIds(db, [id]);
  if (!subscription) throw new PaidonceError('not_found', 'This shop has no subscription with this id.');
  const { planName: plan, endedAt, currentPeriodEnd } = subscription;
  if (endedAt) throw new PaidonceError('conflict', `This subscription ended on ${dayText(endedAt)}.`);
  if (now)
    return preview(
      [`Ends the subscription to ${plan} in Stripe now, and its access with it.`],
      ['The time that was paid for is not refunded, and this cannot be undone.'],
    );
  return preview([
    `Ends the subscription to ${plan} in Stripe at the end of its period${currentPeriodEnd ? `, on ${dayText(currentPeriodEnd)}` : ''}.`,
    'They keep their access until then, and it does not renew. Nothing is refunded.',
  ]);
}

export async function previewRefund(parts: Parts, orderId: string, amount: number): Promise<Preview> {
  const order = await paidOrder(parts.db, orderId);
  const money = (minor: number): string => formatMoney(minor, order.currency);
  const left = amountToRefund(order, order.refunds, undefined);
  if (amount > left) throw invalidInput('The amount', `is above the ${money(left)} that is left to refund`);
  const balances = (await balancesAroundRefund(parts, order, amount)).filter(({ before, after }) => before !== after);
  const features = distinct(grantsOfOrder(order).map((grant) => grant.feature));
  return preview(
    [
      `Sends ${money(amount)} of the ${money(order.collected)} paid on ${dayText(order.paidAt ?? '')} back to the payment method that was used.`,
      features.length > 0 &&
        (amount === left
          ? `They lose the ${listText(features)} that this order gave.`
          : `They keep ${listText(features)}, since part stays paid.`),
      ...balances.map(({ credit, before, after }) => balanceChangeText(credit, before, after)),
    ],
    [
      ...balances.map(
        ({ credit, after }) =>
          after < 0 &&
          `They have already spent ${numberText(-after)} of these ${credit}, and will owe them. To forgive that, give them credits afterwards.`,
      ),
      order.subscriptionId && 'The subscription keeps its access, and goes on billing unless you cancel it too.',
      order.amountRefunded > 0 && `${money(order.amountRefunded)} of this order has been refunded before.`,
      'A refund cannot be undone.',
    ],
  );
}

export async function previewResolve({ db }: Parts, id: number): Promise<Preview> {
  const [finding] = await findingsWithIds(db, [id]);
  if (!finding) throw new PaidonceError('not_found', `There is no finding ${id}.`);
  return preview(
    [
      `Closes finding #${id}: ${finding.detail}`,
      'It stays closed even if its cause remains. Access and money do not change.',
    ],
    [finding.urgency === 'page' && 'Make sure first that the buyer has what they paid for, or their money back.'],
  );
}
