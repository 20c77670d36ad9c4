import { beginEvent, type LedgerEvent } from '../../ledger/events.js';
import { findingOfOtherDeployment } from '../../ledger/findings/finding.js';
import { closeFindings, raiseFindings } from '../../ledger/findings/finding-table.js';
import type { Jobs } from '../../ledger/jobs.js';
import { plainType, type Subject, urgencyOf } from '../../ledger/routing.js';
import type { StuckStep } from '../../ledger/stuck/stuck-table.js';
import type { Config, Sale } from '../../platform/config/config.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Database, Sql } from '../../platform/database/database.js';
import { nextVersion, untilNotOvertaken } from '../../platform/database/row-versions.js';
import type { Deployment } from '../../platform/deployment.js';
import { NeedsPerson, NotNow } from '../../platform/errors.js';
import type { StripeClients, Urgency } from '../../platform/stripe/client.js';
import { DEPLOYMENT_METADATA_KEY, otherDeployment } from '../../platform/stripe/fields.js';
import { scopeOf } from '../../platform/stripe/scope.js';
import type { Logger } from '../../platform/telemetry/log.js';
import { reviewSession } from '../checkout/after-merge.js';
import type { Attempt } from '../orders/attempt.js';
import { findAttempt } from '../orders/attempt-table.js';
import { attemptOfSavedCard } from '../orders/attempts.js';
import { runAttempt } from '../orders/take-money.js';
import { findOwner } from '../sales/customers.js';
import { findOrder } from '../sales/order-table.js';
import { RecentPrices } from '../sales/prices.js';
import { metadataOf, Reader, type Reading } from '../sales/reader.js';
import { type Storing, storePurchase } from '../sales/store-purchase.js';
import { storeSubscription } from '../subscriptions/store-subscription.js';
import { findSubscription, unendedSubscriptions } from '../subscriptions/subscription-table.js';
import { finishAbandonedWrite } from '../writes/abandoned.js';
import { connectedAccountOf, leaveToStranger } from './event-account.js';
import type { ReadAhead, ReadEarly } from './read-ahead.js';
import { type Charged, LEFT_TO_DEPLOYMENT, type Recorded, type SalesRecorded } from './step-results.js';

/** With a longer queue at the rate limiter a first try would time out, so it leaves the read to the next. */
const FIRST_TRY_LIMITER_WAIT_MS = 3_000;

export interface ChargeParts {
  db: Database;
  stripe: StripeClients;
  deployment: Deployment;
  jobs: Jobs;
  config: Config;
  timing: Timing;
  log: Logger;
  readAhead: ReadAhead;
  recentPrices: RecentPrices;
}

/**
 * Makes sure the money is there and records the order. For a paid Checkout or invoice it only reads Stripe. A first try
 * takes no money, since it cannot tell whether an operator has ended its workflow.
 */
export async function charge(
  parts: ChargeParts,
  eventId: string,
  { firstTry = false, stuck }: { firstTry?: boolean; stuck?: StuckStep } = {},
): Promise<Charged> {
  const { db, stripe, deployment, config, timing } = parts;
  if (stuck?.sale) await askOwnerAgain(db, config, stuck.sale);
  const event = await beginEvent(db, eventId, timing);
  if (!event) return { eventId, recorded: [], note: 'the ledger does not have this event' };
  if (event.livemode && !deployment.livemode) {
    throw new NeedsPerson(
      'This is a live event, but STRIPE_SECRET_KEY is a test key. Give this deployment its live key.',
    );
  }
  if (!event.livemode && deployment.livemode)
    return { eventId, recorded: [], note: 'a test event, under a live key', ignored: true };
  const urgency = stuck ? 'retry' : urgencyOf(event);
  const early = await parts.readAhead.take(event, urgency);
  if (firstTry && !early && stripe.waitMs(urgency) > FIRST_TRY_LIMITER_WAIT_MS)
    throw new NotNow("Many others wait for Stripe's rate limit.", 0);
  const placed = { ...event, stripeAccount: await connectedAccountOf(stripe, config, event) };
  const result = await new ChargeStep(parts, placed, firstTry, urgency)
    .run(early ?? { version: event.readVersion })
    .catch((error) => leaveToStranger(parts, placed, error));
  if (event.attempts > 1) await closeFindings(db, { stripeId: eventId }, ['owner_unknown']);
  return { eventId, ...result };
}

/** Throws while the owner is still unknown, which spares a read of Stripe. */
async function askOwnerAgain(db: Sql, config: Config, sale: Sale): Promise<void> {
  // Another event may have stored the sale since, with an owner.
  const stored = (await findOrder(db, sale.id)) ?? (await findSubscription(db, sale.id));
  await findOwner(db, config, sale, { match: { lines: [], unmatched: null }, stored, needed: true });
}

