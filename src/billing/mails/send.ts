import { beforeFulfilFrom, type Effect, type EffectKind, type Settled } from '../../ledger/effects/effect.js';
import type { LeasedEffect } from '../../ledger/effects/effect-table.js';
import type { Finding } from '../../ledger/findings/finding.js';
import { raiseFindings } from '../../ledger/findings/finding-table.js';
import type { Config } from '../../platform/config/config.js';
import type { MailFacts, MailKind } from '../../platform/config/mail-options.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Sql } from '../../platform/database/database.js';
import type { Deployment } from '../../platform/deployment.js';
import { outsideKey } from '../../platform/keys.js';
import { MailError } from '../../platform/mail/errors.js';
import { type Mailer, SENDS_AT_ONCE } from '../../platform/mail/mailer.js';
import type { Logging } from '../../platform/telemetry/log.js';
import { composeMail } from './compose.js';

export interface MailParts extends Logging {
  db: Sql;
  deployment: Deployment;
  timing: Timing;
  config: Pick<Config, 'mail' | 'brand'>;
}

/** Mails to buyers. A send that has begun is never cut short before its deadline, which could make it repeat. */
export function mails(parts: MailParts, mailer: Mailer | undefined): EffectKind {
  return {
    route: (name) => ({ activity: 'email', label: name === 'receipt' ? name : `${name} mail` }),
    reasonToSkip: (mail, fulfilFrom) =>
      beforeFulfilFrom(mail, fulfilFrom) ?? sentByStripe(mail) ?? reasonNotToSend(mail, parts.config.mail),
    performers: {
      email: {
        concurrency: SENDS_AT_ONCE,
        sharedCause: 'mail',
        deadlineMs: parts.timing.mailDeadlineMs,
        leaseMs: parts.timing.mailLeaseMs,
        words: { done: 'sent', skipped: 'not sent' },
        perform: (mail, { deadline }) => send(parts, mailer, mail, deadline),
      },
    },
  };
}

function sentByStripe({ name, facts }: Effect): string | null {
  const isReceipt = name === 'receipt' || name === 'refund';
  return isReceipt && (facts as MailFacts['receipt']).order.managedPayments ? 'Stripe sends it' : null;
}

export function reasonNotToSend(
  { name, recipient }: Pick<Effect, 'name' | 'recipient'>,
  options: Config['mail'],
): string | null {
  if (options === false || options?.templates?.[name as MailKind] === false) return 'switched off';
  return recipient ? null : 'no address';
}

async function send(
  { db, log, describe, deployment, config }: MailParts,
  mailer: Mailer | undefined,
  mail: LeasedEffect,
  deadline: AbortSignal,
): Promise<Settled> {
  // The config may have changed since it became owed.
  const skip = reasonNotToSend(mail, config.mail);
  if (skip || !mailer || !mail.recipient) return { status: 'skipped', note: skip ?? 'switched off' };
  const kind = mail.name as MailKind;
  const content = await composeMail(kind, mail.facts as MailFacts[MailKind], { ...config.mail, brand: config.brand });
  const messageId = outsideKey(await deployment.id(), mail.key);
  try {
    await mailer.send({ to: mail.recipient, kind, messageId, content }, deadline);
    return { status: 'done' };
  } catch (error) {
    if (!(error instanceof MailError) || error.kind !== 'unknown_recipient') throw error;
    await raiseFindings(db, log, [findingOfUndeliverableMail(mail)]);
    return { status: 'undeliverable', note: describe(error) };
  }
}

function findingOfUndeliverableMail(mail: Pick<Effect, 'key' | 'name' | 'sourceId' | 'facts'>): Finding {
  const { order, subscription } = mail.facts as Partial<MailFacts['receipt'] & MailFacts['invoice-failed']>;
  return {
    kind: 'mail_undeliverable',
    subject: mail.key,
    orderId: order?.id ?? null,
    accountId: (order ?? subscription)?.accountId ?? null,
    stripeIds: [order?.paymentId ?? subscription?.id].filter((id) => id != null),
    amount: null,
    currency: null,
    detail: `The mail server refuses the recipient of the ${mail.name} mail of ${mail.sourceId}.`,
    urgency: 'alert',
  };
}
