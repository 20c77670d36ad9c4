import type { BrandLook } from '../../platform/config/brand.js';
import type { MailFacts, MailKind, MailOptions, PlanTerms, SoldCredits } from '../../platform/config/mail-options.js';
import type { MessageKey } from '../../platform/language/messages.js';
import type { Words } from '../../platform/language/words.js';
import { MailError } from '../../platform/mail/errors.js';
import type { Letter, Row } from '../../platform/mail/letter.js';
import type { Order, Presentment } from '../../platform/public-types.js';
import { httpUrl, oneLine, shorten } from '../../platform/values/text.js';
import { reasonForBuyer } from './failure-reasons.js';
import { itemRows, orderRows } from './order-rows.js';

/** Room for any real name, but not for a message typed into the name field. */
const MAX_NAME_CHARS = 60;

export interface LetterSettings extends Pick<MailOptions, 'payUrl' | 'billingUrl'> {
  look: BrandLook;
  words: Words;
}

export const standardLetters: { [K in MailKind]: (facts: MailFacts[K], settings: LetterSettings) => Letter } = {
  receipt,
  refund,
  'payment-failed': paymentFailed,
  'action-required': actionRequired,
  'invoice-failed': invoiceFailed,
};

function receipt(
  { order, paid = order.amount, plan, credits = [] }: MailFacts['receipt'],
  settings: LetterSettings,
): Letter {
  const { words } = settings;
  const amount = asSeen(order, paid, words);
  return {
    subject: subjectOf('receipt.subject', 'receipt.subjectNoShop', settings),
    heading: words.say('receipt.heading'),
    intro: greet(words, order.name, [
      words.say(paid > 0 ? 'receipt.paid' : 'receipt.free', { amount }),
      order.billingReason === 'subscription_update' && words.say('receipt.change'),
    ]),
    rows: orderRows(order, words, paid),
    total: { label: words.say('label.totalPaid'), value: amount },
    details: details(words, {
      'label.convertedFrom': order.presentment && words.money(paid, order.currency),
      'label.taxIncluded': order.taxIncluded > 0 && words.money(order.taxIncluded, order.currency),
      'label.credits': credits.map((sold) => creditsText(sold, words)).join(', '),
      ...(plan && planDetails(plan, words)),
      'label.date': order.paidAt && words.time(order.paidAt),
      'label.order': oneLine(order.id),
    }),
    closing: plan && !plan.endsAt ? wayToCancel(order, settings) : undefined,
  };
}

function creditsText({ credit, amount, every }: SoldCredits, words: Words): string {
  return words.say(every ? 'credits.monthly' : 'credits.once', { credit, amount: amount.toLocaleString(words.locale) });
}

function planDetails({ period, renewsAt, endsAt }: PlanTerms, words: Words): Details {
  return {
    'label.period': period && `${words.date(period.start)} – ${words.date(period.end)}`,
    'label.nextCharge': renewsAt && words.date(renewsAt),
    'label.ends': endsAt && words.date(endsAt),
  };
}

function wayToCancel(order: Order, { billingUrl, look, words }: LetterSettings): Letter['closing'] {
  if (billingUrl) {
    const url = checkedUrl('billingUrl', typeof billingUrl === 'function' ? billingUrl(order) : billingUrl);
    return { label: words.say('receipt.manage'), url };
  }
  const address = look.support?.address;
  return { label: address ? words.say('receipt.cancelByMail', { address }) : words.say('receipt.cancel') };
}

function refund({ order, refund, paid = order.amount }: MailFacts['refund'], settings: LetterSettings): Letter {
  const { words } = settings;
  const amount = asSeen({ ...order, presentment: refund.presentment }, refund.amount, words);
  // The sum is known only in the shop's currency.
  const hasOtherRefunds = order.amountRefunded > refund.amount && !order.presentment;
  return {
    subject: subjectOf('refund.subject', 'refund.subjectNoShop', settings),
    heading: words.say('refund.heading'),
    intro: greet(words, order.name, [words.say('refund.intro', { amount })]),
    // A credit for unused time is nothing that was bought.
    rows: itemRows(
      order.lines.filter((line) => (line.amount ?? 0) >= 0),
      words,
    ),
    total: { label: words.say('label.refund'), value: amount },
    details: details(words, {
      'label.originallyPaid': asSeen(order, paid, words),
      'label.refundedSoFar': hasOtherRefunds && words.money(order.amountRefunded, order.currency),
      'label.date': words.time(refund.createdAt),
      'label.order': oneLine(order.id),
    }),
  };
}

