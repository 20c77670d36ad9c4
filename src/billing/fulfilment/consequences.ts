import type { Alert } from '../../ledger/alerts/alert-table.js';
import type { Effect } from '../../ledger/effects/effect.js';
import type { Finding } from '../../ledger/findings/finding.js';
import type { IsoTime } from '../../platform/public-types.js';
import { type Grant, grantsOfOrder, grantsOfSubscription } from '../access/grants.js';
import type { OrderRecord } from '../sales/order.js';
import { effectsOfOrder } from '../sales/order-effects.js';
import { alertsOfOrder, findingsOfOrder } from '../sales/order-findings.js';
import type { SubscriptionRecord } from '../subscriptions/subscription.js';
import { effectsOfSubscription } from '../subscriptions/subscription-effects.js';
import { findingsOfSubscription } from '../subscriptions/subscription-findings.js';
import { type SaleWords, wordsOfOrder, wordsOfSubscription } from './result-words.js';

/** All that follows from a sale's stored state. */
export interface Consequences {
  words: SaleWords;
  grants: Grant[];
  effects: Effect[];
  findings: Finding[];
  alerts: Alert[];
}

/** `subscription` is the one whose invoice the order is, if any. */
export function consequencesOfOrder(
  order: OrderRecord,
  at: IsoTime,
  fulfilFrom: IsoTime,
  subscription?: SubscriptionRecord,
): Consequences {
  return {
    words: wordsOfOrder(order),
    grants: grantsOfOrder(order),
    effects: effectsOfOrder(order, at, subscription),
    findings: findingsOfOrder(order, fulfilFrom),
    alerts: alertsOfOrder(order, fulfilFrom),
  };
}

export function consequencesOfSubscription(subscription: SubscriptionRecord, at: IsoTime): Consequences {
  return {
    words: wordsOfSubscription(subscription),
    grants: grantsOfSubscription(subscription),
    effects: effectsOfSubscription(subscription, at),
    findings: findingsOfSubscription(subscription),
    alerts: [],
  };
}
