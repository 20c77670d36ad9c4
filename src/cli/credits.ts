import type { CreditHistory } from '../billing/credits/history.js';
import type { CreditView } from '../ops/support/credit-view.js';
import { termsOf } from './access.js';
import { withSupport } from './open-engine.js';
import { type Output, print, shortTime, table } from './print.js';

interface CreditOptions extends Output {
  reason: string;
  key?: string;
  expires?: string;
}

export function creditsShowCommand(account: string, options: Output): Promise<void> {
  return withSupport([], async (support) => {
    const credits = await support.credits(account);
    print(options, credits, () =>
      credits.length > 0 ? credits.flatMap(creditLines).slice(1) : ['This account has used no credits.'],
    );
  });
}

function creditLines({
  accountId,
  credit,
  balance,
  why,
  history,
}: CreditView & { accountId: string; history: CreditHistory }): string[] {
  const entries = history.entries.map(({ at, kind, amount, orderId, key, reason }) => [
    shortTime(at),
    kind,
    amount > 0 ? `+${amount}` : amount,
    orderId ?? key,
    reason,
  ]);
  const older = history.cursor ? ['Older entries are left out.'] : [];
  return [
    '',
    `${accountId} has ${balance} ${credit}.`,
    ...[...why, '', ...table(entries), ...older].map((line) => `  ${line}`.trimEnd()),
  ];
}

export async function creditsChangeCommand(
  call: 'giveCredits' | 'takeCredits',
  [account, name, amount]: [string, string, number],
  options: CreditOptions,
): Promise<void> {
  const terms = { ...termsOf(options), key: options.key };
  await withSupport([], async (support) => {
    const result = await support[call](account, name, amount, terms);
    const done = result.repeated
      ? 'This key had been used, so nothing changed'
      : `${call === 'giveCredits' ? 'Gave' : 'Took'} ${amount} ${name}`;
    print(options, result, () => [`${done}. ${result.action.accountId} now has ${result.balance} ${name}.`]);
  });
}
