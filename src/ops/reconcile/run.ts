import type { IsoTime } from '../../platform/public-types.js';

/** What a Schedule or a command asks for. */
export interface RunRequest {
  kind: 'catch-up' | 'reconcile' | 'backfill';
  since?: IsoTime;
  dryRun?: boolean;
  /** A person asked for it, and is waiting. */
  manual?: boolean;
}

const LISTS = ['sessions', 'invoices', 'charges', 'refunds', 'disputes', 'subscriptions'] as const;
export type List = (typeof LISTS)[number];

type StageName =
  | List
  | 'stored orders'
  | 'stored subscriptions'
  | 'events'
  | 'waiting'
  | 'repairs'
  | 'findings'
  | 'credits'
  | 'closing';

export interface Stage {
  name: StageName;
  stripeAccount: string | null;
  /** For `events`. */
  types?: string[];
}

/** Fixed when a run begins, so that a change of config or clock cannot shift it halfway. */
export interface Plan extends RunRequest {
  now: IsoTime;
  until: IsoTime;
  eventsSince: IsoTime;
  /** It reaches back to the last good run, and so can become the next one. */
  leavesNoGap: boolean;
  /** A version: rows with a higher one were written during the run. Stored plans have it under this name. */
  stamp: number;
  stages: Stage[];
}

/** Where a run stands, and its counts so far. */
export interface Place {
  stage: number;
  cursor: string | null;
  /** How much of this stage is done, from 0 to 1, as far as can be told. */
  share: number;
  checked: number;
  drifted: number;
  missedEvents: number;
  /** Its events and repairs that had not finished when it last looked. */
  unfinished: number;
  /** Connected accounts that Stripe would not let it read. */
  unreadAccounts: string[];
  /** How many objects it left alone, by the other deployment that they name. */
  skipped?: Record<string, number>;
}

export const START: Place = {
  stage: 0,
  cursor: null,
  share: 0,
  checked: 0,
  drifted: 0,
  missedEvents: 0,
  unfinished: 0,
  unreadAccounts: [],
};

export interface Run {
  id: string;
  plan: Plan;
  place: Place;
  step: number;
  lastError: string | null;
  startedAt: IsoTime;
  touchedAt: IsoTime;
  finishedAt: IsoTime | null;
}

/** Stripe's limit on one list of events. */
const TYPES_PER_LIST = 20;

/**
 * A reconciliation compares first, so that what it tells of is the state it met. Missed events are recorded next, as
 * they know more than a repair does, and repairs see to the rest. Sessions go first, since one read of them tells all.
 */
export function stagesOf(kind: RunRequest['kind'], connectedAccounts: string[], eventTypes: string[]): Stage[] {
  const accounts = [null, ...connectedAccounts];
  const inEachAccount = (...names: StageName[]): Stage[] =>
    accounts.flatMap((stripeAccount) => names.map((name) => ({ name, stripeAccount })));
  const once = (...names: StageName[]): Stage[] => names.map((name) => ({ name, stripeAccount: null }));
  const events = inEachAccount('events').flatMap((stage) =>
    Array.from({ length: Math.ceil(eventTypes.length / TYPES_PER_LIST) }, (_, index) => ({
      ...stage,
      types: eventTypes.slice(index * TYPES_PER_LIST, (index + 1) * TYPES_PER_LIST),
    })),
  );
  if (kind === 'catch-up') return [...events, ...once('closing')];
  if (kind === 'backfill')
    return [...inEachAccount('subscriptions', 'sessions', 'invoices', 'charges'), ...once('waiting')];
  return [
    ...inEachAccount(...LISTS, 'stored orders', 'stored subscriptions'),
    ...events,
    ...once('waiting', 'repairs', 'waiting', 'findings', 'credits', 'closing'),
  ];
}

/** Null while there is more to do. */
export function summaryOfRun({ finishedAt, place }: Run): string | null {
  const { checked, drifted, missedEvents } = place;
  return finishedAt && `${checked} objects checked, ${drifted} disagreed, ${missedEvents} events missed`;
}

/** What keeps a run that has ended from being complete. */
export function shortfallsOf({ place }: Run): string[] {
  return [
    ...place.unreadAccounts.map((account) => `Stripe would not let ${account} be read.`),
    ...(place.unfinished > 0
      ? [`Still unfinished: ${place.unfinished}. See why with \`paidonce events list --status pending\`.`]
      : []),
  ];
}

/** What a run has left to other deployments, a line for each. */
export function skippedBy({ skipped }: { skipped: Record<string, number> }): string[] {
  return Object.entries(skipped).map(
    ([id, count]) =>
      `Skipped ${count} of Stripe's objects, which belong to the deployment ${id}. If this database has replaced that one's, set PAIDONCE_DEPLOYMENT=${id}.`,
  );
}
