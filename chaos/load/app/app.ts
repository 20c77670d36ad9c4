import type { Testbed } from '../../testbed/testbed.js';
import { ApiClient } from './client.js';
import { Credits } from './credits.js';
import { Orders } from './orders.js';
import { Selling } from './selling.js';

/** The shop's own app. It reaches paidonce only over HTTP, and keeps notes for the checker. */
export class App {
  readonly client: ApiClient;
  readonly orders: Orders;
  readonly selling: Selling;
  readonly credits: Credits;

  constructor(private readonly testbed: Testbed) {
    this.client = new ApiClient(testbed);
    this.orders = new Orders(this.client, testbed.services.stripe);
    this.selling = new Selling(this.client);
    this.credits = new Credits(this.client);
  }

  /** The buyer's browser, which asks once. */
  async visitSuccessPage(sessionId: string): Promise<void> {
    await this.testbed.balancer.send('GET', `/success?session_id=${sessionId}`, {});
  }
}
