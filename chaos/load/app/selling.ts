import type { Exchange } from '../../testbed/balancer.js';
import type { Buyer } from '../visit.js';
import type { ApiClient } from './client.js';

/** One thing that a buyer means to buy once, however many tabs they open for it. */
export interface WantedItem {
  buyer: Buyer;
  /** Every Session that was handed out for it. */
  sessionIds: Set<string>;
  tries: Exchange[];
}

export interface PlanTarget {
  price: string;
  quantity: number;
}

export interface AskedChange {
  subscriptionId: string;
  target: PlanTarget;
  /** The answer's `status`. */
  outcome?: string;
  tries: Exchange[];
}

export interface AskedRefund {
  paymentId: string;
  key: string;
  /** The refund that the answer named. */
  refundId?: string;
  tries: Exchange[];
}

/** What the app reads of an order before it refunds it. */
export interface PaidOrder {
  id: string;
  paymentId: string;
  status: string;
}

/** Opens Checkouts, changes plans and makes refunds, and notes what it asked and was told. */
export class Selling {
  readonly wanted: WantedItem[] = [];
  readonly changes: AskedChange[] = [];
  readonly refunds: AskedRefund[] = [];

  constructor(private readonly client: ApiClient) {}

  want(buyer: Buyer): WantedItem {
    const item = { buyer, sessionIds: new Set<string>(), tries: [] };
    this.wanted.push(item);
    return item;
  }

  /** Gives the Session to pay, if the answer is `open`. */
  async checkout({ buyer, sessionIds, tries }: WantedItem, request: object): Promise<string | undefined> {
    const body = { email: buyer.email, successUrl: 'https://shop.example/thanks', ...request };
    const path = `/api/accounts/${buyer.account}/checkout`;
    const answer = await this.post<{ status: string; sessionId: string }>(path, body, tries);
    if (answer?.status !== 'open') return undefined;
    sessionIds.add(answer.sessionId);
    return answer.sessionId;
  }

  async awaitSubscription(account: string): Promise<void> {
    const path = `/api/accounts/${account}/billing`;
    await this.client.readUntil<{ subscriptions: unknown[] }>(path, ({ subscriptions }) => subscriptions.length);
  }

  async changePlan(subscriptionId: string, target: PlanTarget): Promise<void> {
    const change: AskedChange = { subscriptionId, target, tries: [] };
    this.changes.push(change);
    const path = `/api/subscriptions/${subscriptionId}/change`;
    change.outcome = (await this.post<{ status: string }>(path, target, change.tries))?.status;
  }

  /** By the id of its Session or invoice. */
  awaitPaidOrder(id: string): Promise<PaidOrder | undefined> {
    return this.client.readUntil<PaidOrder>(`/api/orders/${id}`, ({ status }) => status === 'paid');
  }

  async refund({ id, paymentId }: PaidOrder, key: string, amount?: number): Promise<void> {
    const refund: AskedRefund = { paymentId, key, tries: [] };
    this.refunds.push(refund);
    refund.refundId = (await this.post<{ id: string }>(`/api/orders/${id}/refund`, { key, amount }, refund.tries))?.id;
  }

  private async post<Body>(path: string, body: object, tries: Exchange[]): Promise<Body | undefined> {
    return (await this.client.call<Body>({ method: 'POST', path, body, onTry: (each) => tries.push(each) }))?.body;
  }
}
