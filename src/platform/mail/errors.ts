import { WrappedError } from '../errors.js';

/**
 * - `transient`: no mail can be sent just now.
 * - `busy_recipient`: this mailbox takes none just now, or this one mail is refused, which says nothing of others.
 * - `needs_person`: trying again will not help until someone mends the settings or the account.
 * - `unknown_recipient`: this address can never be written to.
 */
export type MailErrorKind = 'transient' | 'busy_recipient' | 'needs_person' | 'unknown_recipient';

/** It has no `cause`, so its message is all that can reach a log or workflow history. `thrown` is from `mail.send`. */
export class MailError extends WrappedError {
  override readonly name = 'MailError';

  constructor(
    readonly kind: MailErrorKind,
    message: string,
    thrown?: unknown,
  ) {
    super(message, thrown);
  }
}
