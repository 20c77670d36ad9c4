import { setTimeout as sleep } from 'node:timers/promises';
import type { LedgerEvent } from '../../ledger/events.js';
import { eventsInLine, type InLine } from '../../ledger/queue.js';
import type { Starter } from '../../ledger/starter.js';
import type { Sql } from '../../platform/database/database.js';
import { nextVersion } from '../../platform/database/row-versions.js';
import type { StripeClients, Urgency } from '../../platform/stripe/client.js';
import { PAGE_SIZE, scopeOf } from '../../platform/stripe/scope.js';
import type { Reporting } from '../../platform/telemetry/error-reports.js';
import { runInTry } from '../../platform/temporal/current-try.js';
import { distinct } from '../../platform/values/lists.js';
import { type Listed, sessionListing, subscriptionListing } from '../sales/listings.js';

/** Lists and expansions use up Stripe's limit on concurrent requests the fastest. */
const PAGES_IN_FLIGHT = 3;
/** A page that serves fewer takes longer than their single reads would. */
const MIN_SERVED = 10;
/** Bounds the memory, and how far down the line a page looks. */
const MAX_KEPT = 1_000;
const KEEP_MS = 30_000;
/** Half of a first try. After that the event is read by itself. */
const WAIT_FOR_PAGE_MS = 2_000;
/** In a flood, few steps run and no reads queue. A line this long says that they will, and pages take a second. */
const LONG_LINE = 300;
const LOOK_AGAIN_MS = 200;
/** After so many poor pages in a row the burst is sparse, and is read singly for a while. */
const POOR_PAGES = 3;
/** A burst that is sparse as it begins may soon be dense, so the rest starts short, and doubles with each poor page. */
const REST_MS = { first: 500, longest: 10_000 };

const LISTINGS = { session: sessionListing, subscription: subscriptionListing };

/** A sale from a page, and the version that was taken before the page was asked for. */
export interface ReadEarly {
  listed: Listed;
  version: number;
}

interface ReadAheadParts extends Reporting {
  db: Sql;
  stripe: StripeClients;
  starter: Starter;
  stopping: AbortSignal;
}

/**
 * Reads a burst through lists. When charge steps queue at the rate limiter, one of them asks for a page that holds the
 * sales of events still in line. Each of those keeps its own workflow, whose charge step then finds its sale here.
 */
export class ReadAhead {
  private readonly bursts = new Map<string, Burst>();

  constructor(private readonly parts: ReadAheadParts) {}

  async take(event: LedgerEvent, urgency: Urgency): Promise<ReadEarly | undefined> {
    const { subjectKind, subjectId, subscriptionId, stripeAccount } = event;
    const isOfPlan = subjectKind === 'invoice' || subjectKind === 'subscription';
    const [kind, saleId] = isOfPlan ? (['subscription', subscriptionId] as const) : (['session', subjectId] as const);
    if (!saleId || (!isOfPlan && subjectKind !== 'session') || event.attempts > 1 || event.retriedAt) return undefined;
    const name = `${kind} ${stripeAccount}`;
    const burst = this.bursts.getOrInsertComputed(name, () => new Burst(this.parts, kind, stripeAccount));
    const early = await burst.take(saleId, urgency);
    // A page from before the event arrived may not show what the event is about.
    return early && early.version > event.version ? early : undefined;
  }
}

/** The pages of one list of one Stripe account. */
class Burst {
  /** By sale. Undefined is a sale that its page lacked. */
  private readonly kept = new Map<string, Promise<ReadEarly | undefined>>();
  private pagesInFlight = 0;
  /** In a row. */
  private poorPages = 0;
  private isLooking = false;
  private restUntil = 0;
  /** How many a full page would serve, going by the last, and when that came. */
  private last = { served: 0, at: 0 };

  constructor(
    private readonly parts: ReadAheadParts,
    private readonly kind: keyof typeof LISTINGS,
    private readonly stripeAccount: string | null,
  ) {}

  async take(saleId: string, urgency: Urgency): Promise<ReadEarly | undefined> {
    const coming = this.kept.get(saleId);
    this.kept.delete(saleId);
    const { stripe, starter } = this.parts;
    const readsQueue = stripe.waitMs(urgency) > 0 || starter.backlog > Math.max(LONG_LINE, stripe.maxRps);
    // The pages serve others too, so they do not end with this try.
    if (coming || readsQueue) runInTry(undefined, () => this.lookAhead(urgency));
    return coming && Promise.race([coming, sleep(WAIT_FOR_PAGE_MS, undefined, { ref: false })]);
  }

