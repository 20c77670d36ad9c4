import type { LineItem } from '../public-types.js';
import type { OnError } from '../telemetry/error-reports.js';
import type { ConsoleOptions } from './console-options.js';
import type { Hooks } from './hooks.js';
import type { Brand, MailOptions, SendMail } from './mail-options.js';

/** What one unit of a product gives. */
export interface CatalogEntry {
  /**
   * A list, possibly empty, or amounts such as `{ seats: 5 }`. Either is multiplied by the quantity bought,
   * except that on a pass with a list, the quantity multiplies the days.
   */
  features?: string[] | Record<string, number>;
  /** Credits by name, multiplied by the quantity: a pack on a one-off price, and for each paid period on a plan. */
  credits?: Record<string, number | Allowance>;
  /** Makes a one-off grant a pass of this many days from the payment, which a further purchase extends. A pack then expires. */
  days?: number;
  /** `checkout` sells an account one subscription in each group. Plans that name none share one. */
  group?: string;
  /** Lets `checkout` sell it to an account that already has its features for good. */
  repeatable?: boolean;
}

/** A plan's credits, in detail. */
export interface Allowance {
  amount: number;
  /** Gives the amount each month of a longer period, and not once for all of it. */
  every?: 'month';
  /** Up to this much of what is left lasts for one more month or period. Default 0. */
  rollover?: number;
  /** What a free trial gives, once for an account. Default 0. */
  trial?: number;
}

/** The config's functions may be async. */
export type MaybePromise<T> = T | Promise<T>;

/** Entries by price id, lookup key, product id or `'*'`, tried in that order; or a function of the line. */
export type Catalog =
  Record<string, CatalogEntry> | ((line: LineItem) => MaybePromise<CatalogEntry | null | undefined>);

/** A purchase or subscription as Stripe has it, as `resolveAccount` and `ignore` see it. */
export interface Sale {
  /** The id of its Session, invoice, payment or subscription. */
  id: string;
  lines: LineItem[];
  metadata: Record<string, string>;
  clientReferenceId: string | null;
  customerId: string | null;
  /** The Stripe customer's own metadata. Empty where there is no customer. */
  customerMetadata: Record<string, string>;
  email: string | null;
  stripeAccount: string | null;
}

/** What the shop sells and how it is fulfilled: the default export of `paidonce.config.ts`. */
export interface Config {
  /** What each product gives. */
  catalog: Catalog;
  /** Days of access after a failed renewal. Default 7. */
  graceDays?: number;
  /**
   * What happened in Stripe before this sets orders and access, but takes no money, sends no mail and runs no hook.
   * An ISO date or date-time, UTC unless it says otherwise. A live key requires it.
   */
  fulfilFrom?: string | Date;
  /** Given each calendar month (UTC) to an account with no allowance of that credit. Zero only declares the credit. */
  freeCredits?: Record<string, number>;
  /** The balance below which the `creditsLow` hook runs. Default 1, or an account's own auto top-up level. */
  lowCredits?: Record<string, number>;
  /** Packs and periods that began before this give no credits. Written as `fulfilFrom` is, which is its default. */
  creditsFrom?: string | Date;
  /** What another product on the same Stripe account owns: price ids, lookup keys and product ids, or a test. */
  ignore?: string[] | ((sale: Sale) => MaybePromise<boolean>);
  /** Replaces the account rules. Return `defaultAccountId` to keep them, or null for "not yet". */
  resolveAccount?: (sale: Sale & { defaultAccountId: string | null }) => MaybePromise<string | null | undefined>;
  /** The connected accounts whose sales are this shop's. */
  connectedAccounts?: string[];
  /** Your own code, to run when something has happened. */
  hooks?: Hooks;
  /** How the shop appears in mails and on the success page. */
  brand?: Brand;
  /** Rewords mails or switches them off. `false` switches off all mail to buyers. */
  mail?: Omit<MailOptions, 'brand'> | false;
  /** Who may use the support console. With it, `serve` has the console at `/console`. */
  console?: ConsoleOptions;
  /** Where the success page sends a buyer who has paid. */
  successUrl?: string;
  /** `windowHours`: how far back the nightly reconciliation looks. Default 48. */
  reconcile?: { windowHours?: number };
  /** `threshold`: findings that do not page are posted once more than this many are open. Default 0. */
  alerts?: { threshold?: number };
  /** Where the monthly report is mailed, and the IANA time zone of its months. Default: to nobody, in UTC. */
  report?: { to?: string; timeZone?: string };
  /** Days for which the payloads of finished events, which hold personal data, are kept. Default 90. */
  keepPayloadDays?: number;
  /** Gets the real error of each failed hook, step, loop or request, for Sentry and the like. */
  onError?: OnError;
  /** For `paidonce dev` alone: what the simulated Stripe's prices are like, by id or lookup key. */
  dev?: { prices?: Record<string, DevPrice> };
}

/** A price in the simulated Stripe. */
export interface DevPrice {
  /** In cents. Default 2000. */
  amount?: number;
  /** Makes it a plan. By default a key such as `pro_monthly` or `pro_yearly` is one, and any other is paid once. */
  interval?: 'day' | 'week' | 'month' | 'year';
  /** The product's name. Default: the key. */
  name?: string;
}

/** The config's own way of sending mail, if it has one. */
export function sendOf({ mail }: Pick<Config, 'mail'>): SendMail | undefined {
  return mail ? mail.send : undefined;
}

/** Gives a config file its types. */
export function defineConfig(config: Config): Config {
  return config;
}

/** A hundred years. Beyond it, leave `days` out. */
export const MAX_PASS_DAYS = 36_500;

/** Leaves room to add thousands of them up exactly. */
export const MAX_CREDITS = 1_000_000_000_000;
