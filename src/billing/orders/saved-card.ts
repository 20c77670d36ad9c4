import { idOf } from '../../platform/stripe/fields.js';
import { PAGE_SIZE, type Scope } from '../../platform/stripe/scope.js';

/** These answer at once, and need no mandate for a new amount. */
const CARD_TYPES = ['card', 'link'];

/** The customer's default card, or else the newest, and where to write to them. */
export async function savedCardOfCustomer(
  { api, options }: Scope,
  customerId: string,
): Promise<{ id: string; email: string | null } | undefined> {
  const customer = await api.customers.retrieve(customerId, {}, options);
  if (customer.deleted) return undefined;
  const { data } = await api.paymentMethods.list({ customer: customerId, limit: PAGE_SIZE }, options);
  const cards = data.filter((method) => CARD_TYPES.includes(method.type));
  const card = cards.find(({ id }) => id === idOf(customer.invoice_settings.default_payment_method)) ?? cards[0];
  return card && { id: card.id, email: customer.email };
}
