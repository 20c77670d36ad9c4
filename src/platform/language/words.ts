import { askConfig } from '../config/config-calls.js';
import type { Addressee, MailOptions, Messages } from '../config/mail-options.js';
import type { IsoTime } from '../public-types.js';
import { distinct } from '../values/lists.js';
import { DEFAULT_LOCALE, formatMoney } from '../values/money.js';
import de from './de.json';
import es from './es.json';
import fr from './fr.json';
import ja from './ja.json';
import { ENGLISH, languageTag, type MessageKey, PLACEHOLDER } from './messages.js';
import pt from './pt.json';

const SHIPPED: Record<string, Record<MessageKey, string>> = { en: ENGLISH, de, es, fr, ja, pt };

export type LanguageOptions = Pick<MailOptions, 'locale' | 'messages'>;

/** The phrases, amounts and dates of one reader. */
export class Words {
  /** The language that the phrases are in, which is English where there are none in the one asked for. */
  readonly language: string;
  private readonly sources: Messages[];

  /** `locale` is how amounts and dates are written. */
  constructor(
    readonly locale: string,
    language: string,
    own: MailOptions['messages'],
  ) {
    const found = messagesIn(language, own);
    this.language = found.length > 0 ? language : 'en';
    this.sources = [...found, ...messagesIn('en', own)];
  }

  say(key: MessageKey, values: Record<string, string> = {}): string {
    const text = this.sources.find((source) => source[key] !== undefined)?.[key] ?? ENGLISH[key];
    return text.replace(PLACEHOLDER, (placeholder, name: string) => values[name] ?? placeholder);
  }

  money(minor: number, currency: string): string {
    return formatMoney(minor, currency, this.locale);
  }

  /** The buyer's time zone is unknown, so the time says which one it is in. */
  time(time: IsoTime): string {
    return `${dateFormat(this.locale, 'short').format(new Date(time))} UTC`;
  }

  date(time: IsoTime): string {
    return dateFormat(this.locale).format(new Date(time));
  }
}

/** Whether the config lets the language follow the buyer. A fixed tag sets only how amounts and dates are written. */
function followsBuyer({ locale }: LanguageOptions): boolean {
  return locale === 'auto' || typeof locale === 'function';
}

/** The words in which this buyer is addressed. */
export async function wordsFor(options: LanguageOptions, buyer: Addressee): Promise<Words> {
  const { locale, messages } = options;
  if (!followsBuyer(options)) return new Words(languageTag(locale) ?? DEFAULT_LOCALE, 'en', messages);
  const answer = typeof locale === 'function' ? await askConfig('mail.locale', () => locale(buyer)) : null;
  // A user's profile can hold anything, and that is no reason to keep their receipt from them.
  const tag = languageTag(answer) ?? languageTag(buyer.locale) ?? DEFAULT_LOCALE;
  return new Words(tag, tag, messages);
}

export function hasWordsIn(tag: string, { messages }: LanguageOptions): boolean {
  return messagesIn(languageTag(tag) ?? '', messages).length > 0;
}

/** The most particular first: the shop's for `pt-BR`, the shop's for `pt`, and then ours. */
function messagesIn(tag: string, own: MailOptions['messages'] = {}): Messages[] {
  const subtags = tag.split('-');
  const tags = subtags.map((_subtag, dropped) => subtags.slice(0, subtags.length - dropped).join('-'));
  const closestFirst = (all: Record<string, Messages>): Messages[] =>
    distinct(tags.map((wanted) => Object.entries(all).find(([name]) => languageTag(name) === wanted)?.[1]));
  return [...closestFirst(own), ...closestFirst(SHIPPED)];
}

/** Building a formatter would be most of the cost of a mail. */
const dateFormats = new Map<string, Intl.DateTimeFormat>();

function dateFormat(locale: string, timeStyle?: 'short'): Intl.DateTimeFormat {
  const key = `${locale} ${timeStyle}`;
  const format =
    dateFormats.get(key) ??
    new Intl.DateTimeFormat([locale, DEFAULT_LOCALE], { dateStyle: 'long', timeStyle, timeZone: 'UTC' });
  dateFormats.set(key, format);
  return format;
}
