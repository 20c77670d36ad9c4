import type { Request as ExpressRequest } from 'express';

/** Each includes those before it. `read` only looks, `support` changes access, and `money` also refunds and cancels. */
export type Right = 'read' | 'support' | 'money';

/** Whoever is using the console. */
export interface Operator {
  /** It goes on the record with all that they do. */
  name: string;
  rights: Right | Right[];
}

type Verdict = Operator | Response | null | undefined | false;

export interface ConsoleOptions {
  /**
   * Asked at every request. Return the operator, nothing to refuse, or a `Response` such as a redirect to your login.
   * Under Express it also gets that request, with whatever your middleware has put on it.
   */
  authorize(request: Request, expressRequest?: ExpressRequest): Verdict | Promise<Verdict>;
}
