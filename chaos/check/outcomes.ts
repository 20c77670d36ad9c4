// Compares what is expected with the database and the inbox.
import type { ReceivedMail } from '../../src/testing/services/index.js';
import type { Load } from '../load/load.js';
import type { Testbed } from '../testbed/testbed.js';
import { type Expected, intentsByOrder } from './expected.js';
import { differences, sum } from './lists.js';
import type { Report } from './report.js';
import { RULES } from './rules.js';
import type { Sale } from './sales.js';

/** The SDK resends within a second. The rest allows for a busy machine. */
const SDK_RESEND_MS = 2_000;

export interface Grant {
  account_id: string;
  feature: string;
  quantity: number;
}

export async function checkLedger(testbed: Testbed, load: Load, report: Report, stuck: string[]): Promise<void> {
  const rows = await testbed.query<{ event_id: string; status: string; last_error: string | null }>(
    'select event_id, status, last_error from paidonce.stripe_events',
  );
  const recorded = new Set(rows.map((row) => row.event_id));
  const mayBeStuck = new Set(stuck);
  const unfinished = rows.filter(
    (row) => !['done', 'covered', 'ignored'].includes(row.status) && !mayBeStuck.has(row.event_id),
  );
  report.rule(RULES.lost, [
    ...[...load.webhooks.acknowledged].filter((id) => !recorded.has(id)).map((id) => `${id} is not in the ledger`),
    ...unfinished.map((row) => `${row.event_id} is ${row.status} (${row.last_error ?? 'no cause given'})`),
  ]);
}

export function checkMoney(testbed: Testbed, load: Load, report: Report): void {
  const { stripe } = testbed.services;
  const intents = intentsByOrder(stripe);
  const orders = load.app.orders.registered.map((order) => {
    const own = intents.get(order.id) ?? [];
    const taken = sum(own, (intent) => intent.amount_received);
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
    return own.length > 1 && !testbed.timeline.forgotKeys(first, last + 1000);
  });
}

/**
 * The fault forgets keys at once, where Stripe keeps them for a day. So it can forget one between a confirm and the
 * SDK's own resend of it, which no real account can. A second decline is excused for that alone; a second payment never is.
 */
function resentAsKeyVanished(testbed: Testbed, intents: { id: string }[]): number {
  const confirms = testbed.services.stripe.requests.filter(({ path }) =>
    intents.some(({ id }) => path.endsWith(`${id}/confirm`)),
  );
  return confirms.filter(({ at, replayed, idempotencyKey }, index) => {
    const before = confirms[index - 1];
    if (replayed || !before || before.idempotencyKey !== idempotencyKey || at - before.at > SDK_RESEND_MS) return false;
    return testbed.timeline.forgotKeys(before.at, at);
  }).length;
}

export async function checkOrders(testbed: Testbed, sales: Sale[], report: Report): Promise<void> {
  const rows = await testbed.query<{ sale: string; account_id: string; status: string; refunded: number }>(
    `select case when subscription_id is null then coalesce(session_id, id) else invoice_id end as sale,
       account_id, status, amount_refunded::integer as refunded from paidonce.orders`,
  );
  const stored = Map.groupBy(rows, (row) => row.sale);
  report.rule(
    RULES.wrongOrder,
    sales.flatMap(({ id, account, status, amountRefunded }) => {
      const wanted = [{ sale: id, account_id: account, status, refunded: amountRefunded }];
      return differences(id, stored.get(id) ?? [], wanted);
    }),
  );
}

export function checkAccess(expected: Expected, grants: Grant[], skipped: Set<string>, report: Report): void {
  const stored = Map.groupBy(grants, (grant) => grant.account_id);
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
  const inbox = Map.groupBy(mails, (mail) => `${mail.kind ?? 'receipt'} to ${mail.to}`);
  const missing: string[] = [];
  const extra: string[] = [];
  const expect = (what: string, least: number, most: number): void => {
    const count = new Set(inbox.get(what)?.map((mail) => mail.messageId)).size;
    if (count < least) missing.push(`${what}: ${count} of ${least}`);
    if (count > most) extra.push(`${what}: ${count} for ${most}`);
  };
  for (const [email, bought] of Map.groupBy(sales, (sale) => sale.email)) {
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
  const runs = Map.groupBy(rows, (row) => row.run);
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
