import { LAST_RELEASE, lastReleaseCommand } from '../../scripts/last-release.js';
import { taskQueueOf } from '../../src/platform/temporal/task-queue.js';
import { auditOutcomes, hasCaughtUp } from '../check/audit.js';
import { checkRefusals } from '../check/refusals.js';
import { Report } from '../check/report.js';
import { leaveWorkOpen, type OpenWork, scheduleIds } from '../faults/open-work.js';
import { checkout, offSession } from '../load/flows/purchases.js';
import { Load } from '../load/load.js';
import type { Mix } from '../load/mixes.js';
import type { Flow } from '../load/visit.js';
import { type Testbed, withTestbed } from '../testbed/testbed.js';
import { comesTrue, until } from '../testbed/waiting.js';
import type { Scenario } from './scenario.js';

const RATE = 3;
/** Past the minute between two looks for open runs, and the lease of a killed process's hook. */
const PATIENCE_SECONDS = 90;

const subscribes: Flow = ({ stripe, buyer }) => stripe.subscribe({ ...buyer, price: 'price_plan' });
const ONE_OF_EACH: Mix = [checkout, subscribes, offSession].map((flow) => [flow, 1]);

/** Starts this checkout's processes, runs `takeOver`, and leaves none of the old release's. */
type Replace = (testbed: Testbed, load: Load, takeOver: (from: 'dead' | 'running') => Promise<void>) => Promise<void>;

const WAYS: Record<string, Replace> = {
  killed: async (testbed, _load, takeOver) => {
    const old = testbed.instance('both-1');
    await testbed.timeline.during('the old release is killed', { dead: [old.name] }, async () => {
      await old.end('SIGKILL');
      await testbed.add('both');
      old.inRotation = false;
    });
    await takeOver('dead');
  },
  'side by side': async (testbed, load, takeOver) => {
    const takenOver = Promise.all([testbed.add('worker'), testbed.add('both')]).then(() => takeOver('running'));
    await load.during(takenOver, ONE_OF_EACH, RATE / 3);
    await sellOneOfEach(load);
    await until('the last events were sent', () => load.webhooks.hasDelivered());
    const old = testbed.instance('both-1');
    old.inRotation = false;
    await old.end('SIGTERM');
  },
};

export const upgrade: Scenario = {
  summary: `from the real ${LAST_RELEASE.version}, which is killed first, or runs on beside this checkout`,
  limitMinutes: 12,
  run: async ({ seed, keep }, report) => {
    const release = lastReleaseCommand();
    // At once, since each mostly waits.
    const parts = Object.entries(WAYS).map(([way, replace]) =>
      withTestbed({ seed, keep, release, hooks: true, roles: ['both'] }, async (testbed) => {
        const part = new Report(way);
        await upgradeBy(replace, testbed, part).finally(() => report.include(part));
      }),
    );
    await Promise.all(parts);
  },
};

async function upgradeBy(replace: Replace, testbed: Testbed, report: Report): Promise<void> {
  const load = new Load(testbed);
  load.webhooks.start();
  await migrateUnderLoad(testbed, load, report);
  const open = await leaveWorkOpen(testbed, load);
  await replace(testbed, load, async (from) => {
    const toTakeOver = open.filter((work) => from === 'dead' || !work.staysWithItsRelease);
    await checkTakeOver(testbed, toTakeOver, report);
    for (const { letGo } of open) await letGo();
  });
  await sellOneOfEach(load);
  await checkFinished(testbed, open, report);
  // This also finds the old release's subscribers, about whom Stripe has sent nothing since, with their access.
  await auditOutcomes(testbed, load, report, { patienceSeconds: PATIENCE_SECONDS });
  checkRefusals(load.webhooks.deliveries, testbed.timeline, report);
}

function sellOneOfEach(load: Load): Promise<void> {
  return load.run(ONE_OF_EACH, RATE, (count) => count >= ONE_OF_EACH.length);
}

/** The old release alone sells before, during and after the new `migrate`. */
async function migrateUnderLoad(testbed: Testbed, load: Load, report: Report): Promise<void> {
  await sellOneOfEach(load);
  await until('the first sales were stored', () => hasCaughtUp(testbed, load));
  const migrated = testbed.paidonce('migrate');
  await load.during(migrated, ONE_OF_EACH, RATE);
  if ((await migrated) !== 0) throw new Error('The new `paidonce migrate` failed.');
  await sellOneOfEach(load);
  await auditOutcomes(testbed, load, report, { patienceSeconds: PATIENCE_SECONDS });
  const failures = testbed.instance('both-1').logLines(/"level":"(warn|error)"/);
  report.rule('warnings of the old release on the new schema', failures);
  report.rule('requests of the app that the old release refused', load.app.client.refusals);
}

async function checkTakeOver(testbed: Testbed, open: OpenWork[], report: Report): Promise<void> {
  const { workflow, schedule } = testbed.workflows;
  const isNew = ({ taskQueue }: { taskQueue: string }): boolean => taskQueue.endsWith(taskQueueOf(''));
  const [workflows, schedules] = await Promise.all([
    neverTrueOf(open, async ({ workflowId }) => isNew(await workflow.getHandle(workflowId).describe())),
    neverTrueOf(await scheduleIds(testbed), async (id) => isNew((await schedule.getHandle(id).describe()).action)),
  ]);
  report.rule('open workflows not taken over', workflows.map(nameOf));
  report.rule('Schedules left on the old task queue', schedules);
}

async function checkFinished(testbed: Testbed, open: OpenWork[], report: Report): Promise<void> {
  const unfinished = await neverTrueOf(open, async ({ workflowId }) => {
    return (await testbed.workflows.workflow.getHandle(workflowId).describe()).status.name === 'COMPLETED';
  });
  report.rule('open workflows not finished', unfinished.map(nameOf));
  const backfills = await testbed.query(`select from paidonce.runs where plan ->> 'kind' = 'backfill'`);
  const counts = { backfills: backfills.length, reports: testbed.services.inbox.received({ kind: 'report' }).length };
  report.rule(
    'backfills or reports not done once',
    Object.entries(counts).flatMap(([name, count]) => (count === 1 ? [] : `${count} ${name}`)),
  );
}

function nameOf({ name }: OpenWork): string {
  return name;
}

async function neverTrueOf<Item>(items: Item[], condition: (item: Item) => Promise<boolean>): Promise<Item[]> {
  const cameTrue = await Promise.all(items.map((item) => comesTrue(() => condition(item), PATIENCE_SECONDS)));
  return items.filter((_item, index) => !cameTrue[index]);
}
