// Promise 7: a credit is granted once and spent once.
import { isInDoubt } from '../load/app/client.js';
import type { AgreedTopUp, Credits, CreditUse } from '../load/app/credits.js';
import type { Testbed } from '../testbed/testbed.js';
import { creditsOf } from './catalog.js';
import { type Expected, NO_CREDITS } from './expected.js';
import { differences, sum } from './lists.js';
import type { Report } from './report.js';
import { RULES } from './rules.js';

type StoredUse = Pick<CreditUse, 'account' | 'kind' | 'key' | 'amount'>;

/** Whether no hold is open, and no balance waits for the sweep to work it out or to top it up. */
export async function creditsAreAtRest(testbed: Testbed): Promise<boolean> {
  const busy = await testbed.query(
    'select from paidonce.credit_accounts where held > 0 or has_work or valid_until <= paidonce.credit_time() limit 1',
  );
  return busy.length === 0;
}

export async function checkCredits(testbed: Testbed, app: Credits, expected: Expected, report: Report): Promise<void> {
  const stored = await testbed.query<StoredUse>(
    `select account_id as account, kind, key, amount::integer from paidonce.credit_entries
     join paidonce.credit_accounts on id = credit_account where kind in ('spend', 'hold')`,
  );
  const balances = await testbed.query<{ account_id: string; balance: number }>(
    'select account_id, balance from paidonce.credit_balances',
  );
  const spent = checkUses(app.uses, stored, report);
  checkAnswers(app.uses, report);
  checkBalances(expected, spent, new Map(balances.map((row) => [row.account_id, row.balance])), report);
  checkOverdrafts(expected, spent, app.uses, report);
  checkTopUps(expected, spent, app.topUps, report);
}

function nameOf({ account, key }: StoredUse): string {
  return `${account} ${key}`;
}

/** Each accepted key is stored once, and no other is. Gives what each account has spent. */
function checkUses(uses: CreditUse[], stored: StoredUse[], report: Report): Map<string, number> {
  const rows = Map.groupBy(stored, nameOf);
  const calls = Map.groupBy(uses, nameOf);
  const spent = new Map<string, number>();
  const wrong = [...rows.keys()].filter((name) => !calls.has(name)).map((name) => `${name} was never asked for`);
  let acceptedKeys = 0;
  for (const [name, repeats] of calls) {
    const { account, kind, key, amount } = repeats[0] as CreditUse;
    // A try that got no answer may have been accepted after its repeat was refused. Only the table can tell.
    const isAccepted =
      repeats.some(({ answer }) => answer?.ok) ||
      (rows.has(name) && repeats.some(({ tries }) => tries.some(isInDoubt)));
    wrong.push(...differences(name, rows.get(name) ?? [], isAccepted ? [{ account, kind, key, amount }] : []));
    if (!isAccepted) continue;
    acceptedKeys++;
    const cost = kind === 'spend' ? amount : Math.max(...repeats.map(({ settledFor = 0 }) => settledFor));
    spent.set(account, (spent.get(account) ?? 0) + cost);
  }
  report.figure('calls to spend or hold credits', uses.length);
  report.figure('  their keys', `${calls.size}, of which ${acceptedKeys} were accepted`);
  report.rule(RULES.wrongSpend, wrong);
  return spent;
}

/** Once a key has been accepted, it gives that first answer for good. */
function checkAnswers(uses: CreditUse[], report: Report): void {
  const changed = [...Map.groupBy(uses, nameOf)].flatMap(([name, repeats]) => {
    const accepted = repeats.filter(({ answer }) => answer?.ok);
    const acceptedBy = Math.min(...accepted.map(({ tries }) => tries.at(-1)?.to ?? 0));
    const bound = repeats.filter(({ answer, tries }) => answer?.ok || (tries.at(-1)?.from ?? 0) > acceptedBy);
    const answers = new Set(bound.map(({ answer }) => JSON.stringify(answer)));
    return answers.size > 1 ? `${name}: ${[...answers].join(', ')}` : [];
  });
  report.rule('accepted keys whose answer changed', changed);
}

function checkBalances(
  { credits }: Expected,
  spent: Map<string, number>,
  balances: Map<string, number>,
  report: Report,
): void {
  const wrong = [...new Set([...credits.keys(), ...balances.keys()])].flatMap((account) => {
    const { granted, refundable } = credits.get(account) ?? NO_CREDITS;
    const left = granted - (spent.get(account) ?? 0);
    return differences(account, balances.get(account) ?? 0, left - Math.min(refundable, Math.max(left, 0)));
  });
  const inDebt = [...balances.values()].filter((balance) => balance < 0);
  report.figure('credit balances', `${balances.size}, of which ${inDebt.length} are in debt`);
  report.rule('wrong credit balances', wrong);
}

function checkOverdrafts({ credits }: Expected, spent: Map<string, number>, uses: CreditUse[], report: Report): void {
  report.rule('overdrafts by a spend', [
    ...uses.filter(({ answer }) => answer?.ok && answer.balance < 0).map((use) => `${nameOf(use)} left a debt`),
    ...[...spent].flatMap(([account, amount]) => {
      const { sold } = credits.get(account) ?? NO_CREDITS;
      return amount > sold ? `${account} spent ${amount} of the ${sold} that it ever had` : [];
    }),
  ]);
}

/** No top-up of the load is refunded, so the number that is due follows from the sums alone, in any order. */
function checkTopUps(expected: Expected, spent: Map<string, number>, agreed: AgreedTopUp[], report: Report): void {
  const wrong = agreed.flatMap(({ account, below, price, maxPerMonth, cardIsGood, tries }) => {
    const intents = expected.topUps.get(account) ?? [];
    const paid = intents.filter(({ status }) => status === 'succeeded').length;
    const pack = creditsOf({ price, quantity: 1 });
    const withoutTopUps = (expected.credits.get(account)?.granted ?? 0) - paid * pack - (spent.get(account) ?? 0);
    const due = Math.min(Math.max(Math.ceil((below - withoutTopUps) / pack), 0), maxPerMonth);
    // A decline pauses it until it is set again, which a request that got no answer may do late.
    const [least, most] = cardIsGood ? [due, due] : [Math.min(due, 1), 1 + tries.filter(isInDoubt).length];
    const isRight = least <= intents.length && intents.length <= most;
    return isRight ? [] : `${account}: ${intents.length} charges, of which ${paid} were paid, for ${due} crossings`;
  });
  report.figure(
    'auto top-ups charged',
    sum([...expected.topUps.values()], (intents) => intents.length),
  );
  report.rule('accounts with too many or too few top-ups', wrong);
}
