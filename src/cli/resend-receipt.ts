import { actor } from './environment.js';
import { stateOf } from './history-lines.js';
import { withSupport } from './open-engine.js';
import { type Output, print } from './print.js';

export function resendReceiptCommand(
  term: string,
  options: Output & { to?: string; reason?: string; wait: number },
): Promise<void> {
  return withSupport([], async (support) => {
    const terms = { to: options.to, reason: options.reason, actor: actor(), waitSeconds: options.wait };
    const { orderId, to, event } = await support.resendReceipt(term, terms);
    print(options, { orderId, to, event }, () => [
      `The receipt of order ${orderId} goes to ${to}.`,
      ...(event ? [`${event.eventId} is ${event.status}: ${stateOf(event)}`] : []),
    ]);
  });
}
