import type Stripe from 'stripe';
import { type Movement, moveBalance } from './model/balance.js';
import { addPrice, DEFAULT_AMOUNT, DEFAULT_CURRENCY } from './model/catalog.js';
import { bookCharge, createCharge } from './model/charges.js';
import { type Checkout, completeSession, followIntent } from './model/checkout.js';
import {
  attach,
  chosenMethod,
  createCustomer,
  ensureCustomer,
  liveCustomer,
  newEmail,
  updateCustomer,
} from './model/customers.js';
import { type Disputed, openDispute, setDisputeStatus } from './model/disputes.js';
import {
  authenticate,
  cancelIntent,
  captureIntent,
  createIntent,
  finishPayment,
  latestCharge,
  payAsBuyer,
} from './model/intents.js';
import { type KeyTransfer, transferLookupKey } from './model/lookup-keys.js';
import { bounceRefund, createRefund, type Refunded, settleRefund } from './model/refunds.js';
import { expireSession, openSession, openWaitingSession, type Session } from './model/sessions.js';
import { finishSetup } from './model/setups.js';
import type {
  Behaviour,
  Buyer,
  CheckoutOptions,
  CustomerChange,
  CustomerOptions,
  DisputeOptions,
  IntentOptions,
  LineOptions,
  PaymentOptions,
  Placement,
  RefundOptions,
} from './options.js';
import { invalid } from './state/errors.js';
import { idOf, type Ref } from './state/objects.js';
import { toSeconds, type WithEvents, type World } from './state/world.js';

/** An object, its id, or the result of an earlier action that holds it under the name `Field`. */
export type Target<Field extends string> = Ref | { [F in Field]?: Ref };

/** A free order has no `paymentIntent` or `charge`. They are typed as present, which spares every other test a check. */
export type Purchase = WithEvents<Checkout & { paymentIntent: Stripe.PaymentIntent; charge: Stripe.Charge }>;
/** A PaymentIntent after an action, its charge if it has one, and the events. */
export type Payment = WithEvents<{ paymentIntent: Stripe.PaymentIntent; charge?: Stripe.Charge }>;
/** A customer, their saved card, and the events. */
export type SavedCard = WithEvents<{ customer: Stripe.Customer; paymentMethod: Stripe.PaymentMethod }>;
type BalanceChange = WithEvents<{ balanceTransaction: Stripe.BalanceTransaction }>;

/** What buyers, banks and the Dashboard do to payments. Each returns the objects as they now are, and the events. */
export class PaymentActions {
  constructor(protected readonly world: World) {}

  /** Lists a price and its product, as Sessions made through the API need. With `interval` it is recurring. */
  addPrice(options: LineOptions & Placement & { currency?: string }): Stripe.Price {
    if (typeof options !== 'object' || 'id' in options) throw invalid('addPrice takes { price } or { lookupKey }.');
    return this.create(options, () => ({ price: addPrice(this.world, options, options.currency) })).price;
  }

  /** Moves a lookup key to the price `to.price`, or to a new price on the old one's terms with these changes. */
  transferLookupKey(lookupKey: string, to: LineOptions & Placement = {}): WithEvents<KeyTransfer> {
    return this.create(to, () => transferLookupKey(this.world, lookupKey, to));
  }

  /** A whole Checkout purchase. */
  buy(options: CheckoutOptions = {}): Purchase {
    if (typeof (options.account ?? '') !== 'string' || ('accountId' in options && !options.account))
      throw invalid('Name the buyer as { account }, with a string.');
    return this.create(options, () => completeSession(this.world, openSession(this.world, options))) as Purchase;
  }

  /** A whole setup-mode Checkout, which saves a card to a customer and takes no money. */
  setUpCard(options: CheckoutOptions = {}): SavedCard & { session: Session; setupIntent: Stripe.SetupIntent } {
    return this.buy({ customer: true, ...options, mode: 'setup' }) as WithEvents<Required<Checkout>>;
  }

  /** The buyer confirms the microdeposits of a bank account that a setup left waiting. */
  verifyAccount(setup: Target<'setupIntent'>): WithEvents<{ setupIntent: Stripe.SetupIntent }> {
    return this.change('setupIntent', setup, (id) => ({ setupIntent: finishSetup(this.world, id) }));
  }

  /** Opens a Session in any mode and leaves it waiting. */
  openCheckout(options: CheckoutOptions = {}): WithEvents<{ session: Session }> {
    return this.create(options, () => ({ session: openWaitingSession(this.world, options) }));
  }

