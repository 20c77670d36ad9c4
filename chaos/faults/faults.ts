import { randomUUID } from 'node:crypto';
import type { InboxFault } from '../../src/testing/services/index.js';
import type { FaultOptions } from '../../src/testing/simulator/index.js';
import type { Testbed } from '../testbed/testbed.js';
import { pause } from '../testbed/waiting.js';
import { CROWD_ID_PREFIX } from './stuck-crowd.js';
import type { Harm } from './timeline.js';

export interface Fault {
  name: string;
  /** Two faults with one target take turns. */
  target: string;
  /** Breaks something for this long, and resolves once it is mended. */
  strike(testbed: Testbed, seconds: number): Promise<void>;
}

/** How long a fault that is aimed at a mail waits for one. */
const AIM_SECONDS = 3;
/** Past the 10 s of a workflow task and of a heartbeat, past the 20 s of a send, and past the 45 s of a mail's lease. */
export const FREEZE_SECONDS = { timeouts: 12, deadline: 23, lease: 48 };
/** An abandoned connection is found out only by a query's timeout of 10 s. */
const ABANDONED_SECONDS = 12;
const RESETS_A_SECOND = 4;
/** Temporal lists open workflows first, so the stuck crowd would get every reset. */
const NOT_OF_CROWD = `WorkflowId NOT STARTS_WITH "${CROWD_ID_PREFIX}"`;

function fault(name: string, target: string, harm: (testbed: Testbed) => Harm, act: Fault['strike']): Fault {
  return {
    name,
    target,
    strike: (testbed, seconds) => testbed.timeline.during(name, harm(testbed), () => act(testbed, seconds)),
  };
}

const noHarm = (): Harm => ({});

export function kill(name: string): Fault {
  return fault(
    `kill -9 ${name}`,
    name,
    () => ({ dead: [name] }),
    async (testbed, seconds) => {
      await testbed.instance(name).end('SIGKILL');
      await pause(seconds / 2);
      await testbed.instance(name).start();
    },
  );
}

export function freeze(name: string, seconds: number): Fault {
  return fault(
    `freeze ${name} for ${seconds} s`,
    name,
    () => ({ frozen: [name] }),
    async (testbed) => {
      testbed.instance(name).freeze();
      await pause(seconds);
      testbed.instance(name).resume();
    },
  );
}

/** Strikes at the worst moment: the inbox has accepted a mail from this process, and has not yet said so. */
export function atAcceptedMail(sender: string, { name, target, strike }: Fault): Fault {
  const aimed: Fault['strike'] = (testbed, seconds) =>
    new Promise((resolve) => {
      const now = (): void => {
        stopListening();
        clearTimeout(timer);
        resolve(strike(testbed, seconds));
      };
      const stopListening = testbed.services.inbox.onMail(({ from }) => from.startsWith(sender) && now());
      const timer = setTimeout(now, AIM_SECONDS * 1000);
    });
  return { name, target, strike: aimed };
}

function crash(name: string, service: 'postgres' | 'temporal', whileDown?: (testbed: Testbed) => Promise<void>): Fault {
  const harm = (testbed: Testbed): Harm =>
    service === 'postgres' ? { withoutDatabase: testbed.instances.map((each) => each.name) } : {};
  return fault(name, service, harm, async (testbed, seconds) => {
    await testbed.services[service].kill();
    await Promise.all([whileDown?.(testbed), pause(seconds)]);
    await testbed.services[service].restart();
  });
}

export const killPostgres = crash('kill -9 PostgreSQL', 'postgres');
export const killTemporal = crash('kill -9 Temporal', 'temporal');
export const wipeTemporal = crash('Temporal comes back empty', 'temporal', (testbed) => testbed.wipeTemporal());

type Link = keyof Testbed['services']['proxies'];

function harmOfLink(link: Link): (testbed: Testbed) => Harm {
  return (testbed) => (link === 'postgres' ? { withoutDatabase: testbed.options.proxied } : {});
}

/** Packets are held, and arrive late. */
export function silence(link: Link): Fault {
  return fault(`the link to ${link} stalls`, `link to ${link}`, harmOfLink(link), async (testbed, seconds) => {
    testbed.services.proxies[link].silence();
    await pause(seconds);
    await testbed.services.proxies[link].mend();
  });
}

/** The open connections never carry another byte, and neither end is told. New ones work. */
export function abandon(link: Link): Fault {
  return fault(`connections to ${link} die silently`, `link to ${link}`, harmOfLink(link), async (testbed) => {
    testbed.services.proxies[link].abandon();
    await pause(ABANDONED_SECONDS);
  });
}

