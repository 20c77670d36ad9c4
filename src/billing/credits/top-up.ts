import { nextRevision } from '../../ledger/effects/revisions.js';
import type { Startable } from '../../ledger/events.js';
import type { Jobs } from '../../ledger/jobs.js';
import type { Config } from '../../platform/config/config.js';
import { asJson, type Sql, type Transaction } from '../../platform/database/database.js';
import { presentTime } from '../../platform/database/server.js';
import { PaidonceError } from '../../platform/errors.js';
import { topUpOrderId } from '../../platform/keys.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { scopeOf } from '../../platform/stripe/scope.js';
import { invalidInput } from '../../platform/values/input.js';
import { fromUnix, toUnix } from '../../platform/values/time.js';
import { knownCustomer } from '../checkout/customer.js';
import { checkOffer, type OfferLine } from '../checkout/offer.js';
import { inCatalog, priceLines } from '../checkout/prices.js';
import { beginAttempt } from '../orders/attempts.js';
import { newRegisteredOrder } from '../orders/register.js';
import { savedCardOfCustomer } from '../orders/saved-card.js';
import { soldAs, withoutMatch } from '../sales/catalog.js';
import { lockOrder, type StoredOrder, writeOrder } from '../sales/order-table.js';
import { monthOf } from './calendar.js';
import { allowanceOf } from './credit-terms.js';
import type { AutoTopUpInput } from './input.js';
import { type Balance, type CreditParts, type Refreshed, refresh } from './refresh.js';
import type { CreditFacts } from './standing.js';
import { ordersThisMonth, type TopUpSettings } from './top-up-rules.js';

export interface TopUpParts extends CreditParts {
  config: Config;
  stripe: StripeClients;
}

/** Checks the price and the card with Stripe, and stores what the account has agreed to. Setting it ends a pause. */
export async function setTopUp(parts: TopUpParts, balance: Balance, input: AutoTopUpInput | null): Promise<Refreshed> {
  const agreed = input && (await agreedTerms(parts, balance, input));
  return parts.db.transaction(async (sql) => {
    const { facts } = await refresh(sql, balance, { inUse: true });
    const lost = facts.orders.flatMap((order) => order.disputes).filter(({ status }) => status === 'lost');
    const isUnderWay = facts.topUp?.lastOrder?.status === 'pending';
    await sql.query(
      `insert into paidonce.credit_top_ups as old (credit_account, settings, wanted) values ($1, $2, true)
       on conflict (credit_account) do update
       set settings = $2, wanted = true, order_id = case when $3 then old.order_id end`,
      [facts.row.id, agreed && asJson({ ...agreed, lostDisputes: lost.map(({ id }) => id) }), isUnderWay],
    );
    return refresh(sql, balance, { inUse: true });
  });
}

async function agreedTerms(
  { db, deployment, config, stripe }: TopUpParts,
  { accountId, credit, terms }: Balance,
  input: AutoTopUpInput,
): Promise<Omit<TopUpSettings, 'lostDisputes'>> {
  await deployment.refuseInShadowRun('An auto top-up');
  if (toUnix(await presentTime(db)) < terms.creditsFrom)
    throw new PaidonceError('conflict', `A pack gives no credits before creditsFrom (${fromUnix(terms.creditsFrom)}).`);
  const scope = scopeOf(stripe.at('urgent'), null);
  const priced = await priceLines(scope, [{ price: input.price, field: 'price' }]);
  const lines = await inCatalog(config, priced, { account_id: accountId });
  checkOffer(lines, undefined);
  const pack = lines[0] as OfferLine;
  if (pack.recurring || !pack.amount)
    throw invalidInput('price', 'must be a one-off price with a fixed amount above zero');
  if (!allowanceOf(pack.entry, credit)?.amount) throw invalidInput('price', 'does not give this credit');
  const customerId = await knownCustomer(db, accountId);
  if (!customerId || !(await savedCardOfCustomer(scope, customerId))) {
    throw new PaidonceError(
      'conflict',
      'The account has no saved card. Have one saved in the portal, or in a Checkout with setup_future_usage.',
    );
  }
  const { amount, currency, entry } = pack;
  return { ...input, customerId, amount, currency, line: soldAs(withoutMatch(pack), entry) };
}

/** Registers the next order of a top-up that is due, with the attempt that charges it. The balance must be locked. */
export async function beginTopUp(
  jobs: Jobs,
  sql: Transaction,
  accountId: string,
  facts: CreditFacts,
): Promise<Startable[]> {
  const { topUp, row, credit, now } = facts;
  if (!topUp?.settings) return [];
  const { amount, currency, line, customerId } = topUp.settings;
  // By the clock, so that a restored database gives out no order id again.
  const number = nextRevision(topUp.number);
  const id = topUpOrderId(accountId, credit, row.id, number);
  const terms = { accountId, email: null, amount, currency, lines: [line], metadata: { auto_top_up: credit } };
  await writeOrder(sql, newRegisteredOrder(id, terms), { over: undefined });
  await sql.query(
    'update paidonce.credit_top_ups set number = $2, order_id = $3, month = $4, count_in_month = $5 where credit_account = $1',
    [row.id, number, id, monthOf(now).name, ordersThisMonth(topUp, now) + 1],
  );
  const request = { action: 'charge', customerId, paymentMethodId: null, manualCapture: false } as const;
  return (await beginAttempt(sql, jobs, (await lockOrder(sql, id)) as StoredOrder, request)).recorded;
}

/** Stops all charges to these Stripe customers' cards, but for any that is under way. */
export async function stopTopUps(sql: Sql, customerIds: string[]): Promise<void> {
  await sql.query(`update paidonce.credit_top_ups set settings = null where settings ->> 'customerId' = any ($1)`, [
    customerIds,
  ]);
}
