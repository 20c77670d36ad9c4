/** Each value once, in the order given, leaving out those that are missing. */
export function distinct<Value>(values: (Value | null | undefined)[]): Value[] {
  return [...new Set(values)].filter((value) => value != null);
}

export function sumOf(items: { amount: number }[]): number {
  return items.reduce((sum, item) => sum + item.amount, 0);
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
