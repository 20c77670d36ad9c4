import type Stripe from 'stripe';
import { isForbidden } from '../../platform/stripe/errors.js';
import type { CheckResult } from './check.js';

/** Stripe has no way to ask what a key may write, so these are only named. */
const PERMISSIONS =
  'Only for the selling calls, a restricted key must also write Customers and Checkout Sessions (checkout), ' +
  'Customer portal (portal), Charges and Refunds (orders.refund), and Subscriptions and Invoices, and read ' +
  'Payment Methods (subscriptions.*). Auto top-up writes PaymentIntents, and reads Payment Methods.';

type Features = Stripe.BillingPortal.Configuration.Features;

export async function judgeSelling(stripe: Stripe, restricted: boolean): Promise<CheckResult> {
  const note = restricted ? ` ${PERMISSIONS}` : '';
  const listed = await stripe.v1.billingPortal.configurations
    .list({ is_default: true, limit: 1 })
    .catch((error) => (isForbidden(error) ? null : Promise.reject(error)));
  if (!listed) return { status: 'ok', detail: `The key may not read the portal's settings.${note}` };
  const [portal] = listed.data;
  if (!portal)
    return {
      status: 'ok',
      detail: `The portal is not set up. Save its settings in Stripe's Dashboard to use it.${note}`,
    };
  const faults = faultsOfPortal(portal.features);
  if (faults.length === 0) return { status: 'ok', detail: `The portal's settings suit paidonce.${note}` };
  return {
    status: 'warn',
    detail: `The portal ${faults.join('; ')}.${note}`,
    remedy: "Change that in the portal's settings in Stripe's Dashboard.",
  };
}

export function faultsOfPortal({ subscription_update: update, subscription_cancel: cancel }: Features): string[] {
  const faults = [
    update.enabled &&
      update.proration_behavior !== 'always_invoice' &&
      'does not invoice an upgrade at once, so a buyer has the new plan before paying for it',
    update.enabled &&
      update.schedule_at_period_end?.conditions.length > 0 &&
      'schedules downgrades itself, and subscriptions.change and cancel are refused while one waits',
    cancel.enabled &&
      cancel.mode === 'immediately' &&
      cancel.proration_behavior === 'none' &&
      'cancels at once with no credit, so a buyer loses time that they have paid for',
  ];
  return faults.filter((fault) => fault !== false);
}
