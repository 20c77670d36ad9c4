import { expect, test } from 'vitest';
import { shopFor } from './support/shop.js';

test('trialEnding runs once for each trial, three days before its end, and not for one that is over', async (context) => {
  const told = [];
  const trialEnding = ({ subscription }) => told.push(`${subscription.accountId} ${subscription.status}`);
  const shop = await shopFor(context, { hooks: { trialEnding } });
  const trial = (account, trialDays) => shop.stripe.subscribe({ price: 'price_pro', account, trialDays });
  const [long, quitter] = [trial('long', 14), trial('quitter', 14), trial('short', 2)];
  await shop.deliver();
  expect(told).toEqual(['short trialing']);

  await shop.advance({ days: 10, hours: 20 });
  shop.stripe.changeItems(long, { quantity: 2 });
  await shop.deliver();
  expect(told).toEqual(['short trialing']);

  // The notices are on their way when one of the two cancels.
  await shop.advance({ hours: 4 });
  const notices = shop.stripe.undelivered();
  expect(notices.map((event) => event.type)).toEqual(Array(2).fill('customer.subscription.trial_will_end'));
  shop.stripe.cancel(quitter);
  await shop.deliver(notices, { times: 2, thin: 'both' });
  expect(told).toEqual(['short trialing', 'long trialing']);

  shop.stripe.changeItems(long, { quantity: 3 });
  await shop.deliver();
  expect(told).toHaveLength(2);
});
