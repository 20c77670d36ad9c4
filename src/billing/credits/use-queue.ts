import { Batches } from '../../platform/database/batches.js';
import type { Database, Sql } from '../../platform/database/database.js';
import type { PaidonceError } from '../../platform/errors.js';
import { type Balance, refresh, useRequestOf } from './refresh.js';
import { answerTo, applyUses, type CreditAnswer, noteSettledBalance, type Use, type UseResult } from './uses.js';

/** Runs statements that belong together: in a transaction of our own, or in the caller's. */
export type Together = <Result>(work: (sql: Sql) => Promise<Result>) => Promise<Result>;

type Answer = CreditAnswer | PaidonceError;

interface Waiting {
  balance: Balance;
  use: Use;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/**
 * Gathers concurrent callers into one statement and one commit. None waits for company, and each is answered after the
 * commit. A balance that is locked or out of date gets a queue of its own, so that it holds up no other.
 */
export class UseQueue {
  private readonly shared = new Batches<Waiting>((batch) => this.sendShared(batch));
  private readonly apart = new Map<string, Batches<Waiting>>();

  constructor(private readonly db: Database) {}

  use(balance: Balance, use: Use): Promise<Answer> {
    return new Promise((resolve, reject) => {
      (this.apart.get(nameOfBalance(balance)) ?? this.shared).add({ balance, use, resolve, reject });
    });
  }

  private async sendShared(batch: Waiting[]): Promise<void> {
    const groups = [...Map.groupBy(batch, ({ balance }) => nameOfBalance(balance)).values()];
    const requests = groups.map((group) => useRequestOf((group[0] as Waiting).balance, usesOf(group)));
    const results = await applyUses(this.db, requests, 'if free');
    for (const [index, group] of groups.entries()) {
      for (const [place, waiting] of group.entries()) {
        const result = results[index]?.[place];
        const answer = result === undefined ? undefined : answerTo(waiting.use, result);
        if (answer) waiting.resolve(answer);
        else this.queueApart(waiting.balance).add(waiting);
      }
    }
  }

  private queueApart(balance: Balance): Batches<Waiting> {
    const name = nameOfBalance(balance);
    const send = async (batch: Waiting[]): Promise<void> => {
      const answers = await useWaiting(this.db, (work) => this.db.transaction(work), balance, usesOf(batch));
      for (const [index, answer] of answers.entries()) batch[index]?.resolve(answer);
    };
    return this.apart.getOrInsertComputed(name, () => new Batches(send, { onIdle: () => this.apart.delete(name) }));
  }
}

/** Waits for the balance's lock, and works it out again where that is needed. */
export async function useWaiting(sql: Sql, together: Together, balance: Balance, uses: Use[]): Promise<Answer[]> {
  const apply = async (on: Sql): Promise<UseResult[] | null | undefined> =>
    (await applyUses(on, [useRequestOf(balance, uses)], 'wait'))[0];
  const results =
    (await apply(sql)) ??
    (await together(async (locked) => {
      for (;;) {
        await refresh(locked, balance, { inUse: true });
        const applied = await apply(locked);
        if (applied) return applied;
      }
    }));
  const answers: Answer[] = [];
  for (const [index, use] of uses.entries())
    answers.push(answerTo(use, results[index] as UseResult) ?? (await together((on) => settleAnew(on, balance, use))));
  return answers;
}

async function settleAnew(sql: Sql, balance: Balance, use: Use): Promise<Answer> {
  const [result] = (await applyUses(sql, [useRequestOf(balance, [use])], 'unchecked'))[0] ?? [];
  const { facts, standing } = await refresh(sql, balance, { inUse: true });
  const now = { balance: standing.balance };
  // A hold that is still open here was past its deadline.
  if (typeof result !== 'number') return (result && answerTo(use, { ...result, ...now })) ?? { ok: false, ...now };
  await noteSettledBalance(sql, facts.row.ids, use.key, standing.balance);
  return { ok: true, ...now };
}

function nameOfBalance({ accountId, credit }: Balance): string {
  return `${accountId}\n${credit}`;
}

function usesOf(waiting: Waiting[]): Use[] {
  return waiting.map(({ use }) => use);
}
