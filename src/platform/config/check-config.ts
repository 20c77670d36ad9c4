import { DateTime, IANAZone } from 'luxon';
import { z } from 'zod';
import { languageTag, messageFault } from '../language/messages.js';
import type { IsoTime } from '../public-types.js';
import { isRedirectTarget } from '../values/text.js';
import { type Config, MAX_CREDITS, MAX_PASS_DAYS } from './config.js';
import { type HookFacts, STATE_HOOKS } from './hooks.js';
import type { MailKind } from './mail-options.js';

/** Stops a typo such as 700 from giving away years. */
const MAX_GRACE_DAYS = 365;
/** A year. For more, run `paidonce reconcile --since` once. */
const MAX_WINDOW_HOURS = 8_784;
const MAX_HOOK_TIMEOUT_SECONDS = 3_600;
/** A hundred years, for a shop that never wants them dropped. */
const MAX_KEEP_PAYLOAD_DAYS = 36_500;

const func = z.custom((value) => typeof value === 'function', 'must be a function');
const name = z.string().min(1);

// Names the fields that do exist, which is what someone with a typo needs.
function fields(shape: z.ZodRawShape): z.ZodObject {
  const known = `Known fields: ${Object.keys(shape).join(', ')}.`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? `unknown field "${issue.keys.join('", "')}". ${known}` : undefined,
  });
}

// Unlike a union, this reports what is wrong inside the form that was meant.
function byForm(choose: (value: unknown) => z.ZodType): z.ZodType {
  return z.unknown().superRefine((value, context) => {
    for (const { path, message } of choose(value).safeParse(value).error?.issues ?? []) {
      context.addIssue({ code: 'custom', path, message });
    }
  });
}

const funcOr = (other: z.ZodType): z.ZodType => byForm((value) => (typeof value === 'function' ? func : other));
const falseOr = (other: z.ZodType): z.ZodType => byForm((value) => (value === false ? z.literal(false) : other));
const each = (keys: string[], schema: z.ZodType): z.ZodRawShape =>
  Object.fromEntries(keys.map((key) => [key, schema.optional()]));

const WHOLE_NUMBER = 'must be a whole number, 0 or more';
const amounts = z.record(
  name,
  z.int(WHOLE_NUMBER).nonnegative(WHOLE_NUMBER),
  "must be a list such as ['pro'], or amounts such as { seats: 5 }",
);
const CREDITS = `must be a whole number from 0 to ${MAX_CREDITS}`;
const creditAmount = z.int(CREDITS).min(0, CREDITS).max(MAX_CREDITS, CREDITS);
const byCredit = (each: z.ZodType): z.ZodType =>
  z.record(z.string().regex(/^\S(.{0,98}\S)?$/), each, 'must be amounts by name, such as { tokens: 500 }');
const allowance = fields({
  amount: creditAmount,
  every: z.literal('month').optional(),
  rollover: creditAmount.optional(),
  trial: creditAmount.optional(),
});
const entryCredits = byCredit(byForm((value) => (typeof value === 'object' ? allowance : creditAmount)));
const time = z.custom((value) => timeOf(value) !== null, 'must be an ISO date or date-time, such as 2027-01-31');
const catalogEntry = fields({
  features: byForm((value) => (Array.isArray(value) ? z.array(name) : amounts)).optional(),
  credits: entryCredits.optional(),
  days: z.number().positive().max(MAX_PASS_DAYS).optional(),
  group: name.optional(),
  repeatable: z.boolean().optional(),
}).refine((entry) => entry.features ?? entry.credits, {
  path: ['features'],
  message: "must be a list such as ['pro'], or amounts such as { seats: 5 }, unless the entry has credits",
  when: ({ value }) => typeof value === 'object' && value !== null,
});

export function areCredits(value: unknown): boolean {
  return entryCredits.safeParse(value).success;
}

const devPrice = fields({
  amount: z.int(WHOLE_NUMBER).nonnegative(WHOLE_NUMBER).optional(),
  interval: z.enum(['day', 'week', 'month', 'year']).optional(),
  name: name.optional(),
});

const hook = funcOr(
  fields({
    run: func.optional(),
    transaction: func.optional(),
    timeoutSeconds: z.number().positive().max(MAX_HOOK_TIMEOUT_SECONDS).optional(),
  }).refine((value) => !value.run !== !value.transaction, 'must have either run or transaction'),
);

