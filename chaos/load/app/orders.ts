import type { Simulator } from '../../../src/testing/simulator/index.js';
import type { Exchange } from '../../testbed/balancer.js';
import { pause } from '../../testbed/waiting.js';
import { type ApiClient, type Call, RETRY_SECONDS } from './client.js';

/** What the shop's own app knows of an order that it registered. */
export interface AppOrder {
  id: string;
  account: string;
  email: string;
  amount: number;
  /** Requests to charge that were accepted, or may have been. Each allows one try of a card. */
  asked: number;
  /** Whether a charge of a good card was accepted. */
  mustBePaid: boolean;
}

export interface Card {
  customer: string;
  paymentMethod: string;
  good: boolean;
}

/** Registers orders and charges saved cards for them. */
export class Orders {
  readonly registered: AppOrder[] = [];

  constructor(
    private readonly client: ApiClient,
    private readonly stripe: Simulator,
  ) {}

  async register(fields: Pick<AppOrder, 'id' | 'account' | 'email' | 'amount'>): Promise<AppOrder> {
    const order = { ...fields, asked: 0, mustBePaid: false };
    this.registered.push(order);
    const { account: accountId, email, amount } = order;
    const body = { accountId, email, amount, currency: 'usd', items: [{ key: 'price_pro' }] };
    await this.client.call({ method: 'PUT', path: `/api/orders/${order.id}`, body });
    return order;
  }

  /** Resolves once the charge is accepted, or an earlier request whose reply was lost has paid the order. */
  async charge(order: AppOrder, { good, ...card }: Card): Promise<void> {
    const isPaid = (): boolean => this.stripe.moneyTaken(order.id).charges > 0;
    const onTry = ({ status, body }: Exchange): void => {
      if (status !== 409 && body !== 'ECONNREFUSED') order.asked++;
    };
    const path = `/api/orders/${order.id}/charge`;
    const call: Call = { method: 'POST', path, body: card, expected: [202, 409], onTry };
    // A 409 says that the order is paid, or that another attempt is still under way.
    while ((await this.client.call(call))?.status === 409 && !isPaid()) await pause(RETRY_SECONDS);
    order.mustBePaid ||= good;
  }
}
