import type { SMTPConnectionOptions } from 'nodemailer/lib/smtp-connection';
import type { Settings } from '../config/settings.js';
import { lazy } from '../lazy.js';
import { MailError } from './errors.js';

// Loaded only where the variables are set, which a web app that sends no mail leaves out.
const smtpOptions = lazy(() => require('nodemailer/lib/shared') as typeof import('nodemailer/lib/shared'));
const addressParser = lazy(
  () => require('nodemailer/lib/addressparser') as typeof import('nodemailer/lib/addressparser').default,
);

const LOOPBACK = /^(localhost|127\.0\.0\.1|::1)$/i;
/** RFC 5321's limit on a path, less its angle brackets. */
const MAX_ADDRESS_CHARS = 254;
/** No character that could end an address or begin another: no space, comma, quote, bracket or control character. */
const ONE_ADDRESS = /^[\p{L}\p{M}\p{N}.!#$%&'*+/=?^_`{|}~-]+@[\p{L}\p{M}\p{N}_-]+(\.[\p{L}\p{M}\p{N}_-]+)*$/u;

export interface SmtpSettings extends SMTPConnectionOptions {
  host: string;
  port: number;
  auth?: { user: string; pass: string };
  authMethod?: string;
  forceAuth?: boolean;
}

/** What is wrong with the two variables, so that it is named at start with every other fault. */
export function smtpFaults({ url, from }: Settings['smtp']): string[] {
  return [() => url && parseSmtpUrl(url), () => from && parseSender(from)].flatMap((parse) => {
    try {
      parse();
      return [];
    } catch (error) {
      return [error instanceof MailError ? error.message : 'SMTP_URL cannot be read. In its password, write % as %25.'];
    }
  });
}

export function parseSmtpUrl(text: string): SmtpSettings {
  const url = URL.parse(text.trim());
  // An "@" after the host means that an unescaped character of the password ended the host early.
  if (!url?.hostname || !/^smtps?:$/.test(url.protocol) || `${url.pathname}${url.search}${url.hash}`.includes('@')) {
    throw new MailError(
      'needs_person',
      'SMTP_URL must start with smtp:// or smtps:// and name a host. In the user name and password, write / as %2F, ? as %3F and # as %23.',
    );
  }
  if (url.searchParams.has('proxy')) {
    throw new MailError(
      'needs_person',
      'SMTP_URL has a proxy option, which is not supported. Name a relay as its host.',
    );
  }
  const options = smtpOptions().resolveSMTPOptions(text.trim()) as SmtpSettings;
  return {
    // Otherwise a server that does not offer STARTTLS, or anyone posing as it, is sent the password in the clear.
    requireTLS: Boolean(options.auth) && !options.ignoreTLS && !LOOPBACK.test(options.host),
    ...options,
    port: options.port || (options.secure ? 465 : 587),
    // nodemailer's log would print addresses and whole mails.
    logger: false,
    debug: false,
  };
}

export function parseSender(from: string): { name: string; address: string } {
  const [sender, ...others] = addressParser()(from, { flatten: true });
  if (!sender || others.length > 0 || /[\r\n]/.test(from) || !isOneAddress(sender.address)) {
    throw new MailError(
      'needs_person',
      'MAIL_FROM must be one mail address, alone or in angle brackets after a name. Put a name with a comma in double quotes.',
    );
  }
  return sender;
}

export function isOneAddress(text: string): boolean {
  return text.length <= MAX_ADDRESS_CHARS && ONE_ADDRESS.test(text);
}
