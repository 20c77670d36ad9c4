import { isDeepStrictEqual } from 'node:util';

export function sum<Item>(items: Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

/** One line for the report, or none where the two agree. */
export function differences(subject: string, found: unknown, wanted: unknown): string[] {
  return isDeepStrictEqual(found, wanted)
    ? []
    : [`${subject}: ${JSON.stringify(found)}, not ${JSON.stringify(wanted)}`];
}
