import { sumOf } from '../../platform/values/lists.js';
import { boundariesOf, type Loss, type Lot, type LotKind } from './lot.js';

export interface OpenLot {
  lot: Lot;
  left: number;
  endsAt: number | null;
}

/** One change of the balance that is no spend. */
export interface LotChange {
  at: number;
  kind: LotKind | Loss['why'] | 'expiry';
  amount: number;
  lot: Lot;
}

export interface Burnt {
  /** Those with something left, in the order in which they are spent. */
  open: OpenLot[];
  /** Below zero where there is spending that no lot covers. */
  balance: number;
  changes: LotChange[];
}

/** What had been spent before each of some times. */
export type SpentBefore = Map<number, number>;

const FREE_KINDS: LotKind[] = ['free', 'trial', 'grant'];

/** The times at which `burn` needs to know what had been spent. The last is the second after `now`. */
export function timesToKnow(lots: Lot[], now: number): number[] {
  return [...boundariesOf(lots).filter((at) => at < now), now, now + 1];
}

/** Plays an account's lots and spending from the beginning. Between two boundaries only the sum spent matters. */
export function burn(lots: Lot[], spentBefore: SpentBefore, now: number): Burnt {
  const stock = new Stock();
  const starts = Map.groupBy(lots, (lot) => lot.startsAt);
  const cuts = Map.groupBy(
    lots.flatMap((lot) => lot.cuts.filter((cut) => cut.at >= lot.startsAt).map((cut) => ({ lot, cut }))),
    ({ cut }) => cut.at,
  );
  const times = timesToKnow(lots, now);
  const spentBy = (index: number): number => spentBefore.get(times[index] as number) as number;
  stock.debt = spentBy(0);
  for (const [index, at] of times.slice(0, -1).entries()) {
    stock.expire(at);
    for (const lot of starts.get(at) ?? []) stock.add(lot, now);
    stock.spend(spentBy(index + 1) - spentBy(index));
    for (const { lot, cut } of cuts.get(at) ?? []) stock.cut(lot, cut, at);
  }
  const open = stock.open.filter((each) => each.left > 0);
  return { open, balance: open.reduce((sum, each) => sum + each.left, 0) - stock.debt, changes: stock.changes };
}

class Stock {
  readonly open: OpenLot[] = [];
  readonly changes: LotChange[] = [];
  debt = 0;
  private readonly byLot = new Map<Lot, OpenLot>();

  add(lot: Lot, now: number): void {
    const { startsAt: at, kind, amount, clawbacks = [] } = lot;
    this.place({ lot, left: amount, endsAt: lot.endsAt });
    this.note({ at, kind, amount: amount + sumOf(clawbacks), lot });
    for (const loss of clawbacks)
      this.note({ at: Math.min(Math.max(loss.at, at), now), kind: loss.why, amount: -loss.amount, lot });
    for (const cut of lot.cuts) if (cut.at < at) this.cut(lot, cut, at);
  }

  expire(at: number): void {
    while ((this.open[0]?.endsAt ?? Number.POSITIVE_INFINITY) <= at) {
      const ended = this.open.shift() as OpenLot;
      const { lot, left } = ended;
      const rollover = lot.rollover && lot.rollover.endsAt > at ? lot.rollover : undefined;
      ended.left = Math.min(left, rollover?.amount ?? 0);
      this.note({ at, kind: 'expiry', amount: ended.left - left, lot });
      if (rollover && ended.left > 0) this.place({ ...ended, endsAt: rollover.endsAt });
    }
  }

  /** Old debt is paid along with it. */
  spend(amount: number): void {
    this.debt += amount;
    while (this.debt > 0 && this.open[0]) {
      const taken = Math.min(this.debt, this.open[0].left);
      this.debt -= taken;
      this.open[0].left -= taken;
      if (this.open[0].left === 0) this.open.shift();
    }
  }

  cut(lot: Lot, { amount, why }: Loss, at: number): void {
    const open = this.byLot.get(lot) as OpenLot;
    const taken = Math.min(amount, open.left);
    open.left -= taken;
    this.note({ at, kind: why, amount: -taken, lot });
  }

  private place(added: OpenLot): void {
    this.byLot.set(added.lot, added);
    this.open.splice(this.open.findLastIndex((other) => inBurnOrder(other, added) <= 0) + 1, 0, added);
  }

  private note(change: LotChange): void {
    if (change.amount !== 0) this.changes.push(change);
  }
}

/** The soonest to expire first, then free before paid, then the oldest. */
function inBurnOrder(first: OpenLot, second: OpenLot): number {
  const end = ({ endsAt }: OpenLot): number => endsAt ?? Number.MAX_SAFE_INTEGER;
  const paid = ({ lot }: OpenLot): number => Number(!FREE_KINDS.includes(lot.kind));
  return end(first) - end(second) || paid(first) - paid(second) || first.lot.startsAt - second.lot.startsAt;
}
