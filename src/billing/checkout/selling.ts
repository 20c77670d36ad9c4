import { accountIdOf } from '../../ledger/owners.js';
import { explained } from '../../platform/stripe/errors.js';
import { checkText } from '../../platform/values/plain-text.js';
import { type Billing, billingOf } from './billing.js';
import { type Checkout, type CheckoutParts, checkout } from './checkout.js';
import { type CheckoutInput, checkCheckout } from './input.js';
import { checkPortal, type PortalInput, portalUrl } from './portal.js';

/** The calls behind a shop's buttons. Each throws a `PaidonceError` that names its cause. */
export interface Selling {
  /** Sends a buyer to Stripe Checkout, unless they have the thing already or are paying for it. Safe to repeat. */
  checkout(accountId: string, input: CheckoutInput): Promise<Checkout>;
  /** A link to Stripe's customer portal. It lapses within minutes, so ask for one at each click. */
  portal(accountId: string, input: PortalInput): Promise<{ url: string }>;
  /** All that a billing page shows, from paidonce's own tables. */
  billing(accountId: string): Promise<Billing>;
}

export function createSelling(parts: CheckoutParts): Selling {
  const account = (given: string): string => accountIdOf(checkText(given, 'accountId'));
  return {
    checkout: async (accountId, input) => {
      const [id, checked] = [account(accountId), checkCheckout(input)];
      await parts.deployment.refuseInShadowRun('A checkout');
      return explained('The checkout', checkout(parts, id, checked));
    },
    billing: async (accountId) => billingOf(parts, account(accountId)),
    portal: async (accountId, input) => ({
      url: await explained('The portal', portalUrl(parts, account(accountId), checkPortal(input))),
    }),
  };
}
