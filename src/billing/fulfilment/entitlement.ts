import { raiseAlert } from '../../ledger/alerts/alert-table.js';
import type { Effect } from '../../ledger/effects/effect.js';
import type { Effects } from '../../ledger/effects/effects.js';
import type { Owed } from '../../ledger/effects/outcome.js';
import { findEvent, type LedgerEvent, markEntitled } from '../../ledger/events.js';
import { ORDER_FINDING_KINDS, SUBSCRIPTION_FINDING_KINDS } from '../../ledger/findings/finding.js';
import { closeFindings, raiseFindings, restateFindings } from '../../ledger/findings/finding-table.js';
import type { Config } from '../../platform/config/config.js';
import { type Database, lockName, type Transaction } from '../../platform/database/database.js';
import type { SharedTransactions } from '../../platform/database/shared-transaction.js';
import type { Deployment } from '../../platform/deployment.js';
import { accountTag } from '../../platform/keys.js';
import type { IsoTime } from '../../platform/public-types.js';
import type { Logger } from '../../platform/telemetry/log.js';
import type { Metrics } from '../../platform/telemetry/metrics.js';
import { distinct } from '../../platform/values/lists.js';
import { later } from '../../platform/values/time.js';
import { accessEffects, chainPassesOf, changesOfSales } from '../access/changes.js';
import { replaceGrants, standingGrantsOf, type Touched } from '../access/grant-table.js';
import { moveEverything } from '../access/moving.js';
import { restateBoughtTwice, sellsThingToOwn } from '../checkout/bought-twice.js';
import { creditsIn, mayHaveCredits } from '../credits/credit-terms.js';
import { type Refreshed, refreshAccount } from '../credits/refresh.js';
import { accountOfCustomer, learnCustomer } from '../sales/customers.js';
import type { OrderRecord } from '../sales/order.js';
import { changeOfOrder } from '../sales/order-effects.js';
import { lockToEntitle } from '../sales/order-table.js';
import { tellsOwnerOfCustomer } from '../sales/owner.js';
import { findingsOfDuplicates } from '../subscriptions/duplicates.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import {
  lockSubscription,
  markSubscriptionEntitled,
  unendedSubscriptions,
} from '../subscriptions/subscription-table.js';
import { type Consequences, consequencesOfOrder, consequencesOfSubscription } from './consequences.js';
import { type EventHookParts, eventHookEffects } from './event-hooks.js';
import { accessPhrases, creditPhrases, type StandingGrant } from './result-words.js';
import type { Charged, Entitled, Recorded } from './step-results.js';

export interface EntitlementParts extends EventHookParts {
  db: Database;
  together: SharedTransactions;
  deployment: Deployment;
  config: Config;
  effects: Effects;
  log: Logger;
  metrics: Metrics;
}

/** In one transaction, derives access from what is stored, and records the mails and hooks now owed. */
export async function entitle(
  parts: EntitlementParts,
  { eventId, recorded, note, ignored }: Charged,
): Promise<Entitled> {
  const event = await findEvent(parts.db, eventId);
  if (!event) return { eventId, summary: note ?? '', accountTag: null, owed: [] };
  const fulfilFrom = await parts.deployment.fulfilFrom();
  const eventHooks = ignored ? [] : await eventHookEffects(parts, event);
  const names = distinct([eventId, event.accountId, ...recorded.flatMap((row) => [row.id, row.customerId])]);
  const step = await parts.together(names, async (sql) => {
    const work = new EntitlementStep(parts, sql, event, fulfilFrom);
    await work.run(recorded, eventHooks);
    return work;
  });
  if (step.granted) parts.metrics.accessSeconds.observe((Date.now() - Date.parse(event.receivedAt)) / 1000);
  return {
    eventId,
    summary: distinct([note, ...step.phrases]).join(', '),
    accountTag: step.accountId && accountTag(step.accountId),
    owed: step.owed,
  };
}

