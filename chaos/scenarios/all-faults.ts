import { auditEverything, hasFinished } from '../check/audit.js';
import type { Report } from '../check/report.js';
import { FAULTS, LONGEST_FREEZE } from '../faults/faults.js';
import { inWaves, oneByOne } from '../faults/schedule.js';
import { nameOwners, notVisiblyStuck, sendStuckCrowd } from '../faults/stuck-crowd.js';
import { Load } from '../load/load.js';
import { EVERYTHING } from '../load/mixes.js';
import { type Testbed, withTestbed } from '../testbed/testbed.js';
import { comesTrue, pause } from '../testbed/waiting.js';
import { type Choices, type Scenario, secondsSince } from './scenario.js';

const CROWD = { least: 200, most: 1_000 };
const BACKLOG_LIMIT_SECONDS = 60;
/** Past the limit, so that a miss has a figure too. */
const BACKLOG_PATIENCE_SECONDS = 300;
/** The waves of `full` spread over its load at any rate, and leave time for the single faults and the last backlog. */
const SHARE_OF_LOAD_UNDER_WAVES = 0.8;
/** Lets the first purchases get under way, so that the first fault has work to break. */
export const WARM_UP_SECONDS = 3;

export const TWO_OF_EACH = { roles: ['api', 'api', 'worker', 'worker'] as const, proxied: ['api-1', 'worker-1'] };
export const QUICK_WAVES = { size: 3, seconds: 4, everySeconds: 5 };

interface FaultRun {
  purchases: number;
  rate: number;
  strike(testbed: Testbed, loadSeconds: number): Promise<void>;
}

export const quick: Scenario = {
  summary: 'the mixed load through one of each fault, overlapping',
  limitMinutes: 10,
  run: (choices, report) =>
    runThroughFaults(choices, report, {
      purchases: 200,
      // The backlog clears only with CPU to spare, and CI may get two slow cores, which 3 a second nearly fill.
      rate: 1.5,
      // The faults of processes come first in the list, so the leases that they leave lapse during the rest.
      strike: (testbed) => inWaves(testbed, FAULTS, QUICK_WAVES),
    }),
};

export const full: Scenario = {
  summary: '10,000 purchases through each fault alone, then three of each overlapping',
  // Half an hour at its own rate. A slower machine needs a lower --rate, and so more time.
  limitMinutes: 150,
  run: (choices, report) =>
    runThroughFaults(choices, report, {
      purchases: 10_000,
      // About half of what two cores can serve, which leaves room to catch up between two waves.
      rate: 6,
      strike: async (testbed, loadSeconds) => {
        await oneByOne(testbed, [...FAULTS, LONGEST_FREEZE], 3, 2);
        const random = testbed.random('faults');
        const rounds = [[...FAULTS, LONGEST_FREEZE], FAULTS, FAULTS].flatMap((faults) => random.shuffled(faults));
        const size = 3;
        const everySeconds = (loadSeconds * SHARE_OF_LOAD_UNDER_WAVES) / (rounds.length / size);
        await inWaves(testbed, rounds, { size, seconds: 4, everySeconds });
      },
    }),
};

function runThroughFaults({ seed, keep, ...chosen }: Choices, report: Report, run: FaultRun): Promise<void> {
  const { purchases = run.purchases, rate = run.rate } = chosen;
  return withTestbed({ seed, keep, hooks: true, strangers: true, ...TWO_OF_EACH }, async (testbed) => {
    const load = new Load(testbed);
    const crowd = await sendStuckCrowd(testbed, load, crowdSize(purchases));
    const stuck = [...crowd.hopeless, ...crowd.ownerless];
    report.figure('events stuck all through the run', stuck.length);
    load.webhooks.start();
    report.figure('purchases begun a second', rate);
    const mended = pause(WARM_UP_SECONDS).then(() => run.strike(testbed, purchases / rate));
    const cleared = mended.then(() => timeBacklog(testbed, load, stuck, report));
    // On a machine too slow for the rate, more load would only keep the run from ending.
    const judged = Promise.race([cleared, mended.then(() => pause(BACKLOG_LIMIT_SECONDS))]);
    await Promise.all([load.during(judged, EVERYTHING, rate, purchases), cleared]);
    const { episodes, resets } = testbed.timeline;
    const overlapping = episodes.filter(({ from, to }) => testbed.timeline.between(from, to).length > 1);
    report.figure('faults', `${episodes.length}, of which ${overlapping.length} overlapped another`);
    report.figure('workflows reset', resets);
    report.rule('stuck events with no cause in the ledger', await notVisiblyStuck(testbed, stuck));
    const waiting = { eventIds: crowd.ownerless, accounts: crowd.accounts, release: () => nameOwners(testbed, crowd) };
    await auditEverything(testbed, load, report, { stuck: crowd.hopeless, waiting });
  });
}

/** One for every ten purchases, within limits. */
function crowdSize(purchases: number): number {
  return Math.min(Math.max(purchases / 10, CROWD.least), CROWD.most);
}

/** From the end of the last fault until all that was made before it is finished. The load goes on meanwhile. */
async function timeBacklog(testbed: Testbed, load: Load, stuck: string[], report: Report): Promise<void> {
  const mendedAt = Date.now();
  await comesTrue(() => load.webhooks.hasDelivered(mendedAt), BACKLOG_PATIENCE_SECONDS);
  const deliveredAt = new Date();
  await comesTrue(() => hasFinished(testbed, deliveredAt, stuck), BACKLOG_PATIENCE_SECONDS);
  const seconds = secondsSince(mendedAt);
  report.figure('seconds for the backlog to clear after the last fault', seconds);
  const late =
    seconds > BACKLOG_LIMIT_SECONDS ? [`${seconds} s`, ...(await lastToFinish(testbed, deliveredAt, stuck))] : [];
  report.rule(`backlog left after ${BACKLOG_LIMIT_SECONDS} s`, late);
}

async function lastToFinish(testbed: Testbed, receivedBy: Date, stuck: string[]): Promise<string[]> {
  const rows = await testbed.query<{ line: string }>(
    `select format('%s %s, received %s, finished %s: %s', event_type, event_id, received_at, processed_at, outcome) as line
     from paidonce.stripe_events where received_at <= $1 and event_id <> all ($2) order by processed_at desc limit 3`,
    [receivedBy, stuck],
  );
  return rows.map((row) => row.line);
}
