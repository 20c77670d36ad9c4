import type Stripe from 'stripe';
import type { Config } from '../../platform/config/config.js';
import { digestOfValue } from '../../platform/keys.js';
import { isStripeError } from '../../platform/stripe/errors.js';
import { scopeOf } from '../../platform/stripe/scope.js';
import { invalidInput } from '../../platform/values/input.js';
import { orderConflict, orderNotFound } from '../orders/registered-order.js';
import type { OrderRecord } from '../sales/order.js';
import { findOrder } from '../sales/order-table.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import { inRounds, type WriteParts } from '../writes/send.js';
import { beginWrite, type WriteOwner, writesAskedAs, writesHolding } from '../writes/write-table.js';
import { invoiceToPay } from './billing.js';
import { ensureCustomer, isCustomerMissing, markUnusable } from './customer.js';
import { askedLines, type CheckoutInput } from './input.js';
import { hasHadTrial, type Obstacle, obstacleToLines, obstacleToOrder } from './obstacles.js';
import { areRivals, checkOffer, holdsOf, type OfferLine, sellsAgain, TRIAL, type Wares } from './offer.js';
import { openPortal } from './portal.js';
import { inCatalog, type PricedLine, priceLines } from './prices.js';
import { sessionParams } from './session-params.js';
import { closeSession, ORDER_HOLDS, type SessionWrite, sessionOf, waresOf } from './sessions.js';

/** What `checkout` answers. Only `open` has something for the buyer to buy. */
export interface Checkout {
  status: 'open' | 'processing' | 'owned' | 'subscribed';
  /** The hosted page, where it is `open`. Where it is `subscribed`, a link to pay or resume, if one is needed. */
  url: string | null;
  /** In place of `url`, for an embedded Session. */
  clientSecret: string | null;
  /** The Session that is `open` or `processing`. */
  sessionId: string | null;
  /** The price that is `owned`, by its lookup key or id. */
  price: string | null;
  /** The subscription that the account has, where it is `subscribed`. */
  subscription: Pick<SubscriptionRecord, 'id' | 'status' | 'plan' | 'cancelAt'> | null;
}

export interface CheckoutParts extends WriteParts {
  config: Config;
}

const NOTHING = { url: null, clientSecret: null, sessionId: null, price: null, subscription: null };

/** What is on sale in one round. */
interface Offer extends Wares {
  owner: WriteOwner;
  digest: string;
  order?: OrderRecord;
  trialDays?: number;
}

/** Gives the account's one payable Session for what is asked, or the reason why there is none. */
export function checkout(parts: CheckoutParts, accountId: string, input: CheckoutInput): Promise<Checkout> {
  return new CheckoutCall(parts, accountId, input).answer();
}

class CheckoutCall {
  /** The address does not count, as it is used only for a new customer. */
  private readonly digest: string;
  private priced: OfferLine[] | undefined;

  constructor(
    private readonly parts: CheckoutParts,
    private readonly accountId: string,
    private readonly input: CheckoutInput,
  ) {
    this.digest = digestOfValue({ ...input, accountId, email: undefined });
  }

  async answer(): Promise<Checkout> {
    const { db } = this.parts;
    const { accountId, digest, input } = this;
    const [earlier] = input.order ? [] : await writesAskedAs<SessionWrite>(db, accountId, digest);
    // A repeat goes by the prices of its Session, for as long as that stands.
    const repeated =
      earlier && (await this.round(await this.offerOf(await this.matched(earlier.request.lines)), false));
    return repeated ?? inRounds(async () => this.round(await this.offer(), true));
  }

  /**
   * The writes are read before the tables. A write is dropped only once the tables show its sale, and a charge or a
   * change of an order is committed before it looks for writes. So whichever comes second sees the other.
   */
  private async round(offer: Offer, mayBegin: boolean): Promise<Checkout | undefined> {
    const { parts } = this;
    const writes = await writesHolding<SessionWrite>(parts.db, offer.owner, offer.holds);
    const obstacle = await this.obstacleTo(offer);
    if (obstacle === 'changed') return undefined;
    const isOwn = ({ request, holds }: SessionWrite): boolean =>
      request.digest === offer.digest && holds.join() === offer.holds.join();
    const own = obstacle ? undefined : writes.find(isOwn);
    let hasClosedAny = false;
    for (const write of writes.filter((each) => each !== own && areRivals(waresOf(each), offer))) {
      const sessionId = await closeSession(parts, write);
      if (sessionId && sellsAgain(waresOf(write), offer))
        return this.refusal(obstacle ?? { status: 'processing', sessionId });
      hasClosedAny ||= !sessionId;
    }
    if (obstacle) return this.refusal(obstacle);
    if (own) return this.open(own);
    if (!hasClosedAny && mayBegin) await this.begin(offer, writes);
    return undefined;
  }

