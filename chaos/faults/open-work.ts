import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { checkout } from '../load/flows/purchases.js';
import type { Load } from '../load/load.js';
import { HOUR_MS } from '../load/visit.js';
import type { Testbed } from '../testbed/testbed.js';
import { until } from '../testbed/waiting.js';

/** A workflow that a worker has begun, and that stays open until it is let go. */
export interface OpenWork {
  name: string;
  workflowId: string;
  /** A new release leaves it to the old one, for as long as that runs. */
  staysWithItsRelease?: boolean;
  letGo(): unknown;
}

/** Stops one workflow at each of the points where an upgrade can meet it. */
export async function leaveWorkOpen(testbed: Testbed, load: Load): Promise<OpenWork[]> {
  const open: OpenWork[] = [];
  for (const leave of [inBackfill, inReport, afterConfirm, waitingForMail, inHook])
    open.push(await leave(testbed, load));
  return open;
}

export async function scheduleIds(testbed: Testbed): Promise<string[]> {
  const [deployment] = await testbed.query<{ id: string }>('select id from paidonce.deployment');
  return ['catch-up', 'reconcile', 'report'].map((name) => `paidonce-${name}-${deployment?.id}`);
}

/** It has a sale to bring in, none of whose events is ever sent. */
async function inBackfill(testbed: Testbed, load: Load): Promise<OpenWork> {
  load.webhooks.withhold(checkout(load.nextVisit(), { created: new Date(Date.now() - HOUR_MS) }).events);
  const list = testbed.services.stripe.hold({ method: 'GET', path: '/v1/checkout/sessions' });
  const [scheduleId = ''] = await scheduleIds(testbed);
  const { taskQueue } = (await testbed.workflows.schedule.getHandle(scheduleId).describe()).action;
  // As `paidonce backfill` does, which an earlier release may refuse to run on the new schema.
  const { workflowId } = await testbed.workflows.workflow.start('compareWithStripe', {
    workflowId: 'backfill',
    taskQueue,
    args: [{ kind: 'backfill' }],
  });
  await list.arrived;
  return { name: 'a backfill', workflowId, letGo: list.release };
}

async function inReport(testbed: Testbed): Promise<OpenWork> {
  const list = testbed.services.stripe.hold({ method: 'GET', path: '/v1/balance_transactions' });
  const schedule = testbed.workflows.schedule.getHandle((await scheduleIds(testbed)).at(-1) ?? '');
  await schedule.trigger();
  await list.arrived;
  const workflowId = await onceKnown('the report had begun', async () => {
    return (await schedule.describe()).info.recentActions[0]?.action.workflow.workflowId;
  });
  return { name: 'a report', workflowId, staysWithItsRelease: true, letGo: list.release };
}

/** Stripe has taken the money, and says nothing more about that intent. */
async function afterConfirm(testbed: Testbed, load: Load): Promise<OpenWork> {
  const { stripe, app, buyer, number } = load.nextVisit();
  const { customer, paymentMethod } = stripe.createCustomer({ email: buyer.email });
  const order = await app.orders.register({ id: `order-${number}`, ...buyer, amount: 1000 });
  const confirm = stripe.hold({ path: '/v1/payment_intents/*/confirm', when: 'after' });
  await app.orders.charge(order, { customer: customer.id, paymentMethod: paymentMethod.id, good: true });
  const silence = stripe.fail({ kind: 'outage', path: (await confirm.arrived).path.replace('/confirm', '*') });
  const unrecorded = 'select event_id as id from paidonce.payment_attempts where order_id = $1 and outcome is null';
  const workflowId = await idOnceThere(testbed, unrecorded, order.id);
  const letGo = (): void => {
    silence.clear();
    confirm.release();
  };
  return { name: 'a charge between its confirm and its record', workflowId, letGo };
}

async function waitingForMail(testbed: Testbed, load: Load): Promise<OpenWork> {
  const { inbox } = testbed.services;
  await inbox.fail('try-later');
  // Whichever of the purchase's events comes first owes the mail.
  const onlyMailIsOwed = `select event_id as id from paidonce.effects f join paidonce.stripe_events e using (event_id)
    where f.source_id = $1 and f.status = 'owed' and e.last_error is not null
    group by event_id having array_agg(f.kind) = '{mail}'`;
  const workflowId = await idOnceThere(testbed, onlyMailIsOwed, checkout(load.nextVisit()).session.id);
  return { name: 'a purchase waiting for mail', workflowId, letGo: () => inbox.mend() };
}

async function inHook(testbed: Testbed, load: Load): Promise<OpenWork> {
  const breaker = join(testbed.folder, 'hook-is-broken');
  await writeFile(breaker, '');
  const hookHasBegun = `select event_id as id from paidonce.effects
    where source_id = $1 and kind = 'hook' and status = 'owed' and claimed_until is not null`;
  const workflowId = await idOnceThere(testbed, hookHasBegun, checkout(load.nextVisit()).session.id);
  return { name: 'a purchase in a hook', workflowId, letGo: () => rm(breaker) };
}

function idOnceThere(testbed: Testbed, query: string, value: string): Promise<string> {
  return onceKnown(`this gave a row for ${value}: ${query}`, async () => {
    return (await testbed.query<{ id: string }>(query, [value]))[0]?.id;
  });
}

async function onceKnown(what: string, find: () => Promise<string | undefined>): Promise<string> {
  let found = '';
  await until(what, async () => {
    found = (await find()) ?? '';
    return found;
  });
  return found;
}