  private lookAhead(urgency: Urgency): void {
    if (this.isLooking || !this.mayAsk) return;
    this.isLooking = true;
    void this.askForPages(urgency)
      .catch((error) => this.rest(error))
      .finally(() => {
        this.isLooking = false;
      });
  }

  private get mayAsk(): boolean {
    const hasRoom = this.pagesInFlight < PAGES_IN_FLIGHT && this.kept.size < MAX_KEPT;
    return hasRoom && Date.now() >= this.restUntil && !this.parts.stopping.aborted;
  }

  private async askForPages(urgency: Urgency): Promise<void> {
    const { db } = this.parts;
    const served = Date.now() - this.last.at < KEEP_MS ? this.last.served : 0;
    const line = await eventsInLine(db, this.kind, this.stripeAccount, 2 * MAX_KEPT);
    const version = await nextVersion(db);
    while (this.mayAsk) {
      const unread = line.filter(({ saleId }) => !this.kept.has(saleId));
      if (unread.length < MIN_SERVED) this.restUntil = Date.now() + LOOK_AGAIN_MS;
      else void this.read(neighboursOfFirst(unread, served || PAGE_SIZE / 2), version, urgency);
    }
  }

  private async read(events: InLine[], version: number, urgency: Urgency): Promise<void> {
    const { stripe, starter } = this.parts;
    const give = new Map(distinct(events.map((event) => event.saleId)).map((id) => [id, this.expect(id)]));
    const scope = scopeOf(stripe.at(urgency === 'background' ? urgency : 'page'), this.stripeAccount);
    const list = LISTINGS[this.kind](scope, events);
    let owed = events;
    this.pagesInFlight++;
    try {
      for (let afterId: string | undefined, goesOn = true; goesOn;) {
        const { sales, last } = await list(owed, afterId);
        const found = owed.filter(({ saleId }) => sales.has(saleId));
        for (const { saleId } of found) give.get(saleId)?.({ listed: sales.get(saleId) as Listed, version });
        starter.moveUp(events[0] as InLine, found);
        owed = owed.filter(
          ({ saleId, saleCreatedAt }) => last && !sales.has(saleId) && saleCreatedAt <= last.createdAt,
        );
        this.notePage(found.length, sales.size);
        afterId = last?.id;
        goesOn = owed.length >= MIN_SERVED && this.poorPages < POOR_PAGES;
      }
    } catch (error) {
      this.rest(error);
    }
    // Those that no page has reached may yet find other company.
    for (const { saleId } of owed) this.kept.delete(saleId);
    for (const settle of give.values()) settle(undefined);
    this.pagesInFlight--;
  }

  private notePage(served: number, rows: number): void {
    if (served >= MIN_SERVED) this.last = { served: Math.round((PAGE_SIZE * served) / rows), at: Date.now() };
    this.poorPages = served >= MIN_SERVED ? 0 : this.poorPages + 1;
    if (this.poorPages >= POOR_PAGES) this.rest();
  }

  private expect(saleId: string): (early: ReadEarly | undefined) => void {
    const { promise: coming, resolve: give } = Promise.withResolvers<ReadEarly | undefined>();
    this.kept.set(saleId, coming);
    // Another worker may get its event.
    setTimeout(() => this.kept.get(saleId) === coming && this.kept.delete(saleId), KEEP_MS).unref();
    return give;
  }

  private rest(error?: unknown): void {
    const { log, describe, stopping } = this.parts;
    const restMs = error ? REST_MS.longest : REST_MS.first * 2 ** (this.poorPages - POOR_PAGES);
    this.restUntil = Date.now() + Math.min(restMs, REST_MS.longest);
    this.last.served = 0;
    if (error && !stopping.aborted)
      log.warn({ cause: describe(error) }, 'a list failed, so its sales are read one by one');
  }
}

/** The first in line, and those whose sales Stripe made nearest after it. A list cannot tell apart those of one second. */
function neighboursOfFirst(line: InLine[], count: number): InLine[] {
  const times = line.map((event) => event.saleCreatedAt).sort();
  const from = Math.max(0, Math.min(times.indexOf(line[0]?.saleCreatedAt ?? ''), times.length - count));
  const [earliest = '', latest = ''] = [times[from], times.slice(from, from + count).at(-1)];
  return line.filter(({ saleCreatedAt }) => earliest <= saleCreatedAt && saleCreatedAt <= latest);
}
