import { distinct, sumOf } from '../../platform/values/lists.js';
import { advancesOf, collectionDueBy, type Renewal, renewalsOf } from './advances.js';
import { type Burnt, burn, type SpentBefore } from './burn.js';
import { monthOf } from './calendar.js';
import type { CreditOrder, CreditSubscription } from './credit-sales.js';
import type { CreditTerms } from './credit-terms.js';
import { amountAfterCuts, boundariesOf, type Lot } from './lot.js';
import { lotsOfSales } from './sale-lots.js';
import { statusOfTopUp, type TopUp, type TopUpStatus } from './top-up-rules.js';

// From all that is stored about one balance to what it is now. No I/O.

export interface Crossing {
  balance: number;
  below: number;
}

/** The part of a balance's row that is worked out. */
export interface Cached {
  balance: number;
  expired: number;
  validFrom: number;
  validUntil: number | null;
  terms: string | null;
  lowBelow: number | null;
  crossings: Crossing[];
  hasWork: boolean;
}

export interface CreditFacts {
  now: number;
  credit: string;
  row: Cached & { id: number; ids: number[]; held: number; revision: number };
  orders: CreditOrder[];
  subscriptions: CreditSubscription[];
  storedLots: (Lot & { balance?: number })[];
  /** Of the open hold that lapses first. */
  nextDeadline: number | null;
  lapsedKeys: string[];
  topUp: TopUp | null;
}

export interface CreditStanding extends Burnt {
  lots: Lot[];
  cached: Cached;
  /** Lots that are new or changed, and that no sale accounts for. */
  lotsToStore: Lot[];
  nextRefill: { at: number; amount: number } | null;
  topUp: { wanted: boolean; status: TopUpStatus | 'due' } | null;
}

export interface Supply {
  lots: Lot[];
  renewals: Renewal[];
}

export function supplyOf(facts: CreditFacts, terms: CreditTerms): Supply {
  const { orders, subscriptions, storedLots, credit } = facts;
  const renewals = subscriptions.flatMap((subscription) => renewalsOf(orders, subscription, credit));
  const wanted = renewals.map((renewal) => renewal.advance).filter((lot) => lot.startsAt >= terms.creditsFrom);
  const advanced = storedLots.filter((lot) => lot.kind === 'advance');
  const lots = [
    ...storedLots.filter((lot) => lot.kind !== 'advance'),
    ...lotsOfSales(orders, subscriptions, credit, terms.creditsFrom),
    ...advancesOf(facts, advanced, wanted),
  ];
  return { lots, renewals };
}

/** Only a call that the account makes, and so is `inUse`, takes up the month's free lot. */
export function standingOfCredit(
  facts: CreditFacts,
  terms: CreditTerms,
  supply: Supply,
  spentBefore: SpentBefore,
  inUse: boolean,
): CreditStanding {
  const { now, row } = facts;
  const { lots } = supply;
  const burnt = burn(lots, spentBefore, now);
  const free = burnt.balance >= 0 ? freeLotDue(lots, terms, now) : undefined;
  if (free && inUse) return standingOfCredit(facts, terms, { ...supply, lots: [...lots, free] }, spentBefore, inUse);

  const expired = -sumOf(burnt.changes.filter((change) => change.kind === 'expiry'));
  const { lowBelow, crossings, topUp } = judgeLevel(facts, terms, burnt, { expired, freeDue: free?.amount ?? 0 });
  const boundaries = boundariesOf(lots);
  const ahead = distinct([
    boundaries.find((at) => at > now),
    facts.nextDeadline,
    collectionDueBy(facts),
    terms.creditsFrom > now ? terms.creditsFrom : null,
    topUp?.status === 'capped' ? monthOf(now).end : null,
  ]);
  const isBeingCut = lots.some((lot) => lot.cuts.some((cut) => cut.at === now));
  const cached = {
    balance: burnt.balance,
    expired,
    validFrom: isBeingCut ? now + 1 : (boundaries.findLast((at) => at <= now) ?? row.validFrom),
    validUntil: ahead.length > 0 ? Math.min(...ahead) : null,
    terms: free ? null : terms.version,
    lowBelow,
    crossings,
    hasWork: crossings.length > 0 || topUp?.status === 'due',
  };
  const stored = new Set<Lot>(facts.storedLots);
  const lotsToStore = lots.filter(
    (lot) => ['free', 'advance'].includes(lot.kind) && lot.startsAt <= now && !stored.has(lot),
  );
  return { ...burnt, lots, cached, lotsToStore, topUp, nextRefill: nextRefillOf(supply, terms, now) };
}

