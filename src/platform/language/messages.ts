import en from './en.json';

/** The name of one phrase in a mail or on the success page. */
export type MessageKey = keyof typeof en;

export const ENGLISH: Record<MessageKey, string> = en;
export const PLACEHOLDER = /\{(\w+)\}/g;

/** A language tag in its usual form, also from `pt_br`. Null for anything else. */
export function languageTag(text: unknown): string | null {
  try {
    return (typeof text === 'string' && Intl.getCanonicalLocales(text.trim().replaceAll('_', '-'))[0]) || null;
  } catch {
    return null;
  }
}

/** What is wrong with a message, if anything. */
export function messageFault(key: string, text: unknown): string | null {
  if (!Object.hasOwn(ENGLISH, key)) return 'is not a message. paidonce/messages/en.json has them all';
  if (typeof text !== 'string') return 'must be text';
  const standard = ENGLISH[key as MessageKey];
  const unknown = text.match(PLACEHOLDER)?.find((placeholder) => !standard.includes(placeholder));
  return unknown ? `has no value for ${unknown}. The standard text is "${standard}"` : null;
}
