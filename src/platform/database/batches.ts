import { setImmediate as endOfTurn, setTimeout as sleep } from 'node:timers/promises';

/** Keeps a statement within a few milliseconds, and so the locks that it holds. */
const MAX_BATCH = 500;
/** For this long after callers have met in a batch, more are likely to come. */
const BUSY_MS = 200;
/** Those that leave together arrive together at their next statement, so few wait there again. */
const COMPANY = { waitMs: 20, enough: 6 };

interface BatchOptions {
  /** While it is busy, a small batch waits a moment for more. That saves CPU, at a cost in latency. */
  waitsForCompany?: boolean;
  onIdle?(): void;
}

/** Sends what has gathered, one batch at a time. A batch is what came during the last, and a lone caller never waits. */
export class Batches<Waiting extends { reject(error: unknown): void }> {
  private readonly waiting: Waiting[] = [];
  private running = false;
  private busyUntil = 0;

  constructor(
    private readonly send: (batch: Waiting[]) => Promise<void>,
    private readonly options: BatchOptions = {},
  ) {}

  add(waiting: Waiting): void {
    this.waiting.push(waiting);
    if (!this.running) void this.run();
  }

  private async run(): Promise<void> {
    this.running = true;
    do {
      // Whatever else has already arrived is read first, and so shares the batch.
      await endOfTurn();
      if (Date.now() < this.busyUntil && this.waiting.length < COMPANY.enough) await sleep(COMPANY.waitMs);
      const batch = this.waiting.splice(0, MAX_BATCH);
      if (this.options.waitsForCompany && batch.length > 1) this.busyUntil = Date.now() + BUSY_MS;
      await this.send(batch).catch((error) => batch.map((waiting) => waiting.reject(error)));
    } while (this.waiting.length > 0);
    this.running = false;
    this.options.onIdle?.();
  }
}
