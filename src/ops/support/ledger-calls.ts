import { z } from 'zod';
import type { Settings } from '../../platform/config/settings.js';
import type { Database } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';
import { checkInput, plainText, whole } from '../../platform/values/input.js';
import { withAccount } from './accounts.js';
import { eraseBuyer, findBuyer, reachOfErasure } from './erase.js';
import { EVENT_STATUSES, type EventFilter, type ListedEvent, listEvents } from './event-list.js';
import { findingsWithIds, type ListedFinding, listFindings, resolveFindings } from './findings.js';
import { findHistory, type LinkedHistory, withLinks } from './history.js';
import { type Acted, actOnce, type By, type ByWithReason, by, byWithReason, checkOptions, time } from './requests.js';

/** Which events are meant. `account` is an id, or an address that has bought for just one. */
export interface EventQuery extends Omit<EventFilter, 'since' | 'until'> {
  since?: Date | IsoTime;
  until?: Date | IsoTime;
}

export type Erasure = ReturnType<typeof reachOfErasure> & {
  erased: boolean;
  /** How many were dropped. Null for a dry run. */
  payloads: number | null;
};

/** What needs only the database, and so works while the config or another service does not. */
export interface LedgerCalls {
  /** Every row about an event, Stripe object, order, account or address, with up to `limit` orders. Null for none. */
  history(term: string, options?: { limit?: number }): Promise<LinkedHistory | null>;
  /** Newest first. */
  events(query?: EventQuery & { limit?: number }): Promise<ListedEvent[]>;
  /** The open ones, the most urgent first. `all` adds the closed ones. */
  findings(query?: { all?: boolean; kind?: string; limit?: number }): Promise<ListedFinding[]>;
  /** Closes all of these findings for good, or none. */
  resolve(findingIds: number[], options: ByWithReason): Promise<Acted & { findings: ListedFinding[] }>;
  /** Erases the personal data of an address, account or Stripe customer. It cannot be undone. */
  erase(buyer: string, options: Omit<By, 'key'> & { dryRun?: boolean }): Promise<Erasure>;
}

const MAX_TERM_LENGTH = 1_000;

const limit = (usual: number): z.ZodDefault<z.ZodInt> => whole(1_000_000, 'a whole number').default(usual);
const term = (text: string): string => checkInput(plainText(MAX_TERM_LENGTH), text, 'The search');

export const eventQuery = z.strictObject({
  status: z.enum(EVENT_STATUSES, `must be one of ${EVENT_STATUSES.join(', ')}`).optional(),
  type: plainText(MAX_TERM_LENGTH).optional(),
  account: plainText(MAX_TERM_LENGTH).optional(),
  since: time.optional(),
  until: time.optional(),
});
const eventsOptions = eventQuery.extend({ limit: limit(50) });
const historyOptions = z.strictObject({ limit: limit(10) });
const findingsOptions = z.strictObject({
  all: z.boolean().optional(),
  kind: plainText(MAX_TERM_LENGTH).optional(),
  limit: limit(50),
});
const findingIds = z.array(whole(Number.MAX_SAFE_INTEGER, "a finding's number")).min(1, 'must hold a number');
const eraseOptions = by.omit({ key: true }).extend({ dryRun: z.boolean().default(false) });

export function ledgerCalls({ db, settings }: { db: Database; settings: Settings }): LedgerCalls {
  return {
    history: async (text, options) => {
      const history = await findHistory(db, term(text), checkOptions(historyOptions, options).limit);
      return history && withLinks(history, settings);
    },
    events: async (query) => {
      const { limit, ...filter } = checkOptions(eventsOptions, query);
      return listEvents(db, await withAccount(db, filter), limit);
    },
    findings: async (query) => {
      const { limit, ...filter } = checkOptions(findingsOptions, query);
      return listFindings(db, filter, limit);
    },
    resolve: async (given, options) => {
      const ids = checkInput(findingIds, given, 'findingIds');
      const { action, repeated } = await actOnce(
        db,
        checkOptions(byWithReason, options),
        { scope: 'resolve', input: ids },
        (signature) => resolveFindings(db, ids, signature),
      );
      return { action, repeated, findings: await findingsWithIds(db, ids) };
    },
    erase: async (text, options) => {
      const { dryRun, ...by } = checkOptions(eraseOptions, options);
      const buyer = await findBuyer(db, term(text));
      return { erased: !dryRun, payloads: dryRun ? null : await eraseBuyer(db, buyer, by), ...reachOfErasure(buyer) };
    },
  };
}