/** The version taken before Stripe was read, and the sale if it has been read already. */
type FirstRead = Partial<ReadEarly> & { version: number };

class ChargeStep {
  constructor(
    private readonly parts: ChargeParts,
    private readonly event: LedgerEvent,
    private readonly firstTry: boolean,
    private readonly urgency: Urgency,
  ) {}

  async run(first: FirstRead): Promise<SalesRecorded> {
    const { db } = this.parts;
    const { subjectKind: kind, subjectId: id, eventId } = this.event;
    if (!kind || !id || kind === 'account') return { recorded: [] };
    if (kind === 'attempt') return this.takeMoney(await findAttempt(db, 'event_id', eventId));
    if (kind === 'write') return finishAbandonedWrite(this.parts, id, this.firstTry);
    if (kind === 'session write') return reviewSession(this.parts, id, this.firstTry);
    // A saved card's attempt holds all that its Session said, which spares each further try a read.
    const attempt = kind === 'session' && !this.firstTry && (await findAttempt(db, 'event_id', eventId));
    if (attempt) return this.takeMoney(attempt);
    if (kind !== 'customer') return this.readAndStore({ kind, id }, first);
    // Deleting a customer cancels its subscriptions.
    const recorded: Recorded[] = [];
    for (const subscription of await unendedSubscriptions(db, 'customer_id', id)) {
      recorded.push(...(await this.readAndStore({ kind: 'subscription', id: subscription.id })).recorded);
    }
    return { recorded };
  }

  private readAndStore(
    subject: Subject,
    first?: FirstRead,
    stripeAccount = this.event.stripeAccount,
  ): Promise<SalesRecorded> {
    const { db, config } = this.parts;
    const { event } = this;
    const reader = this.reader(stripeAccount);
    const prompt = {
      eventType: plainType(event.eventType),
      createdAt: event.createdAt,
      retried: event.retriedAt !== null,
    };
    return untilNotOvertaken(async (round) => {
      const { version, listed }: FirstRead = (round === 0 && first) || { version: await nextVersion(db) };
      const storing = { db, config, prompt, readVersion: version };
      const results: SalesRecorded[] = [];
      for (const reading of await reader.read(subject, listed)) results.push(await this.store(storing, reading));
      return {
        recorded: results.flatMap((result) => result.recorded),
        note: results.find((result) => result.note)?.note,
        ignored: results.every((result) => result.ignored) || undefined,
      };
    });
  }

  private async store(storing: Storing, reading: Reading): Promise<SalesRecorded> {
    const { db, log, deployment } = this.parts;
    const other = otherDeployment(metadataOf(reading)[DEPLOYMENT_METADATA_KEY], await deployment.id());
    if (other) {
      if (deployment.livemode) await raiseFindings(db, log, [findingOfOtherDeployment(other)]);
      return { recorded: [], note: `${LEFT_TO_DEPLOYMENT} ${other}`, ignored: true };
    }
    switch (reading.kind) {
      case 'purchase':
        return storePurchase(storing, reading.purchase);
      case 'subscription':
        return storeSubscription(storing, reading);
      case 'card':
        return this.takeMoney(await attemptOfSavedCard(db, this.event, reading.card, await deployment.fulfilFrom()));
      default:
        return { recorded: [], note: reading.why };
    }
  }

  private async takeMoney(attempt: Attempt | undefined): Promise<SalesRecorded> {
    if (!attempt) return { recorded: [], note: 'its attempt is gone' };
    // Only the event that made an attempt runs it, so terminating that event's workflow stops the charge.
    if (attempt.outcome === null && attempt.eventId !== this.event.eventId) {
      return { recorded: [], note: `left to ${attempt.eventId}` };
    }
    if (attempt.outcome === null && this.firstTry) throw new NotNow('Money is moved only by a regular activity.', 0);
    return runAttempt(this.parts, attempt, async (id, stripeAccount) => {
      return (await this.readAndStore({ kind: 'payment', id }, undefined, stripeAccount)).recorded;
    });
  }

  private reader(stripeAccount: string | null): Reader {
    const { parts, event } = this;
    return new Reader(scopeOf(parts.stripe.at(this.urgency), stripeAccount), {
      subscriptionId: event.subscriptionId,
      isSignUp: event.urgent,
      // An operator may have retried it because of a price that they have just changed.
      prices: event.retriedAt ? new RecentPrices() : parts.recentPrices,
      storedSubscription: (id) => findSubscription(parts.db, id),
    });
  }
}
