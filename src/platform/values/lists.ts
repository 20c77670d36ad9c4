/** Each value once, in the order given, leaving out those that are missing. */
export function distinct<Value>(values: (Value | null | undefined)[]): Value[] {
  return [...new Set(values)].filter((value) => value != null);
}

export function sumOf(items: { amount: number }[]): number {
  return items.reduce((sum, item) => sum + item.amount, 0);
}
