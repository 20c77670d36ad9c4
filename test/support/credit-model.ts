// What an account's balance should be, from Stripe's own objects and the spends that were accepted. It is written from
// the rules in docs/credits.md, imports none of the product, and burns one spend at a time.

const DAY = 86_400;
const GRACE_DAYS = 7;

export interface Spend {
  at: number;
  amount: number;
}

interface Lot {
  amount: number;
  start: number;
  end: number;
  free?: boolean;
  rollover?: number;
  rolloverEnd?: number;
  cuts?: Spend[];
}

function plusMonths(time: number, months: number): number {
  const date = new Date(time * 1000);
  const lastDay = new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + months + 1, 0)).getUTCDate();
  return date.setUTCMonth(date.getUTCMonth() + months, Math.min(date.getUTCDate(), lastDay)) / 1000;
}

function moneyOf(stripe, intentId: string | undefined) {
  const of = (kind: string) => stripe.all(kind).filter((each) => intentId && each.payment_intent === intentId);
  return {
    paid: intentId ? stripe.get('payment_intent', intentId).amount_received : 0,
    refunds: of('refund').filter(({ status }) => status !== 'failed'),
    chargedBack: of('dispute').some(({ status }) => status !== 'won'),
  };
}

export function packLot(stripe, { paymentIntent, charge }, amount: number, days = Number.POSITIVE_INFINITY): Lot {
  const { paid, refunds, chargedBack } = moneyOf(stripe, paymentIntent.id);
  const kept = paid - refunds.reduce((sum, refund) => sum + refund.amount, 0);
  return {
    amount: chargedBack ? 0 : Math.floor((amount * kept) / paid),
    start: charge.created,
    end: charge.created + days * DAY,
  };
}

/** Only plans of thirty days are changed, and only by invoices of their own. */
export function planLots(stripe, { subscription: { id } }, catalog): Lot[] {
  const subscription = stripe.get('subscription', id);
  const invoices = stripe.all('invoice').filter((invoice) => invoice.parent?.subscription_details?.subscription === id);
  const slices = new Map<number, Lot & { exact: number; length: number }>();
  for (const invoice of invoices.filter(({ status }) => status === 'paid')) {
    const payment = stripe.all('invoice_payment').find((each) => each.invoice === invoice.id && each.status === 'paid');
    const { paid, refunds, chargedBack } = moneyOf(stripe, payment?.payment.payment_intent);
    const own = new Map<number, number>();
    for (const { period, pricing, quantity, amount: money } of chargedBack ? [] : invoice.lines.data) {
      if (period.start < subscription.trial_end) continue;
      const given = catalog[pricing.price_details.price].credits?.tokens ?? 0;
      const { amount, every, rollover = 0 } = typeof given === 'number' ? { amount: given } : given;
      const sign = money < 0 ? -1 : 1;
      const bounds = every
        ? Array.from({ length: 14 }, (_none, month) => plusMonths(period.start, month))
        : [period.end - 30 * DAY, period.end, period.end + 30 * DAY];
      for (const [index, start] of bounds.slice(0, -2).entries()) {
        const end = bounds[index + 1];
        const from = Math.max(start, period.start);
        const slice = slices.get(end) ?? {
          amount: 0,
          exact: 0,
          start: Number.POSITIVE_INFINITY,
          end,
          length: end - start,
          rollover: 0,
          cuts: [],
        };
        const share = sign * amount * quantity * (end - from);
        own.set(end, (own.get(end) ?? 0) + share);
        slices.set(end, slice);
        slice.exact += share;
        slice.rollover += sign * rollover * quantity;
        slice.rolloverEnd = bounds[index + 2];
        if (amount > 0) slice.start = Math.min(slice.start, from);
      }
    }
    for (const [end, share] of own) {
      const slice = slices.get(end);
      const given = Math.floor(share / slice.length);
      for (const refund of given > 0 ? refunds : [])
        slice.cuts.push({ at: refund.created, amount: Math.ceil((given * refund.amount) / paid) });
    }
  }
  const lots = [...slices.values()].map((slice) => ({ ...slice, amount: Math.floor(slice.exact / slice.length) }));
  return [...lots.filter((lot) => lot.amount > 0), ...advanceLots(invoices, catalog)];
}

// A renewal fails only after a period that was neither changed nor charged back.
function advanceLots(invoices, catalog): Lot[] {
  const open = invoices.find(({ status }) => status === 'open');
  const [{ period, pricing, quantity }] = open?.lines.data ?? [{}];
  const given = open && catalog[pricing.price_details.price].credits?.tokens;
  if (!given) return [];
  const amount = Math.floor(((given.amount ?? given) * quantity * GRACE_DAYS) / 30);
  return [{ amount, start: period.start, end: period.start + GRACE_DAYS * DAY }];
}

export function trialLot(stripe, { subscription: { id } }, amount: number): Lot {
  const { trial_start: start, trial_end, ended_at } = stripe.get('subscription', id);
  return { amount, start, end: Math.min(trial_end, ended_at ?? trial_end), free: true };
}

export function balanceOf(given: Lot[], spends: Spend[], now: number): number {
  const lots = given.map((lot) => ({ ...lot, left: 0 }));
  let debt = 0;
  const steps: [at: number, turn: number, act: () => void][] = [];
  for (const lot of lots) {
    const { start, end, rollover = 0, rolloverEnd = end, cuts = [] } = lot;
    const cut = (amount: number) => () => (lot.left = Math.max(0, lot.left - amount));
    steps.push([end, 0, () => Object.assign(lot, { left: Math.min(lot.left, rollover), end: rolloverEnd })]);
    steps.push([rolloverEnd, 0, cut(Number.POSITIVE_INFINITY)]);
    steps.push([start, 1, () => (lot.left = lot.amount)]);
    for (const { at, amount } of cuts) steps.push(at < start ? [start, 2, cut(amount)] : [at, 4, cut(amount)]);
  }
  const payDebt = () => {
    const byEnd = (a, b) => (a.end === b.end ? 0 : a.end - b.end);
    for (const lot of lots.toSorted((a, b) => byEnd(a, b) || Number(!a.free) - Number(!b.free) || a.start - b.start)) {
      const taken = Math.min(debt, lot.left);
      lot.left -= taken;
      debt -= taken;
    }
  };
  for (const { at, amount } of spends) steps.push([at, 2, () => (debt += amount)]);
  for (const [at] of [...steps]) steps.push([at, 3, payDebt]);
  for (const [, , act] of steps.filter(([at]) => at <= now).sort((a, b) => a[0] - b[0] || a[1] - b[1])) act();
  return lots.reduce((sum, lot) => sum + lot.left, 0) - debt;
}
