import { proxyActivities } from '@temporalio/workflow';
import type { Activities } from './activities.js';

const { recordOrder, recordRenewal, grantAccess, sendReceipt } = proxyActivities<Activities>({
  startToCloseTimeout: '30s',
});

/** A Checkout, or the invoice of a renewal. */
export async function fulfilSale(id: string): Promise<void> {
  const order = await (id.startsWith('in_') ? recordRenewal(id) : recordOrder(id));
  if (!order) return;
  await grantAccess(order);
  await sendReceipt(order);
}
