import { setImmediate as endOfTurn } from 'node:timers/promises';

/** Keeps a statement within a few milliseconds, and so the locks that it holds. */
const MAX_BATCH = 500;

/** Sends what has gathered, one batch at a time. Nothing waits for company: a batch is what came during the last. */
export class Batches<Waiting extends { reject(error: unknown): void }> {
  private readonly waiting: Waiting[] = [];
  private running = false;

  constructor(
    private readonly send: (batch: Waiting[]) => Promise<void>,
    private readonly onIdle?: () => void,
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
      const batch = this.waiting.splice(0, MAX_BATCH);
      await this.send(batch).catch((error) => batch.map((waiting) => waiting.reject(error)));
    } while (this.waiting.length > 0);
    this.running = false;
    this.onIdle?.();
  }
}
