// What one unit of each price gives, written out a second time on purpose.

interface Entry {
  features?: Record<string, number>;
  credits?: number;
}

const CATALOG: Record<string, Entry> = {
  price_pro: { features: { pro: 1 } },
  price_seats: { features: { seats: 5 } },
  price_plan: { features: { plan: 1 } },
  price_weekly: { features: { plan: 1 } },
  price_ebook: { features: { ebook: 1 } },
  price_pack: { credits: 500 },
  price_basic: { features: { basic: 1 }, credits: 1000 },
  price_team: { features: { team: 1 }, credits: 5000 },
};

/** So many units of one price. */
export interface Item {
  price: string;
  quantity: number;
}

export function featuresOf({ price, quantity }: Item): [feature: string, amount: number][] {
  return Object.entries(CATALOG[price]?.features ?? {}).map(([feature, amount]) => [feature, amount * quantity]);
}

export function creditsOf({ price, quantity }: Item): number {
  return (CATALOG[price]?.credits ?? 0) * quantity;
}
