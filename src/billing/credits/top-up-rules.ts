import type { Dispute } from '../../platform/public-types.js';
import type { MatchedLine } from '../sales/catalog.js';
import type { OrderRecord } from '../sales/order.js';
import { holdsMoneyBack } from '../sales/purchase.js';
import { monthOf } from './calendar.js';
import type { CreditOrder } from './credit-sales.js';

/** What an account has agreed to. The price and what it gives stay as they were then. */
export interface TopUpSettings {
  below: number;
  price: string;
  maxPerMonth: number;
  customerId: string;
  amount: number;
  currency: string;
  line: MatchedLine;
  /** Chargebacks that were lost before it agreed, and so stop nothing. */
  lostDisputes: string[];
}

export interface TopUp {
  settings: TopUpSettings | null;
  wanted: boolean;
  number: number;
  month: string | null;
  countInMonth: number;
  lastOrder: Pick<OrderRecord, 'id' | 'status'> | null;
}

/** `charging` has an order under way, or is about to. All but that and `on` say why nothing is charged. */
export type TopUpStatus = 'on' | 'charging' | 'declined' | 'capped' | 'chargeback' | 'clawback';

export function ordersThisMonth({ month, countInMonth }: TopUp, now: number): number {
  return month === monthOf(now).name ? countInMonth : 0;
}

/** `due` calls for a new order. */
export function statusOfTopUp(
  topUp: TopUp & { settings: TopUpSettings },
  orders: CreditOrder[],
  { isLow, inDebt, now }: { isLow: boolean; inDebt: boolean; now: number },
): TopUpStatus | 'due' {
  const { settings, lastOrder, wanted } = topUp;
  if (lastOrder?.status === 'pending') return 'charging';
  const stops = (dispute: Dispute): boolean => holdsMoneyBack(dispute) && !settings.lostDisputes.includes(dispute.id);
  if (orders.some((order) => order.disputes.some(stops))) return 'chargeback';
  if (lastOrder && ['failed', 'requires_action', 'canceled'].includes(lastOrder.status)) return 'declined';
  if (!isLow) return 'on';
  if (!wanted || inDebt) return 'clawback';
  return ordersThisMonth(topUp, now) >= settings.maxPerMonth ? 'capped' : 'due';
}
