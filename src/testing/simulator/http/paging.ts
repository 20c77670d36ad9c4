import { invalid, missing } from '../state/errors.js';
import { DEFAULT_PAGE_SIZE, idOf, type Kind, type Objects } from '../state/objects.js';
import { bisect, type Entry, LINKS, positionOf, type Store } from '../state/store.js';
import type { Params } from './params.js';

const MAX_PAGE_SIZE = 100;
export const PAGING = 'limit starting_after ending_before';

export interface Page {
  object: 'list';
  data: object[];
  has_more: boolean;
}

function readPaging(params: Params): { limit: number; after?: string; before?: string } {
  const limit = params.integer('limit') ?? DEFAULT_PAGE_SIZE;
  const after = params.text('starting_after');
  const before = params.text('ending_before');
  if (limit < 1 || limit > MAX_PAGE_SIZE)
    throw invalid(`Invalid limit: must be from 1 to ${MAX_PAGE_SIZE}`, undefined, 'limit');
  if (after && before) throw invalid('You may only specify one of these parameters: ending_before, starting_after.');
  return { limit, after, before };
}

/** Pages through a short list in its own order, such as an invoice's lines. */
export function pageOfItems(items: readonly { id: string }[], params: Params): Page {
  const { limit, after, before } = readPaging(params);
  const cursor = after ?? before;
  const position = items.findIndex((item) => item.id === cursor);
  if (cursor && position < 0) throw missing('object', cursor, after ? 'starting_after' : 'ending_before');
  const rest = before ? items.slice(0, position) : items.slice(position + 1);
  return { object: 'list', data: before ? rest.slice(-limit) : rest.slice(0, limit), has_more: rest.length > limit };
}

export function timeRange(params: Params, name: string): { from: number; to: number } {
  const exact = typeof params.values[name] === 'string' ? params.integer(name) : undefined;
  const range = params.nested(name);
  return {
    from: exact ?? Math.max(range.integer('gte') ?? 0, (range.integer('gt') ?? -1) + 1),
    to: exact ?? Math.min(range.integer('lte') ?? Infinity, (range.integer('lt') ?? Infinity) - 1),
  };
}

export interface Query<K extends Kind> {
  /** Values of indexed fields, beyond those that parameters of the same name give. */
  links?: Record<string, string | undefined>;
  keep?: (object: Objects[K]) => boolean;
  /** Unix seconds before which nothing is listed. */
  since?: number;
}

function narrow<K extends Kind>(
  store: Store,
  kind: K,
  params: Params,
  query: Query<K>,
): [readonly Entry[], (entry: Entry) => boolean] {
  const filters = Object.entries(LINKS[kind as Kind] ?? {})
    .map(([field, read]) => ({ field, read, id: query.links?.[field] ?? params.text(field) }))
    .filter(({ id }) => id);
  const keep = ({ object }: Entry): boolean =>
    filters.every(({ read, id }) => idOf(read(object as never)) === id) && (query.keep?.(object as Objects[K]) ?? true);
  return [store.index(kind, filters[0]?.field, filters[0]?.id), keep];
}

/** Newest first. The dates and the cursor are found by bisection, so a late page costs no more than the first. */
export function pageOfKind<K extends Kind>(store: Store, kind: K, params: Params, query: Query<K> = {}): Page {
  const { limit, after, before } = readPaging(params);
  const [index, keep] = narrow(store, kind, params, query);
  const cursor = (id: string, param: string): Entry => store.entries.get(store.get(kind, id, param).id) as Entry;
  const { from, to } = timeRange(params, 'created');
  let low = bisect(index, (entry) => entry.created < Math.max(from, query.since ?? 0));
  let high = bisect(index, (entry) => entry.created <= to);
  if (after) high = Math.min(high, positionOf(index, cursor(after, 'starting_after')));
  if (before) {
    const entry = cursor(before, 'ending_before');
    low = Math.max(low, positionOf(index, { ...entry, sequence: entry.sequence + 1 }));
  }
  const found: object[] = [];
  while (low < high && found.length <= limit) {
    const entry = index[before ? low++ : --high] as Entry;
    if (keep(entry)) found.push(entry.object);
  }
  const data = found.slice(0, limit);
  return { object: 'list', data: before ? data.reverse() : data, has_more: found.length > limit };
}
