import type { Sql } from '../../platform/database/database.js';
import type { PaidonceError } from '../../platform/errors.js';
import { invalidInput } from '../../platform/values/input.js';
import { type Balance, refresh } from './refresh.js';
import type { CreditFacts } from './standing.js';
import { type CreditAnswer, keyConflict } from './uses.js';

export interface CreditGrant {
  key: string;
  amount: number;
  reason: string;
  endsAt: number | null;
}

/** Adds a lot by hand, once for its key. */
export async function grantCredits(
  sql: Sql,
  balance: Balance,
  grant: CreditGrant,
): Promise<CreditAnswer | PaidonceError> {
  const earlierIn = ({ storedLots }: CreditFacts): CreditFacts['storedLots'][number] | undefined =>
    storedLots.find(({ kind, key }) => kind === 'grant' && key === grant.key);
  const hasEnded = ({ now }: CreditFacts): boolean => grant.endsAt !== null && grant.endsAt <= now;
  const { facts, standing } = await refresh(sql, balance, {
    inUse: true,
    adding: (found) =>
      earlierIn(found) || hasEnded(found) ? undefined : { ...grant, kind: 'grant', startsAt: found.now, cuts: [] },
  });
  const earlier = earlierIn(facts);
  if (!earlier && hasEnded(facts)) return invalidInput('expiresAt', 'must be in the future');
  if (earlier && earlier.amount !== grant.amount) return keyConflict('grant', earlier.amount);
  return { ok: true, balance: earlier?.balance ?? standing.balance };
}
