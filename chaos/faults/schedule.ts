import type { Testbed } from '../testbed/testbed.js';
import { pause } from '../testbed/waiting.js';
import type { Fault } from './faults.js';

/** Each fault in turn, with nothing else wrong. */
export async function oneByOne(testbed: Testbed, faults: Fault[], seconds: number, calmSeconds: number): Promise<void> {
  for (const fault of faults) {
    await fault.strike(testbed, seconds);
    await testbed.scanMetrics();
    await pause(calmSeconds);
  }
}

export interface Waves {
  /** Faults that begin together. */
  size: number;
  /** How long a fault lasts, unless it has a length of its own. */
  seconds: number;
  everySeconds: number;
}

/** Several faults at once, wave after wave. A long one runs on under the waves that follow. */
export async function inWaves(
  testbed: Testbed,
  faults: Fault[],
  { size, seconds, everySeconds }: Waves,
): Promise<void> {
  const latest = new Map<string, Promise<void>>();
  for (const [index, fault] of faults.entries()) {
    if (index > 0 && index % size === 0) await pause(everySeconds);
    const targetIsFree = latest.get(fault.target) ?? Promise.resolve();
    latest.set(
      fault.target,
      targetIsFree.then(() => fault.strike(testbed, seconds)),
    );
  }
  await Promise.all(latest.values());
}
