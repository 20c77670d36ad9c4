import { defaultOwner, type Owner } from '../../ledger/owners.js';
import type { Sale } from '../../platform/config/config.js';
import { NeedsPerson } from '../../platform/errors.js';
import type { IsoTime } from '../../platform/public-types.js';
import { checkText } from '../../platform/values/plain-text.js';
import type { Match, Unmatched } from './catalog.js';

/** What is stored of a sale's owner. */
export interface StoredOwner extends Owner {
  unmatched: Unmatched | null;
  metadata: Record<string, string>;
  /** The account that the shop had named for it, if it was moved from that. */
  movedFrom: string | null;
}

/** Whether the shop itself said whose this is. */
function isNamedOwner({ ownerSource }: Owner): boolean {
  return ownerSource === 'registered' || ownerSource === 'named' || ownerSource === 'resolved';
}

export function isFallBack({ ownerSource }: Owner): boolean {
  return ownerSource === 'customer' || ownerSource === 'guest';
}

/** Whether a stored sale says whose its Stripe customer is. An abandoned Checkout, or another product's, does not. */
export function tellsOwnerOfCustomer(sale: Owner & { unmatched: Unmatched | null; paidAt?: IsoTime | null }): boolean {
  return (isNamedOwner(sale) || sale.ownerSource === 'on_customer') && !sale.unmatched && sale.paidAt !== null;
}

/** The owner by the account rules. `known` is the account already known for the sale's customer. */
export function ownerByRules(sale: Sale, known: string | null, stored: StoredOwner | undefined): Owner {
  const fresh = defaultOwner(sale);
  if (fresh.ownerSource === 'named' && !(stored && outranksName(stored, sale, fresh))) return fresh;
  // What was found or moved earlier is never displaced by less.
  if (stored?.accountId && !isFallBack(stored)) return { accountId: stored.accountId, ownerSource: stored.ownerSource };
  if (known) return { accountId: known, ownerSource: 'known' };
  const onCustomer = sale.customerMetadata.account_id?.trim();
  return onCustomer ? { accountId: onCustomer, ownerSource: 'on_customer' } : fresh;
}

// A move stands until the name on the sale changes. Only the one in its metadata can.
function outranksName({ ownerSource, movedFrom, metadata }: StoredOwner, sale: Sale, named: Owner): boolean {
  if (ownerSource !== 'claimed' || movedFrom === null) return false;
  return named.accountId === movedFrom || sale.metadata.account_id === metadata.account_id;
}

/** `resolveAccount` is not asked about a sale that gives nothing, or that has been moved. */
export function isOpenToResolving(match: Match, byRules: Owner): boolean {
  return !match.unmatched && byRules.ownerSource !== 'claimed';
}

/** The owner once `resolveAccount` has answered. Null for "not yet". */
export function ownerByAnswer(answer: unknown, byRules: Owner, stored: StoredOwner | undefined): Owner | null {
  if (answer != null && answer !== '') {
    const accountId = checkedAnswer(answer);
    return accountId === byRules.accountId ? byRules : { accountId, ownerSource: 'resolved' };
  }
  // A refund or cancellation must not wait for an answer that was given before.
  return stored?.accountId && !stored.unmatched
    ? { accountId: stored.accountId, ownerSource: stored.ownerSource }
    : null;
}

// As `has()` checks it, or the account could never be asked about.
function checkedAnswer(answer: unknown): string {
  try {
    return checkText(answer, 'Its answer');
  } catch (error) {
    const fault = (error as Error).message;
    throw new NeedsPerson(`resolveAccount must return an account id as a string, or null for "not yet". ${fault}`);
  }
}