/** A sale whose grants have been written. */
interface Applied extends Pick<Consequences, 'words' | 'grants'> {
  sourceId: string;
  hadGrants: boolean;
  /** Nothing can have ended or hidden its grants, which spares a healthy purchase a query. */
  standsAsWritten: boolean;
}

class EntitlementStep {
  readonly phrases: (string | null)[] = [];
  accountId: string | null = null;
  granted = false;
  owed: Owed[] = [];
  private orderId: string | null = null;
  private readonly touched: Touched[] = [];
  private readonly effects: Effect[] = [];
  private readonly applied: Applied[] = [];
  private readonly subscriptions = new Map<string | null, SubscriptionRecord>();
  /** Accounts whose other sales may have changed too. */
  private readonly movedTo = new Set<string>();
  /** Accounts whose balances may have changed, with the credits that their sales name. */
  private readonly credited = new Map<string, string[]>();

  constructor(
    private readonly parts: EntitlementParts,
    private readonly sql: Transaction,
    private readonly event: LedgerEvent,
    private readonly fulfilFrom: IsoTime,
  ) {}

  async run(recorded: Recorded[], eventHooks: Effect[]): Promise<void> {
    const { parts, sql, event, fulfilFrom } = this;
    // Taken first, so that a row cannot fall back to a customer's id just as that customer's account is learned.
    for (const id of distinct(recorded.map((row) => row.customerId)).sort()) await lockName(sql, `customer:${id}`);
    for (const { kind, id } of recorded) await (kind === 'order' ? this.order(id) : this.subscription(id));
    if (event.subjectKind === 'account' && event.subjectId) {
      this.touched.push({ accountId: event.subjectId, pass: false });
      this.movedTo.add(event.subjectId);
    }
    for (const accountId of this.movedTo) this.effects.push(...(await changesOfSales(sql, accountId, event.createdAt)));
    await chainPassesOf(sql, this.touched);

    const announced = parts.hooks.has('accessChanged') ? await accessEffects(sql, this.touched, event.createdAt) : [];
    const balances: Refreshed[] = [];
    for (const accountId of [...this.credited.keys()].sort())
      balances.push(...(await refreshAccount(parts, sql, accountId, this.credited.get(accountId) ?? [])));
    for (const sale of this.applied) await this.describe(sale, balances);
    const effects = [...this.effects, ...eventHooks, ...announced];
    this.owed = await parts.effects.record(sql, event.eventId, effects, fulfilFrom);
    await markEntitled(sql, event.eventId, this.orderId, this.accountId);
  }

  private async order(id: string): Promise<void> {
    const { sql, event } = this;
    const locked = await lockToEntitle(sql, id, event.eventId);
    if (!locked) return;
    const order = await this.withOwner(locked);
    this.orderId ??= id;
    this.noteCredits(order, order.subscriptionId !== null);
    const consequences = consequencesOfOrder(
      order,
      event.createdAt,
      this.fulfilFrom,
      this.subscriptions.get(order.subscriptionId),
    );
    const isToOwn = sellsThingToOwn(order);
    // Otherwise two purchases of one thing at the same moment would not see each other's grants.
    if (isToOwn && order.accountId) await lockName(sql, `account:${order.accountId}`);
    const touched = await this.apply(id, consequences, { isNew: locked.change?.before === null });
    const overlapping = isToOwn ? touched.filter((each) => each.overlaps) : [];
    for (const accountId of distinct(overlapping.map((each) => each.accountId)))
      await restateBoughtTwice(sql, this.parts.log, { id, accountId }, this.fulfilFrom);
    // Without the hook, a row for each change would only take room.
    if (this.parts.hooks.has('orderChanged'))
      this.effects.push(...changeOfOrder(locked, locked.change, event.createdAt));
    if (order.hasFindings) await closeFindings(sql, { orderId: id }, ORDER_FINDING_KINDS, consequences.findings);
  }

