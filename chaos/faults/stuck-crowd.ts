import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type Stripe from 'stripe';
import { PLANTED } from '../check/leaks.js';
import type { Load } from '../load/load.js';
import type { Testbed } from '../testbed/testbed.js';
import { until } from '../testbed/waiting.js';

/** Of the crowd's events, and so of their workflows. */
export const CROWD_ID_PREFIX = 'evt_crowd';
const CONNECTIONS = 8;

/** Events that stay stuck through a whole run, beside which everything else must go on. */
export interface StuckCrowd {
  /** Checkouts that Stripe does not know, which can never succeed. */
  hopeless: string[];
  /** Paid Checkouts for which the shop's `resolveAccount` answers "not yet". */
  ownerless: string[];
  /** Whose those turn out to be. */
  accounts: string[];
}

/** Half are of each kind. Resolves once every one has failed. */
export async function sendStuckCrowd(testbed: Testbed, load: Load, size: number): Promise<StuckCrowd> {
  const { stripe } = testbed.services;
  const completed = (session: object, name: string): Stripe.Event =>
    stripe.emit('checkout.session.completed', session, { overrides: { id: `${CROWD_ID_PREFIX}${name}` } }).event;
  const accounts = Array.from({ length: size / 2 }, (_none, index) => `stranger-${index}`);
  const pairs = accounts.map((account, index) => {
    const email = `${PLANTED.buyer}-${account}@example.com`;
    const { session, events } = stripe.buy({ account, email, price: 'price_pro' });
    // Its own events would only wait behind the crowd's, even where the hourly check for missed ones fetched them.
    stripe.drop(events);
    for (const event of events) stripe.remove(event);
    const unknown = { ...session, id: `cs_test_unknown${index}`, payment_intent: null };
    return { ownerless: completed(session, `ownerless${index}`), hopeless: completed(unknown, `hopeless${index}`) };
  });
  const events = pairs.flatMap(({ ownerless, hopeless }) => [ownerless, hopeless]);
  stripe.drop(events);
  await load.webhooks.deliverAll(events, CONNECTIONS);
  const ids = events.map(({ id }) => id);
  await until('the crowd was stuck', async () => (await notVisiblyStuck(testbed, ids)).length === 0);
  return {
    accounts,
    ownerless: pairs.map(({ ownerless }) => ownerless.id),
    hopeless: pairs.map(({ hopeless }) => hopeless.id),
  };
}

/** Those of these events that the ledger does not show as pending, with a cause. */
export async function notVisiblyStuck(testbed: Testbed, eventIds: string[]): Promise<string[]> {
  const rows = await testbed.query<{ id: string }>(
    `select unnest($1::text[]) as id except
     select event_id from paidonce.stripe_events where event_id = any ($1) and status = 'pending' and last_error is not null`,
    [eventIds],
  );
  return rows.map(({ id }) => id);
}

/** The shop learns who the strangers are, and its operator has their events tried again. */
export async function nameOwners(testbed: Testbed, { ownerless }: StuckCrowd): Promise<void> {
  await writeFile(join(testbed.folder, 'strangers-are-known'), '');
  await testbed.paidonce('events', 'retry', ...ownerless);
}
