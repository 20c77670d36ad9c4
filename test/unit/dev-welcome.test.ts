import { expect, test } from 'vitest';
import { EVENT_TYPES } from '../../src/ledger/routing.js';
import { welcome } from '../../src/testing/dev/welcome.js';

test("dev --stripe prints a listen command that names every event, the hooks' too", () => {
  const engine = { hooks: new Map([['orderPaid'], ['trialEnding'], ['payout.paid']]) };
  const text = welcome(
    { webhookUrl: 'http://127.0.0.1:3000/api/stripe/webhook', servers: {}, variables: {}, engine },
    'paidonce',
  );

  const [, url, events] = /^stripe listen --forward-to (\S+) --events (\S+)$/m.exec(text);
  expect(url).toBe('http://127.0.0.1:3000/api/stripe/webhook');
  expect(events.split(',')).toEqual([...EVENT_TYPES, 'customer.subscription.trial_will_end', 'payout.paid']);
});
