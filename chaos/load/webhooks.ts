import type Stripe from 'stripe';
import type { Random } from '../../src/testing/simulator/state/random.js';
import type { Exchange } from '../testbed/balancer.js';
import type { Testbed } from '../testbed/testbed.js';
import { pause } from '../testbed/waiting.js';
import { atOnce } from './visit.js';

const COLLECT_EVERY_MS = 50;
/** Stripe waits minutes to hours, which no run can. */
const RETRY_SECONDS = { first: 0.25, longest: 4 };
/** Most events come within a second, in any order. A few come after the events of what happened next. */
const DELAY = { usualSeconds: 1, lateShare: 0.03, lateSeconds: 10 };
const REPEATED_SHARE = 0.1;

/** Stands in for Stripe's sender, and keeps the outcome of every delivery. */
export class WebhookSender {
  readonly deliveries: Exchange[] = [];
  readonly acknowledged = new Set<string>();
  neverSent = 0;
  /** When each delivery that is not yet acknowledged was taken on. */
  private readonly underWay = new Set<{ since: number }>();
  private readonly random: Random;

  constructor(private readonly testbed: Testbed) {
    this.random = testbed.random('deliveries');
  }

  /** From now on sends every new event: late, out of order, and some twice. */
  start(): void {
    const timer = setInterval(() => this.collect(), COLLECT_EVERY_MS);
    this.testbed.stopped.addEventListener('abort', () => clearInterval(timer));
  }

  withhold(events: Stripe.Event[]): void {
    this.testbed.services.stripe.drop(events);
    this.neverSent += events.length;
  }

  /** Whether every event made up to that time has been acknowledged. */
  hasDelivered(until = Number.POSITIVE_INFINITY): boolean {
    const waiting = until === Number.POSITIVE_INFINITY && this.testbed.services.stripe.undelivered().length > 0;
    return !waiting && ![...this.underWay].some(({ since }) => since <= until);
  }

  /** Sends one event until it is acknowledged, with a fresh signature each time. */
  async deliver(event: Stripe.Event, afterSeconds = 0): Promise<void> {
    const { balancer, services, stopped } = this.testbed;
    const delivery = { since: Date.now() };
    this.underWay.add(delivery);
    services.stripe.drop(event);
    if (afterSeconds > 0) await pause(afterSeconds);
    const body = JSON.stringify(event, null, 2);
    for (let tries = 0; !stopped.aborted; tries++) {
      const headers = { 'stripe-signature': services.stripe.sign(body) };
      const exchange = await balancer.send('POST', '/api/stripe/webhook', headers, body);
      this.deliveries.push(exchange);
      if (isAcknowledgement(exchange)) {
        this.acknowledged.add(event.id);
        break;
      }
      await pause(Math.min(RETRY_SECONDS.first * 2 ** tries, RETRY_SECONDS.longest));
    }
    this.underWay.delete(delivery);
  }

  /** Sends these in order, each as soon as one of so many connections is free. */
  async deliverAll(events: Stripe.Event[], connections: number): Promise<void> {
    const queue = events.values();
    await atOnce(connections, async () => {
      for (const event of queue) await this.deliver(event);
    });
  }

  private collect(): void {
    const { random } = this;
    const delay = (): number =>
      random.fraction() * (random.fraction() < DELAY.lateShare ? DELAY.lateSeconds : DELAY.usualSeconds);
    for (const event of this.testbed.services.stripe.undelivered()) {
      void this.deliver(event, delay());
      if (random.fraction() < REPEATED_SHARE) void this.deliver(event, delay());
    }
  }
}

export function isAcknowledgement({ status }: Exchange): boolean {
  return status >= 200 && status < 300;
}
