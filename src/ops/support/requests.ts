import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Sql } from '../../platform/database/database.js';
import { digest, digestOfValue } from '../../platform/keys.js';
import type { IsoTime } from '../../platform/public-types.js';
import { checkInput, invalidInput, plainText } from '../../platform/values/input.js';
import { actionsSigned, type ManualAction, type Signature } from './manual-actions.js';

const MAX_REASON_LENGTH = 1_000;

/** Who acts, and why. It goes on the record. */
export interface By {
  /** The operator's name. */
  actor: string;
  reason?: string;
  /** Names this request, so that sending it again does nothing more. With other input, the same key is a `conflict`. */
  key?: string;
}

/** For what cannot be understood later without its reason. */
export type ByWithReason = By & { reason: string };

/** What every action gives back. */
export interface Acted {
  /** Its entry on the record. */
  action: ManualAction;
  /** The key had been used for this already, and nothing more was done. */
  repeated: boolean;
}

export const by = z.strictObject({
  actor: plainText(200),
  reason: plainText(MAX_REASON_LENGTH).optional(),
  key: plainText(200).optional(),
});
export const byWithReason = by.required({ reason: true });

export const time = z.union(
  [z.date(), z.iso.datetime({ offset: true }).transform((text) => new Date(text))],
  'must be a Date or an ISO time',
);

export function checkOptions<Output>(schema: z.ZodType<Output>, options: unknown): Output {
  return checkInput(schema, options ?? {}, 'options');
}

export function futureTime(end: Date | undefined, field: string): IsoTime | null {
  if (end && end.getTime() <= Date.now()) throw invalidInput(field, 'must be in the future');
  return end?.toISOString() ?? null;
}

/**
 * Acts once for each key, and gives what is on the record under it. `act` must record its actions with the signature, in
 * the transaction that carries them out: a unique index then undoes the second of two that run at once.
 */
export async function actOnce(
  db: Sql,
  { actor, reason, key = randomUUID() }: By,
  request: { scope: string; input?: unknown },
  act: (signature: Signature) => Promise<unknown>,
): Promise<Acted & { actions: ManualAction[] }> {
  const signature = {
    actor,
    reason,
    requestKey: digest(`${request.scope}:${key}`),
    requestDigest: digestOfValue(request),
  };
  const recorded = (): Promise<ManualAction[]> => actionsSigned(db, signature);
  const result = (actions: ManualAction[], repeated: boolean): Acted & { actions: ManualAction[] } => ({
    actions,
    repeated,
    action: actions[0] as ManualAction,
  });
  const earlier = await recorded();
  if (earlier.length > 0) return result(earlier, true);
  try {
    await act(signature);
  } catch (error) {
    const rival = await recorded();
    if (rival.length === 0) throw error;
    return result(rival, true);
  }
  return result(await recorded(), false);
}
