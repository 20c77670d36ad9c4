import { setTimeout as sleep } from 'node:timers/promises';
import type { CreditConfig } from '../../billing/credits/credit-terms.js';
import type { Jobs } from '../../ledger/jobs.js';
import type { RoutingPolicy } from '../../ledger/routing.js';
import type { Config } from '../../platform/config/config.js';
import type { NamedHook } from '../../platform/config/hooks.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Database } from '../../platform/database/database.js';
import type { Deployment } from '../../platform/deployment.js';
import type { IsoTime } from '../../platform/public-types.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { type Scope, scopeOf } from '../../platform/stripe/scope.js';
import type { Logger } from '../../platform/telemetry/log.js';
import { currentTry, untilAborted } from '../../platform/temporal/current-try.js';
import { DAY_MS } from '../../platform/values/time.js';
import type { Place, Run, Stage } from './run.js';

/** With no start to measure against, there is always thought to be a year left. */
const UNKNOWN_PAST_MS = 365 * DAY_MS;

/** What a run needs from the process that does it. */
export interface RunParts {
  db: Database;
  stripe: StripeClients;
  deployment: Deployment;
  jobs: Jobs;
  routing: RoutingPolicy;
  timing: Timing;
  log: Logger;
  config: Pick<Config, 'reconcile' | 'connectedAccounts' | 'keepPayloadDays' | 'resolveAccount'> & CreditConfig;
  hooks: Map<string, NamedHook>;
  stopping: AbortSignal;
}

/** One page of one stage. Each is safe to do twice, or twice at once. */
export interface Step extends RunParts {
  run: Run;
  stage: Stage;
}

/** What a step changes. A null cursor ends its stage. */
export type StepResult = Partial<Place> & Pick<Place, 'cursor'>;

export function stripeOf({ stripe, stage }: Step): Scope {
  return scopeOf(stripe.at('background'), stage.stripeAccount);
}

/** Lists go from the newest to the oldest, and Stripe gives no totals, so time is the measure of progress. */
export function progressTo(
  next: { id: string; at: IsoTime } | null,
  since: IsoTime | undefined,
  until: IsoTime,
): StepResult {
  if (!next) return { cursor: null };
  const covered = Math.max(0, Date.parse(until) - Date.parse(next.at));
  const left = since ? Date.parse(next.at) - Date.parse(since) : -1;
  return { cursor: next.id, share: covered / (covered + (left > 0 ? left : UNKNOWN_PAST_MS)) };
}

/** A pause that ends early, by throwing, when the worker stops or the try is given up. */
export async function pause(ms: number, stopping: AbortSignal): Promise<void> {
  await untilAborted(sleep(ms, undefined, { signal: stopping }), currentTry()?.signal);
}
