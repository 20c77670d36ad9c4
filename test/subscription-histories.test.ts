import { expect, onTestFinished, test } from 'vitest';
import { EVENT_TYPES } from '../src/ledger/routing.js';
import { type Duration, startSimulator } from '../src/testing/simulator/index.js';
import { run } from './support/reconcile.js';
import { type TestShop, testShop } from './support/shop.js';
import { CATALOG, History, randomChoices, STOPS } from './support/subscription-histories.js';
import { outcomeOf } from './support/subscription-model.js';

// For a wider search: HISTORY_SEED=20 HISTORY_COUNT=1000 npx vitest run test/subscription-histories.test.ts
const SEED = Number(process.env.HISTORY_SEED ?? 7);
const COUNT = Number(process.env.HISTORY_COUNT ?? 11);
const TIMEOUT_MS = 240_000 + 2_000 * COUNT;
/** Enough histories to reach every state, which costs little without a shop. */
const UNSERVED_COUNT = Math.max(COUNT, 200);
/** Events are taken to be stuck once none has finished for this long. */
const STALL_MS = 8_000;
/** After each stop's moves, since reconciliation leaves the last 15 minutes alone. */
const WAIT_MINUTES = 20;
const MOST_SHOWN = 30;

/** The kinds of finding that may report each of the model's disagreements. */
const FINDING_KINDS = {
  'old debt': ['old_debt'],
  'unpaid with nothing open': ['unpaid_nothing_open'],
  'collection paused': ['collection_paused'],
  'cannot be finalized': ['renewal_not_finalized'],
  'debit failed': ['debit_failed'],
  'paid after the end': ['invoice_after_end'],
  'paid time lost': ['paid_time_lost'],
};

/** What becomes of the events at each stop. Only some are reconciled, since that would hide a mishandled event. */
const DELIVERIES = 'late sent late reconciled sent sent late reconciled late sent reconciled'.split(' ');

/** Plays every history, and calls `atStop` after each stop's moves, until that says to halt. */
async function playAll(stripe, count: number, advance: (by: Duration) => unknown, atStop) {
  const choices = await randomChoices(SEED, count);
  const histories = choices.map((_, index) => new History(stripe, index));
  for (const [stop, hour] of STOPS.entries()) {
    for (const history of histories) history.advanceTo(hour);
    if (stop > 0) await advance({ hours: hour - STOPS[stop - 1], minutes: -WAIT_MINUTES });
    for (const [index, history] of histories.entries()) for (const choice of choices[index][stop]) history.play(choice);
    await advance({ minutes: WAIT_MINUTES });
    if ((await atStop(histories, stop)) === 'halt') return;
  }
}

const titleOf = ({ account, model, moves }: History) => `${account} at ${model.now}h: ${moves.join(', ')}`;

test('the model bills as the simulator does, and reaches every disagreement', { timeout: TIMEOUT_MS }, async () => {
  const stripe = await startSimulator();
  onTestFinished(() => stripe.close());
  const reached = new Set<string>();
  await playAll(
    stripe,
    UNSERVED_COUNT,
    (by) => stripe.advance(by),
    (histories: History[]) => {
      for (const history of histories) {
        const { model, signUp } = history;
        const { status, items } = stripe.get('subscription', signUp.subscription);
        const plan = Object.fromEntries(
          items.data.map((item) => [item.price.id.replace('price_', ''), item.quantity ?? 1]),
        );
        expect([status, plan, history.invoices().map((invoice) => invoice.status)], titleOf(history)).toEqual([
          model.status,
          model.plan,
          model.bills.map((bill) => bill.state),
        ]);
        for (const name of outcomeOf(model).disagreements) reached.add(name);
      }
    },
  );
  if (!process.env.HISTORY_SEED) expect([...reached].sort()).toEqual(Object.keys(FINDING_KINDS).sort());
});

/** Waits for the events, and gives those that are stuck. */
async function settle(shop: TestShop, before = Number.POSITIVE_INFINITY): Promise<{ event_id; last_error }[]> {
  const timeout = await shop.settled(STALL_MS).catch((error) => error);
  if (!timeout) return [];
  const left = await shop.query<never>(
    `select event_id, last_error from paidonce.stripe_events where status in ('waiting', 'pending')`,
  );
  return left.length < before ? settle(shop, left.length) : left;
}

