// Buyers with several tabs, who pay every Session that they are handed for as long as Stripe lets them.
import type { Purchase } from '../../../src/testing/simulator/index.js';
import { atOnce, chance, type Flow, soon, type Visit } from '../visit.js';

const TABS = 3;
/** About as long as a rival tab's call takes, so that payments and expiries race. */
const SECONDS_TO_PAY = 0.4;

function payIfOpen({ stripe }: Visit, sessionId: string | undefined): Purchase | undefined {
  if (!sessionId || stripe.get('checkout.session', sessionId).status !== 'open') return undefined;
  return stripe.completeCheckout(sessionId);
}

/** For a thing that is sold once. The tabs ask for it in one way, or in either of two. */
async function raceTabs(visit: Visit, usual: object, rival: object): Promise<void> {
  const { selling } = visit.app;
  const item = selling.want(visit.member);
  const hasRivals = chance(visit, 0.7);
  const click = async (request: object): Promise<boolean> => {
    const sessionId = await selling.checkout(item, request);
    await soon(visit, SECONDS_TO_PAY);
    payIfOpen(visit, sessionId);
    return sessionId !== undefined;
  };
  await atOnce(TABS, async (tab) => {
    if (chance(visit, 0.3)) await soon(visit, SECONDS_TO_PAY);
    await click(hasRivals && tab % 2 === 1 ? rival : usual);
  });
  // The Back button, until they are told that there is nothing to pay. The limit is for a shop that never says so.
  await soon(visit);
  for (let clicks = 0; clicks < TABS && (await click(usual)); clicks++);
}

export const racingForOneOff: Flow = (visit) =>
  raceTabs(visit, { price: 'price_ebook' }, { price: 'price_ebook', successUrl: 'https://shop.example/library' });

export const racingForPlan: Flow = (visit) => raceTabs(visit, { price: 'price_basic' }, { price: 'price_team' });

/** A pack may be bought again once it is paid, so here every tab has its answer before the buyer pays any. */
export async function buyPack(visit: Visit, ...requests: object[]): Promise<Purchase | undefined> {
  const { selling } = visit.app;
  const item = selling.want(visit.member);
  for (;;) {
    const handed = await Promise.all(requests.map((each) => selling.checkout(item, { price: 'price_pack', ...each })));
    const [paid] = [...item.sessionIds].flatMap((id) => payIfOpen(visit, id) ?? []);
    // A request that the app had given up on can still expire the last Session.
    if (paid || !handed.some(Boolean)) return paid;
  }
}