function paymentFailed({ order }: MailFacts['payment-failed'], settings: LetterSettings): Letter {
  const { words } = settings;
  const reason = reasonForBuyer(order.failure);
  return {
    subject: subjectOf('paymentFailed.subject', 'paymentFailed.heading', settings),
    heading: words.say('paymentFailed.heading'),
    intro: greet(words, order.name, [
      words.say('paymentFailed.intro', { amount: asSeen(order, order.amount, words) }),
      reason && words.say(reason),
      words.say('paymentFailed.next'),
    ]),
    ...unpaidOrder(order, words),
  };
}

function actionRequired({ order }: MailFacts['action-required'], settings: LetterSettings): Letter {
  const { words, payUrl } = settings;
  const url = payUrl && checkedUrl('payUrl', payUrl(order));
  return {
    subject: subjectOf('actionRequired.subject', 'actionRequired.heading', settings),
    heading: words.say('actionRequired.heading'),
    intro: greet(words, order.name, [
      words.say('actionRequired.intro', { amount: asSeen(order, order.amount, words) }),
      !url && words.say('actionRequired.noLink'),
    ]),
    action: url ? { label: words.say('actionRequired.button'), url } : undefined,
    ...unpaidOrder(order, words),
  };
}

function invoiceFailed({ subscription, invoice }: MailFacts['invoice-failed'], settings: LetterSettings): Letter {
  const { words } = settings;
  const amount = words.money(invoice.amount, invoice.currency);
  const url = httpUrl(invoice.payUrl);
  const withoutLink = invoice.voided ? 'invoiceFailed.getInTouch' : 'invoiceFailed.updateMethod';
  return {
    subject: subjectOf('invoiceFailed.subject', 'invoiceFailed.heading', settings),
    heading: words.say('invoiceFailed.heading'),
    intro: greet(words, subscription.name, [
      words.say(invoice.besideAccess === 'change' ? 'invoiceFailed.introChange' : 'invoiceFailed.intro', { amount }),
      consequenceOf({ subscription, invoice }, words),
      words.say(url ? 'invoiceFailed.pay' : withoutLink),
    ]),
    action: url ? { label: words.say('invoiceFailed.button'), url } : undefined,
    rows: itemRows(subscription.lines, words),
    total: { label: words.say('label.amountDue'), value: amount },
    details: details(words, { 'label.invoice': invoice.id }),
  };
}

function consequenceOf({ subscription: { accessUntil }, invoice }: MailFacts['invoice-failed'], words: Words): Phrase {
  // After a late event, or an older unpaid invoice, the grace may be over already.
  if (!accessUntil || Date.parse(accessUntil) <= Date.now()) return words.say('invoiceFailed.inactive');
  if (invoice.besideAccess === 'change') return words.say('invoiceFailed.keepsPlan');
  return invoice.besideAccess !== 'debt' && words.say('invoiceFailed.accessUntil', { time: words.time(accessUntil) });
}

function unpaidOrder(order: Order, words: Words): Pick<Letter, 'rows' | 'total' | 'details'> {
  return {
    rows: orderRows(order, words),
    total: { label: words.say('label.amountDue'), value: asSeen(order, order.amount, words) },
    details: details(words, {
      'label.convertedFrom': order.presentment && words.money(order.amount, order.currency),
      'label.order': oneLine(order.id),
    }),
  };
}

/** An amount as the buyer's statement shows it. The rows above a total stay in the shop's currency. */
function asSeen(
  { currency, presentment }: { currency: string; presentment?: Presentment | null },
  amount: number,
  words: Words,
): string {
  return words.money(presentment?.amount ?? amount, presentment?.currency ?? currency);
}

function checkedUrl(option: string, answer: string): string {
  const url = httpUrl(answer);
  if (url) return url;
  throw new MailError(
    'needs_person',
    `${option} in the config did not return a full http(s) address. Make it return one like https://shop.example/billing.`,
  );
}

/** Text, or nothing to say. */
type Phrase = string | false | null | undefined;
type Details = { [Label in MessageKey]?: Phrase };

function details(words: Words, values: Details): Row[] {
  return Object.entries(values).flatMap(([label, value]) =>
    value ? { label: words.say(label as MessageKey), value } : [],
  );
}

function subjectOf(naming: MessageKey, plain: MessageKey, { look, words }: LetterSettings): string {
  return oneLine(look.name ? words.say(naming, { shop: look.name }) : words.say(plain));
}

function greet(words: Words, buyer: string | null, paragraphs: Phrase[]): string {
  const name = shorten(oneLine(buyer ?? ''), MAX_NAME_CHARS);
  return [words.say(name ? 'greeting' : 'greeting.noName', { name }), ...paragraphs].filter(Boolean).join('\n\n');
}
