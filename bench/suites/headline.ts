import { type Acknowledgements, acknowledge } from '../measures/acknowledgements.js';
import { CPU_USERS, type Cpu, startCpuMeter } from '../measures/cpu.js';
import { type PurchaseRound, purchaseRound } from '../measures/round.js';
import { purchases } from '../measures/sales.js';
import { fulfilPurchases } from '../measures/throughput.js';
import { writeChart } from '../support/chart.js';
import { atLeast, atMost, figure, median, type Row, ratioOf, spread, table, valuesOf } from '../support/figures.js';
import { sendAll } from '../support/sender.js';
import { withTemporal } from '../support/services.js';
import { type Shop, settled, withShop } from '../support/shop.js';
import { alone, alternate, type Bench, defineSuite, progress } from '../support/suite.js';
import { CEILING, PAIDONCE, SYNC_ENGINE, type System, TEXTBOOK } from '../support/systems.js';
import { timed } from '../support/waiting.js';
import { type Bursts, burstsTable, LIMIT_SIZES, measureBursts } from './limits.js';

const SIZES = { warmUp: 300, purchases: 400, unloaded: 25, acknowledgements: 5_000 };
type Sizes = typeof SIZES;

/** The ceiling has only a rate and its CPU. */
type Round = Pick<PurchaseRound, 'perSecond' | 'cpu'> & Partial<PurchaseRound>;
type Fulfilment = Record<'paidonce' | 'textbook' | 'ceiling', Round[]>;
type Replies = Record<'paidonce' | 'textbook' | 'syncEngine', Acknowledgements[]>;

interface Lifted {
  fulfilment: Fulfilment;
  replies: Replies;
}

export const headline = defineSuite({
  about: 'the suites limits and lifted, which it can draw as a chart',
  sizes: { ...LIMIT_SIZES, ...SIZES },
  async run(bench, sizes) {
    const bursts = await measureBursts(bench, sizes);
    const lifted = await measureLifted(bench, sizes);
    if (bench.chartPath) draw(bench.chartPath, bursts, lifted);
    return `${burstsTable(bursts)}\n\n${liftedTables(lifted)}`;
  },
});

export const lifted = defineSuite({
  about: "paidonce beside the textbook build, stripe-sync-engine and a trivial workflow, with Stripe's limits lifted",
  sizes: SIZES,
  run: async (bench, sizes) => liftedTables(await measureLifted(bench, sizes)),
});

async function measureLifted(bench: Bench, sizes: Sizes): Promise<Lifted> {
  const fulfilment = await measureFulfilment(bench, sizes);
  const turn = (system: System) => () => alone(bench, { system }, (shop) => acknowledge(shop, sizes.acknowledgements));
  const replies = await alternate(bench, {
    paidonce: turn(PAIDONCE),
    textbook: turn(TEXTBOOK),
    syncEngine: turn(SYNC_ENGINE),
  });
  return { fulfilment, replies };
}

function liftedTables({ fulfilment, replies }: Lifted): string {
  return [fulfilmentTable(fulfilment), repliesTable(replies), cpuTable(fulfilment)].join('\n\n');
}

// The three stay up, and so warm, through all the rounds. Each turn ends only when its system has nothing left to do.
function measureFulfilment(bench: Bench, sizes: Sizes): Promise<Fulfilment> {
  return withTemporal(bench.postgres, (services) =>
    withShop(services, { system: PAIDONCE }, (paidonce) =>
      withShop(services, { system: TEXTBOOK }, (textbook) =>
        withShop(services, { system: CEILING }, async (ceiling) => {
          progress('warming up');
          for (const shop of [paidonce, textbook]) await fulfilPurchases(shop, sizes.warmUp);
          await trivialRound(ceiling, sizes.warmUp);
          return alternate(bench, {
            paidonce: () => purchaseRound(paidonce, sizes),
            textbook: () => purchaseRound(textbook, sizes),
            ceiling: () => trivialRound(ceiling, sizes.purchases),
          });
        }),
      ),
    ),
  );
}

