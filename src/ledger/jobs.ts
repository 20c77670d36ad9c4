import type { Timing } from '../platform/config/timing.js';
import type { Sql } from '../platform/database/database.js';
import type { Deployment } from '../platform/deployment.js';
import { jobId } from '../platform/keys.js';
import { activeTraceparent } from '../platform/telemetry/tracing.js';
import { type NewEvent, recordEvents, type Startable } from './events.js';
import { type Entry, entryOfJob, type Subject } from './routing.js';
import type { Starter } from './starter.js';

/** Work that paidonce sets itself, such as a charge or a repair. It is a row in the ledger, and runs as an event does. */
export interface Job extends Partial<Entry> {
  eventId: string;
  source: string;
  /** Its event type is `paidonce.<kind>`. */
  kind: string;
  /** With none it reads nothing. */
  subject: Subject | null;
}

export class Jobs {
  constructor(
    private readonly deployment: Deployment,
    private readonly timing: Timing,
    private readonly starter: Starter,
  ) {}

  async id(kind: string, ...parts: (string | number)[]): Promise<string> {
    return jobId(await this.deployment.id(), kind, ...parts);
  }

  asEvent({ kind, subject, ...job }: Job): NewEvent {
    const dated = { livemode: this.deployment.livemode, createdAt: new Date().toISOString(), ...job };
    return { entry: entryOfJob(dated, kind, subject), payload: null, traceparent: activeTraceparent() };
  }

  /** Gives those that are new. Once they are committed the sweep starts them, unless `start` does so sooner. */
  async record(sql: Sql, jobs: Job[]): Promise<Startable[]> {
    if (jobs.length === 0) return [];
    return recordEvents(
      sql,
      jobs.map((job) => this.asEvent(job)),
      this.timing,
    );
  }

  start(recorded: Startable[]): void {
    for (const job of recorded) this.starter.start(job);
  }
}
