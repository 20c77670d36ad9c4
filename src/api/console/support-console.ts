import type { RequestHandler } from 'express';
import type { Engine } from '../../engine.js';
import type { ConsoleOptions } from '../../platform/config/console-options.js';
import { PaidonceError } from '../../platform/errors.js';
import { lazyCalls } from '../../platform/lazy.js';
import { asMiddleware, requireWebRequest } from '../express-adapter.js';

/** Serve it for GET and POST at one address, which can be any. Its pages differ only in their query. */
export interface SupportConsole {
  (request: Request): Promise<Response>;
  /** The same for Express, as in `app.use('/support', console.router)`. */
  readonly router: RequestHandler;
}

/** Its code is loaded, and the engine asked for, at the first request. */
export function createConsole(engine: () => Promise<Engine>, options: ConsoleOptions): SupportConsole {
  if (typeof options?.authorize !== 'function') {
    throw new PaidonceError(
      'invalid_config',
      "The console needs authorize(request), which returns { name, rights: 'read', 'support' or 'money' }, or null.",
    );
  }
  const { handle } = lazyCalls(['handle'], async () => ({
    handle: (await import('./handler.js')).consoleHandler(await engine(), options),
  }));
  // Frameworks pass a second argument of their own, which must not be taken for Express's request.
  const forWeb = (request: Request): Promise<Response> => {
    requireWebRequest(request, "the console's .router");
    return handle(request);
  };
  return Object.assign(forWeb, { router: asMiddleware(handle) });
}
