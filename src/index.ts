import './platform/node-version.js';

export type { SupportConsole } from './api/console/support-console.js';
export type { Options } from './basics.js';
export type { BilledOrder, BilledSubscription, Billing, PlanChange } from './billing/checkout/billing.js';
export type { Checkout } from './billing/checkout/checkout.js';
export type { CheckoutInput, LinesInput } from './billing/checkout/input.js';
export type { PortalInput } from './billing/checkout/portal.js';
export type { Selling } from './billing/checkout/selling.js';
export type { Credits } from './billing/credits/credits.js';
export type { CreditEntry, CreditHistory } from './billing/credits/history.js';
export type {
  AutoTopUpInput,
  CallerSql,
  GrantInput,
  HoldInput,
  InTransaction,
  SpendInput,
} from './billing/credits/input.js';
export type { LotKind } from './billing/credits/lot.js';
export type { CreditStatement, LotSource } from './billing/credits/statement.js';
export type { TopUpStatus } from './billing/credits/top-up-rules.js';
export type { CreditAnswer } from './billing/credits/uses.js';
export type { ChargeInput, IntentInput, OrderInput, RefundInput } from './billing/orders/input.js';
export type { Orders, OrderView } from './billing/orders/orders.js';
export type { PlanPreview } from './billing/plans/change.js';
export type { CancelInput, ChangeInput } from './billing/plans/input.js';
export type { PlanOutcome } from './billing/plans/steps.js';
export type { Subscriptions } from './billing/plans/subscriptions.js';
export type { Overview } from './ops/report/overview.js';
export type { AccountView } from './ops/support/account-view.js';
export type { ManualAction } from './ops/support/manual-actions.js';
export type { Inbox, InboxItem } from './ops/support/problems.js';
export type { MonthlyReport } from './ops/support/report-calls.js';
export type { Acted, By } from './ops/support/requests.js';
export type { SearchResult } from './ops/support/search.js';
export type { Support } from './ops/support/support.js';
export type { TimelineEntry } from './ops/support/timeline-entries.js';
export { createPaidonce, type Paidonce } from './paidonce.js';
export {
  type Allowance,
  type Catalog,
  type CatalogEntry,
  type Config,
  type DevPrice,
  defineConfig,
  type MaybePromise,
  type Sale,
} from './platform/config/config.js';
export type { ConsoleOptions, Operator, Right } from './platform/config/console-options.js';
export type { Hook, HookContext, HookFacts, Hooks, HookTransaction } from './platform/config/hooks.js';
export type {
  Addressee,
  Brand,
  MailContent,
  MailFacts,
  MailKind,
  MailMessage,
  MailOptions,
  MailRewording,
  MailTemplate,
  Messages,
  PlanTerms,
  SendMail,
  SoldCredits,
} from './platform/config/mail-options.js';
export type { Environment } from './platform/config/settings.js';
export type { Timing } from './platform/config/timing.js';
export { type ErrorCode, PaidonceError } from './platform/errors.js';
export type * from './platform/public-types.js';
export type { ErrorContext, OnError } from './platform/telemetry/error-reports.js';
export type { Logger } from './platform/telemetry/log.js';
