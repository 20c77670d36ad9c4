import { formatMoney } from '../platform/values/money.js';
import { actor } from './environment.js';
import { withSupport } from './open-engine.js';
import { type Output, print } from './print.js';

export function refundCommand(
  id: string,
  options: Output & { key: string; amount?: number; reason?: string },
): Promise<void> {
  const { key, amount, reason } = options;
  return withSupport(['stripe'], async (support) => {
    const { orderId, refund, action } = await support.refund(id, { key, amount, reason, actor: actor() });
    const money = formatMoney(refund.amount, action.details?.currency ?? '');
    print(options, { orderId, refund }, () => [
      `Refund ${refund.id} of order ${orderId}, for ${money}, has the status ${refund.status}.`,
    ]);
  });
}
