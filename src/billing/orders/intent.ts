import type Stripe from 'stripe';
import type { EffectKind } from '../../ledger/effects/effect.js';
import type { Sql } from '../../platform/database/database.js';
import { Overtaken, untilNotOvertaken } from '../../platform/database/row-versions.js';
import type { Deployment } from '../../platform/deployment.js';
import { createIntentKey } from '../../platform/keys.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { isReplay, isServerError, isUnexpectedState, refusalOf } from '../../platform/stripe/errors.js';
import { DEPLOYMENT_METADATA_KEY, idOf, ORDER_METADATA_KEY, otherDeployment } from '../../platform/stripe/fields.js';
import { madeSince } from '../../platform/stripe/scope.js';
import type { OrderRecord } from '../sales/order.js';
import { findOrder, noteSpentKeys, writeOrder } from '../sales/order-table.js';
import { isInFlight, type PaymentState } from '../sales/purchase.js';
import { stateOfIntent } from '../sales/read-payment.js';

export interface IntentParts {
  db: Sql;
  stripe: StripeClients;
  deployment: Deployment;
}

/**
 * The one intent of this version of the order, or null if the order has moved on. An intent is confirmed or shown to a
 * buyer only once its id is stored, and only one id can be stored, so no other is ever payable.
 */
export async function intentOfOrder(
  { db, stripe: clients, deployment }: IntentParts,
  order: OrderRecord,
  customerId?: string | null,
): Promise<Stripe.PaymentIntent | null> {
  const stripe = clients.at('urgent');
  if (order.intentId) return stripe.v1.paymentIntents.retrieve(order.intentId);
  const deploymentId = await deployment.id();
  const forgotten = customerId ? await findForgottenIntent(stripe, deploymentId, order, customerId) : undefined;
  const created: Awaited<ReturnType<typeof createIntent>> =
    forgotten ?? (await createIntent(db, stripe, deploymentId, order));
  const storedId = await untilNotOvertaken(async () => {
    const present = await findOrder(db, order.id);
    if (present?.version !== order.version) return null;
    if (present.intentId) return present.intentId;
    if (present.paidAt) return null;
    await writeOrder(db, { ...present, intentId: created.id }, { over: present });
    return created.id;
  });
  // A replayed reply shows the intent as it was when it was made.
  if (storedId === created.id && !created.lastResponse?.headers['idempotent-replayed']) return created;
  if (storedId !== created.id && !forgotten) await cancelIntent(stripe, created.id);
  return storedId ? stripe.v1.paymentIntents.retrieve(storedId) : null;
}

/** Throws `Overtaken` where a payment or a cancel got there first. */
export function updateIntent(
  stripe: Stripe,
  id: string,
  change: Stripe.PaymentIntentUpdateParams,
): Promise<Stripe.PaymentIntent> {
  return stripe.v1.paymentIntents
    .update(id, change)
    .catch((error) => Promise.reject(isUnexpectedState(error) ? new Overtaken() : error));
}

const VERSION_METADATA_KEY = 'paidonce_version';
/** Bounds the search after a 500. The intent, if there is one, is among the newest. */
const SEARCH_LIMIT = 1_000;
/** Stripe keeps an idempotency key for at least 24 hours. */
const KEY_SURELY_KEPT_MS = 23 * 3_600_000;

/** Whether paidonce made this intent, which then has neither a Session nor an invoice. */
export function isOwnIntent(metadata: Record<string, string>): boolean {
  return VERSION_METADATA_KEY in metadata;
}

/**
 * Creates the intent unconfirmed, so that a repeat after the key has lapsed moves no money. The parameters follow from
 * the order's version alone, so the key never meets other ones.
 */
async function createIntent(
  db: Sql,
  stripe: Stripe,
  deploymentId: string,
  order: OrderRecord,
): Promise<Stripe.PaymentIntent & Partial<Pick<Stripe.Response<unknown>, 'lastResponse'>>> {
  const named = order.namesDeployment ? deploymentId : null;
  const metadata = {
    [ORDER_METADATA_KEY]: order.id,
    [VERSION_METADATA_KEY]: String(order.version),
    ...(named && { [DEPLOYMENT_METADATA_KEY]: named }),
  };
  try {
    return await stripe.v1.paymentIntents.create(
      { amount: order.amount, currency: order.currency, metadata },
      { idempotencyKey: createIntentKey(named, order.id, order.version, order.spentKeys) },
    );
  } catch (error) {
    // Its cause may be mended by now. The next key is always the same one, so a restored database finds its intent.
    if (refusalOf(error) && isReplay(error)) {
      const spentKeys = order.spentKeys + 1;
      await noteSpentKeys(db, order.id, spentKeys);
      return createIntent(db, stripe, deploymentId, { ...order, spentKeys });
    }
    // Stripe replays a 500 for as long as it keeps the key, even where it did make the intent.
    const made = isServerError(error) && (await findIntent(stripe, deploymentId, order));
    if (made) return made;
    throw error;
  }
}

