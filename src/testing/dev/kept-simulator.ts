import type { Environment } from '../../platform/config/settings.js';
import type { Sql } from '../../platform/database/database.js';
import type { Logger } from '../../platform/telemetry/log.js';
import {
  type DeliveryOptions,
  type EndpointOptions,
  type LineOptions,
  type Simulator,
  startSimulator,
} from '../simulator/index.js';
import { type Remembered, readDevFile, writeDevFile } from './folder.js';

const STATE_FILE = 'simulator.json';

/** As unkind as Stripe may be, so that a developer sees from the start that it does no harm. */
export const TWICE_AND_SHUFFLED: DeliveryOptions = { times: 2, shuffle: true };

interface Followed {
  db: Sql;
  log: Logger;
  /** What a hand-signed event sold, where it does not say. */
  line: LineOptions;
}

interface Recorded {
  eventId: string;
  stripeAccount: string | null;
  payload: { object?: string };
}

/** A simulator whose objects outlive the process, as the database rows about them do. */
export class KeptSimulator {
  private readonly startedAt = new Date();
  private readonly seen = new Set<string>();
  private followed: Followed | undefined;

  private constructor(readonly stripe: Simulator) {}

  static async start({ secretKey, webhookSecret }: Remembered, port: number): Promise<KeptSimulator> {
    let kept: KeptSimulator | undefined;
    const beforeRequest = async (): Promise<void> => kept?.catchUp();
    kept = new KeptSimulator(await startSimulator({ secretKey, webhookSecret, port, anyPrice: true, beforeRequest }));
    const state = readDevFile(STATE_FILE);
    if (state) kept.stripe.importState(state);
    return kept;
  }

  get variables(): Environment {
    const { secretKey, webhookSecret, url } = this.stripe;
    return {
      STRIPE_SECRET_KEY: secretKey,
      STRIPE_WEBHOOK_SECRET: webhookSecret,
      STRIPE_WEBHOOK_SECRET_CONNECT: `${webhookSecret}c`,
      STRIPE_API_URL: url,
    };
  }

  /** Gives each price these terms, under the id that it had in an earlier run. */
  list(prices: LineOptions[]): void {
    const listed = this.stripe.all('price');
    for (const terms of prices) {
      const isIt = ({ lookup_key, product }: (typeof listed)[number]): boolean =>
        terms.lookupKey ? lookup_key === terms.lookupKey : product === terms.product;
      this.stripe.addPrice({ price: listed.findLast(isIt)?.id, ...terms });
    }
  }

  /** Starts sending events to paidonce's own routes. */
  deliverTo(url: string): void {
    const secret = this.variables.STRIPE_WEBHOOK_SECRET_CONNECT;
    this.stripe.setEndpoint({ url, connect: false });
    this.stripe.setEndpoint({ name: 'connect', url: `${url}/connect`, connect: true, secret });
    this.stripe.autoDeliver(TWICE_AND_SHUFFLED);
  }

  /** Starts sending them to the app's one route, connected accounts' too, as `stripe listen` does. */
  forwardTo(url: string, onReply: EndpointOptions['onReply']): void {
    this.stripe.setEndpoint({ url, onReply });
    this.stripe.autoDeliver(TWICE_AND_SHUFFLED);
  }

  /** From now on it has, and keeps, what each event in this ledger is about, whichever process recorded it. */
  follow(followed: Followed): void {
    this.followed = followed;
  }

  save(): void {
    writeDevFile(STATE_FILE, this.stripe.exportState());
  }

  private async catchUp(): Promise<void> {
    if (!this.followed) return;
    const recorded = await this.followed.db.query<Recorded>(
      `select event_id, stripe_account, payload from paidonce.stripe_events
       where (received_at >= $1 or status in ('waiting', 'pending')) and payload is not null and event_id <> all ($2)
       order by received_at`,
      [this.startedAt, [...this.seen]],
    );
    // A request beside this one may have taken them meanwhile.
    const fresh = recorded.filter(({ eventId }) => !this.seen.has(eventId));
    for (const event of fresh) {
      this.seen.add(event.eventId);
      if (this.isHandSigned(event)) this.adopt(event, this.followed);
    }
    if (fresh.length > 0) this.save();
  }

  private isHandSigned({ eventId, stripeAccount, payload }: Recorded): boolean {
    const isOwn = this.stripe.all('event', stripeAccount ?? undefined).some((event) => event.id === eventId);
    // A thin event holds no object to adopt.
    return !isOwn && payload.object !== 'v2.core.event';
  }

  // The endpoint accepts any signed event, so one that makes no sense must not fail the request.
  private adopt({ eventId, payload }: Recorded, { line, log }: Followed): void {
    try {
      this.stripe.adopt(payload, line);
    } catch (error) {
      log.warn({ eventId }, `The simulator cannot make up this event's object: ${(error as Error).message}`);
    }
  }
}