const webUrl = z.url({ protocol: /^https?$/, error: 'must be a full http(s) URL' });
const messages = z.record(z.string(), z.unknown()).superRefine((texts, context) => {
  for (const [key, text] of Object.entries(texts)) {
    const message = messageFault(key, text);
    if (message) context.addIssue({ code: 'custom', path: [key], message });
  }
});

const BUSINESS_HOOKS: (keyof HookFacts)[] = [
  'orderPaid',
  'orderRefunded',
  'orderDisputed',
  'paymentFailed',
  'trialEnding',
  'creditsLow',
  ...STATE_HOOKS,
];
const MAIL_KINDS: MailKind[] = ['receipt', 'refund', 'payment-failed', 'action-required', 'invoice-failed'];

const schema = fields({
  catalog: funcOr(z.record(name, catalogEntry, "must be like { price_123: { features: ['pro'] } }, or a function")),
  graceDays: z.number().min(0).max(MAX_GRACE_DAYS).optional(),
  fulfilFrom: time.optional(),
  freeCredits: byCredit(creditAmount).optional(),
  lowCredits: byCredit(creditAmount).optional(),
  creditsFrom: time.optional(),
  ignore: funcOr(z.array(name)).optional(),
  keepPayloadDays: z.number().min(0).max(MAX_KEEP_PAYLOAD_DAYS).optional(),
  resolveAccount: func.optional(),
  connectedAccounts: z.array(z.string().startsWith('acct_', 'must start with acct_')).optional(),
  hooks: fields({
    ...each(BUSINESS_HOOKS, hook),
    events: z
      .record(
        z.string().regex(/^\w+\.[\w[\].]+$/),
        hook.optional(),
        "must be keyed by whole event types, such as 'invoice.paid'",
      )
      .optional(),
  }).optional(),
  brand: fields({
    name: name.optional(),
    color: z
      .string()
      .regex(/^#([0-9a-f]{3}){1,2}$/i, 'must be a hex colour, such as #635bff')
      .optional(),
    logoUrl: webUrl.optional(),
    url: webUrl.optional(),
    supportEmail: z.string().includes('@', 'must be a mail address').optional(),
  }).optional(),
  mail: falseOr(
    fields({
      locale: funcOr(
        z.string().refine(isLocale, "must be 'auto', a function, or a language tag such as en-GB"),
      ).optional(),
      messages: z
        .record(z.string().refine(languageTag), messages, 'must be keyed by language tags, such as pt-BR')
        .optional(),
      billingUrl: funcOr(webUrl).optional(),
      payUrl: func.optional(),
      send: func.optional(),
      templates: fields(each(MAIL_KINDS, falseOr(func))).optional(),
    }),
  ).optional(),
  console: fields({ authorize: func }).optional(),
  reconcile: fields({ windowHours: z.number().min(1).max(MAX_WINDOW_HOURS).optional() }).optional(),
  alerts: fields({ threshold: z.int().nonnegative().optional() }).optional(),
  report: fields({
    to: z
      .string()
      .regex(/^\s*[^\s@,;<>]+@[^\s@,;<>]+\s*$/, 'must be one address, such as finance@example.com')
      .optional(),
    timeZone: z.string().refine(IANAZone.isValidZone, 'must be a time zone, such as UTC or Europe/Berlin').optional(),
  }).optional(),
  onError: func.optional(),
  dev: fields({ prices: z.record(name, devPrice).optional() }).optional(),
  successUrl: z.string().refine(isRedirectTarget, 'must be a full http(s) URL, or a path such as /account').optional(),
});

export function configFaults(config: unknown, livemode: boolean): string[] {
  const faults = (schema.safeParse(config).error?.issues ?? []).map(
    (issue) => `${['config', ...issue.path].join('.')}: ${issue.message}`,
  );
  if (livemode && (config as Partial<Config> | undefined)?.fulfilFrom === undefined) {
    faults.push(
      'config.fulfilFrom: a live key requires it. Set it to when paidonce takes over, such as 2027-01-31T12:00Z, ' +
        'so that earlier buyers are not mailed again.',
    );
  }
  return faults;
}

/** A `Date`, or an ISO date or date-time, which is in UTC unless it says otherwise. Null for anything else. */
export function timeOf(value: unknown): IsoTime | null {
  if (value instanceof Date) return DateTime.fromJSDate(value, { zone: 'utc' }).toISO();
  if (typeof value !== 'string' || !/^\d{4}-\d\d-\d\d/.test(value.trim())) return null;
  return DateTime.fromISO(value.trim().replace(' ', 'T'), { zone: 'utc' }).toISO();
}

function isLocale(tag: string): boolean {
  return tag === 'auto' || languageTag(tag) !== null;
}