function freeLotDue(lots: Lot[], { freeEachMonth, creditsFrom }: CreditTerms, now: number): Lot | undefined {
  if (freeEachMonth === 0 || now < creditsFrom) return undefined;
  const month = monthOf(now);
  const rulesItOut = (lot: Lot): boolean =>
    lot.kind === 'free'
      ? lot.key === month.name
      : isOfPlan(lot) && lot.startsAt <= now && now < (lot.endsAt ?? 0) && amountAfterCuts(lot) > 0;
  if (lots.some(rulesItOut)) return undefined;
  return { kind: 'free', key: month.name, amount: freeEachMonth, startsAt: now, endsAt: month.end, cuts: [] };
}

function isOfPlan({ kind }: Lot): boolean {
  return kind === 'allowance' || kind === 'advance' || kind === 'trial';
}

function nextRefillOf({ lots, renewals }: Supply, terms: CreditTerms, now: number): CreditStanding['nextRefill'] {
  const slices = lots
    .filter((lot) => lot.kind === 'allowance')
    .map((lot) => ({ at: lot.startsAt, amount: amountAfterCuts(lot) }));
  const coming = [...slices, ...renewals].filter(({ at, amount }) => at > now && amount > 0);
  const at = Math.min(...coming.map((each) => each.at));
  if (coming.length > 0) return { at, amount: sumOf(coming.filter((each) => each.at === at)) };
  const free = freeLotDue(lots, terms, monthOf(now).end);
  return free ? { at: free.startsAt, amount: free.amount } : null;
}

/** Whether the balance has become low, and what follows for the hook and the auto top-up. */
function judgeLevel(
  facts: CreditFacts,
  terms: CreditTerms,
  { balance, open }: Burnt,
  { expired, freeDue }: { expired: number; freeDue: number },
): Pick<Cached, 'lowBelow' | 'crossings'> & Pick<CreditStanding, 'topUp'> {
  const { row, topUp, orders, now } = facts;
  const below = topUp?.settings?.below ?? terms.lowBelow;
  // A hold may yet be given back, so it makes nothing low.
  const [levelBefore, level] = [row.balance + row.held, balance + row.held + freeDue];
  // A renewal that is on its way is no reason to buy more, until the account has spent all that it was advanced.
  const advanced = sumOf(open.filter(({ lot }) => lot.kind === 'advance').map(({ left }) => ({ amount: left })));
  const isAwaited = advanced > 0 || collectionDueBy(facts) !== undefined;
  const limit = isAwaited ? Math.min(below, level - Math.max(advanced - 1, 0)) : below;
  const isLow = level < limit;
  const spentBelow = row.lowBelow !== null && levelBefore < row.lowBelow;
  const crossed = spentBelow || (row.lowBelow !== null && isLow);
  const crossings = crossed
    ? [...row.crossings, { balance: spentBelow ? row.balance : balance, below }]
    : row.crossings;
  const judged = { lowBelow: isLow ? null : limit, crossings, topUp: null };
  if (!topUp?.settings) return judged;
  const clawedBack = level < levelBefore - Math.max(0, expired - row.expired);
  const wanted = isLow && !clawedBack && (crossed || topUp.wanted);
  const state = { isLow: isLow && now >= terms.creditsFrom, inDebt: level < 0, now };
  return {
    ...judged,
    topUp: { wanted, status: statusOfTopUp({ ...topUp, settings: topUp.settings, wanted }, orders, state) },
  };
}
