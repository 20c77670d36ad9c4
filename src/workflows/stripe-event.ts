import { scheduleActivity, scheduleLocalActivity, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Charged, Entitled, EventRef } from '../billing/fulfilment/step-results.js';
import { activitiesFor, outcomeOf } from '../ledger/effects/outcome.js';

/**
 * How long each step's first try may take, in milliseconds. These are local activities, which Temporal bills as one
 * action if they end within 8 s. Hooks have no first try: like calls that move money, they ask Temporal before they act.
 */
const FIRST_TRY_MS: Record<string, number> = { charge: 4_000, entitlement: 2_000, email: 1_500 };

// Retried until it completes. A failed try sets its own delay; this policy is for tries that died or fell silent.
const UNTIL_DONE = { startToCloseTimeout: '2h', heartbeatTimeout: '10s', retry: { maximumInterval: '15s' } } as const;

/** One Stripe event, from its record in the ledger to its receipt. The workflow's id is the event's. */
export async function stripeEvent({ eventId }: EventRef): Promise<string> {
  const charged = await step<Charged>('charge', { eventId }, summaryOfCharge(eventId));
  const entitled = await step<Entitled>('entitlement', charged);
  correctAccount(entitled.accountTag);
  // Email and each hook go side by side, so that none holds up another. The last to end closes the ledger's row.
  const done = await Promise.all(
    activitiesFor(entitled.owed).map(({ name, summary }) => step<string>(name, entitled, summary)),
  );
  return outcomeOf(entitled.summary, done);
}

/** Whoever finds the step stuck must not fear that a buyer who has paid is being charged again. */
function summaryOfCharge(eventId: string): string {
  if (/^(charge|capture|cancel)-/.test(eventId)) return 'makes the charge, capture or cancel that the app asked for';
  if (eventId.startsWith('write-')) return 'finishes a request to Stripe that its caller left unfinished';
  if (eventId.startsWith('review-')) return 'expires a Checkout that a merged account would pay twice through';
  return 'only verifies with Stripe, unless Checkout saved a card to be charged';
}

/** A short first try, and then a regular activity. In a cancelled workflow, Temporal refuses to schedule that. */
function step<Result>(name: string, input: object, summary?: string): Promise<Result> {
  const untilDone = (): Promise<Result> => scheduleActivity(name, [input], { ...UNTIL_DONE, summary });
  const startToCloseTimeout = FIRST_TRY_MS[name];
  if (!startToCloseTimeout) return untilDone();
  const once = { startToCloseTimeout, retry: { maximumAttempts: 1 }, summary };
  return scheduleLocalActivity<Result>(name, [input], once).catch(untilDone);
}

// The account was guessed at the start, nearly always correctly. An upsert is billed, so only a wrong guess gets one.
function correctAccount(accountTag: string | null | undefined): void {
  const attributes = workflowInfo().typedSearchAttributes;
  const key = { name: 'AccountId', type: 'KEYWORD' } as const;
  const searchable = attributes.get({ name: 'StripeEventType', type: 'KEYWORD' }) !== undefined;
  if (searchable && accountTag && attributes.get(key) !== accountTag)
    upsertSearchAttributes([{ key, value: accountTag }]);
}
