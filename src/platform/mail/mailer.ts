import { createHash } from 'node:crypto';
import type { MailContent, MailMessage, SendMail } from '../config/mail-options.js';
import type { Settings } from '../config/settings.js';
import { MailError } from './errors.js';
import { ownTransport } from './own-transport.js';
import { SmtpTransport } from './smtp.js';
import { isOneAddress, parseSender, parseSmtpUrl } from './smtp-settings.js';

/**
 * The most sends that a caller may run at once. A mail takes four round trips by SMTP, so at 100 ms each this allows 40
 * mails a second, and twice that where the server pipelines. A connection is opened only when all the others are busy.
 */
export const SENDS_AT_ONCE = 16;
/** A token that can stand in a header or a Message-ID as it is, on one line. */
const PLAIN_TOKEN = /^[\w-]{1,64}$/;

interface OutgoingMail extends Pick<MailMessage, 'to' | 'kind'> {
  /** The same for every try of one mail, and different for every other mail. */
  messageId: string;
  content: MailContent;
  attachments?: MailMessage['attachments'];
}

/** What takes a finished mail out of this process: SMTP, or the config's `mail.send`. Every failure is a `MailError`. */
export interface Transport {
  /** Hands the mail over at most once, and ends when its signal aborts. */
  send(message: MailMessage): Promise<void>;
  /** Connects and logs in, and sends nothing. Absent where there is no way to try. */
  verify?(): Promise<void>;
  /** Closes idle connections now, and busy ones when their send ends. */
  close?(): void;
}

/** The one way by which mail leaves, whatever its transport. */
export class Mailer {
  constructor(
    private readonly transport: Transport,
    private readonly from: string | undefined,
  ) {}

  /** `to` is one address, as the buyer typed it. */
  async send({ to, kind, messageId, content, attachments = [] }: OutgoingMail, signal: AbortSignal): Promise<void> {
    if (!isOneAddress(to.trim())) {
      throw new MailError('unknown_recipient', 'The recipient is not one usable mail address. Check the address.');
    }
    const headers = { 'X-Paidonce-Mail': kind, 'Auto-Submitted': 'auto-generated' };
    const idempotencyKey = PLAIN_TOKEN.test(messageId)
      ? messageId
      : createHash('sha256').update(messageId).digest('base64url');
    const { from } = this;
    await this.transport.send({ ...content, from, to: to.trim(), kind, headers, attachments, idempotencyKey, signal });
  }

  /** False where the transport cannot be tried without sending. */
  async verify(): Promise<boolean> {
    await this.transport.verify?.();
    return this.transport.verify !== undefined;
  }

  close(): void {
    this.transport.close?.();
  }
}

/** Undefined with neither `send` nor both variables. Throws a `MailError` at once if one is malformed. */
export function createMailer({ url, from }: Settings['smtp'], send?: SendMail): Mailer | undefined {
  if (send) return new Mailer(ownTransport(send), from);
  return url && from ? new Mailer(new SmtpTransport(parseSmtpUrl(url), parseSender(from)), from) : undefined;
}
