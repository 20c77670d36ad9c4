import type { IsoTime, OpenInvoice, Order, Refund, Subscription } from '../public-types.js';

/** What the receipt of a subscription's invoice says of the subscription. */
export interface PlanTerms {
  /** The time that the invoice pays for. */
  period: { start: IsoTime; end: IsoTime } | null;
  /** When Stripe next bills it, if it will. */
  renewsAt: IsoTime | null;
  /** When it ends or ended, if it is cancelled. */
  endsAt: IsoTime | null;
}

/** Credits that an order gives. With `every`, it gives that many each month of its period. */
export interface SoldCredits {
  credit: string;
  amount: number;
  every?: 'month';
}

/** What each kind of mail to a buyer is about. The kind is also the value of its `X-Paidonce-Mail` header. */
export interface MailFacts {
  /** `paid` is what the buyer paid, where a partial capture or their balance makes it differ from the order's amount. */
  receipt: { order: Order; paid?: number; plan?: PlanTerms; credits?: SoldCredits[] };
  refund: { order: Order; refund: Refund; paid?: number };
  /** An off-session charge was declined, or a bank debit failed. */
  'payment-failed': { order: Order };
  /** The buyer's bank wants them to confirm an off-session charge. */
  'action-required': { order: Order };
  'invoice-failed': { subscription: Subscription; invoice: OpenInvoice };
}

/** A kind of mail to a buyer. */
export type MailKind = keyof MailFacts;

/** A finished mail. `text` and `html` say the same thing. */
export interface MailContent {
  subject: string;
  text: string;
  html: string;
}

/** How the shop appears in mails and on the success page. */
export interface Brand {
  /** The shop's name, as buyers know it. */
  name?: string;
  /** The colour of buttons and accents, in hex: `#0f766e`. */
  color?: string;
  /** An http(s) address of the logo, which is shown 40 pixels high. Many mail programs do not show SVG. */
  logoUrl?: string;
  /** The shop's http(s) address, to which the success page leads back. */
  url?: string;
  /** Where buyers can write for help. */
  supportEmail?: string;
}

/**
 * What a template changes. Whatever it leaves out stays standard.
 *
 * `heading` and `intro` keep the standard table, button and escaping. `text` or `html` replaces the whole body: give
 * one and the other is made from it. `html` is sent as it is, so escape any buyer's text that you put there.
 */
export interface MailRewording extends Partial<MailContent> {
  /** Plain text in place of the standard heading. */
  heading?: string;
  /** Plain text in place of the greeting and opening words. A blank line starts a new paragraph. */
  intro?: string;
}

/** Rewords one kind of mail. Do not show `order.failure` to the buyer: it can say that a card is stolen. */
export type MailTemplate<K extends MailKind> = (
  facts: MailFacts[K],
  standard: MailContent,
  /** The language of the standard mail, such as `de` or `pt-BR`. */
  language: string,
) => MailRewording | Promise<MailRewording>;

/** A mail that is ready to go, as `mail.send` gets it. */
export interface MailMessage extends MailContent {
  /** `MAIL_FROM`, if it is set. */
  from: string | undefined;
  /** One address. */
  to: string;
  kind: MailKind | 'report';
  headers: Record<string, string>;
  /** Only the monthly report has any. Each `content` is plain text, not yet encoded. */
  attachments: { filename: string; content: string; contentType: string }[];
  /** The same on every try of this mail, and different for every other. Letters, digits and dashes. */
  idempotencyKey: string;
  /** Aborts when the time is up. Pass it on, or a slow send may go through beside its retry. */
  signal: AbortSignal;
}

/**
 * Hands a mail to your provider. Throw to have it tried again, or return `'no_such_recipient'` to give it up. A returned
 * `Response` that is not ok, or `{ error }`, counts as thrown.
 */
export type SendMail = (message: MailMessage) => unknown;

/** Phrases in one language, by their names in `paidonce/messages/en.json`. Whatever is left out stays standard. */
export type Messages = Record<string, string>;

/** Whose language is asked for. On the success page, nothing is known of the buyer until their payment is. */
export interface Addressee {
  accountId: string | null;
  email: string | null;
  /** From Checkout or the Stripe customer. On the success page, the browser's where they have none. */
  locale: string | null;
}

/** How mails to buyers are worded, and which are sent. */
export interface MailOptions {
  brand?: Brand;
  /**
   * `'auto'` or a function gives mails and the success page in the buyer's language. Where the function returns nothing,
   * it is as with `'auto'`. A fixed tag, such as `de-DE`, sets only how amounts and dates are written.
   */
  locale?: string | ((buyer: Addressee) => string | null | undefined | Promise<string | null | undefined>);
  /** By language tag: phrases in place of the standard ones, or a further language. */
  messages?: Record<string, Messages>;
  /** The full http(s) address of the page on which a subscriber cancels. Their receipts link to it. */
  billingUrl?: string | ((order: Order) => string);
  /** The full http(s) address of your page on which a buyer confirms a payment that their bank has held. */
  payUrl?: (order: Order) => string;
  /** Sends each mail in place of SMTP, through Resend, SES, Postmark or the like. */
  send?: SendMail;
  /** For each kind of mail, a function that rewords it, or `false` to send none. */
  templates?: { [K in MailKind]?: false | MailTemplate<K> };
}
