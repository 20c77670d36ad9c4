import type { Delivery } from '../delivery.js';
import type { World } from '../state/world.js';
import type { Params } from './params.js';

export interface Call {
  world: World;
  delivery: Delivery;
  params: Params;
  /** The object id in the path, if it has one. */
  id: string;
}

export interface Route {
  method: string;
  path: RegExp;
  params: string[];
  answer: (call: Call) => object;
}

/** `params` names the parameters that are accepted, with spaces between them. */
export function route(line: `${'GET' | 'POST' | 'DELETE'} /${string}`, params: string, answer: Route['answer']): Route {
  const [method, path] = line.split(' ') as [string, string];
  return { method, path: new RegExp(`^${path.replace(':id', '([^/]+)')}$`), params: params.split(/\s+/), answer };
}

/** A pattern in which `*` stands for any text. */
export function wildcard(pattern: string): RegExp {
  return new RegExp(`^${pattern.split('*').map(RegExp.escape).join('.*')}$`);
}
