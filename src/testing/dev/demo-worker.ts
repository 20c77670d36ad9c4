import { setTimeout as sleep } from 'node:timers/promises';
import { liveWorkers } from '../../ledger/workers.js';
import type { Sql } from '../../platform/database/database.js';
import type { Worker } from '../../platform/public-types.js';
import type { Print } from './feed.js';

const LOOK_EVERY_MS = 200;

/**
 * Starts dev's worker for the demo catalog, and stops it once the app starts one. That one has a config which dev
 * cannot see, and side by side each sale would go by either catalog.
 */
export async function startDemoWorker(db: Sql, start: () => Promise<Worker>, print: Print): Promise<Worker> {
  // A dev that was killed leaves its sign of life for a few seconds.
  const earlier = await liveWorkers(db);
  const worker = await start();
  const giveWay = async (): Promise<void> => {
    while ((await liveWorkers(db)).filter((name) => !earlier.includes(name)).length < 2)
      await sleep(LOOK_EVERY_MS, undefined, { ref: false });
    await worker.stop();
    print("Your app runs a worker, so its catalog applies, and dev has stopped its own. Prices stay the demo's.");
  };
  // It fails only as dev stops.
  giveWay().catch(() => {});
  return worker;
}
