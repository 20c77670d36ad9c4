import type { Exchange } from '../testbed/balancer.js';
import { API_TOKEN, type Testbed } from '../testbed/testbed.js';
import { pause } from '../testbed/waiting.js';

const RETRY_SECONDS = 1;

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

/** The shop's own app, which calls the HTTP API and repeats a request that got a 503 or no answer. */
export class App {
  readonly orders = new Map<string, AppOrder>();
  /** Answers that no state of the system calls for. */
  readonly surprises: string[] = [];
  /** The answers, or lacks of one, after which it asked again. */
  readonly refusals: string[] = [];

  constructor(private readonly testbed: Testbed) {}

  async register(fields: Pick<AppOrder, 'id' | 'account' | 'email' | 'amount'>): Promise<AppOrder> {
    const order = { ...fields, asked: 0, mustBePaid: false };
    this.orders.set(order.id, order);
    const { account: accountId, email, amount } = order;
    const body = { accountId, email, amount, currency: 'usd', items: [{ key: 'price_pro' }] };
    await this.insist(() => this.send('PUT', `/api/orders/${order.id}`, body), [200]);
    return order;
  }

  /** Resolves once the charge is accepted, or an earlier request whose reply was lost has paid the order. */
  async charge(order: AppOrder, { good, ...card }: Card): Promise<void> {
    const isPaid = (): boolean => this.testbed.services.stripe.moneyTaken(order.id).charges > 0;
    const ask = async (): Promise<Exchange> => {
      const reply = await this.send('POST', `/api/orders/${order.id}/charge`, card);
      if (reply.status !== 409 && reply.body !== 'ECONNREFUSED') order.asked++;
      return reply;
    };
    // A 409 says that the order is paid, or that another attempt is still under way.
    while ((await this.insist(ask, [202, 409])) === 409 && !isPaid()) await pause(RETRY_SECONDS);
    order.mustBePaid ||= good;
  }

  /** The buyer's browser, which asks once. */
  async visitSuccessPage(sessionId: string): Promise<void> {
    await this.testbed.balancer.send('GET', `/success?session_id=${sessionId}`, {});
  }

  private send(method: string, path: string, body: object): Promise<Exchange> {
    return this.testbed.balancer.send(method, path, { authorization: `Bearer ${API_TOKEN}` }, JSON.stringify(body));
  }

  private async insist(send: () => Promise<Exchange>, expected: number[]): Promise<number> {
    while (!this.testbed.stopped.aborted) {
      const { status, body } = await send();
      if (expected.includes(status)) return status;
      if (status !== 0 && status !== 503) {
        this.surprises.push(`${status} ${body}`);
        break;
      }
      this.refusals.push(`${status} ${body}`);
      await pause(RETRY_SECONDS);
    }
    return 0;
  }
}
