// The config of the shop under test. Its hooks write to a table with no unique key, so a second run would show.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../src/platform/config/config.js';
import type { Hooks, HookTransaction } from '../../src/platform/config/hooks.js';

const BROKEN_POLL_MS = 200;

function record(sql: HookTransaction, hook: string, subject: string): Promise<unknown> {
  return sql.query('insert into hook_runs (hook, subject) values ($1, $2)', [hook, subject]);
}

const triedBefore = new Set<string>();

const hooks: Hooks = {
  orderPaid: {
    transaction: async ({ order, signal }, sql) => {
      await record(sql, 'orderPaid', order.id);
      // It hangs with its transaction open, for as long as this file exists.
      while (existsSync('hook-is-broken')) await sleep(BROKEN_POLL_MS, undefined, { signal });
    },
  },
  orderDisputed: {
    // Each process's first try fails after its write, with an error that must be scrubbed.
    transaction: async ({ order, dispute }, sql) => {
      await record(sql, 'orderDisputed', dispute.id);
      if (triedBefore.has(dispute.id)) return;
      triedBefore.add(dispute.id);
      throw new Error(
        `Cannot tell ${order.email} with ${process.env.STRIPE_SECRET_KEY} at ${process.env.DATABASE_URL}`,
      );
    },
  },
};

/** 0.1.0 refuses a catalog that has credits. */
const plansAndCredits: Config['catalog'] = {
  price_ebook: { features: ['ebook'] },
  price_pack: { credits: { tokens: 500 } },
  price_basic: { features: ['basic'], credits: { tokens: 1000 } },
  price_team: { features: ['team'], credits: { tokens: 5000 } },
};

const resolveAccount: Config['resolveAccount'] = ({ defaultAccountId }) =>
  defaultAccountId?.startsWith('stranger-') && !existsSync('strangers-are-known') ? null : defaultAccountId;

// Refunds have no hook, so some events end within one workflow task and others do not.
export default {
  catalog: {
    price_pro: { features: ['pro'] },
    price_seats: { features: { seats: 5 } },
    price_plan: { features: ['plan'] },
    price_weekly: { features: ['plan'] },
    ...(process.env.CHAOS_RELEASE === 'this' && plansAndCredits),
  },
  ...(process.env.CHAOS_STRANGERS === 'on' && { resolveAccount }),
  fulfilFrom: '2020-01-01',
  report: { to: 'books@shop.example' },
  hooks: process.env.CHAOS_HOOKS === 'on' ? hooks : {},
} satisfies Config;
