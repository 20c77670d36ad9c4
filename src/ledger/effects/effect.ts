import type { HookFacts, STATE_HOOKS } from '../../platform/config/hooks.js';
import type { MailFacts, MailKind } from '../../platform/config/mail-options.js';
import type { Places } from '../../platform/database/hook-connections.js';
import type { SharedCause } from '../../platform/errors.js';
import { effectKey } from '../../platform/keys.js';
import type { IsoTime } from '../../platform/public-types.js';
import type { LeasedEffect } from './effect-table.js';
import type { Owed } from './outcome.js';

/** Something to be done once in the outside world because of a business fact. */
export interface Effect {
  key: string;
  /** One of those in `effectKinds`. */
  kind: string;
  name: string;
  sourceId: string | null;
  recipient: string | null;
  facts: object;
  /** When the fact came about in Stripe, to compare with `fulfilFrom`. */
  at: IsoTime;
  /** Effects of one series run in the order of their revisions. */
  series?: string;
  revision?: number;
}

interface Occasion {
  sourceId: string | null;
  ids: (string | number)[];
  at: IsoTime;
}

export function mailEffect<Kind extends MailKind>(
  name: Kind,
  recipient: string | null,
  facts: MailFacts[Kind],
  { sourceId, ids, at }: Occasion,
): Effect {
  // One failure gets one mail, whichever of its two forms we see first.
  const key = effectKey(name === 'action-required' ? 'payment-failed' : name, ...ids);
  return { key, kind: 'mail', name, sourceId, recipient, facts, at };
}

export function hookEffect<Name extends keyof HookFacts>(
  name: Name,
  facts: HookFacts[Name],
  { sourceId, ids, at }: Occasion,
): Effect {
  return { key: effectKey(name, ...ids), kind: 'hook', name, sourceId, recipient: null, facts, at };
}

/** `subject` names the account, subscription or order whose state it is. */
export function stateHookEffect<Name extends (typeof STATE_HOOKS)[number]>(
  name: Name,
  facts: HookFacts[Name],
  { subject, ...occasion }: Omit<Occasion, 'ids'> & { subject: string },
): Effect {
  const { revision } = facts;
  return {
    ...hookEffect(name, facts, { ...occasion, ids: [subject, revision] }),
    series: effectKey(name, subject),
    revision,
  };
}

/** How an effect ended. */
export type SettledStatus = 'done' | 'skipped' | 'undeliverable';

export interface Settled {
  status: SettledStatus;
  note?: string;
}

/** All that paidonce needs to know of one kind of effect. */
export interface EffectKind {
  /** The activity that carries out an effect of this name, and what the Temporal UI calls the effect. */
  route(name: string): Pick<Owed, 'activity' | 'label'>;
  /** Why it is recorded without being carried out, if there is a reason. */
  reasonToSkip(effect: Effect, fulfilFrom: IsoTime): string | null;
  /** By activity. */
  performers: Record<string, Performer>;
}

export interface Performer {
  /** How many may run at once in one worker. */
  concurrency: number;
  /** Places that it shares with other performers, if it needs one too. */
  places?: Places;
  /** What all its effects need, so that those which find no room can wait for it together. */
  sharedCause?: SharedCause;
  deadlineMs: number;
  /** Outlasts the deadline, with time to record the work. */
  leaseMs: number;
  /** Words for how it ended, in place of the status itself. */
  words?: Partial<Record<SettledStatus, string>>;
  /** `givenUp` aborts when nobody waits for the result any more. Work that is cut short then runs again. */
  perform(effect: LeasedEffect, signals: { deadline: AbortSignal; givenUp?: AbortSignal }): Promise<Settled>;
}

export function beforeFulfilFrom({ at }: Effect, fulfilFrom: IsoTime): string | null {
  return at < fulfilFrom ? 'before fulfilFrom' : null;
}
