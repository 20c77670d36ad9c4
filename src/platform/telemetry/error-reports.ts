import { isWaiting, originalOf } from '../errors.js';
import type { Logging } from './log.js';

/** Enough to reach from a library's insides to the user's own line. */
const MAX_FRAMES = 10;

/** Where an error came about. It holds no personal data. */
export interface ErrorContext {
  /** A `step` is any activity but a hook. A `loop` is work in the background, such as the sweep. */
  kind: 'hook' | 'step' | 'loop' | 'request';
  /** Such as `orderPaid`, `charge`, `the sweep` or `webhook`. */
  name: string;
  eventId?: string;
  /** Temporal's count of a step's or hook's tries. A step's short first try is 0. */
  attempt?: number;
}

/** Gets the real error, unmasked. It is not awaited, and what it throws is only logged. */
export type OnError = (error: Error, context: ErrorContext) => unknown;

/** Hands a failure to the config's `onError`. It never throws. */
export type ReportError = (error: unknown, context: ErrorContext) => void;

export interface Reporting extends Logging {
  reportError: ReportError;
}

export function errorReporter(onError: OnError | undefined, { log, describe }: Logging): ReportError {
  return (error, context) => {
    if (!onError || isWaiting(error)) return;
    const report = async (): Promise<unknown> => onError(originalOf(error), context);
    report().catch((failure) => log.warn({ cause: describe(failure) }, "the config's onError failed"));
  };
}

/** Where the user's own code threw, for a log. It leaves out the message, which may hold personal data. */
export function stackOfOwnCode(error: unknown): string | undefined {
  const original = originalOf(error);
  if (original === error) return undefined;
  const frames = String(original.stack)
    .replace(original.message, '')
    .match(/(?<=^ +)at .*:\d+:\d+\)?$/gm);
  return frames?.slice(0, MAX_FRAMES).join('\n');
}