/** Each way in which the shop differs from the model. */
async function differences(shop: TestShop, history: History): Promise<string[]> {
  const { access, orders, disagreements } = outcomeOf(history.model);
  const { subscription } = history.signUp;
  const invoiceIds = history.invoices().map((invoice) => invoice.id);
  const [granted, stored, findings] = await Promise.all([
    shop.query('select * from paidonce.entitlements where account_id = $1', [history.account]),
    shop.query('select id, status from paidonce.orders where account_id = $1', [history.account]),
    shop.query('select kind from paidonce.findings where closed_at is null and stripe_ids && $1', [
      [subscription.id, ...invoiceIds],
    ]),
  ]);
  // Real seconds pass between the moves, so an end is only near its hour.
  const hourOf = (time) => time && Math.round((time.getTime() / 1000 - subscription.created) / 3600);
  const has = granted.map(({ feature, quantity, expires_at }) => [
    feature,
    [quantity, access[feature] && access[feature][1] === undefined ? undefined : hourOf(expires_at)],
  ]);
  const kinds = findings.map((finding) => finding.kind);
  const reported = disagreements.filter((name) => FINDING_KINDS[name].some((kind) => kinds.includes(kind)));
  const isSpotless = history.model.bills.every((bill) => bill.state === 'paid' && !bill.payment?.chargeback);
  const mayReport = !isSpotless || history.model.pause || disagreements.length > 0;
  const compared = {
    access: [has.sort(), Object.entries(access).sort()],
    orders: [invoiceIds.map((id) => stored.find((order) => order.id === id)?.status ?? null), orders],
    'count of orders': [stored.length, orders.filter(Boolean).length],
    findings: [mayReport ? reported : kinds, disagreements],
  };
  return Object.entries(compared)
    .map(([name, sides]) => [name, ...sides.map((side) => JSON.stringify(side))])
    .filter(([, got, wanted]) => got !== wanted)
    .map(([name, got, wanted]) => `${name}: ${got}, not ${wanted}`);
}

test('subscribers have what the model says, however their events come', { timeout: TIMEOUT_MS }, async () => {
  const shop = await testShop({ catalog: CATALOG }, { timing: { repairPatienceMs: STALL_MS } });
  onTestFinished(shop.stop);
  const { stripe } = shop;
  /** Each history's first difference, since the later ones may only follow from it. */
  const failures = new Map<History, string>();
  const enabledEvents = [...EVENT_TYPES];
  stripe.setEndpoint({ url: `${shop.url}/api/stripe/webhook`, enabledEvents });

  await playAll(stripe, COUNT, shop.advance, async (histories: History[], stop: number) => {
    const delivery = DELIVERIES[stop];
    const unsent = stripe.undelivered().filter((_, index) => delivery !== 'late' || index % 3 === 0);
    const drop = delivery === 'reconciled' ? 0.3 : 0;
    await stripe.deliver(unsent, { times: 2, shuffle: true, parallel: 8, untilAcknowledged: true, drop });
    // The workers are left reading while Stripe moves on.
    if (delivery === 'late') return;
    let stuck = await settle(shop);
    if (delivery === 'reconciled' && stuck.length === 0) stuck = await run(shop).then(() => settle(shop));
    for (const history of histories) {
      const isOwn = ({ event_id }) => stripe.get('event', event_id).data.object.customer === history.signUp.customer.id;
      const errors = stuck.filter(isOwn).map((event) => `stuck: ${event.last_error}`);
      if (failures.has(history) && errors.length === 0) continue;
      const found = [...new Set(errors), ...(await differences(shop, history))];
      if (found.length > 0) failures.set(history, [titleOf(history), ...found].join('\n  '));
    }
    // Their retries would crowd out all later work.
    if (stuck.length > 0) return 'halt';
  });

  const rank = (failure: string) => (failure.includes('stuck: ') ? 0 : failure.length);
  const shortestFirst = [...failures.values()].sort((a, b) => rank(a) - rank(b));
  expect(failures.size, `\n${shortestFirst.slice(0, MOST_SHOWN).join('\n')}\nHistories that differ`).toBe(0);
  expect(await settle(shop)).toEqual([]);
});
