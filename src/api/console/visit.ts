import type { Engine } from '../../engine.js';
import type { Support } from '../../ops/support/support.js';
import { HEADERS, type Viewer } from './protection.js';

/** One request of an operator who has been let in. */
export interface Visit {
  engine: Engine;
  support: Support;
  viewer: Viewer;
}

export function reply(body: string | null, status = 200, headers: Record<string, string> = {}): Response {
  return new Response(body, {
    status,
    headers: { ...HEADERS, 'Content-Type': 'text/html; charset=utf-8', ...headers },
  });
}

export function redirect(location: string): Response {
  return reply(null, 303, { Location: location });
}
