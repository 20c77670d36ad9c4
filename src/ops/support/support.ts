import type { AccessParts } from '../../billing/access/changes.js';
import type { CreditParts } from '../../billing/credits/refresh.js';
import type { MaybePromise } from '../../platform/config/config.js';
import { lazyCalls } from '../../platform/lazy.js';
import type { Check } from '../doctor/check.js';
import type { checkSetUp } from '../doctor/set-up.js';
import type { AccessCalls } from './access-calls.js';
import type { ViewParts } from './account-view.js';
import type { CreditCalls } from './credit-calls.js';
import type { EventCallParts, EventCalls } from './event-calls.js';
import type { LedgerCalls } from './ledger-calls.js';
import type { ReportCallParts, ReportCalls } from './report-calls.js';
import type { RunCallParts, RunCalls } from './run-calls.js';
import type { StripeCallParts, StripeCalls } from './stripe-calls.js';
import type { ViewCalls } from './view-calls.js';

/** Everything that the operators' commands and the console do. It checks no rights: that is for its caller. */
export interface Support
  extends ViewCalls,
    LedgerCalls,
    CreditCalls,
    AccessCalls,
    EventCalls,
    StripeCalls,
    ReportCalls,
    RunCalls {
  /** Checks each service that is configured. It sends no mail and writes nothing to Stripe. */
  doctor(): Promise<Check[]>;
}

type SupportParts = ViewParts &
  CreditParts &
  AccessParts &
  EventCallParts &
  StripeCallParts &
  ReportCallParts &
  RunCallParts &
  Parameters<typeof checkSetUp>[0];

/** Each group of calls loads its code on first use, so that a command or a cold start pays only for its own. */
export function createSupport(parts: () => MaybePromise<SupportParts>): Support {
  return {
    ...lazyCalls(['search', 'account', 'inbox'], async () =>
      (await import('./view-calls.js')).viewCalls(await parts()),
    ),
    ...lazyCalls(['credits', 'giveCredits', 'takeCredits'], async () =>
      (await import('./credit-calls.js')).creditCalls(await parts()),
    ),
    ...lazyCalls(['history', 'events', 'findings', 'resolve', 'erase'], async () =>
      (await import('./ledger-calls.js')).ledgerCalls(await parts()),
    ),
    ...lazyCalls(['grant', 'ungrant', 'revoke', 'restore', 'moveAccount'], async () =>
      (await import('./access-calls.js')).accessCalls(await parts()),
    ),
    ...lazyCalls(['retry', 'resendReceipt'], async () => (await import('./event-calls.js')).eventCalls(await parts())),
    ...lazyCalls(['refund', 'cancel'], async () => (await import('./stripe-calls.js')).stripeCalls(await parts())),
    ...lazyCalls(['overview', 'report'], async () => (await import('./report-calls.js')).reportCalls(await parts())),
    ...lazyCalls(['reconcile', 'backfill'], async () => (await import('./run-calls.js')).runCalls(await parts())),
    doctor: async () => (await import('../doctor/set-up.js')).checkSetUp(await parts()),
  };
}
