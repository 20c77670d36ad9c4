import { parsedAs } from '../platform/values/input.js';
import { parseTime } from '../platform/values/time-input.js';

export function timeOption(flag: string, text: string | undefined, spans?: 'back' | 'ahead'): Date | undefined {
  return text === undefined ? undefined : parsedAs(flag, () => parseTime(text, new Date(), spans));
}
