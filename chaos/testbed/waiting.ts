import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 200;

/** Whether the condition came true in time. One that throws is not true yet, as its server may be down. */
export async function comesTrue(condition: () => unknown, seconds: number): Promise<boolean> {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(POLL_MS)) {
    if (await (async () => condition())().catch(() => false)) return true;
  }
  return false;
}

export async function until(what: string, condition: () => unknown, seconds = 120): Promise<void> {
  if (!(await comesTrue(condition, seconds))) throw new Error(`Waited ${seconds} s in vain until ${what}.`);
}

export function pause(seconds: number): Promise<void> {
  return sleep(seconds * 1000);
}
