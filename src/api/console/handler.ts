import type { Request as ExpressRequest } from 'express';
import type { Engine } from '../../engine.js';
import { createSupport } from '../../ops/support/support.js';
import type { ConsoleOptions } from '../../platform/config/console-options.js';
import { PaidonceError } from '../../platform/errors.js';
import { STATUSES } from '../error-replies.js';
import { readUpTo } from '../request-body.js';
import { carryOut, showAction } from './action-routes.js';
import { FormInput } from './form-input.js';
import { showPage } from './page-routes.js';
import { messagePage } from './pages/message.js';
import { Forbidden, requireOwnForm, type Viewer, viewerOf } from './protection.js';
import { reply, type Visit } from './visit.js';

/** Room for the longest reason, in any script. */
const MAX_FORM_BYTES = 32_768;

export function consoleHandler(
  engine: Engine,
  options: ConsoleOptions,
): (request: Request, expressRequest?: ExpressRequest) => Promise<Response> {
  const support = createSupport(() => engine);
  return async (request, expressRequest) => {
    let visit: Visit | undefined;
    try {
      const authorized = await options.authorize(request, expressRequest);
      if (authorized instanceof Response) return authorized;
      const viewer: Viewer = viewerOf(authorized);
      visit = { engine, support, viewer };
      return await route(visit, request);
    } catch (error) {
      return failure(engine, visit, error);
    }
  };
}

async function route(visit: Visit, request: Request): Promise<Response> {
  const isRead = request.method === 'GET' || request.method === 'HEAD';
  if (!isRead && request.method !== 'POST') return reply(null, 405, { Allow: 'GET, HEAD, POST' });
  if (!isRead) requireOwnForm(request);
  // It names a schema that lacks migrations, where a page would only fail.
  await visit.engine.deployment.id();
  if (isRead) {
    const query = new FormInput(new URL(request.url).searchParams);
    return query.params.has('action') ? showAction(visit, query) : showPage(visit, query);
  }
  const body = await readUpTo(MAX_FORM_BYTES, request);
  if (!body) throw new PaidonceError('invalid_input', 'This form is too long.');
  return carryOut(visit, new FormInput(new URLSearchParams(body.toString())));
}

// Someone whom `authorize` has not let in learns nothing of the shop, its faults included.
function failure(engine: Engine, visit: Visit | undefined, error: unknown): Response {
  if (error instanceof Forbidden) return reply(messagePage(visit, 'Not allowed', error.message), 403);
  if (visit && error instanceof PaidonceError)
    return reply(messagePage(visit, 'That did not work', error.message), STATUSES[error.code]);
  engine.log.error({ cause: engine.describe(error) }, 'a request to the console failed');
  engine.reportError(error, { kind: 'request', name: 'console' });
  const advice = 'The cause is in the log. Reload to try again: a form that is sent twice acts only once.';
  return reply(messagePage(visit, 'Something went wrong', advice), 503);
}
