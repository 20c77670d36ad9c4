import { isDeepStrictEqual } from 'node:util';
import type Stripe from 'stripe';
import type { Catalog, Config } from '../../platform/config/config.js';
import { asJson } from '../../platform/database/database.js';
import { untilNotOvertaken } from '../../platform/database/row-versions.js';
import { PaidonceError } from '../../platform/errors.js';
import { distinct } from '../../platform/values/lists.js';
import { type AccessParts, recordAccessJobs } from '../access/changes.js';
import { closeSessionOfOrder } from '../checkout/sessions.js';
import { findEntry, type MatchedLine, soldAs, withoutMatch } from '../sales/catalog.js';
import { blankOrder, type OrderRecord } from '../sales/order.js';
import { findOrder, type StoredOrder, writeOrder } from '../sales/order-table.js';
import { isInFlight } from '../sales/purchase.js';
import { stateOfIntent } from '../sales/read-payment.js';
import type { WriteParts } from '../writes/send.js';
import { markSettled } from './attempt-table.js';
import type { CheckedOrder } from './input.js';
import { cancelIntent } from './intent.js';
import { orderConflict, withoutPayment } from './registered-order.js';

type Terms = Pick<OrderRecord, 'accountId' | 'email' | 'amount' | 'currency' | 'lines' | 'metadata'>;

export interface RegisterParts extends AccessParts, WriteParts {
  config: Pick<Config, 'catalog'>;
}

/** Creates or changes an order. The same terms again change nothing. */
export async function registerOrder(parts: RegisterParts, id: string, input: CheckedOrder): Promise<OrderRecord> {
  const { items, ...fields } = input;
  const given: Terms = { ...fields, lines: await linesOf(parts.config.catalog, items) };
  return untilNotOvertaken(async () => {
    const stored = await findOrder(parts.db, id);
    // A move outranks the account that the app names, until it names another.
    const terms = stored?.movedFrom === given.accountId ? { ...given, accountId: stored.accountId } : given;
    if (!stored) {
      const order = newRegisteredOrder(id, terms);
      await writeOrder(parts.db, order, { over: undefined });
      return order;
    }
    if (!stored.registered) throw orderConflict(id, 'was not registered by the app');
    if (isDeepStrictEqual(asRegistered(stored), asRegistered(terms))) return stored;
    if (stored.paidAt) throw orderConflict(id, 'is paid, and can no longer be changed');
    const isNewVersion = stored.amount !== terms.amount || stored.currency !== terms.currency;
    if (!isNewVersion) return save(parts, stored, { ...stored, ...terms });
    const saved = await save(parts, stored, await nextVersionOf(parts, stored, terms));
    // A checkout may have opened a Session for the old amount in between.
    await closeSessionOfOrder(parts, id);
    return saved;
  });
}

export function newRegisteredOrder(id: string, terms: Terms): OrderRecord {
  const registered = { registered: true, namesDeployment: true, ownerSource: 'registered' } as const;
  return {
    ...blankOrder(id, terms.amount, terms.currency),
    ...terms,
    ...registered,
    versionAt: new Date().toISOString(),
  };
}

/** Expires the Session that `checkout` opened for the order, if there is one. */
export async function requireNoSession(parts: WriteParts, id: string): Promise<void> {
  if (!(await closeSessionOfOrder(parts, id))) throw orderConflict(id, 'is paid or being paid in Checkout');
}

async function nextVersionOf(parts: RegisterParts, stored: StoredOrder, terms: Terms): Promise<OrderRecord> {
  const { id, intentId } = stored;
  if (isInFlight(stored.paymentState) && stored.paymentId !== intentId)
    throw orderConflict(id, 'has a payment under way');
  await requireNoSession(parts, id);
  if (intentId) await retireIntent(parts.stripe.at('urgent'), id, intentId);
  return {
    ...withoutPayment(stored),
    ...terms,
    version: stored.version + 1,
    versionAt: new Date().toISOString(),
    intentId: null,
    namesDeployment: true,
    openAttempt: null,
    failureNotice: null,
  };
}

// Stripe decides between this cancel and a confirm that races it, so the old amount is either paid or never payable.
async function retireIntent(stripe: Stripe, orderId: string, intentId: string): Promise<void> {
  // Stripe would cancel a bank debit too, and its event may not have come yet.
  if (stateOfIntent(await stripe.v1.paymentIntents.retrieve(intentId)) === 'processing')
    throw orderConflict(orderId, 'has a payment under way');
  if ((await cancelIntent(stripe, intentId)) !== 'canceled')
    throw orderConflict(orderId, 'is paid or being paid, and can no longer be changed');
}

async function save(parts: RegisterParts, stored: StoredOrder, order: OrderRecord): Promise<OrderRecord> {
  const recorded = await parts.db.transaction(async (sql) => {
    await writeOrder(sql, order, { over: stored });
    if (stored.openAttempt !== null && order.openAttempt === null)
      await markSettled(sql, order.id, stored.openAttempt, 'superseded by a new version');
    const isNews = order.status !== stored.status || order.accountId !== stored.accountId;
    return recordAccessJobs(parts, sql, isNews ? distinct([order.accountId]) : []);
  });
  parts.jobs.start(recorded);
  return order;
}

async function linesOf(catalog: Catalog, items: CheckedOrder['items']): Promise<MatchedLine[]> {
  const lines: MatchedLine[] = [];
  for (const [index, { key, quantity, description = key }] of items.entries()) {
    const priceId = key.startsWith('price_') ? key : null;
    const productId = key.startsWith('prod_') ? key : null;
    const line = { description, quantity, amount: null, priceId, productId, lookupKey: key, metadata: {} };
    const entry = await findEntry(catalog, line);
    const field = `items.${index}.key`;
    if (!entry) throw new PaidonceError('invalid_input', `${field} is not a key of the catalog.`, field);
    lines.push(soldAs(line, entry));
  }
  return lines;
}

function asRegistered({ accountId, email, amount, currency, lines, metadata }: Terms): unknown {
  return JSON.parse(asJson({ accountId, email, amount, currency, metadata, lines: lines.map(withoutMatch) }));
}
