import type { MailMessage, SendMail } from '../config/mail-options.js';
import { messageOf } from '../errors.js';
import { readStart } from '../http-reply.js';
import { untilAborted } from '../temporal/current-try.js';
import { MailError, type MailErrorKind } from './errors.js';
import type { Transport } from './mailer.js';

const MAX_REPLY_BYTES = 300;

/** Sends through the config's `mail.send`. */
export function ownTransport(send: SendMail): Transport {
  const call = async (message: MailMessage): Promise<unknown> => {
    message.signal.throwIfAborted();
    const answer = await send(message);
    const refusal = await refusalIn(answer);
    if (refusal) throw refusal;
    return answer;
  };
  return {
    send: async (message) => {
      const answer = await untilAborted(call(message), message.signal).catch((error: unknown) => {
        if (message.signal.aborted) throw new MailError('transient', "The config's mail.send did not finish in time.");
        throw new MailError(kindOf(error), `The config's mail.send failed: ${messageOf(error)}`, error);
      });
      if (answer === 'no_such_recipient')
        throw new MailError('unknown_recipient', "The config's mail.send says that there is no such recipient.");
    },
  };
}

// `fetch` and Resend's SDK return a refusal and do not throw it. Taking that for a send would lose the mail silently.
async function refusalIn(answer: unknown): Promise<Error | undefined> {
  // By its shape, since Hono, undici and node-fetch each have a Response class of their own.
  const { ok, status, bodyUsed, error } = Object(answer);
  if (typeof ok === 'boolean' && typeof status === 'number') {
    // Read even when it is ok, which frees its connection.
    const text = bodyUsed ? '' : await readStart(answer as Response, MAX_REPLY_BYTES).catch(() => '');
    return ok ? undefined : Object.assign(new Error(`The provider answered ${status}. ${text}`), { status });
  }
  if (!error) return undefined;
  if (error instanceof Error) return error;
  return Object.assign(new Error(Object(error).message ?? JSON.stringify(error)), { status: statusOf(error) });
}

function kindOf(error: unknown): MailErrorKind {
  const status = statusOf(error) ?? 500;
  if (status === 401 || status === 403) return 'needs_person';
  // The provider is up and refuses this one mail, so no other need wait for it.
  return status >= 400 && status < 500 && status !== 408 && status !== 429 ? 'busy_recipient' : 'transient';
}

/** The HTTP status, where the SDKs of Resend, Postmark, Mailgun and AWS keep it. */
function statusOf(error: unknown): number | undefined {
  const { status, statusCode, $metadata } = Object(error);
  return [status, statusCode, $metadata?.httpStatusCode].find((value) => typeof value === 'number');
}
