import { styleText } from 'node:util';
import type { Config } from '../../platform/config/config.js';
import type { MailKind } from '../../platform/config/mail-options.js';
import type { OrderStatus } from '../../platform/public-types.js';
import { formatMoney } from '../../platform/values/money.js';
import { dayOf } from '../../platform/values/time.js';
import type { Outcome } from './outcome.js';

/** All that the buyer should have by now. What is left out is shown if there is any, and not checked. */
export interface Expected {
  orders?: OrderStatus[];
  subscriptions?: string[];
  access?: boolean;
  mails?: MailKind[];
  /** Whether there is an open finding. */
  finding?: boolean;
  /** How often a card has been charged for the registered order. */
  charges?: number;
}

interface Row {
  noun: string;
  items: string[];
  found: unknown;
  wanted: unknown;
}

const NOUN_WIDTH = '2 subscriptions'.length;

/** A line for each thing the buyer has, ticked where that is as expected. */
export function checkOutcome(
  outcome: Outcome & { charges: number },
  expected: Expected,
  config: Config,
): { lines: string[]; passed: boolean } {
  const rows = rowsOf(outcome, expected, config).filter(
    ({ noun, items, wanted }) => items.length > 0 || (wanted !== undefined && (noun === 'grant' || `${wanted}` !== '')),
  );
  return { lines: rows.map(lineOf), passed: rows.every(isRight) };
}

function rowsOf(outcome: Outcome & { charges: number }, expected: Expected, { mail }: Config): Row[] {
  const { orders, subscriptions, access, credits, mails, findings, charges } = outcome;
  const row = (noun: string, items: string[], found: unknown, wanted: unknown): Row => ({ noun, items, found, wanted });
  const statuses = (records: { status: string }[]): string[] => records.map(({ status }) => status).sort();
  const mailsOn = expected.mails?.filter((kind) => mail !== false && mail?.templates?.[kind] !== false);
  const taken = Array.from({ length: charges }, () => 'taken from the card, as the simulator counts it');
  const subjects = mails.map(({ kind, subject }) => `${kind} arrived: "${subject}"`);
  const balances = credits.map(({ accountId, credit, balance }) => `${accountId} has ${balance} ${credit}`);
  const details = findings.map(({ kind, detail }) => `${kind}: ${detail}`);
  return [
    row('charge', taken, charges, expected.charges),
    row('subscription', subscriptions.map(describePlan), statuses(subscriptions), expected.subscriptions?.toSorted()),
    row('order', orders.map(describeOrder), statuses(orders), expected.orders?.toSorted()),
    row('grant', access.map(describeAccess), access.length > 0, expected.access),
    row('balance', balances, undefined, undefined),
    row('mail', subjects, mails.map(({ kind }) => kind).sort(), mailsOn?.sort()),
    row('finding', details, findings.length > 0, expected.finding),
  ];
}

function isRight({ found, wanted }: Row): boolean {
  return wanted === undefined || `${found}` === `${wanted}`;
}

function lineOf(row: Row): string {
  const { noun, items, wanted } = row;
  const mark = wanted === undefined ? ' ' : isRight(row) ? styleText('green', '✓') : styleText('red', '✗');
  const count = `${items.length} ${noun}${items.length === 1 ? '' : 's'}`;
  const inWords = wanted === true ? 'at least one' : `${wanted || ''}` || 'none';
  const texts = isRight(row) ? items : [...items, styleText('red', `expected: ${inWords}`)];
  return `  ${mark} ${count.padEnd(NOUN_WIDTH)} ${texts.join(`\n${' '.repeat(NOUN_WIDTH + 5)}`)}`.trimEnd();
}

function describeOrder({ id, status, amount, amountRefunded, currency }: Outcome['orders'][number]): string {
  const refunded = amountRefunded > 0 ? ` (${formatMoney(amountRefunded, currency)} refunded)` : '';
  return `${status}, ${formatMoney(amount, currency)}${refunded}  ${styleText('dim', id)}`;
}

function describePlan({ id, status, cancelAt }: Outcome['subscriptions'][number]): string {
  return `${status}${cancelAt ? `, ends ${dayOf(cancelAt)}` : ''}  ${styleText('dim', id)}`;
}

function describeAccess({ accountId, feature, quantity, expiresAt }: Outcome['access'][number]): string {
  return `${accountId} has ${feature}${quantity === 1 ? '' : ` × ${quantity}`}${expiresAt ? ` until ${dayOf(expiresAt)}` : ''}`;
}
