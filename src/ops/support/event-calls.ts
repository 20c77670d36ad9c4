import { z } from 'zod';
import { findOrder } from '../../billing/sales/order-table.js';
import type { Config } from '../../platform/config/config.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Database } from '../../platform/database/database.js';
import { checkInput, plainText } from '../../platform/values/input.js';
import { distinct } from '../../platform/values/lists.js';
import { checkText } from '../../platform/values/plain-text.js';
import { withAccount } from './accounts.js';
import type { ListedEvent } from './event-list.js';
import type { FetchParts } from './fetch-missing.js';
import { type EventQuery, eventQuery } from './ledger-calls.js';
import type { ManualAction, Signature } from './manual-actions.js';
import { type Acted, actOnce, type By, by, checkOptions } from './requests.js';
import { idOfResend, resendReceipt } from './resend-receipt.js';
import { awaitEvents, planRetryOfIds, planRetryOfMany, type RetryPlan, retry } from './retry.js';

interface Waiting {
  /** How long to wait for a worker to carry it out. Default 0: the request is stored either way. */
  waitSeconds?: number;
}

export interface RetryOptions extends By, Waiting {
  /** The connected account from which to fetch what the ledger lacks. */
  stripeAccount?: string;
  /** Only says what would be retried. */
  dryRun?: boolean;
}

export interface Retried {
  dryRun: boolean;
  repeated: boolean;
  /** One for each event. */
  actions: ManualAction[];
  /** The ids that the ledger lacked, and Stripe has. */
  fetched: string[];
  /** How many events were chosen. */
  count: number;
  /** As they stand when the wait is over. */
  events: ListedEvent[];
}

/** What has a worker run something again. */
export interface EventCalls {
  /** Runs events again: those of events, orders or Stripe objects by id, or all that a filter matches. */
  retry(what: string[] | (EventQuery & { unmatched?: boolean }), options: RetryOptions): Promise<Retried>;
  /** Sends the receipt of the one paid order that an id, account or address leads to. `to` is for this mail only. */
  resendReceipt(
    order: string,
    options: By & Waiting & { to?: string },
  ): Promise<Acted & { orderId: string; to: string | null; event: ListedEvent | undefined }>;
}

export type EventCallParts = FetchParts & { db: Database; timing: Timing; config: Pick<Config, 'mail'> };

const waiting = by.extend({ waitSeconds: z.number('must be a number').min(0, 'must be 0 or more').default(0) });
const retryOptions = waiting.extend({ stripeAccount: plainText(255).optional(), dryRun: z.boolean().default(false) });
const resendOptions = waiting.extend({ to: z.string('must be text').optional() });
const ids = z.array(plainText(1_000)).min(1, 'must hold an id');
const retryFilter = eventQuery
  .extend({ unmatched: z.boolean().optional() })
  .refine((filter) => Object.values(filter).some(Boolean), 'must hold ids or a filter');

export function eventCalls(parts: EventCallParts): EventCalls {
  return {
    retry: async (what, options) =>
      retryOnce(
        parts,
        Array.isArray(what) ? checkInput(ids, what, 'what') : checkInput(retryFilter, what, 'what'),
        checkOptions(retryOptions, options),
      ),
    resendReceipt: async (order, options) => {
      const { db, jobs } = parts;
      const { to, waitSeconds, ...by } = checkOptions(resendOptions, options);
      const term = checkText(order, 'order');
      const { action, repeated } = await actOnce(db, by, { scope: 'resend', input: [term, to] }, (signature) =>
        resendReceipt(parts, { term, to }, signature),
      );
      const orderId = action.target ?? '';
      const [event] = await awaitEvents(db, [await idOfResend(jobs, action)], waitSeconds * 1000);
      return { action, repeated, orderId, event, to: to?.trim() ?? (await findOrder(db, orderId))?.email ?? null };
    },
  };
}

async function retryOnce(
  parts: EventCallParts,
  what: string[] | z.output<typeof retryFilter>,
  { stripeAccount, dryRun, waitSeconds, ...by }: z.output<typeof retryOptions>,
): Promise<Retried> {
  const { db, timing } = parts;
  let plan: RetryPlan | undefined;
  const act = async (signature?: Signature): Promise<void> => {
    plan = await (Array.isArray(what)
      ? planRetryOfIds(db, parts, what, stripeAccount ?? null)
      : planRetryOfMany(db, await withAccount(db, what)));
    if (signature) await retry(db, timing, plan, signature);
  };
  const { actions = [], repeated = false } =
    (await (dryRun ? act() : actOnce(db, by, { scope: 'retry', input: what }, act))) ?? {};
  const eventIds = plan?.eventIds ?? distinct(actions.map((action) => action.target));
  const fetched = distinct(
    (plan?.fetched ?? []).map(({ entry }) => (entry.eventId.startsWith('evt_') ? entry.eventId : entry.objectId)),
  );
  const events = await awaitEvents(db, eventIds, dryRun ? 0 : waitSeconds * 1000);
  return { dryRun, repeated, actions, fetched, count: eventIds.length, events };
}
