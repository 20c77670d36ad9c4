import type { MessageKey } from '../../platform/language/messages.js';
import type { PaymentFailure } from '../../platform/public-types.js';

/**
 * The only reasons that a buyer is told. Any other code, today's or a future one, gets no reason at all: "lost",
 * "stolen" or "fraudulent" would tip off whoever holds the card.
 */
const REASONS = new Map<string, MessageKey>([
  ['insufficient_funds', 'decline.funds'],
  ['expired_card', 'decline.expired'],
  ['incorrect_cvc', 'decline.details'],
  ['invalid_cvc', 'decline.details'],
  ['incorrect_number', 'decline.details'],
  ['invalid_number', 'decline.details'],
  ['incorrect_zip', 'decline.details'],
  ['invalid_expiry_month', 'decline.details'],
  ['invalid_expiry_year', 'decline.details'],
  ['card_velocity_exceeded', 'decline.limit'],
  ['card_not_supported', 'decline.purchase'],
  ['currency_not_supported', 'decline.currency'],
  ['authentication_required', 'decline.authentication'],
  ['processing_error', 'decline.temporary'],
  ['issuer_not_available', 'decline.temporary'],
  ['account_closed', 'decline.bankAccount'],
  ['no_account', 'decline.bankAccount'],
  ['debit_not_authorized', 'decline.bankAccount'],
]);

export function reasonForBuyer(failure: PaymentFailure | null): MessageKey | undefined {
  return failure ? REASONS.get(failure.declineCode || failure.code) : undefined;
}
