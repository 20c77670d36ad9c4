import { join } from 'node:path';
import { LAST_RELEASE, lastReleaseCommand } from '../../scripts/last-release.js';

/** Something that receives Stripe's webhooks, and how to run it. */
export interface System {
  name: string;
  /** Node's arguments. */
  args: string[];
  /** Node's arguments for making its tables, where it does not do that itself. */
  migrate?: string[];
  /** Where its `grants` table and `entitlements` view are. */
  schema?: 'paidonce' | 'textbook';
  workflowType?: string;
  /** Gives a row while it has work left that Temporal does not know of. */
  unfinishedSql?: string;
  /** Gives a row for each acknowledged Session that it has stored. */
  recordedSql?: string;
}

export const COMMAND = join(__dirname, '../../dist/cli/main.js');

export function script(path: string): string[] {
  return ['--require', require.resolve('tsx/cjs'), join(__dirname, '..', path)];
}

export const PAIDONCE: System = {
  name: 'paidonce',
  args: [COMMAND, 'serve'],
  migrate: [COMMAND, 'migrate'],
  schema: 'paidonce',
  workflowType: 'stripeEvent',
  unfinishedSql: `select from paidonce.stripe_events where status = 'waiting' and not coalesce(held_until > now(), false)
    union all select from paidonce.stripe_events where status = 'pending' and started_at is null
    union all select from paidonce.stripe_events where status = 'pending' and started_at is not null limit 1`,
  recordedSql: `select from paidonce.stripe_events where event_type = 'checkout.session.completed' and event_id = any ($1)`,
};

export function lastRelease(): System {
  const command = lastReleaseCommand();
  const unfinishedSql = `select from paidonce.stripe_events where status in ('waiting', 'pending') limit 1`;
  return {
    ...PAIDONCE,
    unfinishedSql,
    name: LAST_RELEASE.version,
    args: [command, 'serve'],
    migrate: [command, 'migrate'],
  };
}

export const TEXTBOOK: System = {
  name: 'Textbook',
  args: script('textbook/main.ts'),
  schema: 'textbook',
  workflowType: 'fulfilSale',
  unfinishedSql: 'select from textbook.orders where receipt_sent_at is null limit 1',
};

export const SYNC_ENGINE: System = {
  name: 'stripe-sync-engine',
  args: script('sync-engine/main.ts'),
  recordedSql: 'select from stripe.checkout_sessions where id = any ($1)',
};

export const CEILING: System = { name: 'Ceiling', args: script('ceiling/main.ts'), workflowType: 'trivial' };

export function embedded(way: 'router' | 'handler' | 'small-pool'): System {
  return { ...PAIDONCE, name: `paidonce.${way}`, args: [...script('library/main.ts'), way] };
}
