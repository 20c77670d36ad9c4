import type { Random } from '../state/random.js';
import { wildcard } from './route.js';

export interface RequestPattern {
  method?: 'GET' | 'POST' | 'DELETE';
  /** The whole path without its query, where `*` stands for any text; or a regular expression. */
  path?: string | RegExp;
}

/** A way in which a request to the simulator's API can fail. */
export type FaultKind =
  /** 429; nothing is done or stored. */
  | 'rate_limit'
  /** 429, as another request holds the object; nothing is done or stored. */
  | 'lock_timeout'
  /** 400, as for an account that cannot take payments yet; nothing is done, and the key replays the 400. */
  | 'refusal_stored'
  /** 500; nothing is done or stored, so the same key can succeed later. */
  | 'error_before'
  /** 500; nothing is done, and the key replays the 500. */
  | 'error_stored'
  /** The work is done, yet the reply and every replay of it is a 500. */
  | 'error_after'
  /** The work is done and stored, and the connection is cut. */
  | 'lost_reply'
  /** The work is done, and the reply waits for `delayMs`. */
  | 'slow'
  /** The connection is cut before any work. */
  | 'outage';

/** Which API requests fail, and how. */
export interface FaultOptions extends RequestPattern {
  kind: FaultKind;
  /** Requests to hit, the SDK's own retries among them. Default: all, until cleared. */
  times?: number;
  probability?: number;
  delayMs?: number;
}

/** A fault in force. `hits` counts the requests that it has struck. */
export interface Fault {
  readonly hits: number;
  clear(): void;
}

/** Which API request to stop until it is released. */
export interface HoldOptions extends RequestPattern {
  /** Whether the request stops before or after its work. Default: `before`. */
  when?: 'before' | 'after';
}

export interface HeldRequest {
  method: string;
  path: string;
}

/** A stop on one API request, with which a test decides a race. */
export interface Hold {
  /** Resolves when the first matching request has stopped. Later ones pass. */
  arrived: Promise<HeldRequest>;
  release(): void;
}

type Matcher = (request: HeldRequest) => boolean;

function matcher({ method, path = '*' }: RequestPattern): Matcher {
  const pattern = typeof path === 'string' ? wildcard(path) : path;
  return (request) => (!method || method === request.method) && request.path.search(pattern) >= 0;
}

/** The trouble that a test has asked for. */
export class Faults {
  latencyMs = 0;
  latencyPerRowMs = 0;
  requestsPerSecond = Infinity;
  requestsPerEndpoint = Infinity;
  private readonly faults = new Set<FaultOptions & { matches: Matcher; hits: number }>();
  private readonly holds = new Set<{ when: string; matches: Matcher; stop(request: HeldRequest): Promise<void> }>();
  private readonly releases = new Set<() => void>();
  private readonly admitted: { at: number; endpoint: string }[] = [];

  constructor(private readonly random: Random) {}

  add(options: FaultOptions): Fault {
    const fault = { ...options, matches: matcher(options), hits: 0, clear: (): void => void this.faults.delete(fault) };
    this.faults.add(fault);
    return fault;
  }

  hold(options: HoldOptions): Hold {
    const { promise: arrived, resolve: announce } = Promise.withResolvers<HeldRequest>();
    const { promise: released, resolve: resume } = Promise.withResolvers<void>();
    const stop = (request: HeldRequest): Promise<void> => {
      this.holds.delete(hold);
      announce(request);
      return released;
    };
    const hold = { when: options.when ?? 'before', matches: matcher(options), stop };
    const release = (): void => {
      this.holds.delete(hold);
      this.releases.delete(release);
      resume();
    };
    this.holds.add(hold);
    this.releases.add(release);
    return { arrived, release };
  }

  clear(): void {
    this.faults.clear();
    this.latencyMs = 0;
    this.latencyPerRowMs = 0;
    this.requestsPerSecond = Infinity;
    this.requestsPerEndpoint = Infinity;
    for (const release of this.releases) release();
  }

  /** The fault that hits this request, if any. */
  draw(request: HeldRequest): FaultOptions | undefined {
    if (this.isOverLimit(request)) return { kind: 'rate_limit' };
    for (const fault of this.faults) {
      if (fault.hits >= (fault.times ?? Infinity) || !fault.matches(request)) continue;
      if (fault.probability !== undefined && this.random.fraction() >= fault.probability) continue;
      fault.hits++;
      return fault;
    }
    return undefined;
  }

  pause(when: 'before' | 'after', request: HeldRequest): Promise<void> | undefined {
    for (const hold of this.holds) if (hold.when === when && hold.matches(request)) return hold.stop(request);
    return undefined;
  }

  private isOverLimit({ method, path }: HeldRequest): boolean {
    if (this.requestsPerSecond === Infinity) return false;
    const at = performance.now();
    while ((this.admitted[0]?.at ?? at) <= at - 1000) this.admitted.shift();
    // Requests for different ids share an endpoint.
    const endpoint = `${method} ${path.replace(/\/[a-z]+_\w*[A-Z\d]\w*/g, '/:id')}`;
    const toEndpoint = this.admitted.filter((each) => each.endpoint === endpoint).length;
    if (this.admitted.length >= this.requestsPerSecond || toEndpoint >= this.requestsPerEndpoint) return true;
    this.admitted.push({ at, endpoint });
    return false;
  }
}