export function stripeFails(name: string, ...faults: FaultOptions[]): Fault {
  return fault(`Stripe: ${name}`, name, noHarm, async (testbed, seconds) => {
    const active = faults.map((options) => testbed.services.stripe.fail(options));
    await pause(seconds);
    for (const each of active) each.clear();
  });
}

/** With the replies to writes lost, so that there are retries to meet the forgotten keys. */
export const forgetKeys = fault('Stripe: forgotten idempotency keys', 'keys', noHarm, async (testbed, seconds) => {
  const { stripe } = testbed.services;
  const lost = stripe.fail({ kind: 'lost_reply', method: 'POST', probability: 0.7 });
  const timer = setInterval(() => stripe.forgetIdempotencyKeys(), 100);
  await pause(seconds);
  clearInterval(timer);
  lost.clear();
});

export function smtpFails(kind: InboxFault, times?: number): Fault {
  return fault(`SMTP: ${kind}`, 'smtp', noHarm, async (testbed, seconds) => {
    await testbed.services.inbox.fail(kind, { times });
    await pause(seconds);
    await testbed.services.inbox.mend();
  });
}

export const resetWorkflows = fault('an operator resets workflows', 'operator', noHarm, async (testbed, seconds) => {
  const random = testbed.random(`resets ${testbed.timeline.episodes.length}`);
  const resets: Promise<unknown>[] = [];
  for (let count = 0; count < seconds * RESETS_A_SECOND; count++) {
    const reset = (query: string): Promise<void> => resetOne(testbed, query, random.fraction(), random.fraction());
    // In a backlog the newest workflows have no point to go back to yet. And Temporal may be down.
    const either = reset(NOT_OF_CROWD).catch(() => reset(`${NOT_OF_CROWD} AND ExecutionStatus = "Completed"`));
    resets.push(either.catch(() => {}));
    await pause(1 / RESETS_A_SECOND);
  }
  await Promise.all(resets);
});

/** Picks one of the newest workflows, open or closed, and sends it back to any of its tasks. */
function resetOne(testbed: Testbed, query: string, whichWorkflow: number, whichTask: number): Promise<void> {
  const { workflows } = testbed;
  return workflows.withDeadline(Date.now() + 3_000, async () => {
    const { workflowService } = workflows;
    const namespace = workflows.options.namespace;
    const { executions } = await workflowService.listWorkflowExecutions({ namespace, query, pageSize: 40 });
    const workflowId = executions[Math.floor(whichWorkflow * executions.length)]?.execution?.workflowId ?? '';
    const { events } = await workflows.workflow.getHandle(workflowId).fetchHistory();
    const tasks = events?.filter((event) => event.workflowTaskCompletedEventAttributes) ?? [];
    await workflowService.resetWorkflowExecution({
      ...{ namespace, workflowExecution: { workflowId }, reason: 'chaos', requestId: randomUUID() },
      workflowTaskFinishEventId: tasks[Math.floor(whichTask * tasks.length)]?.eventId,
    });
    testbed.timeline.resets++;
  });
}

export const STRIPE_FAULTS = [
  stripeFails('429', { kind: 'rate_limit', probability: 0.5 }),
  stripeFails('500 before the work', { kind: 'error_before', probability: 0.7 }),
  stripeFails('500 after the work', { kind: 'error_after', method: 'POST' }, { kind: 'error_after', probability: 0.3 }),
  stripeFails('lost replies', { kind: 'lost_reply', probability: 0.7 }),
  // Past a first try's 4 s, so that a late reply races the try that replaced it.
  stripeFails('slow replies', { kind: 'slow', delayMs: 8_000, probability: 0.3 }),
  stripeFails('outage', { kind: 'outage' }),
  forgetKeys,
];

export const SMTP_FAULTS = [
  smtpFails('try-later'),
  smtpFails('hang'),
  smtpFails('down'),
  smtpFails('cut-after-accept', 5),
  smtpFails('hang-after-accept', 5),
];

const LINKS: Link[] = ['postgres', 'temporal', 'stripe'];

/** Every fault but the longest freeze, for two APIs and two workers. */
export const FAULTS: Fault[] = [
  kill('api-1'),
  kill('api-2'),
  atAcceptedMail('worker-1', kill('worker-1')),
  kill('worker-2'),
  freeze('worker-1', FREEZE_SECONDS.timeouts),
  atAcceptedMail('worker-2', freeze('worker-2', FREEZE_SECONDS.deadline)),
  killPostgres,
  killTemporal,
  wipeTemporal,
  ...LINKS.map(silence),
  ...LINKS.map(abandon),
  ...STRIPE_FAULTS,
  ...SMTP_FAULTS,
  resetWorkflows,
];

export const LONGEST_FREEZE = atAcceptedMail('worker-2', freeze('worker-2', FREEZE_SECONDS.lease));