async function findIntent(
  stripe: Stripe,
  deploymentId: string,
  order: OrderRecord,
): Promise<Stripe.PaymentIntent | undefined> {
  let seen = 0;
  for await (const intent of stripe.v1.paymentIntents.list(madeSince(order.versionAt ?? ''))) {
    const isOfVersion =
      intent.metadata[VERSION_METADATA_KEY] === String(order.version) && intent.amount === order.amount;
    const isTheOne = isIntentOf(intent, deploymentId, order) && isOfVersion;
    if (isTheOne && stateOfIntent(intent) === 'awaiting') return intent;
    if (++seen >= SEARCH_LIMIT) break;
  }
  return undefined;
}

/**
 * An intent that has already taken this customer's money for the order, which a database restored from a backup may not
 * know of. While Stripe keeps the create key, that key leads to it, so only an old order needs the search.
 */
async function findForgottenIntent(
  stripe: Stripe,
  deploymentId: string,
  order: OrderRecord,
  customer: string,
): Promise<Stripe.PaymentIntent | undefined> {
  if (Date.now() - Date.parse(order.versionAt ?? '') < KEY_SURELY_KEPT_MS) return undefined;
  for await (const intent of stripe.v1.paymentIntents.list({ customer, ...madeSince(order.versionAt ?? '') })) {
    const state = stateOfIntent(intent);
    if (isIntentOf(intent, deploymentId, order) && (state === 'collected' || isInFlight(state))) return intent;
  }
  return undefined;
}

function isIntentOf({ metadata }: Stripe.PaymentIntent, deploymentId: string, order: OrderRecord): boolean {
  return (
    isOwnIntent(metadata) &&
    metadata[ORDER_METADATA_KEY] === order.id &&
    !otherDeployment(metadata[DEPLOYMENT_METADATA_KEY], deploymentId)
  );
}

export function captureMethodOf(manual: boolean): 'manual' | 'automatic_async' {
  return manual ? 'manual' : 'automatic_async';
}

/** Stripe never lets an intent's customer be changed. */
export function isOfOtherCustomer(intent: Stripe.PaymentIntent, customerId: string | null | undefined): boolean {
  return Boolean(customerId && intent.customer) && idOf(intent.customer) !== customerId;
}

/** Changes with each confirm that runs: it names the last charge, and a failure that made none. */
export function lastTryOf({ latest_charge: charge, last_payment_error: error }: Stripe.PaymentIntent): string | null {
  if (!error || error.charge) return idOf(charge);
  return [idOf(charge), idOf(error.payment_method), error.code].join(':');
}

/** Gives the state that the intent ends in: `canceled`, or whatever got there first. */
export async function cancelIntent(
  stripe: Stripe,
  id: string,
  options: Stripe.RequestOptions = {},
): Promise<PaymentState> {
  try {
    return stateOfIntent(await stripe.v1.paymentIntents.cancel(id, {}, options));
  } catch (error) {
    if (!isUnexpectedState(error)) throw error;
    return stateOfIntent(await stripe.v1.paymentIntents.retrieve(id, {}, options));
  }
}

const CANCEL_CONCURRENCY = 10;
const CANCEL_DEADLINE_MS = 30_000;

/** An order that something else has paid must not stay payable through its own intent, which names the effect. */
export function intentCancellations(stripe: StripeClients): EffectKind {
  return {
    route: (intentId) => ({ activity: 'cancelIntent', label: intentId }),
    reasonToSkip: () => null,
    performers: {
      cancelIntent: {
        concurrency: CANCEL_CONCURRENCY,
        deadlineMs: CANCEL_DEADLINE_MS,
        leaseMs: CANCEL_DEADLINE_MS,
        words: { done: 'closed' },
        perform: async ({ name }) => ({ status: 'done', note: await cancelIntent(stripe.at('urgent'), name) }),
      },
    },
  };
}
