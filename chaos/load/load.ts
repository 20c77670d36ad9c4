import { PLANTED } from '../check/leaks.js';
import type { Testbed } from '../testbed/testbed.js';
import { pause } from '../testbed/waiting.js';
import { App } from './app/app.js';
import type { Mix } from './mixes.js';
import { PRICES } from './prices.js';
import type { Visit } from './visit.js';
import { WebhookSender } from './webhooks.js';

/** These go to the account of the purchase before, so that the two meet on its grants. */
const SHARED_ACCOUNT_EVERY = 10;

/** The buyers, the shop's app and Stripe's sender. */
export class Load {
  readonly app: App;
  readonly webhooks: WebhookSender;
  /** How many buyers have come so far. */
  buyers = 0;
  /** The accounts that lost events. */
  readonly leftToReconciliation = new Set<string>();

  constructor(private readonly testbed: Testbed) {
    this.app = new App(testbed);
    this.webhooks = new WebhookSender(testbed);
    for (const price of PRICES) testbed.services.stripe.addPrice(price);
  }

  nextVisit(): Visit {
    const { testbed, app, webhooks } = this;
    const number = this.buyers++;
    const account = `account-${number % SHARED_ACCOUNT_EVERY === 1 ? number - 1 : number}`;
    const buyer = { account, email: `${PLANTED.buyer}-${number}@example.com`, name: `Ms ${PLANTED.buyer}` };
    return {
      ...{
        number,
        buyer,
        app,
        webhooks,
        stripe: testbed.services.stripe,
        random: testbed.random(`purchase ${number}`),
      },
      member: { ...buyer, account: `member-${number}` },
      leaveToReconciliation: () => this.leftToReconciliation.add(account),
    };
  }

  /** Begins purchases at a steady rate, however the system is doing, until `enough` says so. Resolves when all have ended. */
  async run(mix: Mix, perSecond: number, enough: (count: number) => boolean): Promise<void> {
    // Dealt from a shuffled deck, so that even a short run has every flow.
    const deck = this.testbed
      .random('mix')
      .shuffled(mix.flatMap(([flow, share]) => Array(share).fill(flow) as (typeof flow)[]));
    const flows: unknown[] = [];
    const start = Date.now();
    while (!enough(flows.length) && !this.testbed.stopped.aborted) {
      flows.push(deck[flows.length % deck.length]?.(this.nextVisit()));
      await pause(Math.max(0, flows.length / perSecond - (Date.now() - start) / 1000));
    }
    await Promise.all(flows);
  }

  /** Keeps the load up for as long as something else takes, and for at least so many purchases. */
  async during(work: Promise<unknown>, mix: Mix, perSecond: number, atLeast = 0): Promise<void> {
    let working = true;
    const worked = work.finally(() => {
      working = false;
    });
    await Promise.all([worked, this.run(mix, perSecond, (count) => !working && count >= atLeast)]);
  }
}
