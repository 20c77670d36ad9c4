import { Readable } from 'node:stream';
import { domainToASCII } from 'node:url';
import MailComposer from 'nodemailer/lib/mail-composer';
import type { SMTPEnvelope } from 'nodemailer/lib/smtp-connection';
import type { MailMessage } from '../config/mail-options.js';
import { MailError } from './errors.js';
import type { Transport } from './mailer.js';
import { explainFailure, type SmtpFailure } from './smtp-failure.js';
import { SmtpSession } from './smtp-session.js';
import type { SmtpSettings } from './smtp-settings.js';

/** Someone is waiting for the answer at a terminal. */
const VERIFY_TIMEOUT_MS = 10_000;

/** Connects only when first used. Nothing more of a mail leaves this machine after its signal aborts. */
export class SmtpTransport implements Transport {
  /** Last in, first out, so that connections left over from a burst go quiet and close. */
  private idle: SmtpSession[] = [];
  private closed = false;

  constructor(
    private readonly settings: SmtpSettings,
    private readonly sender: { name: string; address: string },
  ) {}

  async send(mail: MailMessage): Promise<void> {
    try {
      const message = this.build(mail);
      await this.deliver(message.getEnvelope(), await message.build(), mail.signal);
    } catch (error) {
      throw this.explain(error, mail.signal, mail.to);
    }
  }

  async verify(): Promise<void> {
    const deadline = AbortSignal.timeout(VERIFY_TIMEOUT_MS);
    try {
      (await this.open(deadline)).quit();
    } catch (error) {
      throw this.explain(error, deadline);
    }
  }

  close(): void {
    this.closed = true;
    for (const session of this.idle.splice(0)) session.quit();
  }

  private build({
    to,
    subject,
    text,
    html,
    headers,
    attachments,
    idempotencyKey,
  }: MailMessage): ReturnType<MailComposer['compile']> {
    const domain = this.sender.address.slice(this.sender.address.indexOf('@') + 1);
    return new MailComposer({
      from: this.sender,
      to: { name: '', address: to },
      subject,
      text,
      html,
      attachments,
      messageId: `<${idempotencyKey}@${domainToASCII(domain)}>`,
      headers: {
        'Resend-Idempotency-Key': idempotencyKey,
        // Otherwise Postmark replaces the Message-ID.
        'X-PM-KeepID': 'true',
        ...headers,
      },
      disableFileAccess: true,
      disableUrlAccess: true,
    }).compile();
  }

  private async deliver(envelope: SMTPEnvelope, message: Buffer, deadline: AbortSignal): Promise<void> {
    deadline.throwIfAborted();
    this.idle = this.idle.filter((session) => session.isOpen);
    const reused = this.idle.pop();
    const body = Readable.from([message]);
    if (reused) {
      try {
        return await this.sendOn(reused, envelope, body, deadline);
      } catch (error) {
        // The server may have tired of this connection. Another is tried only if no byte of the mail has gone out.
        if (body.readableDidRead || (error as SmtpFailure | undefined)?.command === 'RCPT TO') throw error;
      }
    }
    await this.sendOn(await this.open(deadline), envelope, Readable.from([message]), deadline);
  }

  private async open(deadline: AbortSignal): Promise<SmtpSession> {
    deadline.throwIfAborted();
    const session = new SmtpSession(this.settings);
    await session.open(deadline);
    return session;
  }

  private async sendOn(
    session: SmtpSession,
    envelope: SMTPEnvelope,
    body: Readable,
    deadline: AbortSignal,
  ): Promise<void> {
    await session.send(envelope, body, deadline);
    if (this.closed) return session.quit();
    session.rest();
    this.idle.push(session);
  }

  private explain(error: unknown, deadline: AbortSignal, recipient = ''): MailError {
    if (deadline.aborted) {
      return new MailError(
        'transient',
        'The SMTP server did not finish in time, so the connection was cut. Check that it is up, and the host and port in SMTP_URL.',
      );
    }
    const { user = '', pass = '' } = this.settings.auth ?? {};
    const asSent = [user, pass, `\0${user}\0${pass}`].map((text) => Buffer.from(text).toString('base64'));
    return explainFailure(error as SmtpFailure, [user, pass, ...asSent, recipient.split('@')[0] ?? '']);
  }
}
