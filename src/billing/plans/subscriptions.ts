import type { Timing } from '../../platform/config/timing.js';
import { PaidonceError } from '../../platform/errors.js';
import { digestOfValue } from '../../platform/keys.js';
import { explained } from '../../platform/stripe/errors.js';
import { type Scope, scopeOf } from '../../platform/stripe/scope.js';
import { checkText } from '../../platform/values/plain-text.js';
import type { CheckoutParts } from '../checkout/checkout.js';
import { belongsToShop } from '../sales/catalog.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import { findSubscription } from '../subscriptions/subscription-table.js';
import { awaitSync, inRounds, sendWrite, supersede } from '../writes/send.js';
import { beginWrite, writesHolding } from '../writes/write-table.js';
import { closeRivalSessions, type PlanPreview, planChange } from './change.js';
import { requireOwnSchedule, requireRunning } from './change-rules.js';
import { type CancelInput, type ChangeInput, checkCancel, checkChange } from './input.js';
import { PLAN_WRITES, type PlanWrite, readPlan } from './plan-writes.js';
import { type Goal, nextStep, type PlanOutcome } from './steps.js';

/** Changes to a running subscription. Each names the state that it wants, so repeating one changes nothing more. */
export interface Subscriptions {
  /** What `change` would do and cost. */
  preview(id: string, input: ChangeInput): Promise<PlanPreview>;
  /** An upgrade is invoiced at once and applies when it is paid. Any other change waits for the period's end. */
  change(id: string, input: ChangeInput): Promise<PlanOutcome>;
  /** Ends it at the end of its period, or now. */
  cancel(id: string, input?: CancelInput): Promise<PlanOutcome>;
  /** Withdraws a cancellation that has yet to take effect. */
  resume(id: string): Promise<PlanOutcome>;
}

type Parts = CheckoutParts & { timing: Timing };
type Choose = (scope: Scope, stored: SubscriptionRecord) => Promise<Goal>;

/** A subscription has one write at a time. */
const HOLDS = ['plan'];

export function createSubscriptions(parts: Parts): Subscriptions {
  const call = (id: string, request: object, choose: Choose): Promise<PlanOutcome> =>
    explained('The change', reach(parts, id, digestOfValue(request), choose));
  // A goal that the present state does not allow is refused with its reason.
  const fixed = (id: string, goal: Goal): Promise<PlanOutcome> =>
    call(id, goal, async (scope, stored) => {
      const plan = await readPlan(scope, stored.id);
      if (goal.kind === 'resume') requireRunning(plan);
      if (nextStep(goal, plan) === 'outdated') requireOwnSchedule(plan);
      return goal;
    });
  return {
    preview: async (id, input) => {
      const checked = checkChange(input);
      const { scope, stored } = await ownSubscription(parts, id);
      return (await explained('The change', planChange(parts, scope, stored, checked))).preview;
    },
    change: async (id, input) => {
      const checked = checkChange(input);
      // Two tabs have two previews, and still ask for one thing.
      return call(id, { ...checked, prorationDate: undefined }, async (scope, stored) => {
        const planned = await planChange(parts, scope, stored, checked);
        await closeRivalSessions(parts, stored.accountId, planned);
        return planned.goal;
      });
    },
    cancel: async (id, input) => fixed(id, { kind: 'cancel', now: checkCancel(input).now ?? false }),
    resume: async (id) => fixed(id, { kind: 'resume' }),
  };
}

async function ownSubscription(parts: Parts, id: string): Promise<{ scope: Scope; stored: SubscriptionRecord }> {
  const stored = await findSubscription(parts.db, checkText(id, 'id'));
  if (!stored || !belongsToShop(stored))
    throw new PaidonceError('not_found', 'This shop has no subscription with this id.');
  return { stored, scope: scopeOf(parts.stripe.at('urgent'), stored.stripeAccount) };
}

/** Joins the write that asks for the same, or else takes the place of any other. */
async function reach(parts: Parts, id: string, digest: string, choose: Choose): Promise<PlanOutcome> {
  const { db, deployment, timing } = parts;
  const { scope, stored } = await ownSubscription(parts, id);
  await deployment.refuseInShadowRun(`Subscription ${stored.id}`);
  const owner = { saleId: stored.id };
  return inRounds(async () => {
    let [write] = await writesHolding<PlanWrite>(db, owner, HOLDS);
    if (write?.request.digest !== digest) {
      // First, so that a call which is refused replaces nothing.
      const params = await choose(scope, stored);
      if (write) return void (await supersede(db, write, timing));
      const request = { digest, stripeAccount: stored.stripeAccount };
      write = await beginWrite(db, owner, { kind: 'plan', holds: HOLDS, request, params });
    }
    const outcome = write && (await sendWrite(parts, PLAN_WRITES, write))?.outcome;
    if (write && outcome) await awaitSync(parts, stored.id, write.id);
    return outcome;
  });
}