  /** The buyer pays an open Session. A declined card leaves it open. */
  completeCheckout(session: Target<'session'>, options: PaymentOptions & Buyer = {}): Purchase {
    return this.change('session', session, (id) => completeSession(this.world, id, options)) as Purchase;
  }

  /** An open Session runs out. */
  expireCheckout(session: Target<'session'>): WithEvents<{ session: Session }> {
    return this.change('session', session, (id) => ({ session: expireSession(this.world, id) }));
  }

  /** A customer with one saved card, which behaves as `card` says. */
  createCustomer(options: CustomerOptions = {}): SavedCard {
    return this.create(options, () => {
      const customer = createCustomer(this.world, { ...options, email: options.email ?? newEmail(this.world) });
      return this.attachCard(customer, options.card);
    });
  }

  /** Changes a customer's email, name or metadata. */
  updateCustomer(customer: Target<'customer'>, change: CustomerChange): WithEvents<{ customer: Stripe.Customer }> {
    return this.change('customer', customer, (id) => ({ customer: updateCustomer(this.world, id, change) }));
  }

  /** Saves another card to a customer. */
  addCard(customer: Target<'customer'>, card?: Behaviour): SavedCard {
    return this.change('customer', customer, (id) => this.attachCard(liveCustomer(this.world, id), card));
  }

  /** Changes how a saved card answers from now on. */
  setCard(paymentMethod: Target<'paymentMethod'>, card: Behaviour): void {
    this.change('paymentMethod', paymentMethod, (id) => Object.assign(this.world.store.notes(id), { behaviour: card }));
  }

  /** A PaymentIntent with no Session or invoice, not yet paid. */
  createPaymentIntent(options: IntentOptions = {}): Payment {
    return this.create(options, () => this.describe(this.bareIntent(options)));
  }

  /** A PaymentIntent with no Session or invoice, paid at once. */
  barePayment(options: IntentOptions = {}): Required<Payment> {
    return this.create(options, () =>
      this.describe(payAsBuyer(this.world, this.bareIntent(options), options)),
    ) as Required<Payment>;
  }

  /** A charge with no PaymentIntent, as the old Charges API made. */
  legacyCharge(options: IntentOptions = {}): WithEvents<{ charge: Stripe.Charge }> {
    const { world } = this;
    return this.create(options, () => {
      const charge = createCharge(
        world,
        { ...this.payable(options), receipt_email: null },
        chosenMethod(world, options),
      );
      return { charge: world.change('charge.succeeded', charge, bookCharge(world, charge)) };
    });
  }

  /** The buyer pays an existing PaymentIntent, as with Elements. */
  pay(intent: Target<'paymentIntent'>, options: PaymentOptions & Buyer = {}): Payment {
    return this.changeIntent(intent, (id) => payAsBuyer(this.world, id, options));
  }

  /** The buyer passes, or fails, the challenge of a card that asked for authentication. */
  authenticate(intent: Target<'paymentIntent'>, { passes = true }: { passes?: boolean } = {}): Payment {
    return this.changeIntent(intent, (id) => authenticate(this.world, id, passes));
  }

  /** The money of a bank debit or a `delayed` payment arrives. */
  settle(intent: Target<'paymentIntent'>): Payment {
    return this.changeIntent(intent, (id) => finishPayment(this.world, id));
  }

  /** A bank debit fails, or a `delayed` payment runs out of time. */
  failDebit(intent: Target<'paymentIntent'>, code = 'insufficient_funds'): Payment {
    return this.changeIntent(intent, (id) => finishPayment(this.world, id, code));
  }

  /** Captures an authorised payment, or part of it. */
  capture(intent: Target<'paymentIntent'>, { amount }: { amount?: number } = {}): Payment {
    return this.changeIntent(intent, (id) => captureIntent(this.world, id, amount));
  }

  /** Cancels a PaymentIntent that has collected nothing. */
  cancelPayment(intent: Target<'paymentIntent'>): Payment {
    return this.change('paymentIntent', intent, (id) => this.describe(cancelIntent(this.world, id)));
  }

  /** Refunds a charge, or a PaymentIntent's latest, in full or in part. */
  refund(charge: Target<'charge'>, options: RefundOptions = {}): WithEvents<Refunded> {
    return this.change('charge', charge, (id) => createRefund(this.world, this.chargeOf(id), options), options);
  }

