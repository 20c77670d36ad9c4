// Compares what is expected with the database and the inbox.
import { isDeepStrictEqual } from 'node:util';
import type { ReceivedMail } from '../../src/testing/services/index.js';
import type { Load } from '../load/load.js';
import type { Testbed } from '../testbed/testbed.js';
import { type Expected, groupBy, intentsByOrder, type Sale } from './expected.js';
import type { Report } from './report.js';

export const RULES = {
  lost: 'acknowledged events lost or unfinished',
  chargedTwice: 'orders charged twice, or a wrong amount',
  notCharged: 'accepted charges never made',
  triedUnasked: 'cards tried more often than the app asked',
  secondIntent: 'second intents while Stripe knew the key',
  wrongOrder: 'orders missing, doubled or in a wrong state',
  wrongAccess: 'accounts with wrong access',
  missingMail: 'receipts or refund mails missing',
  extraMail: 'mails not owed, or repeated under a new Message-ID',
  repeatedMail: "mails repeated outside promise 4's window",
  hookTwice: 'transactional hooks run twice, or not owed',
  hookMissing: 'transactional hooks not run',
  refused: 'deliveries refused with API and database up',
};

/** The SDK resends within a second. The rest allows for a busy machine. */
const SDK_RESEND_MS = 2_000;

export interface Grant {
  account_id: string;
  feature: string;
  quantity: number;
}

export async function checkLedger(testbed: Testbed, load: Load, report: Report, mayBeStuck: string[]): Promise<void> {
  const rows = await testbed.query<{ event_id: string; status: string; last_error: string | null }>(
    'select event_id, status, last_error from paidonce.stripe_events',
  );
  const recorded = new Set(rows.map((row) => row.event_id));
  const unfinished = rows.filter(
    (row) => !['done', 'covered', 'ignored'].includes(row.status) && !mayBeStuck.includes(row.event_id),
  );
  report.rule(RULES.lost, [
    ...[...load.webhooks.acknowledged].filter((id) => !recorded.has(id)).map((id) => `${id} is not in the ledger`),
    ...unfinished.map((row) => `${row.event_id} is ${row.status} (${row.last_error ?? 'no cause given'})`),
  ]);
}

export function checkMoney(testbed: Testbed, load: Load, report: Report): void {
  const { stripe } = testbed.services;
  const intents = intentsByOrder(stripe);
  const orders = [...load.app.orders.values()].map((order) => {
    const own = intents.get(order.id) ?? [];
    const taken = own.reduce((sum, intent) => sum + intent.amount_received, 0);
    return { ...order, own, taken, tries: stripe.moneyTaken(order.id).confirms };
  });
  const rule = (label: string, isWrong: (order: (typeof orders)[number]) => boolean): void =>
    report.rule(
      label,
      orders
        .filter(isWrong)
        .map(
          (order) =>
            `${order.id}: ${order.taken} of ${order.amount} taken, ${order.own.length} intents, ${order.tries} tries, ${order.asked} asked for`,
        ),
    );
  rule(RULES.chargedTwice, ({ taken, amount }) => taken !== 0 && taken !== amount);
  rule(RULES.notCharged, ({ taken, mustBePaid }) => mustBePaid && taken === 0);
  rule(
    RULES.triedUnasked,
    ({ tries, asked, own }) => tries > asked && tries > asked + resentAsKeyVanished(testbed, own),
  );
  rule(RULES.secondIntent, ({ own }) => {
    const [first = 0, last = 0] = [own[0], own.at(-1)].map((intent) => (intent?.created ?? 0) * 1000);
    return own.length > 1 && !keysWereForgotten(testbed, first, last + 1000);
  });
}

/**
 * The fault forgets keys at once, where Stripe keeps them for a day. So it can forget one between a confirm and the
 * SDK's own resend of it, which no real account can. A second decline is excused for that alone; money never is.
 */
function resentAsKeyVanished(testbed: Testbed, intents: { id: string }[]): number {
  const confirms = testbed.services.stripe.requests.filter(({ path }) =>
    intents.some(({ id }) => path.endsWith(`${id}/confirm`)),
  );
  return confirms.filter(({ at, replayed, idempotencyKey }, index) => {
    const before = confirms[index - 1];
    if (replayed || !before || before.idempotencyKey !== idempotencyKey || at - before.at > SDK_RESEND_MS) return false;
    return keysWereForgotten(testbed, before.at, at);
  }).length;
}

