import { inspect, types } from 'node:util';
import type { Sale } from './config/config.js';

/** The `code` of a `PaidonceError`. Match on it, and not on the message. */
export type ErrorCode =
  'invalid_config' | 'invalid_input' | 'not_found' | 'conflict' | 'schema_mismatch' | 'unavailable';

/** An error whose message is safe to show, names the cause and, where there is one, the remedy. */
export class PaidonceError extends Error {
  override readonly name = 'PaidonceError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** The input field at fault, for `invalid_input`. */
    readonly field?: string,
  ) {
    super(message);
  }
}

/** A failure that waiting will not mend. The step stays pending, is retried slowly and raises an alert. */
export class NeedsPerson extends Error {
  override readonly name = 'NeedsPerson';
}

/** The config's `resolveAccount` does not know the owner yet. */
export class OwnerNotYetKnown extends Error {
  override readonly name = 'OwnerNotYetKnown';

  constructor(readonly sale: Sale) {
    super(`resolveAccount does not know whose ${sale.id} is yet. It is asked again until it does.`);
  }
}

/** This work cannot run now, which is no new failure. */
export class NotNow extends Error {
  constructor(
    message: string,
    readonly retryInMs: number,
    /** True where it is put off while stuck on a cause that needs a person. */
    readonly needsPerson = false,
  ) {
    super(message);
  }
}

/** Too many are ahead of this work. It waits as a stuck step does, since they may all be hanging. */
export class NoRoom extends Error {
  constructor(readonly shared: SharedCause | undefined) {
    super('Many others are ahead of this one.');
  }
}

/** An earlier run of the same hook, about the same subject, has not ended. */
export class WaitsForEffect extends Error {
  constructor(
    message: string,
    readonly effectKey: string,
  ) {
    super(message);
  }
}

/** What stops every step that needs it, so that those steps can wait together. */
export type SharedCause = 'mail' | 'stripe' | 'stripe key' | 'stripe permission';

/** A failure in our own words. What the user's code threw, if anything, is kept out of sight for `onError`. */
export class WrappedError extends Error {
  readonly #thrown: unknown;

  constructor(message: string, thrown?: unknown) {
    super(message);
    this.#thrown = thrown;
  }

  get thrown(): unknown {
    return this.#thrown;
  }
}

/** The error as it was first thrown. Users' code can throw anything, so what is no `Error` is wrapped in one. */
export function originalOf(error: unknown): Error {
  const thrown = (error instanceof WrappedError && error.thrown) || error;
  if (thrown instanceof Error || types.isNativeError(thrown)) return thrown;
  return new Error(typeof thrown === 'string' ? thrown : inspect(thrown), { cause: thrown });
}

/** Whether the work only waits for its turn or for an answer, which is nobody's fault. */
export function isWaiting(error: unknown): boolean {
  return [NotNow, NoRoom, WaitsForEffect, OwnerNotYetKnown].some((kind) => error instanceof kind);
}

/** What any thrown value says, unmasked. */
export function messageOf(error: unknown): string {
  const { message, code } = Object(error) as { message?: unknown; code?: unknown };
  return String(message || code || error);
}
