import { z } from 'zod';
import type { CreditParts } from '../../billing/credits/refresh.js';
import { accountIdOf } from '../../ledger/owners.js';
import { plainText, whole } from '../../platform/values/input.js';
import { checkText } from '../../platform/values/plain-text.js';
import { type AccountView, accountView, type ViewParts } from './account-view.js';
import { type Inbox, inbox } from './problems.js';
import { checkOptions } from './requests.js';
import { type SearchResult, search } from './search.js';

/** What the console's pages show, in support's words. */
export interface ViewCalls {
  /** The accounts and loose ends that an address, account id or any Stripe id leads to, and addresses much like it. */
  search(text: string): Promise<SearchResult>;
  /** Where an account stands, and why. `before` is a timeline's `older`. */
  account(accountId: string, options?: { before?: string }): Promise<AccountView>;
  /** Open findings and stuck events, the most urgent first, each with its remedy. */
  inbox(options?: { page?: number }): Promise<Inbox>;
}

const MAX_PAGE = 1_000_000;

const accountOptions = z.strictObject({ before: plainText(1_000).optional() });
const inboxOptions = z.strictObject({ page: whole(MAX_PAGE, 'a whole number').default(1) });

export function viewCalls(parts: ViewParts & CreditParts): ViewCalls {
  return {
    search: async (text) => search(parts, checkText(text, 'text')),
    account: async (id, options) =>
      accountView(parts, accountIdOf(checkText(id, 'accountId')), checkOptions(accountOptions, options).before),
    inbox: async (options) => inbox(parts, checkOptions(inboxOptions, options).page),
  };
}
