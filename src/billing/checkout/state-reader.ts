import { setTimeout as sleep } from 'node:timers/promises';
import type { Sql } from '../../platform/database/database.js';
import { type CheckoutNews, checkoutNews, NO_NEWS } from './state.js';

/** After each query comes a pause this many times as long, so open pages take a tenth of one connection at most. */
const PAUSE_FACTOR = 9;
const LONGEST_PAUSE_MS = 500;

/** Reads the states of Checkouts for any number of callers, with one query for all who ask at about the same time. */
export function sharedStateReader(sql: Sql): (sessionId: string) => Promise<CheckoutNews> {
  let next: { ids: Set<string>; states: Promise<Map<string, CheckoutNews>> } | undefined;
  let rested: Promise<unknown> = Promise.resolve();
  const read = async (ids: Set<string>): Promise<Map<string, CheckoutNews>> => {
    await rested;
    next = undefined;
    const startedAt = performance.now();
    const states = checkoutNews(sql, [...ids]);
    const pause = (): Promise<void> =>
      sleep(Math.min(LONGEST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - startedAt)));
    rested = states.then(pause, pause);
    return states;
  };
  return async (sessionId) => {
    const ids = next?.ids ?? new Set<string>();
    next ??= { ids, states: read(ids) };
    ids.add(sessionId);
    return (await next.states).get(sessionId) ?? NO_NEWS;
  };
}
