import type { Finding } from '../../ledger/findings/finding.js';
import { restateFindings } from '../../ledger/findings/finding-table.js';
import { lockName, type Transaction } from '../../platform/database/database.js';
import type { IsoTime } from '../../platform/public-types.js';
import type { Logger } from '../../platform/telemetry/log.js';
import { distinct } from '../../platform/values/lists.js';
import type { MatchedLine } from '../sales/catalog.js';
import type { OrderRecord } from '../sales/order.js';
import { featuresToOwn } from './offer.js';

/** Keeps the look short for an account that buys one thing again and again. */
const MAX_ORDERS = 200;

type Owning = Pick<OrderRecord, 'id' | 'lines' | 'amount' | 'currency' | 'paymentId'> & { paidAt: IsoTime };

/** Whether `checkout` would sell some line of the order only once. */
export function sellsThingToOwn({ lines }: Pick<OrderRecord, 'lines'>): boolean {
  return thingsToOwn(lines).length > 0;
}

/** Keeps the account's one finding about things that it has paid for and owned already. */
export async function restateBoughtTwice(
  sql: Transaction,
  log: Logger,
  changed: { id: string; accountId: string },
  fulfilFrom: IsoTime,
): Promise<void> {
  await lockName(sql, `account:${changed.accountId}`);
  const newestFirst = await sql.query<Owning>(
    `select id, lines, amount, currency, payment_id, paid_at from paidonce.orders
     where id in (select source_id from paidonce.unrevoked_grants where account_id = $1 and expires_at is null)
     order by paid_at desc, id desc limit ${MAX_ORDERS}`,
    [changed.accountId],
  );
  const orders = newestFirst.toReversed();
  const findings = findingsOfRepeats(changed.accountId, orders, fulfilFrom);
  await restateFindings(sql, log, 'duplicate_purchase', [changed.id, ...orders.map(({ id }) => id)], findings);
}

function findingsOfRepeats(accountId: string, oldestFirst: Owning[], fulfilFrom: IsoTime): Finding[] {
  const owned = new Set<string>();
  const repeats = oldestFirst.filter(({ lines, amount }) => {
    const things = thingsToOwn(lines);
    const isRepeat = amount > 0 && things.some((features) => features.every((feature) => owned.has(feature)));
    for (const feature of things.flat()) owned.add(feature);
    return isRepeat;
  });
  const last = repeats.at(-1);
  if (!last) return [];
  const { id, amount, currency, paidAt } = last;
  const more = repeats.length > 1 ? ` So did ${repeats.length - 1} more.` : '';
  const detail = `Order ${id} paid for something that its account already owned.${more} Refund it, or make the entry repeatable.`;
  const stripeIds = distinct(repeats.flatMap((order) => [order.id, order.paymentId]));
  const urgency = paidAt < fulfilFrom ? 'quiet' : 'alert';
  return [
    { kind: 'duplicate_purchase', subject: id, orderId: id, accountId, stripeIds, amount, currency, detail, urgency },
  ];
}

function thingsToOwn(lines: MatchedLine[]): string[][] {
  const features = lines.map(({ entry, billedAs }) =>
    entry ? featuresToOwn({ entry, recurring: Boolean(billedAs) }) : [],
  );
  return features.filter((list) => list.length > 0);
}
