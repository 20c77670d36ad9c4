import type { ErrorRequestHandler } from 'express';
import { type ErrorCode, PaidonceError } from '../platform/errors.js';
import type { Reporting } from '../platform/telemetry/error-reports.js';

/** A hundred items with the longest descriptions fit. */
export const MAX_BODY = '256kb';

export const STATUSES: Record<ErrorCode, number> = {
  invalid_input: 400,
  not_found: 404,
  conflict: 409,
  invalid_config: 503,
  schema_mismatch: 503,
  unavailable: 503,
};

export function replyToError({ log, describe, reportError }: Reporting): ErrorRequestHandler {
  return (error, _request, response, _next) => {
    const reply = (status: number, code: string, message: string, field?: string): void => {
      response.status(status).json({ error: { code, message, field } });
    };
    if (error instanceof PaidonceError) return reply(STATUSES[error.code], error.code, error.message, error.field);
    // Express and its body parser mark the errors that are the caller's.
    if (error.status === 413) return reply(413, 'too_large', `The body may be at most ${MAX_BODY}.`);
    if (error.status >= 400 && error.status < 500)
      return reply(400, 'invalid_input', 'The path must be valid, and the body a JSON object.');
    log.error({ cause: describe(error) }, 'a request failed');
    reportError(error, { kind: 'request', name: 'api' });
    reply(
      503,
      'unavailable',
      'The request failed, and may or may not have taken effect. Send it again. Before repeating a charge that had no key, read the order.',
    );
  };
}