  private async offer(): Promise<Offer> {
    const { parts, input } = this;
    if (input.order) {
      const order = await this.order(input.order);
      return { owner: { saleId: order.id }, holds: ORDER_HOLDS, digest: this.digestOf(order), lines: [], order };
    }
    this.priced ??= await this.matched(await priceLines(scopeOf(parts.stripe.at('urgent'), null), askedLines(input)));
    return this.offerOf(this.priced);
  }

  private async offerOf(lines: OfferLine[]): Promise<Offer> {
    const { accountId, digest } = this;
    const trialDays = await this.trialDays();
    return {
      owner: { accountId },
      holds: [...holdsOf(lines), ...(trialDays ? [TRIAL] : [])],
      digest,
      lines,
      trialDays,
    };
  }

  private async matched(priced: PricedLine[]): Promise<OfferLine[]> {
    const metadata = { ...(this.input.stripe?.metadata as Record<string, string>), account_id: this.accountId };
    const lines = await inCatalog(this.parts.config, priced, metadata);
    checkOffer(lines, this.input.trialDays);
    return lines;
  }

  private async trialDays(): Promise<number | undefined> {
    const { trialDays } = this.input;
    return trialDays && !(await hasHadTrial(this.parts.db, this.accountId)) ? trialDays : undefined;
  }

  private async order(id: string): Promise<OrderRecord> {
    const order = await findOrder(this.parts.db, id);
    if (!order) throw orderNotFound();
    if (!order.registered) throw orderConflict(id, 'was not registered by the app');
    if (order.accountId !== this.accountId) throw invalidInput('order', 'belongs to another account');
    return order;
  }

  private digestOf({ version, lines }: OrderRecord): string {
    return digestOfValue([this.digest, version, lines]);
  }

  /** `changed` where the offer itself is out of date. */
  private async obstacleTo(offer: Offer): Promise<Obstacle | 'changed' | undefined> {
    const { db, config } = this.parts;
    if (offer.order) {
      const order = await this.order(offer.order.id);
      return this.digestOf(order) === offer.digest ? obstacleToOrder(db, order) : 'changed';
    }
    if (offer.trialDays && !(await this.trialDays())) return 'changed';
    return obstacleToLines(db, config.catalog, this.accountId, offer.lines);
  }

  private async begin(offer: Offer, beside: SessionWrite[]): Promise<void> {
    const { parts, accountId, input } = this;
    const { owner, holds, digest, lines, order } = offer;
    const customerId = await ensureCustomer(parts, accountId, input.email ?? order?.email ?? undefined);
    const params = sessionParams(input, { ...offer, accountId, customerId, deploymentId: await parts.deployment.id() });
    await beginWrite(parts.db, owner, { kind: 'session', holds, request: { digest, lines }, params }, beside);
  }

  private async open(write: SessionWrite): Promise<Checkout | undefined> {
    const { parts } = this;
    let session: Stripe.Checkout.Session | undefined;
    try {
      session = await sessionOf(parts, write);
    } catch (error) {
      if (!isCustomerMissing(error)) throw error;
      await markUnusable(parts.db, write.params.customer ?? '');
    }
    if (session?.status === 'open')
      return {
        ...NOTHING,
        status: 'open',
        url: session.url,
        clientSecret: session.client_secret,
        sessionId: session.id,
      };
    const sessionId = session && (await closeSession(parts, write, session));
    return sessionId ? this.refusal({ status: 'processing', sessionId }) : undefined;
  }

  private async refusal(obstacle: Obstacle): Promise<Checkout> {
    if (obstacle.status !== 'subscribed') return { ...NOTHING, ...obstacle };
    const { id, status, plan, cancelAt } = obstacle.subscription;
    const url = await this.linkToMend(obstacle.subscription);
    return { ...NOTHING, status: 'subscribed', url, subscription: { id, status, plan, cancelAt } };
  }

  private async linkToMend(subscription: SubscriptionRecord): Promise<string | null> {
    const { status, cancelAt, failedInvoices, customerId: customer, stripeAccount } = subscription;
    const unpaid = invoiceToPay(subscription);
    if (unpaid?.payUrl) return unpaid.payUrl;
    const isSound = !cancelAt && failedInvoices.length === 0 && ['active', 'trialing'].includes(status);
    if (isSound || stripeAccount) return null;
    // The answer stands without the link, as where the portal has not been set up.
    return openPortal(this.parts.stripe.at('urgent'), { customer, return_url: this.input.cancelUrl }).catch((error) =>
      isStripeError(error) ? null : Promise.reject(error),
    );
  }
}
