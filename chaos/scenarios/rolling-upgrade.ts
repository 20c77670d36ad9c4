import { LAST_RELEASE, lastReleaseCommand } from '../../scripts/last-release.js';
import { auditEverything } from '../check/audit.js';
import { Load } from '../load/load.js';
import { BASICS, SELLING_AND_CREDITS } from '../load/mixes.js';
import { type Testbed, withTestbed } from '../testbed/testbed.js';
import { pause, until } from '../testbed/waiting.js';
import { TWO_OF_EACH } from './all-faults.js';
import { addLatency, stopGently } from './rolling-restart.js';
import type { Scenario } from './scenario.js';

const RATE = 4;
/** Past the 10 s after which a new worker takes over an event that the old release has left. */
const CALM_SECONDS = 12;
/** Two of every flow that uses the new calls, by their weights. */
const NEW_PURCHASES = 52;

export const rollingUpgrade: Scenario = {
  summary: `two APIs and two workers of the real ${LAST_RELEASE.version} are replaced one at a time, under the mixed load`,
  limitMinutes: 12,
  run: ({ seed, keep, rate = RATE }, report) =>
    withTestbed({ seed, keep, release: lastReleaseCommand(), hooks: true, ...TWO_OF_EACH }, async (testbed) => {
      addLatency(testbed);
      const load = new Load(testbed);
      load.webhooks.start();
      const replaced = replaceProcesses(testbed);
      const newCalls = replaced.then(() => load.run(SELLING_AND_CREDITS, rate / 2, (count) => count >= NEW_PURCHASES));
      await load.during(newCalls, BASICS, rate);
      report.figure('ms that each old process took to stop', (await replaced).join(', '));
      report.rule('requests of the app that were refused', load.app.client.refusals);
      // Nothing is on the timeline, so any refusal and any repeated mail is a violation.
      await auditEverything(testbed, load, report);
    }),
};

/** In the documented order: the schema, the workers, the APIs. Gives the time that each old process took to stop. */
async function replaceProcesses(testbed: Testbed): Promise<number[]> {
  await until('the old release had sent a receipt', () => testbed.services.inbox.received().length);
  await pause(CALM_SECONDS);
  if ((await testbed.paidonce('migrate')) !== 0) throw new Error('The new `paidonce migrate` failed.');
  const stopsMs: number[] = [];
  for (const name of ['worker-1', 'worker-2', 'api-1', 'api-2']) {
    const old = testbed.instance(name);
    await pause(CALM_SECONDS);
    const successor = await testbed.add(old.role);
    await until(`${successor.name} was ready`, async () => (await successor.get('/readyz')).ok);
    stopsMs.push(await stopGently(old));
  }
  return stopsMs;
}
