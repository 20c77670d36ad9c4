import type { FindingKind } from '../../ledger/findings/finding.js';

/** What support can do about a problem. */
export type Remedy = 'retry' | 'resendReceipt' | 'grant' | 'refund' | 'cancel' | 'resolve';

/** A kind of problem in support's words. Any finding can also be resolved. */
export interface Advice {
  title: string;
  remedy: string;
  actions: Remedy[];
}

const advice = (title: string, remedy: string, ...actions: Remedy[]): Advice => ({ title, remedy, actions });

const LACKING = advice(
  'Part of a purchase gave nothing',
  'Ask a developer to add the price to the catalog, then retry. Meanwhile, grant what is missing by hand.',
  'retry',
  'grant',
);

export const FINDING_ADVICE: Record<FindingKind, Advice> = {
  paid_not_fulfilled: advice(
    'Paid, and got nothing',
    'Once a developer has put right what is named here, retry. Until then, grant by hand what was bought, or refund it.',
    'retry',
    'grant',
    'refund',
  ),
  unknown_line: LACKING,
  unknown_plan: LACKING,
  item_not_granted: LACKING,
  amount_mismatch: advice(
    'The amount does not match the order',
    'Retry, which reads Stripe again. If the buyer did pay the wrong amount, refund it, or grant by hand and resolve this.',
    'retry',
    'refund',
    'grant',
  ),
  duplicate_payment: advice('Paid twice for one order', 'Refund the second payment, which gave nothing.', 'refund'),
  duplicate_purchase: advice(
    'Bought something that they already owned',
    'Refund the extra purchase, or resolve this if it was meant.',
    'refund',
  ),
  refund_bounced: advice(
    'A refund bounced',
    'Refund it again, or pay the buyer another way and resolve this.',
    'refund',
  ),
  invoice_after_end: advice(
    'Paid after the subscription ended',
    'Refund it, or grant the time that was paid for and resolve this.',
    'refund',
    'grant',
  ),
  unknown_status: advice(
    'A subscription has a status that is not known',
    'If the buyer should have access, grant it for a limited time. Ask a developer to upgrade paidonce.',
    'grant',
  ),
  locked_out: advice(
    'A subscriber has paid and is locked out',
    'Resume the subscription or change it back in Stripe. Meanwhile, grant access for a limited time.',
    'grant',
  ),
  debit_failed: advice(
    "A subscription's bank debit failed",
    'Get a working payment method and bill the buyer again in Stripe, or cancel the subscription.',
    'cancel',
    'grant',
  ),
  old_debt: advice('An older invoice is still open', 'In Stripe, collect it, void it or mark it uncollectible.'),
  change_not_paid: advice(
    'A change of plan was never paid',
    'In Stripe, change the subscription back or bill the change again. If it was a gift, grant it and resolve this.',
    'grant',
  ),
  unpaid_nothing_open: advice(
    'A subscriber has no way to pay',
    'In Stripe, finalize and send one of its draft invoices. Otherwise cancel the subscription.',
    'cancel',
  ),
  paid_time_lost: advice(
    'A subscriber lost time that was paid for',
    'Refund that time, or grant access up to the date named here. Then resolve this.',
    'grant',
  ),
  collection_paused: advice(
    'A subscriber has access and pays nothing',
    'If that is meant, resolve this. Otherwise resume collection in Stripe.',
  ),
  renewal_not_finalized: advice(
    'A renewal cannot be billed',
    "The invoice's page in Stripe gives the cause, often an address that tax cannot be worked out for. Mend that, and finalize the invoice.",
  ),
  paid_without_charge: advice(
    'Access with no payment in Stripe',
    'Ask a developer to check the Stripe key. If the sale was a test, revoke its access on the account, and resolve this.',
  ),
  duplicate_subscription: advice(
    'Subscribed more than once',
    'On the account, cancel the extra subscriptions and refund their payments. If all are meant, resolve this.',
  ),
  subscription_drift: advice(
    "A subscription differs from Stripe's",
    'Retry, which reads it from Stripe again.',
    'retry',
  ),
  card_not_charged: advice(
    'A saved card was never charged',
    'Retry to charge it, or resolve this if it should not be.',
    'retry',
  ),
  credit_drift: advice(
    'A balance of credits was wrong',
    'It has been worked out again. Pass this on to a developer, and resolve it.',
  ),
  event_terminated: advice(
    'Someone stopped a workflow',
    'Ask why. Then retry it, which takes money if it was a charge, or leave it stopped.',
    'retry',
  ),
  owner_unknown: advice(
    'Paid, and the buyer has no account',
    "Create the buyer's account in your app, then retry.",
    'retry',
  ),
  other_deployment: advice(
    'Another installation has sales in this Stripe account',
    'If that one serves them, resolve this. Otherwise pass it on to a developer.',
  ),
  mail_undeliverable: advice(
    'A mail could not be delivered',
    'Access is not affected. Get the right address from the buyer, send the receipt there, and resolve this.',
    'resendReceipt',
  ),
};

/** For a kind that only a later release knows. */
export const UNKNOWN_FINDING = advice('Something needs a person', 'Pass this on to a developer.');

export const STUCK_ADVICE = {
  terminated: FINDING_ADVICE.event_terminated,
  untaken: advice(
    'An event is waiting to be handled',
    'Nothing is lost. If this lasts, tell a developer that the worker may be down. A buyer who cannot wait can be granted access by hand.',
    'grant',
  ),
  access: advice(
    'A payment or change has not taken effect',
    'It is tried again by itself. Once the cause is mended, retry to have it done now. A buyer who cannot wait can be granted access by hand.',
    'retry',
    'grant',
  ),
  mail: advice(
    'A mail is stuck',
    'Access is not affected. Once the cause is mended, retry to have it sent now. If the address is at fault, send the receipt to another.',
    'retry',
    'resendReceipt',
  ),
  hook: advice(
    "The shop's own follow-up is failing",
    'Access is not affected. Pass the cause on to a developer, and retry once it is mended.',
    'retry',
  ),
};
