import escapeHtml from 'escape-html';
import type Stripe from 'stripe';
import type { Delivery } from '../delivery.js';
import { followInvoice } from '../model/collection.js';
import { attach, chosenMethod } from '../model/customers.js';
import { payInvoice } from '../model/invoice-closing.js';
import { hasEnded, scheduleCancellation, undoCancellation, updateSubscription } from '../model/subscriptions.js';
import type { Store } from '../state/store.js';
import type { World } from '../state/world.js';
import { money, type Page, page, REDIRECT_WAIT } from './pay-page.js';

const PORTAL = 'Simulated portal';
const INVOICE = 'Simulated invoice';

function storeWith(world: World, id: string): Store | undefined {
  return [...world.stores.values()].find((store) => store.entries.has(id));
}

function button(name: string, value: string, label: string): string {
  return `<form method="post"><button name="${name}" value="${escapeHtml(value)}">${label}</button></form>`;
}

async function act(world: World, delivery: Delivery, store: Store, work: () => object): Promise<void> {
  await delivery.sendBeforeRedirect(world.act({ account: store.account }, work).events, REDIRECT_WAIT);
}

/** An invoice's own page, on which it can be paid. */
export const invoicePage: Page = async (world, delivery, id, submitted) => {
  const store = storeWith(world, id);
  if (!store?.find('invoice', id)) return page(404, '<p>There is no such invoice.</p>', INVOICE);
  if (submitted && store.get('invoice', id).status === 'open') {
    await act(world, delivery, store, () => {
      followInvoice(world, payInvoice(world, id, 'card'));
      return {};
    });
  }
  const { status, amount_due: due, currency } = store.get('invoice', id);
  const action = status === 'open' ? button('outcome', 'pay', 'Pay') : `<p>This invoice is ${status}.</p>`;
  return page(200, `<p><strong>${money(due, currency)}</strong></p>${action}`, INVOICE);
};

function subscriptionSection(store: Store, subscription: Stripe.Subscription): string {
  const { id, status, cancel_at: cancelAt, schedule, items } = subscription;
  const names = items.data.map(({ price }) => store.find('product', price.product)?.name ?? price.id);
  const ending = cancelAt ? `, and ends on ${new Date(cancelAt * 1000).toISOString().slice(0, 10)}` : '';
  const action = cancelAt ? button('renew', id, 'Renew') : button('cancel', id, 'Cancel subscription');
  return `<h2>${escapeHtml(names.join(', '))}</h2><p>It is ${status}${ending}.</p>
${schedule ? '<p>It has a scheduled change, and cannot be cancelled here.</p>' : action}`;
}

function portalAction(world: World, customer: string, running: Stripe.Subscription[], form: URLSearchParams): object {
  for (const subscription of running.filter((each) => !each.schedule)) {
    if (form.get('cancel') === subscription.id) scheduleCancellation(world, subscription);
    if (form.get('renew') === subscription.id) undoCancellation(world, subscription);
  }
  if (!form.has('card')) return {};
  const card = form.get('card') === 'declining' ? 'insufficient_funds' : undefined;
  const method = attach(world, chosenMethod(world, { card }), customer);
  delete world.store.notes(customer).behaviour;
  for (const subscription of running) updateSubscription(world, subscription, { default_payment_method: method.id });
  return {};
}

/** The customer portal: cancel, renew, pay an open invoice, or put another card on file. */
export const portalPage: Page = async (world, delivery, id, submitted) => {
  const store = storeWith(world, id);
  const session = store?.find('billing_portal.session', id);
  if (!store || !session) return page(404, '<p>There is no such portal session.</p>', PORTAL);
  const { customer, return_url: back } = session;
  const running = (): Stripe.Subscription[] =>
    store.list('subscription', 'customer', customer).filter((each) => !hasEnded(each));
  if (submitted) await act(world, delivery, store, () => portalAction(world, customer, running(), submitted));
  const invoices = store
    .list('invoice', 'customer', customer)
    .filter((invoice) => invoice.status !== 'draft')
    .map((each) => `<li><a href="/invoice/${each.id}">${money(each.total, each.currency)}</a>: ${each.status}</li>`);
  const content = [
    ...running().map((subscription) => subscriptionSection(store, subscription)),
    `<h2>Payment method</h2>${button('card', 'new', 'Use a new card')}`,
    button('card', 'declining', 'Use a card that is declined'),
    `<h2>Invoices</h2><ul>${invoices.join('')}</ul>`,
    /^https?:/.test(back ?? '') ? `<p><a href="${escapeHtml(back)}">Back</a></p>` : '',
  ];
  return page(200, content.join(''), PORTAL);
};
