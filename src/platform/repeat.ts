import { setTimeout as sleep } from 'node:timers/promises';
import type { Reporting } from './telemetry/error-reports.js';

/** Runs a pass until the signal aborts, with a pause after each. A lasting failure is reported once. `ref` is as for a timer. */
export async function repeat(
  { log, describe, reportError }: Reporting,
  name: string,
  pauseMs: number,
  signal: AbortSignal,
  pass: () => Promise<void>,
  { ref } = { ref: true },
): Promise<void> {
  let failing = false;
  while (!signal.aborted) {
    try {
      await pass();
      if (failing) log.info({}, `${name} works again`);
      failing = false;
    } catch (error) {
      if (!failing && !signal.aborted) {
        log.warn({ cause: describe(error) }, `${name} failed, and is tried again`);
        reportError(error, { kind: 'loop', name });
      }
      failing = true;
    }
    await sleep(pauseMs, undefined, { signal, ref }).catch(() => {});
  }
}
