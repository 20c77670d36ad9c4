import { randomUUID } from 'node:crypto';
import { Context } from '@temporalio/activity';
import type { TestWorkflowEnvironment } from '@temporalio/testing';
import { Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from './support/purchases.js';
import { temporalEnvironment } from './support/services.js';
import { activitiesIn, workflowBundle } from './support/temporal.js';

// The workflow alone, with stand-ins for its activities.

const RECEIPT = { key: 'receipt:cs_1', activity: 'email', label: 'receipt' };
const HOOK = { key: 'orderPaid:cs_1', activity: 'hook:orderPaid', label: 'orderPaid' };
const RECORDED = [{ kind: 'order', id: 'cs_1', customerId: null }];

const taskQueue = randomUUID();
const scripts = new Map();
let environment: TestWorkflowEnvironment;
let stopWorker: () => Promise<unknown>;

beforeAll(async () => {
  environment = await temporalEnvironment();
  const standIn = (name, answer) => async (input) => {
    const { tries, before, owed } = scripts.get(input.eventId);
    const { info, cancelled } = Context.current();
    const thisTry = info.isLocal ? `first ${name}` : name;
    tries.push({ name: thisTry, input });
    await before[thisTry]?.({ cancelled, attempt: info.attempt });
    return answer(input, owed);
  };
  const activities = {
    charge: standIn('charge', ({ eventId }) => ({ eventId, recorded: RECORDED })),
    entitlement: standIn('entitlement', ({ eventId }, owed) => ({ eventId, owed, summary: 'paid', accountTag: null })),
    email: standIn('email', ({ owed }) => (owed.length > 0 ? 'receipt sent' : '')),
    'hook:orderPaid': standIn('hook:orderPaid', () => 'orderPaid done'),
  };
  const worker = await Worker.create({
    connection: environment.nativeConnection,
    taskQueue,
    workflowBundle,
    activities,
  });
  const running = worker.run();
  stopWorker = () => Promise.all([running, worker.shutdown()]);
});
afterAll(async () => {
  await stopWorker();
  await environment.teardown();
});

/** Starts the workflow. `before` holds what a try does before it answers, by the try's name. */
async function start(before = {}, owed = [RECEIPT]) {
  const eventId = `evt_${randomUUID()}`;
  const tries = [];
  scripts.set(eventId, { tries, before, owed });
  const handle = await environment.client.workflow.start('stripeEvent', {
    taskQueue,
    workflowId: eventId,
    args: [{ eventId }],
  });
  const names = () => tries.map((each) => each.name);
  return { eventId, handle, tries, names, activities: async () => activitiesIn(await handle.fetchHistory()) };
}

const fail = () => Promise.reject(new Error('failed'));
const hang = ({ cancelled }) => cancelled;

test('a healthy history is charge, entitlement and email in one workflow task, each given what the last one gave', async () => {
  const { eventId, handle, tries, activities } = await start();
  expect(await handle.result()).toBe('paid, receipt sent');
  expect(tries.map((each) => each.input)).toEqual([
    { eventId },
    { eventId, recorded: RECORDED },
    { eventId, owed: [RECEIPT], summary: 'paid', accountTag: null },
  ]);
  expect(await activities()).toEqual(['first charge', 'first entitlement', 'first email']);
  const { events } = await handle.fetchHistory();
  expect(events.map((event) => event.attributes.replace('EventAttributes', ''))).toEqual([
    'workflowExecutionStarted',
    'workflowTaskScheduled',
    'workflowTaskStarted',
    'workflowTaskCompleted',
    'markerRecorded',
    'markerRecorded',
    'markerRecorded',
    'workflowExecutionCompleted',
  ]);
});

test('an event that owes no mail has the same three steps', async () => {
  const { handle, activities } = await start({}, []);
  expect(await handle.result()).toBe('paid');
  expect(await activities()).toEqual(['first charge', 'first entitlement', 'first email']);
});

describe.concurrent.for([
  ['fails', fail],
  ['hangs', hang],
])('a first try that %s', ([, mishap]) => {
  test.for([
    ['charge', ['first charge failed', 'charge', 'first entitlement', 'first email']],
    ['entitlement', ['first charge', 'first entitlement failed', 'entitlement', 'first email']],
    ['email', ['first charge', 'first entitlement', 'first email failed', 'email']],
  ])('goes on as a regular activity, and only for that step: %s', async ([step, expected]) => {
    const { handle, activities } = await start({ [`first ${step}`]: mishap });
    expect(await handle.result()).toBe('paid, receipt sent');
    expect(await activities()).toEqual(expected);
  });
});

describe.concurrent('a regular activity', () => {
  test('is tried until it completes, and the next step waits for that', async () => {
    const { handle, names } = await start({ 'first charge': fail, charge: ({ attempt }) => attempt === 1 && fail() });
    await handle.result();
    expect(names()).toEqual(['first charge', 'charge', 'charge', 'first entitlement', 'first email']);
  });

  test('runs each hook, which a stuck mail does not hold up', async () => {
    const { promise: mended, resolve: mend } = Promise.withResolvers<void>();
    const { handle, names } = await start({ 'first email': fail, email: () => mended }, [HOOK, RECEIPT]);
    await eventually(() => expect(names()).toEqual(expect.arrayContaining(['hook:orderPaid', 'email'])));
    mend();
    expect(await handle.result()).toBe('paid, orderPaid done, receipt sent');
    expect(names()).not.toContain('first hook:orderPaid');
  });
});

describe.concurrent('a cancelled workflow takes no further step', () => {
  test.for([
    ['in a first try', { 'first charge': hang }, ['first charge']],
    ['in a regular one', { 'first charge': fail, charge: fail }, ['first charge', 'charge']],
  ])('%s', async ([, before, reached]) => {
    const { handle, names } = await start(before);
    await eventually(() => expect(names()).toContain(reached.at(-1)));
    await handle.cancel();
    await expect(handle.result()).rejects.toMatchObject({ cause: { name: 'CancelledFailure' } });
    expect(names().filter((name) => !name.endsWith('charge'))).toEqual([]);
  });
});
