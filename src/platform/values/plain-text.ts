import { PaidonceError } from '../errors.js';

// Apart from the schemas, since `has()` checks its arguments too, and zod takes longer to load than pg.

const MAX_NAME_CHARS = 500;

export function faultOfType(input: unknown): string {
  if (input == null) return 'is missing';
  return typeof input === 'number' ? 'must be a string, and is a number. Use String() on it' : 'must be a string';
}

/** Why this trimmed text is no good as a name or an id, if it is not. */
export function faultOfText(text: string, max: number): string | undefined {
  if (text === '') return 'must not be empty';
  if (text.length > max) return `must be at most ${max} characters`;
  return text.isWellFormed() && !/\p{Cc}/u.test(text) ? undefined : 'must hold no control characters';
}

export function checkText(input: unknown, field: string): string {
  const fault = typeof input === 'string' ? faultOfText(input.trim(), MAX_NAME_CHARS) : faultOfType(input);
  if (fault) throw new PaidonceError('invalid_input', `${field} ${fault}.`, field);
  return String(input).trim();
}
