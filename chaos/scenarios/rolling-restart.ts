import { auditEverything } from '../check/audit.js';
import { Load } from '../load/load.js';
import { EVERYTHING_SENT } from '../load/mixes.js';
import type { Instance } from '../testbed/instance.js';
import { type Testbed, withTestbed } from '../testbed/testbed.js';
import { pause, until } from '../testbed/waiting.js';
import type { Scenario } from './scenario.js';

const ROUNDS = 2;
const RATE = 6;
const CALM_SECONDS = 2;
/** A load balancer stops sending before the signal goes out. Requests under way are still the process's to finish. */
const DEREGISTER_SECONDS = 0.1;
/** Of mail and of Stripe, and each way to PostgreSQL, so that every stop meets work that is half done. */
const LATENCY_MS = { mail: 500, stripe: 150, postgres: 30 };

export const rollingRestart: Scenario = {
  summary: 'SIGTERM and a new start for each process in turn, under the mixed load',
  limitMinutes: 10,
  run: ({ seed, keep, rate = RATE }, report) => {
    const roles = ['api', 'worker', 'both'] as const;
    return withTestbed({ seed, keep, hooks: true, roles, proxied: ['api-1'] }, async (testbed) => {
      addLatency(testbed);
      const load = new Load(testbed);
      load.webhooks.start();
      const stopsMs: number[] = [];
      const restarts = async (): Promise<void> => {
        for (const instance of Array(ROUNDS).fill(testbed.instances).flat()) stopsMs.push(await restart(instance));
      };
      await load.during(restarts(), EVERYTHING_SENT, rate);
      report.figure('ms that each process took to stop', stopsMs.join(', '));
      // Nothing is on the timeline, so any refusal and any repeated mail is a violation.
      await auditEverything(testbed, load, report);
    });
  },
};

export function addLatency({ services: { inbox, stripe, proxies } }: Testbed): void {
  inbox.setLatency(LATENCY_MS.mail);
  stripe.setLatency(LATENCY_MS.stripe);
  proxies.postgres.setLatency(LATENCY_MS.postgres);
}

/** As a deploy does. Gives the time that the process took to stop. */
export async function stopGently(instance: Instance): Promise<number> {
  instance.inRotation = false;
  await pause(DEREGISTER_SECONDS);
  const signalledAt = Date.now();
  await instance.end('SIGTERM');
  return Date.now() - signalledAt;
}

async function restart(instance: Instance): Promise<number> {
  await pause(CALM_SECONDS);
  const stopMs = await stopGently(instance);
  await instance.start();
  await until(`${instance.name} was ready`, async () => (await instance.get('/readyz')).ok);
  instance.inRotation = instance.role !== 'worker';
  return stopMs;
}