async function trivialRound(shop: Shop, count: number): Promise<Round> {
  const requests = purchases(shop, count).flatMap((sale) => sale.requests.slice(0, 1));
  const cpuEach = startCpuMeter(shop);
  const ms = await timed(() => sendAll(shop, requests));
  await settled(shop);
  return { perSecond: (1000 * count) / ms, cpu: cpuEach(count) };
}

function fulfilmentTable({ paidonce, textbook, ceiling }: Fulfilment): string {
  const row = (name: string, field: keyof Round, target: (ours: number, ratio: number) => string): Row => {
    const [ours, ratio] = [valuesOf(paidonce, field), ratioOf(paidonce, textbook, field)];
    return [name, spread(ours), spread(valuesOf(textbook, field)), `${figure(ratio)}x`, target(median(ours), ratio)];
  };
  const share = figure(100 * ratioOf(paidonce, ceiling, 'perSecond'));
  const rows = [
    row('Purchases a second, to the receipt', 'perSecond', (_ours, ratio) => atLeast(ratio, 2.2, 'x')),
    row('First event to access, unloaded, median ms', 'accessMs', (_ours, ratio) => atMost(ratio, 1 / 1.3, 'x')),
    row('Billable Temporal actions a purchase', 'actions', (ours) => atMost(ours, 2)),
    row('Workflows a purchase', 'workflows', (ours) => atMost(ours, 1)),
    row('Stripe reads a purchase', 'reads', (ours) => atMost(ours, 1)),
    row('Peak memory, MB', 'mb', (ours) => atMost(ours, 500)),
  ];
  return `${table(['Fulfilment', 'paidonce', TEXTBOOK.name, 'Ratio', 'Target'], rows)}

A workflow with one empty local activity runs ${spread(valuesOf(ceiling, 'perSecond'))} times a second. paidonce reaches ${share}% of that.`;
}

function repliesTable({ paidonce, textbook, syncEngine }: Replies): string {
  const cells = (rounds: Acknowledgements[]): Row => [
    spread(valuesOf(rounds, 'perSecond')),
    spread(valuesOf(rounds, 'p99Ms')),
  ];
  const rival = ({ name }: System, rounds: Acknowledgements[], target: number): Row => {
    const ratio = ratioOf(paidonce, rounds, 'perSecond');
    return [name, ...cells(rounds), `${figure(ratio)}x`, atLeast(ratio, target, 'x')];
  };
  return table(
    ['Acknowledgements', 'A second', 'p99, ms', "paidonce's lead", 'Target'],
    [['paidonce', ...cells(paidonce)], rival(TEXTBOOK, textbook, 10), rival(SYNC_ENGINE, syncEngine, 2)],
  );
}

function cpuTable({ paidonce, textbook, ceiling }: Fulfilment): string {
  const rows = Object.entries(CPU_USERS).map(([user, name]) => [
    name,
    ...[paidonce, textbook, ceiling].map((rounds) => spread(rounds.map(({ cpu }) => cpu[user as keyof Cpu]))),
  ]);
  return table(['CPU a purchase, ms', 'paidonce', TEXTBOOK.name, CEILING.name], rows);
}

function draw(path: string, bursts: Bursts, { fulfilment, replies }: Lifted): void {
  const rate = (rounds: { perSecond: number }[]): number => median(valuesOf(rounds, 'perSecond'));
  const pair = (rounds: Record<'paidonce' | 'textbook', { perSecond: number }[]>): Record<string, number> => ({
    paidonce: rate(rounds.paidonce),
    [TEXTBOOK.name]: rate(rounds.textbook),
  });
  writeChart(path, {
    "Purchases a second, under Stripe's rate limits": pair(bursts.purchases),
    "Renewals a second, under Stripe's rate limits": pair(bursts.renewals),
    'Purchases a second, with the limits lifted': pair(fulfilment),
    'Webhooks acknowledged a second': { ...pair(replies), [SYNC_ENGINE.name]: rate(replies.syncEngine) },
  });
}
