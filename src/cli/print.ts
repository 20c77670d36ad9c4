import type { IsoTime } from '../platform/public-types.js';
import { oneLine } from '../platform/values/text.js';

// Names, descriptions and account ids come from buyers. All that is printed passes through here, so that none of it
// can move the cursor, retitle the window or forge a line.

export interface Output {
  json?: boolean;
}

/** What JSON.stringify leaves raw and a terminal still acts on. */
const RAW_CONTROLS = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;
const CONTROLS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Prints the value with `--json`, and otherwise the lines. */
export function print({ json }: Output, value: unknown, lines: () => string[]): void {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const text = json
    ? JSON.stringify(value, null, 2).replace(RAW_CONTROLS, escaped)
    : lines()
        .map((line) => line.replace(CONTROLS, ' '))
        .join('\n');
  console.log(text);
}

export type Cell = string | number | null | undefined | false;

/** Rows as lines, with their columns aligned. */
export function table(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell === false ? '' : String(cell ?? ''))));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  }
  return cells.map((row) =>
    row
      .flatMap((cell, index) => (widths[index] ? cell.padEnd(widths[index]) : []))
      .join('  ')
      .trimEnd(),
  );
}

/** In UTC, and in a form that `--since` takes back. */
export function shortTime(time: IsoTime): string {
  return `${time.slice(0, 'YYYY-MM-DDTHH:MM:SS'.length)}Z`;
}

/** An error may quote an argument. Its own line breaks stay. */
export function printable(message: string): string {
  return message
    .split('\n')
    .map((line) => line.replace(CONTROLS, ' '))
    .join('\n');
}
