import type { MessageKey } from '../../platform/language/messages.js';
import type { Words } from '../../platform/language/words.js';
import type { Row } from '../../platform/mail/letter.js';
import type { LineItem, Order } from '../../platform/public-types.js';
import { oneLine } from '../../platform/values/text.js';

/** What was bought, without prices. */
export function itemRows(lines: LineItem[], words: Words): Row[] {
  return lines.map((line) => ({ label: labelOfLine(line, words.say('label.item')), value: '' }));
}

/** The rows above an order's total. Where they have amounts, those add up to it. */
export function orderRows(order: Order, words: Words, total = order.amount): Row[] {
  const { lines } = order;
  if (lines.length === 0 || lines.some((line) => line.amount === null)) return itemRows(lines, words);

  const row = (label: string, amount: number): Row => ({ label, value: words.money(amount, order.currency) });
  const subtotal = lines.reduce((sum, line) => sum + (line.amount ?? 0), 0);
  const unexplained = order.amount - (subtotal - order.discount + order.shipping + order.tax);
  const isInvoice = order.subscriptionId !== null || (order.invoiceId !== null && order.sessionId === null);
  const extras: [MessageKey, number][] = [
    ['label.discount', -order.discount],
    ['label.shipping', order.shipping],
    ['label.tax', order.tax],
    [unexplained < 0 ? 'label.credit' : 'label.adjustments', unexplained],
    [isInvoice ? 'label.appliedBalance' : 'label.notCharged', total - order.amount],
  ];
  return [
    ...lines.map((line) => row(labelOfLine(line, words.say('label.item')), line.amount ?? 0)),
    ...extras.filter(([, amount]) => amount !== 0).map(([label, amount]) => row(words.say(label), amount)),
  ];
}

/** A line's name with its quantity, said once. */
export function labelOfLine(
  { description, quantity }: Pick<LineItem, 'description' | 'quantity'>,
  unnamed = 'Item',
): string {
  const name = oneLine(description) || unnamed;
  // Stripe puts it in an invoice's lines itself: "3 × Seat (at $5.00 / month)", "Remaining time on 3 × Seat after…".
  return quantity === 1 || new RegExp(`(^|\\D)${quantity} × `).test(name) ? name : `${quantity} × ${name}`;
}
