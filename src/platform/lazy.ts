/** Makes the value when it is first asked for. A `make` that throws is tried again the next time. */
export function lazy<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= make();
    return value;
  };
}

type AsyncCall = (...args: never[]) => Promise<unknown>;

/** As `lazy`, for a value that takes time to make. */
export function lazyAsync<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let value: Promise<Value> | undefined;
  return () => {
    value ??= make().catch((error: unknown) => {
      value = undefined;
      throw error;
    });
    return value;
  };
}

/** Stands in for a group of calls, whose code is loaded when the first of them is made. */
export function lazyCalls<Name extends string, Calls extends Record<Name, AsyncCall>>(
  names: Name[],
  load: () => Promise<Calls>,
): Pick<Calls, Name> {
  const loaded = lazyAsync(load);
  const standIn =
    (name: Name): AsyncCall =>
    async (...args) =>
      (await loaded())[name](...args);
  return Object.fromEntries(names.map((name) => [name, standIn(name)])) as Pick<Calls, Name>;
}