function keysWereForgotten(testbed: Testbed, from: number, to: number): boolean {
  return testbed.timeline.between(from, to).some(({ name }) => name.includes('forgotten'));
}

export async function checkOrders(testbed: Testbed, sales: Sale[], report: Report): Promise<void> {
  const rows = await testbed.query<{ sale: string; account_id: string; status: string; refunded: number }>(
    `select case when subscription_id is null then coalesce(session_id, id) else invoice_id end as sale,
       account_id, status, amount_refunded::integer as refunded from paidonce.orders`,
  );
  const stored = groupBy(rows, (row) => row.sale);
  report.rule(
    RULES.wrongOrder,
    sales.flatMap(({ id, account, status, amountRefunded }) => {
      const wanted = [{ sale: id, account_id: account, status, refunded: amountRefunded }];
      return differences(id, stored.get(id) ?? [], wanted);
    }),
  );
}

export function checkAccess(expected: Expected, grants: Grant[], skipped: Set<string>, report: Report): void {
  const stored = groupBy(grants, (grant) => grant.account_id);
  const accounts = [...new Set([...expected.access.keys(), ...stored.keys()])].filter((id) => !skipped.has(id));
  report.rule(
    RULES.wrongAccess,
    accounts.flatMap((id) => {
      const has = Object.fromEntries((stored.get(id) ?? []).map((grant) => [grant.feature, grant.quantity]));
      return differences(id, has, expected.access.get(id) ?? {});
    }),
  );
}

/** Counts each buyer's mails by Message-ID. Copies under one id are judged with the timeline, elsewhere. */
export function checkMails(sales: Sale[], mails: ReceivedMail[], report: Report): void {
  const inbox = groupBy(mails, (mail) => `${mail.kind ?? 'receipt'} to ${mail.to}`);
  const missing: string[] = [];
  const extra: string[] = [];
  const expect = (what: string, least: number, most: number): void => {
    const count = new Set(inbox.get(what)?.map((mail) => mail.messageId)).size;
    if (count < least) missing.push(`${what}: ${count} of ${least}`);
    if (count > most) extra.push(`${what}: ${count} for ${most}`);
  };
  for (const [email, bought] of groupBy(sales, (sale) => sale.email)) {
    const payments = bought.filter((sale) => sale.collected).length;
    const refunds = bought.flatMap((sale) => sale.refunds);
    expect(`receipt to ${email}`, payments, payments);
    // A refund that failed later was announced only if it was seen in time.
    expect(`refund to ${email}`, refunds.filter((refund) => refund.status !== 'failed').length, refunds.length);
  }
  report.rule(RULES.missingMail, missing);
  report.rule(RULES.extraMail, extra);
}

export async function checkHooks(testbed: Testbed, expected: Expected, sales: Sale[], report: Report): Promise<void> {
  const rows = await testbed.query<{ run: string }>(
    `select hook || ' ' || case when o.subscription_id is null then subject else o.invoice_id end as run
     from hook_runs left join paidonce.orders o on o.id = subject`,
  );
  const runs = groupBy(rows, (row) => row.run);
  const owedFor = ({ id, collected, disputes }: Sale): string[] => [
    ...(collected ? [`orderPaid ${id}`] : []),
    ...disputes.map((dispute) => `orderDisputed ${dispute.id}`),
  ];
  const allowed = new Set(expected.sales.flatMap(owedFor));
  report.figure('transactional hooks run', rows.length);
  report.rule(
    RULES.hookTwice,
    [...runs].filter(([run, each]) => each.length > 1 || !allowed.has(run)).map(([run]) => run),
  );
  report.rule(
    RULES.hookMissing,
    sales.flatMap(owedFor).filter((run) => !runs.has(run)),
  );
}

function differences(subject: string, found: unknown, wanted: unknown): string[] {
  return isDeepStrictEqual(found, wanted)
    ? []
    : [`${subject}: ${JSON.stringify(found)}, not ${JSON.stringify(wanted)}`];
}
