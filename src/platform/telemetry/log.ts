import { messageOf } from '../errors.js';
import { lazy } from '../lazy.js';

/** From the most talkative to the least. */
export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

/** The part of pino's interface that paidonce uses. `console` fits too. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** Gives any error as text that is safe to log, reply with or put in workflow history. */
export type Describe = (error: unknown) => string;

export interface Logging {
  log: Logger;
  describe: Describe;
}

/** pino is loaded at the first line that is to be written, which most serverless calls never reach. */
export function jsonLogger(level: string, stream: 'stdout' | 'stderr' = 'stdout'): Logger {
  const writer = lazy((): Logger => {
    const pino = require('pino') as typeof import('pino');
    const formatters = { level: (label: string) => ({ level: label }) };
    return pino(
      { level, formatters, timestamp: pino.stdTimeFunctions.isoTime },
      pino.destination(stream === 'stdout' ? 1 : 2),
    );
  });
  const at = (name: keyof Logger): Logger['info'] =>
    LOG_LEVELS.indexOf(name) < LOG_LEVELS.indexOf(level)
      ? () => {}
      : (fields, message) => writer()[name](fields, message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** Enough for a cause and a remedy. */
const MAX_MESSAGE_LENGTH = 600;
/** A shorter password would also match ordinary words. */
const MIN_SECRET_LENGTH = 6;

const SENSITIVE: [RegExp, string][] = [
  [/\b(?:(?:sk|rk)_(?:test|live|org)|whsec)_[\w*]+/g, '[secret]'],
  [/\b(?:pi|seti)_[A-Za-z0-9]+_secret_\w+/g, '[secret]'],
  [/\bBearer\s+\S+/gi, 'Bearer [secret]'],
  [/(?<=:\/\/)[^\s/@]+@/g, '[secret]@'],
  [/[^\s<>"'(),;:@\]]+@[^\s<>"'(),;:@]+\.[^\s<>"'(),;:@]+/g, '[address]'],
];

/** Turns any error into text that is safe for a log, a reply and workflow history. Users' code can throw anything. */
export function errorDescriber(secrets: string[]): Describe {
  const known = secrets.filter((secret) => secret.length >= MIN_SECRET_LENGTH);
  return (error) => {
    let text = messageOf(error);
    for (const secret of known) text = text.replaceAll(secret, '[secret]');
    text = text.slice(0, 2 * MAX_MESSAGE_LENGTH);
    for (const [pattern, mask] of SENSITIVE) text = text.replace(pattern, mask);
    return text.slice(0, MAX_MESSAGE_LENGTH).toWellFormed().replaceAll('\0', '');
  };
}
