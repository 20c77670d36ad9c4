import type { Client, WorkflowStartOptions } from '@temporalio/client';
import PQueue from 'p-queue';
import type { Timing } from '../platform/config/timing.js';
import type { Sql } from '../platform/database/database.js';
import type { Deployment } from '../platform/deployment.js';
import { accountTag } from '../platform/keys.js';
import { dashboardUrl } from '../platform/stripe/dashboard.js';
import type { Reporting } from '../platform/telemetry/error-reports.js';
import { CALL_DEADLINE_MS, type Reachable, type TemporalLink } from '../platform/temporal/link.js';
import { findEvent, type Startable } from './events.js';
import { markStarted, setWorkflowId } from './queue.js';
import { WITHDRAWAL_TYPES } from './routing.js';

/** Starts in flight when the worker is elsewhere. More would only take the CPU that acknowledgements need. */
const REMOTE_STARTS = 8;
const WITHDRAWAL_PLACES = 6;
/** The longest that a start keeps its place. One that was not eager may have gone to another worker. */
const KEEP_PLACE_MS = { eager: 8_000, queued: 250, refused: 0 };
/** Beyond this many, events wait in the ledger for the sweep, and not in memory. */
const MAX_QUEUED = 2_000;
const REST_AFTER_FAILURE_MS = 1_000;
/** How long after the endpoint's last crowded commit starts go one at a time. */
const MAKE_WAY_MS = 100;
/** Temporal's priorities: 1 goes first, 3 is its default. */
const PRIORITY_KEYS = { urgent: 1, normal: 3 };

type Start = 'eager' | 'queued' | 'refused';

interface StarterParts extends Reporting {
  db: Sql;
  deployment: Deployment;
  timing: Timing;
  temporal: TemporalLink;
}

/** A worker in this process. A start through its client hands it the first task directly, if it has a free slot. */
export interface LocalWorker {
  client: Client;
  /** How many workflows may be in their first tries at once. */
  places: number;
}

/** Starts events' workflows, a bounded number at a time. It never fails: what it drops, the sweep finds in the ledger. */
export class Starter {
  private readonly queue = new PQueue({ concurrency: REMOTE_STARTS });
  /** Withdrawals have a few places of their own, so that neither they nor buyers can starve the others. */
  private readonly withdrawals = new PQueue({ concurrency: WITHDRAWAL_PLACES });
  /** The place in line of each that is queued or starting. */
  private readonly queued = new Map<string, number>();
  private readonly waiting = new Set<string>();
  private lastPlace = 0;
  /** What frees each place that is taken, by event. */
  private readonly taken = new Map<string, () => void>();
  private worker: LocalWorker | undefined;
  private restUntil = 0;
  private makingWay: NodeJS.Timeout | undefined;

  constructor(private readonly parts: StarterParts) {}

  start(event: Startable): void {
    const { eventId } = event;
    const place = ++this.lastPlace;
    const queue = this.queueOf(event);
    // Renewals and repairs may fill only half the queue, so a buyer still gets in.
    const limit = goesFirst(event) ? MAX_QUEUED : MAX_QUEUED / 2;
    if (this.queued.has(eventId) || queue.size >= limit || this.isResting) return;
    this.queued.set(eventId, place);
    this.waiting.add(eventId);
    const run = (): Promise<void> => {
      this.waiting.delete(eventId);
      return this.startInPlace(event);
    };
    void queue.add(run, { id: eventId, priority: priorityOf(event, place) }).finally(() => this.queued.delete(eventId));
  }

  /** Gives events whose sales have been read together the place of the first of them, or the front if that has gone. */
  moveUp(first: Startable, events: Startable[]): void {
    const place = this.queued.get(first.eventId) ?? 0;
    for (const event of events) {
      if (!this.waiting.has(event.eventId)) continue;
      this.queued.set(event.eventId, place);
      this.queueOf(event).setPriority(event.eventId, priorityOf(event, place));
    }
  }

  /** Ends another release's open workflow and starts ours in one call, so that none takes it for an operator's stop. */
  async takeOver(event: Startable): Promise<void> {
    await this.request({ ...event, restart: true });
  }

  /** How many wait for their turn. */
  get backlog(): number {
    return this.queue.size;
  }

  /** Temporal has just failed to answer. */
  get isResting(): boolean {
    return Date.now() < this.restUntil;
  }

  useWorker(worker: LocalWorker | undefined): void {
    this.worker = worker;
    this.openAllPlaces();
    if (!worker) for (const free of this.taken.values()) free();
  }

  /** The worker has made an event's first tries. */
  freePlace(eventId: string): void {
    this.taken.get(eventId)?.();
  }

  /** In a flood, replies come first: Stripe holds buyers' redirects for them, while work can wait in the ledger. */
  makeWayForReplies(): void {
    this.queue.concurrency = 1;
    clearTimeout(this.makingWay);
    this.makingWay = setTimeout(() => this.openAllPlaces(), MAKE_WAY_MS).unref();
  }

