import type { HookTransaction, NamedHook } from '../../platform/config/hooks.js';
import type { Database } from '../../platform/database/database.js';
import { CONNECTIONS_PER_HOOK, type HookConnections } from '../../platform/database/hook-connections.js';
import type { Deployment } from '../../platform/deployment.js';
import { WrappedError } from '../../platform/errors.js';
import { digest, effectKey, outsideKey } from '../../platform/keys.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import type { Describe } from '../../platform/telemetry/log.js';
import { untilAborted } from '../../platform/temporal/current-try.js';
import { beforeFulfilFrom, type EffectKind, type Performer } from './effect.js';
import { type LeasedEffect, settleEffect } from './effect-table.js';
import { catchingLeaks } from './hook-leaks.js';

const HOOK_CONCURRENCY = 50;
/** How long a lease outlasts its hook's timeout. */
const LEASE_MARGIN_MS = 5_000;

export interface HookParts {
  hookConnections: HookConnections;
  deployment: Deployment;
  describe: Describe;
  hooks: Map<string, NamedHook>;
  stripe: StripeClients;
  /** The library, which each hook is handed. */
  paidonce: object;
}

/** The config's hooks, each as an activity of its own name. */
export function hookCalls(parts: HookParts): EffectKind {
  const activityOf = (name: string): string => `hook:${name}`;
  return {
    route: (name) => ({ activity: activityOf(name), label: name }),
    reasonToSkip: (effect, fulfilFrom) =>
      parts.hooks.has(effect.name) ? beforeFulfilFrom(effect, fulfilFrom) : 'no such hook',
    performers: Object.fromEntries(
      [...parts.hooks].map(([name, hook]) => [activityOf(name), performerOf(parts, name, hook)]),
    ),
  };
}

function performerOf(
  { hookConnections: { db, places }, deployment, describe, stripe, paidonce }: HookParts,
  name: string,
  hook: NamedHook,
): Performer {
  return {
    ...(hook.transactional ? { concurrency: CONNECTIONS_PER_HOOK, places } : { concurrency: HOOK_CONCURRENCY }),
    deadlineMs: hook.timeoutMs,
    leaseMs: hook.timeoutMs + LEASE_MARGIN_MS,
    perform: async (effect, { deadline, givenUp }) => {
      // A hook that ignores its signal keeps its lease until its deadline, so that no later try runs beside it.
      const signal = givenUp ? AbortSignal.any([deadline, givenUp]) : deadline;
      // After a restore, a revision may be given out again within its second. The key must still name one state.
      const key = effect.series ? effectKey(effect.key, digest(JSON.stringify(effect.facts))) : effect.key;
      const idempotencyKey = outsideKey(await deployment.id(), key);
      const input = { ...effect.facts, signal, idempotencyKey, paidonce, stripe: stripe.at('normal') };
      const call = async (sql: [HookTransaction?]): Promise<unknown> => {
        signal.throwIfAborted();
        return catchingLeaks({ name, eventId: effect.eventId }, () => hook.run(input, ...sql));
      };
      const run = (...sql: [HookTransaction?]): Promise<unknown> =>
        untilAborted(call(sql), deadline).catch((error) => {
          const cause = deadline.aborted ? `it took over ${hook.timeoutMs / 1000} s` : describe(error);
          const message = `The ${name} hook failed: ${cause}. It is retried until it succeeds.`;
          throw new WrappedError(message, deadline.aborted ? undefined : error);
        });
      await (hook.transactional ? inTransaction(db, effect, hook, run) : run());
      return { status: 'done' };
    },
  };
}

// The "done" record commits with the hook's writes or not at all, and only one transaction can make it.
function inTransaction(
  db: Database,
  { key }: LeasedEffect,
  hook: NamedHook,
  run: (sql: HookTransaction) => Promise<unknown>,
): Promise<void> {
  return db.transaction(
    async (sql) => {
      if (!(await settleEffect(sql, key, 'done'))) return;
      let open = true;
      try {
        await run({
          query: (text, values) =>
            open ? sql.client.query(text, values) : Promise.reject(new Error('The hook has ended. Await each query.')),
        });
      } finally {
        open = false;
      }
    },
    { idleMs: hook.timeoutMs },
  );
}
