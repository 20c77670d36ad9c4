import { entitlementsOf } from '../../billing/access/grant-table.js';
import type { CreditParts } from '../../billing/credits/refresh.js';
import type { Settings } from '../../platform/config/settings.js';
import type { Sql } from '../../platform/database/database.js';
import { presentTime } from '../../platform/database/server.js';
import { accountTag } from '../../platform/keys.js';
import type { Entitlement } from '../../platform/public-types.js';
import { distinct } from '../../platform/values/lists.js';
import { type AccountFacts, type Answer, answerOf, type GrantState, stateOfGrant } from './answer.js';
import { type CreditView, creditView, standingsOf } from './credit-view.js';
import { type FoundGrant, latestGrantsOf, searchOrders, searchSubscriptions } from './history-queries.js';
import { Links } from './links.js';
import { actionOfManualGrant } from './manual-access.js';
import { actionsAbout, actionsWithIds, type ManualAction, targetOfAccount } from './manual-actions.js';
import { dayText, numberText, subscriptionText } from './phrases.js';
import { type InboxItem, problemsOfAccount } from './problems.js';
import type { FoundAccount } from './search.js';
import { type Timeline, timelineOf } from './timeline.js';

const GRANTS_PER_FEATURE = 5;
/** Enough to find a payment that gave nothing among those made since. */
const RECENT_SALES = 20;

export interface ViewParts {
  db: Sql;
  settings: Settings;
}

/** One feature that the account has or had. */
export interface FeatureAccess extends Entitlement {
  /** False where every grant of it has ended or is revoked. */
  has: boolean;
  /** The latest few grants. One whose `sourceId` starts with `manual:` can be taken back. */
  grants: { sourceId: string; state: GrantState; why: string }[];
  /** How many more there are. */
  moreGrants: number;
}

export interface AccountView extends FoundAccount {
  answer: Answer;
  /** The account that it was merged into, if it has nothing since. */
  movedTo: string | null;
  /** Its `AccountId` in the Temporal UI. */
  searchAs: string;
  stripeUrl: string | null;
  problems: InboxItem[];
  access: FeatureAccess[];
  credits: CreditView[];
  /** Those that have not ended. */
  subscriptions: { id: string; plan: string; text: string; stripeUrl: string | null }[];
  timeline: Timeline;
}

export async function accountView(
  parts: ViewParts & CreditParts,
  accountId: string,
  before?: string,
): Promise<AccountView> {
  const links = new Links(parts.settings);
  const [facts, timeline] = await Promise.all([factsOf(parts, accountId), timelineOf(parts, accountId, before)]);
  const { orders, subscriptions, problems, credits, movedTo } = facts;
  const sales = [...orders, ...subscriptions];
  const customer = sales.find((sale) => sale.customerId);
  return {
    ...{ accountId, problems, credits, movedTo, timeline },
    name: sales.find((sale) => sale.name)?.name ?? null,
    email: sales.find((sale) => sale.email)?.email ?? null,
    answer: answerOf(facts),
    searchAs: accountTag(accountId),
    stripeUrl: customer ? links.inStripe(customer.customerId, customer) : null,
    access: await accessOf(parts.db, facts),
    subscriptions: subscriptions
      .filter(({ endedAt }) => !endedAt)
      .map((each) => ({
        id: each.id,
        plan: each.planName,
        text: `It ${subscriptionText(each)}.`,
        stripeUrl: links.inStripe(each.id, each),
      })),
  };
}

type Facts = Omit<AccountFacts, 'grants'> & { grants: (FoundGrant & { total: number })[] };

async function factsOf(parts: ViewParts & CreditParts, accountId: string): Promise<Facts> {
  const { db } = parts;
  const keys = { ids: [], accountIds: [accountId], address: null };
  const [entitlements, grants, orders, subscriptions, { problems }, [move], standings, now] = await Promise.all([
    entitlementsOf(db, accountId),
    latestGrantsOf(db, accountId, GRANTS_PER_FEATURE),
    searchOrders(db, keys, RECENT_SALES),
    searchSubscriptions(db, keys, RECENT_SALES),
    problemsOfAccount(parts, accountId),
    actionsAbout(db, [targetOfAccount(accountId)], [], 1),
    standingsOf(parts, accountId),
    presentTime(db),
  ]);
  const isEmpty = grants.length + orders.length + subscriptions.length === 0;
  return {
    entitlements,
    grants,
    orders,
    subscriptions,
    problems,
    now,
    credits: standings.map(creditView),
    movedTo: (isEmpty && move?.accountId) || null,
  };
}

async function accessOf(sql: Sql, { grants, entitlements, now }: Facts): Promise<FeatureAccess[]> {
  const manualIds = grants.flatMap(({ sourceId }) => actionOfManualGrant(sourceId) ?? []);
  const actions = await actionsWithIds(sql, manualIds);
  return distinct(grants.map((grant) => grant.feature)).map((feature) => {
    const own = grants.filter((grant) => grant.feature === feature);
    const entitlement = entitlements.find((each) => each.feature === feature);
    return {
      ...(entitlement ?? { feature, quantity: 0, expiresAt: null }),
      has: (entitlement?.quantity ?? 0) > 0,
      grants: own.map((grant) => {
        const { sourceId } = grant;
        const state = stateOfGrant(grant, now);
        const action = actions.find(({ id }) => id === actionOfManualGrant(sourceId));
        return { sourceId, state, why: `${originOf(grant, action)}${termOf(grant, state)}.` };
      }),
      moreGrants: (own[0]?.total ?? 0) - own.length,
    };
  });
}

function originOf({ sourceId, since, quantity }: FoundGrant, action: ManualAction | undefined): string {
  const amount = quantity === 1 ? '' : ` (× ${numberText(quantity)})`;
  if (action) return `Granted by ${action.actor} on ${dayText(since)}${amount}, with the reason “${action.reason}”`;
  return `${sourceId.startsWith('sub_') ? 'From the subscription that began' : 'Bought'} on ${dayText(since)}${amount}`;
}

function termOf({ sourceId, startsAt, expiresAt }: FoundGrant, state: GrantState): string {
  if (state === 'revoked') return '. An operator has revoked it';
  if (!expiresAt) return '';
  if (state === 'ended') return `. It ran out on ${dayText(expiresAt)}`;
  const grace = sourceId.startsWith('sub_') ? ', counting any grace for a late payment' : '';
  return `. It ${state === 'coming' && startsAt ? `starts on ${dayText(startsAt)}, and ` : ''}lasts until ${dayText(expiresAt)}${grace}`;
}