  private async subscription(id: string): Promise<void> {
    const { sql, event } = this;
    const locked = await lockSubscription(sql, id);
    if (!locked) return;
    const subscription = await this.withOwner(locked);
    this.subscriptions.set(id, subscription);
    this.noteCredits(subscription, true);
    const consequences = consequencesOfSubscription(subscription, event.createdAt);
    await this.apply(id, consequences);
    if (locked.hasFindings)
      await closeFindings(sql, { stripeId: id }, SUBSCRIPTION_FINDING_KINDS, consequences.findings);
    if (locked.hasFindings || locked.hasSibling || this.movedTo.size > 0) await this.restateDuplicates(subscription);
    await markSubscriptionEntitled(sql, id, event.eventId);
  }

  private async restateDuplicates({ id, accountId }: SubscriptionRecord): Promise<void> {
    const { sql, parts } = this;
    const siblings = accountId ? await unendedSubscriptions(sql, 'account_id', accountId) : [];
    const stripeIds = distinct([id, ...siblings.map((sibling) => sibling.id)]);
    await restateFindings(sql, parts.log, 'duplicate_subscription', stripeIds, findingsOfDuplicates(siblings));
  }

  // A plan that names no credits may have replaced one that did.
  private noteCredits({ accountId, lines }: OrderRecord | SubscriptionRecord, isOfPlan: boolean): void {
    const named = creditsIn(lines);
    if (accountId && (named.length > 0 || (isOfPlan && mayHaveCredits(this.parts.config))))
      this.credited.set(accountId, [...(this.credited.get(accountId) ?? []), ...named]);
  }

  /** Learns from a row whose its customer is, and hands over what had fallen back to the customer's id. */
  private async withOwner<Row extends OrderRecord | SubscriptionRecord>(row: Row): Promise<Row> {
    const owner = await this.ownerOfCustomer(row);
    let { accountId } = row;
    if (row.customerId && owner) {
      const moved = await moveEverything(this.sql, row.customerId, owner, { learned: true });
      if (moved.saleIds.length > 0) this.movedTo.add(owner);
      if (moved.saleIds.includes(row.id)) accountId = owner;
      this.touched.push(...moved.touched);
    }
    this.accountId ??= accountId;
    return { ...row, accountId };
  }

  private async ownerOfCustomer(row: OrderRecord | SubscriptionRecord): Promise<string | null> {
    if (!row.customerId || !row.accountId) return null;
    if (row.ownerSource === 'customer') return accountOfCustomer(this.sql, row.customerId);
    return tellsOwnerOfCustomer(row) && (await learnCustomer(this.sql, row.customerId, row.accountId))
      ? row.accountId
      : null;
  }

  private async apply(
    sourceId: string,
    { words, grants, effects, findings, alerts }: Consequences,
    { isNew = false } = {},
  ): Promise<Touched[]> {
    const { sql, parts } = this;
    const touched = await replaceGrants(sql, sourceId, grants);
    this.touched.push(...touched);
    const standsAsWritten = grants.length === 0 || (isNew && grants.every((grant) => !grant.expiresAt));
    this.applied.push({ sourceId, words, grants, hadGrants: touched.length > 0, standsAsWritten });
    this.effects.push(...effects);
    await raiseFindings(sql, parts.log, findings);
    for (const alert of alerts) await raiseAlert(sql, parts.log, alert);
    return touched;
  }

  private async describe(
    { sourceId, words, grants, hadGrants, standsAsWritten }: Applied,
    balances: Refreshed[],
  ): Promise<void> {
    const stored = standsAsWritten ? null : await standingGrantsOf(this.sql, sourceId);
    // Under a test clock, events are dated by that.
    const now = later(this.event.createdAt, stored?.[0]?.now ?? this.event.createdAt);
    const standing: StandingGrant[] = stored ?? grants;
    const access = grants.length > 0 ? accessPhrases(standing, now) : [hadGrants ? 'access ended' : words.ifNothing];
    this.granted ||= standing.some(({ revoked, expiresAt }) => !revoked && (!expiresAt || expiresAt > now));
    this.phrases.push(words.state, ...access, ...creditPhrases(sourceId, words, balances), words.shortfall);
  }
}
