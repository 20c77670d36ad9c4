import type { CreditOrder } from '../../billing/credits/credit-sales.js';
import { creditsOfAccount, factsOfCredit } from '../../billing/credits/credit-table.js';
import type { LotKind } from '../../billing/credits/lot.js';
import {
  type Balance,
  balanceNamed,
  type CreditParts,
  type Refreshed,
  workOut,
} from '../../billing/credits/refresh.js';
import type { CreditFacts } from '../../billing/credits/standing.js';
import { type CreditStatement, statementOf } from '../../billing/credits/statement.js';
import type { TopUpStatus } from '../../billing/credits/top-up-rules.js';
import type { OrderRecord } from '../../billing/sales/order.js';
import { sumOf } from '../../platform/values/lists.js';
import { fromUnix } from '../../platform/values/time.js';
import { counted, dayText, numberText, untilText } from './phrases.js';

/** A balance of credits, and why it is what it is. */
export interface CreditView extends CreditStatement {
  why: string[];
}

const SOURCES: Record<LotKind, string> = {
  pack: 'bought',
  allowance: "from the plan's allowance",
  advance: 'advanced on a renewal',
  trial: 'from the trial',
  free: "from the month's free credits",
  grant: 'given',
};
const LOSSES = {
  refund: 'refunds took back',
  chargeback: 'chargebacks took back',
  withdrawal: 'early endings took back',
  expiry: 'expiry took',
};
const TOP_UPS: Record<TopUpStatus, string> = {
  on: 'is on',
  charging: 'is charging their card now',
  declined: 'has paused, since their card was declined',
  capped: "has reached this month's limit",
  chargeback: 'has stopped, because of a chargeback',
  clawback: 'does not charge while they owe credits',
};
const MAX_LOTS_TOLD = 5;

type Standing = Refreshed & Pick<Balance, 'terms'>;

/** Each credit that the account has used, as the account would see it. Looking changes nothing, and opens no balance. */
export async function standingsOf(parts: CreditParts, accountId: string): Promise<Standing[]> {
  const standings: Standing[] = [];
  for (const credit of (await creditsOfAccount(parts.db, accountId)).sort()) {
    const { terms } = await balanceNamed(parts, { accountId, credit });
    const facts = await factsOfCredit(parts.db, { accountId, credit });
    if (facts) standings.push({ facts, terms, standing: await workOut(parts.db, facts, terms, true) });
  }
  return standings;
}

export function creditView(refreshed: Refreshed): CreditView {
  const statement = statementOf(refreshed);
  const { balance, held, lots, nextRefill, autoTopUp } = statement;
  const why = [
    sumsText(refreshed),
    balance < 0 && 'More was spent than they now have a right to. Credits that they get later pay that off first.',
    ...lots.slice(0, MAX_LOTS_TOLD).map(lotText),
    lots.length > MAX_LOTS_TOLD && `The rest is in ${counted(lots.length - MAX_LOTS_TOLD, 'further lot')}.`,
    held > 0 && `${numberText(held)} of those spent are held for work under way, and may come back.`,
    nextRefill && `${numberText(nextRefill.amount)} more are due on ${dayText(nextRefill.at)}.`,
    autoTopUp && `Auto top-up ${TOP_UPS[autoTopUp.status]}.`,
  ];
  return { ...statement, why: why.filter((line) => typeof line === 'string') };
}

function sumsText({ standing: { changes, balance } }: Refreshed): string {
  const received = sumOf(changes.filter(({ amount }) => amount > 0));
  const losses = Object.entries(LOSSES).flatMap(([kind, words]) => {
    const lost = -sumOf(changes.filter((change) => change.kind === kind));
    return lost > 0 ? `, and ${words} ${numberText(lost)}` : [];
  });
  return `In all they have had ${numberText(received)} and spent ${numberText(sumOf(changes) - balance)}${losses.join('')}.`;
}

function lotText({ kind, amount, left, startsAt, expiresAt, reason }: CreditStatement['lots'][number]): string {
  const source = `${SOURCES[kind]} on ${dayText(startsAt)}${reason ? ` (“${reason}”)` : ''}`;
  const end = expiresAt ? `, and last${untilText(expiresAt)}` : '';
  return `${numberText(left)} are left of ${numberText(amount)} ${source}${end}.`;
}

/** The account's balances now, and as they would be after this much more of the order is refunded. */
export async function balancesAroundRefund(
  parts: CreditParts,
  { id, accountId }: OrderRecord,
  amount: number,
): Promise<{ credit: string; before: number; after: number }[]> {
  if (!accountId) return [];
  const refunded = (facts: CreditFacts): CreditFacts => {
    const refund = { id: 'supposed', amount, status: 'succeeded', createdAt: fromUnix(facts.now) };
    const withRefund = (order: CreditOrder): CreditOrder => ({
      ...order,
      amountRefunded: order.amountRefunded + amount,
      refunds: [...order.refunds, refund],
    });
    return { ...facts, orders: facts.orders.map((order) => (order.id === id ? withRefund(order) : order)) };
  };
  return Promise.all(
    (await standingsOf(parts, accountId)).map(async ({ facts, terms, standing }) => ({
      credit: facts.credit,
      before: standing.balance,
      after: (await workOut(parts.db, refunded(facts), terms, true)).balance,
    })),
  );
}
