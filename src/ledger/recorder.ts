import { setImmediate as endOfTurn } from 'node:timers/promises';
import type { Timing } from '../platform/config/timing.js';
import { type Database, sqlState } from '../platform/database/database.js';
import type { Deployment } from '../platform/deployment.js';
import { PaidonceError } from '../platform/errors.js';
import { type NewEvent, recordEvents, type Startable } from './events.js';
import { type Envelope, entryOfEvent, type RoutingPolicy } from './routing.js';
import type { Starter } from './starter.js';

/** Stripe holds a buyer's redirect while it waits for us, and sends again after a 503. So we give up soon. */
const RECORD_DEADLINE_MS = 2_500;
const MAX_BATCH_EVENTS = 100;
/** More than a purchase or sign-up sends, arriving within one commit: the endpoint is flooded. */
const CROWDED_BATCH_EVENTS = 15;
const MAX_BATCH_CHARACTERS = 4_000_000;
/** Bounds the memory that a stalled database can make us hold. */
const MAX_WAITING_CHARACTERS = 50_000_000;

interface Waiting extends NewEvent {
  payload: string;
  resolve(recorded: Startable | undefined): void;
  reject(error: unknown): void;
  abandoned: boolean;
}

interface RecorderParts {
  db: Database;
  deployment: Deployment;
  timing: Timing;
  routing: RoutingPolicy;
  starter: Starter;
}

/** Puts events in the ledger and starts their workflows. Those that arrive during one commit share the next. */
export class Recorder {
  private readonly waiting: Waiting[] = [];
  private waitingCharacters = 0;
  private committing = false;

  constructor(private readonly parts: RecorderParts) {}

  /** Resolves once the event is committed, with its row if it is new. It never waits for Temporal. */
  async record(
    envelope: Envelope,
    payload: string,
    source: string,
    traceparent?: string,
  ): Promise<Startable | undefined> {
    const entry = entryOfEvent(envelope, source, this.parts.routing);
    const recorded = await this.enqueue({ entry, payload, traceparent });
    if (recorded?.status === 'pending') this.parts.starter.start(recorded);
    return recorded;
  }

  private enqueue(event: NewEvent & { payload: string }): Promise<Startable | undefined> {
    if (this.waitingCharacters > MAX_WAITING_CHARACTERS)
      return Promise.reject(new Error('too many events are waiting'));
    let timer: NodeJS.Timeout;
    return new Promise<Startable | undefined>((resolve, reject) => {
      const waiting = { ...event, resolve, reject, abandoned: false };
      timer = setTimeout(() => {
        waiting.abandoned = true;
        reject(new Error('the database did not answer in time'));
      }, RECORD_DEADLINE_MS);
      this.waiting.push(waiting);
      this.waitingCharacters += event.payload.length;
      if (!this.committing) void this.commitAll();
    }).finally(() => clearTimeout(timer));
  }

  private async commitAll(): Promise<void> {
    this.committing = true;
    while (this.waiting.length > 0) {
      // Requests that have already arrived are read first, and so share this commit.
      await endOfTurn();
      const batch = this.nextBatch().filter((event) => !event.abandoned);
      if (batch.length >= CROWDED_BATCH_EVENTS) this.parts.starter.makeWayForReplies();
      if (batch.length > 0) await this.commit(batch);
    }
    this.committing = false;
  }

  private nextBatch(): Waiting[] {
    let count = 0;
    let characters = 0;
    while (count < Math.min(this.waiting.length, MAX_BATCH_EVENTS) && characters < MAX_BATCH_CHARACTERS) {
      characters += this.waiting[count++]?.payload.length ?? 0;
    }
    this.waitingCharacters -= characters;
    return this.waiting.splice(0, count);
  }

  private async commit(batch: Waiting[]): Promise<void> {
    const { db, deployment, timing } = this.parts;
    try {
      await deployment.read();
      const rows = await recordEvents(db.atOnce, batch, timing, RECORD_DEADLINE_MS);
      const fresh = new Map(rows.map((row) => [row.eventId, row]));
      for (const { entry, resolve } of batch) {
        resolve(fresh.get(entry.eventId));
        fresh.delete(entry.eventId);
      }
    } catch (error) {
      // Classes 22 and 54 are about the data, as with JSON nested too deeply. One such event must not fail the others.
      const aboutData = /^(22|54)/.test(sqlState(error) ?? '');
      if (aboutData && batch.length > 1) for (const event of batch) await this.commit([event]);
      else
        for (const { reject } of batch)
          reject(aboutData ? new PaidonceError('invalid_input', 'PostgreSQL cannot store it') : error);
    }
  }
}
