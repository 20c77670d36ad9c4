import { convert as htmlToText } from 'html-to-text';
import { type BrandLook, lookOf } from '../../platform/config/brand.js';
import { askConfig } from '../../platform/config/config-calls.js';
import type {
  MailContent,
  MailFacts,
  MailKind,
  MailOptions,
  MailRewording,
  MailTemplate,
} from '../../platform/config/mail-options.js';
import { type Words, wordsFor } from '../../platform/language/words.js';
import { MailError } from '../../platform/mail/errors.js';
import { type Letter, letterHtml, letterText, textAsHtml } from '../../platform/mail/letter.js';
import { oneLine } from '../../platform/values/text.js';
import { standardLetters } from './standard-letters.js';

const REWORDED_FIELDS = ['subject', 'heading', 'intro', 'text', 'html'];

/** Writes one mail to a buyer. Whether its kind is switched off is for the caller to check. */
export async function composeMail<K extends MailKind>(
  kind: K,
  facts: MailFacts[K],
  options: MailOptions,
): Promise<MailContent> {
  const look = lookOf(options.brand);
  const { accountId, email, locale = null } = 'order' in facts ? facts.order : facts.subscription;
  const words = await wordsFor(options, { accountId, email, locale });
  const letter = standardLetters[kind](facts, { ...options, look, words });
  const standard = render(letter, look, words);
  const template = options.templates?.[kind] as MailTemplate<K> | false | undefined;
  if (!template) return standard;

  const answer = await askConfig(`${kind} template`, () => template(facts, { ...standard }, words.language));
  const rewording = checkedRewording(kind, answer);
  const subject = oneLine(rewording.subject ?? '') || letter.subject;
  // A template that spreads `standard` hands back the bodies that it did not touch.
  const text = rewording.text === standard.text ? undefined : rewording.text;
  const html = rewording.html === standard.html ? undefined : rewording.html;
  if (html) return { subject, html, text: text || textOf(html) };
  if (text) return { subject, text, html: textAsHtml(subject, text, look, words) };
  const { heading = letter.heading, intro = letter.intro } = rewording;
  return render({ ...letter, subject, heading, intro }, look, words);
}

// Left unchecked, a template that returns its text alone, or misspells a field, would send the standard mail unnoticed.
function checkedRewording(kind: MailKind, rewording: MailRewording | undefined): MailRewording {
  const isKnown = ([field, value]: [string, unknown]): boolean =>
    REWORDED_FIELDS.includes(field) && (value === undefined || typeof value === 'string');
  if (rewording == null) return {};
  if (typeof rewording === 'object' && Object.entries(rewording).every(isKnown)) return rewording;
  throw new MailError(
    'needs_person',
    `The ${kind} template in the config must return an object with text in any of: ${REWORDED_FIELDS.join(', ')}.`,
  );
}

function render(letter: Letter, look: BrandLook, words: Words): MailContent {
  return { subject: letter.subject, text: letterText(letter, look, words), html: letterHtml(letter, look, words) };
}

function textOf(html: string): string {
  return htmlToText(html, {
    wordwrap: false,
    selectors: [
      { selector: 'img', format: 'skip' },
      { selector: 'h1', options: { uppercase: false } },
      // Left alone, cells run together: "Total$5.00".
      { selector: 'tr', format: 'block', options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
      { selector: 'td', format: 'inlineSurround', options: { suffix: ' ' } },
      { selector: 'th', format: 'inlineSurround', options: { suffix: ' ' } },
    ],
  }).trim();
}
