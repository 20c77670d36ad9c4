type Query = Record<string, string | number | null | undefined>;

/** Every link is a query alone, so the console works under any prefix and behind a proxy that strips one. */
export function href(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value ? [[name, String(value)]] : [],
  );
  return `?${new URLSearchParams(given)}`;
}

/** An account's page, or with none, the inbox. */
export function homeOf(account: string | null | undefined, more: Query = {}): string {
  return href({ ...(account ? { account } : { view: 'inbox' }), ...more });
}
