import escapeHtml from 'escape-html';
import type Stripe from 'stripe';
import type { Delivery } from '../delivery.js';
import { completeSession } from '../model/checkout.js';
import type { Session } from '../model/sessions.js';
import type { World } from '../state/world.js';

export interface PageReply {
  status: number;
  html?: string;
  location?: string;
}

/** Shows an object's page, or with `submitted`, acts on its form. */
export type Page = (world: World, delivery: Delivery, id: string, submitted?: URLSearchParams) => Promise<PageReply>;

/** Milliseconds for which Checkout holds the buyer while the endpoint answers. */
export const REDIRECT_WAIT = 10_000;
const ZERO_DECIMAL = /^(bif|clp|djf|gnf|jpy|kmf|krw|mga|pyg|rwf|vnd|vuv|xaf|xof|xpf)$/;
const THREE_DECIMAL = /^(bhd|jod|kwd|omr|tnd)$/;

export function money(amount: number, currency: string): string {
  const digits = ZERO_DECIMAL.test(currency) ? 0 : THREE_DECIMAL.test(currency) ? 3 : 2;
  return escapeHtml(`${(amount / 10 ** digits).toFixed(digits)} ${currency.toUpperCase()}`);
}

export function page(status: number, content: string, title = 'Simulated Checkout'): PageReply {
  const html = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>${title}</title>
<style>body{font:16px/1.5 system-ui;max-width:28rem;margin:3rem auto;padding:0 1rem}input,button{font:inherit;padding:.4rem .8rem}</style>
<main><h1>${title}</h1><p>No real money moves here.</p>${content}</main></html>`;
  return { status, html };
}

/** A plan shows what each period costs, also where a trial makes the first one free. */
function priceOf({ price, quantity, amount_total: total, currency }: Stripe.LineItem): string {
  if (!price?.recurring) return money(total, currency);
  const { interval, interval_count: count } = price.recurring;
  const amount = `${money((price.unit_amount ?? 0) * (quantity ?? 1), currency)}${quantity === null ? ' for each unit used,' : ''}`;
  return `${amount} ${count === 1 ? `per ${interval}` : `every ${count} ${interval}s`}`;
}

function form(world: World, session: Session, notice = '', typed?: string): string {
  const store = world.storeHolding(session);
  const lines = (store.notes(session).sessionLines ?? []).map(
    (line) => `<li>${line.quantity ?? 1} × ${escapeHtml(line.description ?? '')}: ${priceOf(line)}</li>`,
  );
  const total =
    session.amount_total === null
      ? 'Save a card for later'
      : `${session.mode === 'subscription' ? 'Due today' : 'Total'}: ${money(session.amount_total, session.currency ?? '')}`;
  const email =
    typed ?? session.customer_email ?? store.find('customer', session.customer)?.email ?? 'buyer@example.com';
  const back = /^https?:/.test(session.cancel_url ?? '')
    ? `<p><a href="${escapeHtml(session.cancel_url)}">Back</a></p>`
    : '';
  return `${notice}<ul>${lines.join('')}</ul><p><strong>${total}</strong></p>
<form method="post"><p><label>Email <input name="email" type="email" value="${escapeHtml(email)}" required></label></p>
<button name="outcome" value="pay">Pay</button> <button name="outcome" value="decline">Decline the card</button></form>${back}`;
}

/** Shows a Session's page, or with `submitted`, acts on its form. */
export async function payPage(
  world: World,
  delivery: Delivery,
  id: string,
  submitted?: URLSearchParams,
): Promise<PageReply> {
  const store = [...world.stores.values()].find((candidate) => candidate.find('checkout.session', id));
  if (!store) return page(404, '<p>There is no such Checkout Session.</p>');
  const session = store.get('checkout.session', id);
  if (session.status === 'expired') return page(410, '<p>This Checkout Session has expired.</p>');
  const success = {
    status: 303,
    location: new URL(
      (session.success_url ?? session.return_url ?? '').replaceAll('{CHECKOUT_SESSION_ID}', id),
      world.url,
    ).href,
  };
  if (session.status === 'complete') return success;
  if (!submitted) return page(200, form(world, session));
  const declines = submitted.get('outcome') === 'decline';
  const email = submitted.get('email')?.trim();
  const declined = (): PageReply =>
    page(402, form(world, session, '<p role="alert">Your card was declined.</p>', email));
  if (declines && !session.amount_total) return declined();
  const buyer = { card: declines ? 'generic_decline' : 'succeeds', ...(email && { email }) };
  const { events } = world.act({ account: store.account }, () => completeSession(world, id, buyer));
  await delivery.sendBeforeRedirect(events, REDIRECT_WAIT);
  return declines ? declined() : success;
}