  /** A pending refund succeeds. */
  settleRefund(refund: Target<'refund'>): WithEvents<Refunded> {
    return this.change('refund', refund, (id) => settleRefund(this.world, id));
  }

  /** A refund fails, even one that had succeeded, and its money comes back. */
  bounceRefund(
    refund: Target<'refund'>,
    options: Pick<Placement, 'created'> & { reason?: string } = {},
  ): WithEvents<Refunded> {
    return this.change('refund', refund, (id) => bounceRefund(this.world, id, options.reason), options);
  }

  /** Opens a chargeback or an inquiry. A charge can have several. */
  dispute(charge: Target<'charge'>, options: DisputeOptions = {}): WithEvents<Disputed> {
    return this.change('charge', charge, (id) => openDispute(this.world, this.chargeOf(id), options), options);
  }

  /** Moves a dispute to any status, withdrawing or returning the money to match. */
  setDisputeStatus(
    dispute: Target<'dispute'>,
    status: Stripe.Dispute['status'],
    options: Pick<Placement, 'created'> = {},
  ): WithEvents<Disputed> {
    return this.change('dispute', dispute, (id) => setDisputeStatus(this.world, id, status), options);
  }

  /** A fee that belongs to no payment, such as Billing's. `amount` is what it costs. */
  chargeFee(options: Placement & { amount: number; currency?: string; description?: string }): BalanceChange {
    return this.moveBalance({ ...options, category: 'fee', amount: -options.amount });
  }

  /** Takes `amount` from the balance for a payout. */
  payout(options: Placement & { amount: number; currency?: string }): BalanceChange {
    return this.moveBalance({ ...options, category: 'payout', amount: -options.amount, source: this.world.id('po') });
  }

  /** A balance transaction of any reporting category, with a signed amount. */
  moveBalance(options: Placement & Omit<Movement, 'currency'> & { currency?: string }): BalanceChange {
    const movement = { ...options, currency: options.currency ?? DEFAULT_CURRENCY };
    return this.create(options, () => ({ balanceTransaction: moveBalance(this.world, movement) }));
  }

  protected create<T extends object>(placement: Placement, work: () => T): WithEvents<T> {
    return this.world.act({ account: placement.connectedAccount, at: toSeconds(placement.created) }, work);
  }

  /** Works on an existing object, in the account that owns it. */
  protected change<F extends string, T extends object>(
    field: F,
    target: Target<F>,
    work: (id: string) => T,
    { created }: Placement = {},
  ): WithEvents<T> {
    const id = idOf(
      typeof target === 'string' || 'id' in target ? (target as Ref) : (target[field] as Ref | undefined),
    );
    if (!id) throw invalid(`The result that was passed has no ${field}.`);
    return this.create({ connectedAccount: this.world.storeHolding(id).account, created }, () => work(id));
  }

  private changeIntent(intent: Target<'paymentIntent'>, work: (id: string) => Stripe.PaymentIntent): Payment {
    return this.change('paymentIntent', intent, (id) => this.describe(followIntent(this.world, work(id))));
  }

  private describe(paymentIntent: Stripe.PaymentIntent): Omit<Payment, 'events'> {
    return { paymentIntent, charge: latestCharge(this.world, paymentIntent) };
  }

  private chargeOf(id: string): Stripe.Charge {
    return latestCharge(this.world, this.world.store.find('payment_intent', id)) ?? this.world.store.get('charge', id);
  }

  private attachCard(customer: Stripe.Customer, card?: Behaviour): Omit<SavedCard, 'events'> {
    const method = chosenMethod(this.world, {
      card,
      email: customer.email ?? undefined,
      name: customer.name ?? undefined,
    });
    return { customer, paymentMethod: attach(this.world, method, customer) };
  }

  private payable(
    options: IntentOptions,
  ): Pick<Stripe.PaymentIntent, 'amount' | 'currency' | 'customer' | 'description' | 'metadata'> {
    const { amount = DEFAULT_AMOUNT, currency = DEFAULT_CURRENCY, description = null, metadata = {} } = options;
    return {
      amount,
      currency,
      description,
      metadata,
      customer: options.customer ? ensureCustomer(this.world, options).id : null,
    };
  }

  private bareIntent(options: IntentOptions): Stripe.PaymentIntent {
    return createIntent(this.world, {
      ...this.payable(options),
      capture_method: options.manualCapture ? 'manual' : 'automatic_async',
    });
  }
}
