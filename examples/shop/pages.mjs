import { randomUUID } from 'node:crypto';

const page = (title, body) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>
  body { max-width: 32rem; margin: 3rem auto; padding: 0 1rem; background: #f3f4f6; color: #111827; font: 1rem/1.5 system-ui }
  nav { display: flex; justify-content: space-between }
  a { color: #166534; font-weight: 700 }
  form { display: inline-block; margin: .5rem .5rem 0 0 }
  section { margin: 1rem 0; padding: .25rem 1.5rem 1.5rem; border-radius: .75rem; background: #fff }
  button { padding: .6rem 1.2rem; border: 0; border-radius: .375rem; background: #166534; color: #fff; font: inherit; cursor: pointer }
</style>
<nav><a href="/">Moss &amp; Fern</a> <a href="/guide">Read the guide</a></nav>
<main><h1>${title}</h1>${body}</main>
</html>`;

/** What is on sale, by lookup key. */
export const OFFERS = new Map([
  ['field_guide', { name: 'The field guide', text: 'Yours to keep.', price: '$19' }],
  ['club_monthly', { name: 'The club', text: 'The guide, and a walk every month.', price: '$5 a month' }],
  ['patron_monthly', { name: 'Patron', text: 'The club, and a bog looked after in your name.', price: '$12 a month' }],
  ['ten_questions', { name: 'Ask a botanist', text: 'Ten questions about what you have found.', price: '$3' }],
]);

const day = (time) => new Date(time).toLocaleDateString('en-US', { dateStyle: 'long' });
const dollars = (cents) => `$${(cents / 100).toFixed(2)}`;
const button = (action, label, fields = {}) => {
  const inputs = Object.entries(fields).map(([name, value]) => `<input type="hidden" name="${name}" value="${value}">`);
  return `<form method="post" action="${action}">${inputs.join('')}<button>${label}</button></form>`;
};
const offer = (key, action) =>
  `<section><h2>${OFFERS.get(key).name}</h2><p>${OFFERS.get(key).text}</p>${action}</section>`;

function ownPlan({ plan, renewsAt, endsAt, scheduledChange, unpaidInvoice }) {
  const next =
    scheduledChange && `It changes to ${OFFERS.get(scheduledChange.plan).name} on ${day(scheduledChange.at)}.`;
  const dates = endsAt ? `It ends on ${day(endsAt)}.` : (next ?? (renewsAt ? `It renews on ${day(renewsAt)}.` : ''));
  return [
    `<p><strong>This is your plan.</strong> ${dates}</p>`,
    unpaidInvoice &&
      `<p><a href="${unpaidInvoice.payUrl}">Pay the open invoice of ${dollars(unpaidInvoice.amount)}</a></p>`,
    scheduledChange && button('/plan/change', 'Keep this plan', { key: plan }),
    endsAt ? button('/plan/resume', 'Resume') : button('/plan/cancel', 'Cancel'),
    button('/plan/portal', 'Card and invoices'),
  ]
    .filter(Boolean)
    .join('');
}

export function homePage({ subscriptions: [subscription], entitlements, credits: [{ balance }] }) {
  const owned = entitlements.some(({ feature, expiresAt }) => feature === 'guide' && !expiresAt);
  const guide = owned
    ? '<p><strong>You own this.</strong></p>'
    : button('/checkout', 'Buy for $19', { key: 'field_guide' });
  const plan = (key) => {
    const { price } = OFFERS.get(key);
    if (!subscription) return offer(key, button('/checkout', `Subscribe for ${price}`, { key }));
    if (subscription.plan === key) return offer(key, ownPlan(subscription));
    return offer(key, subscription.endsAt ? '' : button('/plan/preview', `Change to ${price}`, { key }));
  };
  const ask = balance > 0 ? button('/ask', `Ask a question (${balance} left)`, { question: randomUUID() }) : '';
  const questions = offer('ten_questions', ask + button('/checkout', 'Buy ten for $3', { key: 'ten_questions' }));
  return page(
    'Know your mosses',
    offer('field_guide', guide) + plan('club_monthly') + plan('patron_monthly') + questions,
  );
}

export function changePage(key, { when, at, amountDue, prorationDate }) {
  const terms = when === 'now' ? `You pay ${dollars(amountDue)} now.` : `It starts on ${day(at)}. You pay nothing now.`;
  return page(
    'Change your plan',
    offer(key, `<p>${terms}</p>${button('/plan/change', 'Confirm', { key, prorationDate })}`),
  );
}

export const answerPage = (left) =>
  page('It is a feather moss', `<p>You have ${left} questions left. <a href="/">Back to the shop</a></p>`);

export const sorryPage = () =>
  page('That did not work', '<p><a href="/">See where things stand, and try again.</a></p>');

export const lockedPage = () => page('The guide is for buyers', '<p><a href="/">Buy it, or join the club.</a></p>');

export const guidePage = ({ member }) =>
  page(
    'The field guide',
    `<p>Mosses have no roots, and drink through their leaves.</p>
    ${member ? '<h2>For club members</h2><p>The next walk starts at the old bridge.</p>' : ''}`,
  );
