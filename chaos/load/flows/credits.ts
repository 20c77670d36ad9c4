import { atOnce, chance, type Flow, soon, type Visit } from '../visit.js';
import { buyPack } from './checkouts.js';
import { chargeBack, refundByApi, refundInStripe } from './reversals.js';
import { latestInvoice, paymentOf, runningPlan } from './subscriptions.js';

const PACK = 500;
const TOP_UP = { below: 100, price: 'price_pack', maxPerMonth: 2 };
/** The first outlasts most faults. The second is left to lapse. */
const HOLD_SECONDS = { settled: 60, abandoned: 2 };

/** Several spends at once, each key sent twice, and the first key once more after its answer. */
async function raceSpends(visit: Visit, name: string, keys: number, amount: number): Promise<void> {
  const spend = (index: number): Promise<unknown> =>
    visit.app.credits.spend(visit.member.account, `${name}-${index % keys}`, amount);
  await atOnce(2 * keys, spend);
  await spend(0);
}

/** It is settled for a part, released, or left to lapse. Each call is sent twice. */
async function holdForWork(visit: Visit, amount: number): Promise<void> {
  const { credits } = visit.app;
  const isAbandoned = chance(visit, 0.2);
  const seconds = isAbandoned ? HOLD_SECONDS.abandoned : HOLD_SECONDS.settled;
  const holds = await atOnce(2, () => credits.hold(visit.member.account, 'work', amount, seconds));
  const hold = holds.find(({ answer }) => answer?.ok);
  if (!hold || isAbandoned) return;
  await soon(visit, 1);
  const cost = chance(visit, 0.6) ? amount / 2 : 0;
  await atOnce(2, () => credits.settle(hold, cost));
}

/** The spends ask for more than one pack has, and go on while its money may be going back. */
export const packOfCredits: Flow = async (visit) => {
  const pack = await buyPack(visit, {}, chance(visit, 0.3) ? { quantity: 2 } : {});
  if (!pack) return;
  await visit.app.credits.awaitBalance(visit.member.account, PACK);
  await Promise.all([holdForWork(visit, 100), raceSpends(visit, 'first', 4, 140)]);
  const ends = [
    () => refundByApi(visit, pack.session.id),
    () => refundInStripe(visit, pack.charge),
    () => chargeBack(visit, pack.charge),
    () => buyPack(visit, {}),
  ];
  await Promise.all([visit.random.shuffled(ends)[0]?.(), soon(visit).then(() => raceSpends(visit, 'last', 1, 30))]);
};

/** A plan's refund takes only what is unspent at that moment, so here the spending is over before it. */
export const planWithCredits: Flow = async (visit) => {
  const signUp = runningPlan(visit);
  const invoice = latestInvoice(visit, signUp);
  await visit.app.credits.awaitBalance(visit.member.account, 1);
  await Promise.all([holdForWork(visit, 200), raceSpends(visit, 'first', 3, chance(visit, 0.5) ? 400 : 150)]);
  if (chance(visit, 0.5)) await refundByApi(visit, invoice.id);
  else await chargeBack(visit, paymentOf(visit, invoice));
};

/** The balance falls below its level up to three times, of which the monthly cap allows two top-ups. */
export const autoTopUp: Flow = async (visit) => {
  const { stripe, app, member } = visit;
  const pack = await buyPack(visit, { stripe: { payment_intent_data: { setup_future_usage: 'off_session' } } });
  if (!pack) return;
  await app.credits.awaitBalance(member.account, PACK);
  const cardIsGood = chance(visit, 0.8);
  if (!cardIsGood) stripe.setCard(pack, 'insufficient_funds');
  await app.credits.setTopUp({ ...member, cardIsGood }, TOP_UP);
  const crossings = cardIsGood ? 1 + Math.floor(visit.random.fraction() * 3) : 1;
  for (let crossing = 0; crossing < crossings; crossing++) {
    if (crossing > 0) await app.credits.awaitBalance(member.account, TOP_UP.below);
    await raceSpends(visit, `crossing-${crossing}`, 2, 235);
    // Spending on while the top-up is under way must not bring another.
    await app.credits.spend(member.account, `after-${crossing}`, 10);
  }
};
