import { randomUUID } from 'node:crypto';
import type { Paidonce } from '../../src/index.js';
import { apiRequest } from '../measures/calls.js';
import { saleOf } from '../measures/sales.js';
import config from '../shops/credits/paidonce.config.js';
import { figure, median, type Row, table } from '../support/figures.js';
import { library } from '../support/library.js';
import { Program } from '../support/program.js';
import { sendAll } from '../support/sender.js';
import { configFolder, RAISED_STRIPE_MAX_RPS, type Shop, settled } from '../support/shop.js';
import { alone, defineSuite } from '../support/suite.js';
import { COMMAND } from '../support/systems.js';
import { timed, times } from '../support/waiting.js';

const SIZES = { orders: 30, spends: 3_000, calls: 15 };
const COMMAND_RUNS = 3;
const URL = 'https://example.com';

interface Buyer {
  id: string;
  orderId: string;
  subscriptionId: string;
}

/** One thing that an app or an operator does, by each way that there is to do it. */
interface Call {
  library(): Promise<unknown>;
  http?(): [method: string, path: string, body?: object];
  command?(): string[];
}

export const wide = defineSuite({
  about:
    'selling, credits and support through the library, HTTP and the commands, for an account and one ten times its size',
  sizes: SIZES,
  run: (bench, sizes) =>
    alone(bench, { config: 'credits' }, async (shop) => {
      const paidonce = library().createPaidonce(config, {
        env: { ...shop.env, STRIPE_MAX_RPS: String(RAISED_STRIPE_MAX_RPS) },
      });
      try {
        const usual = await timeCalls(shop, paidonce, sizes, 1);
        const large = await timeCalls(shop, paidonce, sizes, 10);
        const pair = (name: string, way: number): string =>
          [usual, large]
            .flatMap((ms) => ms[name]?.slice(way, way + 1).filter(Boolean) ?? [])
            .map(figure)
            .join(', ');
        const rows = Object.keys(usual).map((name): Row => [name, pair(name, 0), pair(name, 1), pair(name, 2)]);
        return table(['Median ms, usual and tenfold', 'Library', 'HTTP', 'Command'], rows);
      } finally {
        await paidonce.close();
      }
    }),
});

async function timeCalls(
  shop: Shop,
  paidonce: Paidonce,
  sizes: typeof SIZES,
  factor: number,
): Promise<Record<string, number[]>> {
  const buyer = await furnishBuyer(shop, paidonce, factor * sizes.orders, factor * sizes.spends);
  const typical = async (count: number, work: () => Promise<unknown>): Promise<number> =>
    median(await times(count, () => timed(work)));
  const run = async (args: string[]): Promise<void> => {
    const program = new Program([COMMAND, ...args], configFolder('credits'), shop.env);
    await program.succeeded().finally(() => program.stop());
  };
  const results: Record<string, number[]> = {};
  for (const [name, { library, http, command }] of Object.entries(callsOf(paidonce, buyer))) {
    results[name] = [
      await typical(sizes.calls, library),
      http ? await typical(sizes.calls, () => sendAll(shop, [apiRequest(shop, ...http())], { connections: 1 })) : 0,
      command ? await typical(COMMAND_RUNS, () => run(command())) : 0,
    ];
    await settled(shop);
  }
  return results;
}

async function furnishBuyer(shop: Shop, paidonce: Paidonce, orders: number, spends: number): Promise<Buyer> {
  const { stripe } = shop;
  const buyer = { account: randomUUID(), email: `${randomUUID()}@example.com` };
  const signUp = stripe.subscribe({ price: 'price_plan', ...buyer });
  const packs = Array.from({ length: orders }, () => stripe.buy({ price: 'price_pack', ...buyer }));
  await sendAll(
    shop,
    [signUp, ...packs].flatMap(({ events }) => saleOf(shop, buyer, events).requests),
  );
  await settled(shop);
  await Promise.all(
    Array.from({ length: spends }, () => paidonce.credits.spend(buyer.account, 'tokens', 1, { key: randomUUID() })),
  );
  return { id: buyer.account, orderId: packs[0]?.session.id ?? '', subscriptionId: signUp.subscription.id };
}

function callsOf(paidonce: Paidonce, { id, orderId, subscriptionId }: Buyer): Record<string, Call> {
  const { credits, orders, subscriptions, support } = paidonce;
  const [account, plan] = [`/api/accounts/${id}`, `/api/subscriptions/${subscriptionId}`];
  const checkout = { price: 'price_pack', successUrl: URL };
  const grant = (): { key: string; reason: string } => ({ key: randomUUID(), reason: 'a benchmark' });
  let quantity = 1;
  let owner = id;
  const more = (): { price: string; quantity: number } => ({ price: 'price_plan', quantity: ++quantity });
  const move = (): [string, string] => {
    const from = owner;
    owner = randomUUID();
    return [from, owner];
  };
  return {
    '`checkout`, repeated': {
      library: () => paidonce.checkout(id, checkout),
      http: () => ['POST', `${account}/checkout`, checkout],
    },
    '`billing`': { library: () => paidonce.billing(id), http: () => ['GET', `${account}/billing`] },
    '`portal`': {
      library: () => paidonce.portal(id, { returnUrl: URL }),
      http: () => ['POST', `${account}/portal`, { returnUrl: URL }],
    },
    '`credits.statement`': {
      library: () => credits.statement(id, 'tokens'),
      http: () => ['GET', `${account}/credits/tokens`],
      command: () => ['credits', 'show', id],
    },
    '`credits.history`': {
      library: () => credits.history(id, 'tokens'),
      http: () => ['GET', `${account}/credits/tokens/history`],
    },
    '`credits.grant`': {
      library: () => credits.grant(id, 'tokens', 1, grant()),
      http: () => ['POST', `${account}/credits/tokens/grant`, { amount: 1, ...grant() }],
      command: () => ['credits', 'grant', id, 'tokens', '1', '--reason', 'a benchmark'],
    },
    '`support.account`': { library: () => support.account(id), command: () => ['events', 'show', id] },
    '`subscriptions.preview`': {
      library: () => subscriptions.preview(subscriptionId, more()),
      http: () => ['POST', `${plan}/preview`, more()],
    },
    '`subscriptions.change`': {
      library: () => subscriptions.change(subscriptionId, more()),
      http: () => ['POST', `${plan}/change`, more()],
    },
    '`orders.refund`': {
      library: () => orders.refund(orderId, { key: randomUUID(), amount: 1 }),
      http: () => ['POST', `/api/orders/${orderId}/refund`, { key: randomUUID(), amount: 1 }],
      command: () => ['refund', orderId, '--amount', '1', '--key', randomUUID()],
    },
    '`moveAccount`': {
      library: () => paidonce.moveAccount(...move()),
      http: () => {
        const [from, to] = move();
        return ['POST', `/api/accounts/${from}/move`, { to }];
      },
    },
  };
}