  async stop(): Promise<void> {
    this.restUntil = Number.POSITIVE_INFINITY;
    await Promise.all([this.queue.onIdle(), this.withdrawals.onIdle()]);
  }

  private queueOf({ eventType }: Startable): PQueue {
    return WITHDRAWAL_TYPES.includes(eventType) ? this.withdrawals : this.queue;
  }

  private openAllPlaces(): void {
    this.queue.concurrency = this.worker?.places ?? REMOTE_STARTS;
  }

  // With a worker here, a start keeps its place through the first tries. So a backlog waits in this queue, where it
  // costs nothing and a buyer goes ahead of it, and not in the worker, where first tries would time out.
  private async startInPlace(event: Startable): Promise<void> {
    const { eventId } = event;
    const freed = new Promise<void>((free) => this.taken.set(eventId, free));
    const start = await this.startOrRest(event);
    if (start && this.worker) {
      const timer = setTimeout(() => this.freePlace(eventId), KEEP_PLACE_MS[start]);
      await freed;
      clearTimeout(timer);
    }
    this.taken.delete(eventId);
  }

  private async startOrRest(event: Startable): Promise<Start | undefined> {
    if (this.isResting) return;
    const { db, timing, log, describe, reportError } = this.parts;
    try {
      // Temporal refuses no restart, and another worker may have made this one while it waited here.
      if (event.restart && !(await findEvent(db, event.eventId))?.restart) return;
      // A restart ends whatever runs under the id, so it looks first.
      let start = await this.request((event.restart && (await this.underOwnId(event))) || event);
      const renamed = start === 'refused' && (await this.underOwnId(event));
      if (renamed) start = await this.request(renamed);
      // After an eager start, the charge step is about to say so itself.
      if (start !== 'eager') await markStarted(db, event, timing);
      return start;
    } catch (error) {
      if (!this.isResting) {
        log.warn({ cause: describe(error) }, 'cannot start workflows; events wait in the ledger');
        reportError(error, { kind: 'loop', name: 'the start of workflows', eventId: event.eventId });
      }
      this.restUntil = Math.max(this.restUntil, Date.now() + REST_AFTER_FAILURE_MS);
    }
  }

  /** The event with a workflow id of this deployment's own, if another deployment has taken the one that it had. */
  private async underOwnId(event: Startable): Promise<Startable | undefined> {
    const { db, deployment, temporal } = this.parts;
    if ((await temporal.workflow(event.workflowId))?.format !== null) return undefined;
    const workflowId = `${event.eventId}:${await deployment.id()}`;
    await setWorkflowId(db, event.eventId, workflowId);
    return { ...event, workflowId };
  }

  private request(event: Startable): Promise<Start> {
    return this.parts.temporal.callToStart(async (temporal) => {
      const client = this.worker?.client ?? temporal.client;
      const options = { ...startOptions(temporal, event), requestEagerStart: client !== temporal.client };
      try {
        const handle = await client.withDeadline(Date.now() + CALL_DEADLINE_MS, () =>
          client.workflow.start('stripeEvent', options),
        );
        return handle.eagerlyStarted ? 'eager' : 'queued';
      } catch (error) {
        // This refusal is the dedupe of work.
        if ((error as Error).name === 'WorkflowExecutionAlreadyStartedError') return 'refused';
        throw error;
      }
    });
  }
}

/** When Temporal loses its data, every stuck event starts again. New buyers must not wait behind those. */
function goesFirst({ urgent, hasFailed, eventType }: Startable): boolean {
  return (urgent || WITHDRAWAL_TYPES.includes(eventType)) && !hasFailed;
}

function priorityOf(event: Startable, place: number): number {
  return (goesFirst(event) ? Number.MAX_SAFE_INTEGER : 0) - place;
}

function startOptions({ taskQueue, searchable }: Reachable, event: Startable): WorkflowStartOptions {
  const { eventId, workflowId, eventType, objectId, accountId, restart } = event;
  const attributes = {
    AccountId: accountId && accountTag(accountId),
    StripeEventType: eventType,
    StripeObjectId: objectId,
  };
  return {
    taskQueue,
    workflowId,
    args: [{ eventId }],
    workflowIdReusePolicy: restart ? 'ALLOW_DUPLICATE' : 'REJECT_DUPLICATE',
    workflowIdConflictPolicy: restart ? 'TERMINATE_EXISTING' : 'FAIL',
    priority: { priorityKey: PRIORITY_KEYS[goesFirst(event) ? 'urgent' : 'normal'] },
    staticSummary: objectId
      ? `\`${eventType}\` [Open in Stripe](${dashboardUrl(objectId, event)})`
      : `\`${eventType}\``,
    typedSearchAttributes: Object.entries(searchable ? attributes : {}).flatMap(([name, value]) =>
      value ? [{ key: { name, type: 'KEYWORD' as const }, value }] : [],
    ),
  };
}
