import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { envelopeOf } from '../../src/ledger/envelope.js';
import { entryOfEvent } from '../../src/ledger/routing.js';

const snapshot = (type, object, fields = {}) => ({
  ...{ id: 'evt_1', object: 'event', type, created: 1_800_000_000, livemode: false, data: { object } },
  ...fields,
});
const route = (event, policy = {}) =>
  entryOfEvent(envelopeOf(event), 'webhook', { livemode: false, hasEventHook: () => false, ...policy });

describe('the envelope', () => {
  test("finds an invoice's subscription in the old shape and the new, expanded or not", () => {
    const shapes = [
      { subscription: 'sub_1' },
      { subscription: { id: 'sub_1' } },
      { parent: { subscription_details: { subscription: 'sub_1' } } },
    ];
    for (const shape of shapes) expect(envelopeOf(snapshot('invoice.paid', shape)).subscriptionId).toBe('sub_1');
  });

  test('of a thin event leads where its snapshot does', () => {
    const { subjectKind, subjectId, createdAt, stripeAccount } = route(
      snapshot('checkout.session.completed', { id: 'cs_1' }, { account: 'acct_1' }),
    );
    const thin = { id: 'evt_2', object: 'v2.core.event', type: 'v1.checkout.session.completed', context: 'acct_1' };
    expect(route({ ...thin, created: '2027-01-15T08:00:00Z', related_object: { id: 'cs_1' } })).toMatchObject({
      ...{ subjectKind, subjectId, createdAt, stripeAccount, pace: 'now' },
    });
  });

  test('takes an event whatever its other fields hold', async () => {
    const anyIn = (...names) => fc.dictionary(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 2 }));
    const objects = anyIn('id', 'metadata', 'customer', 'parent', 'customer_details', 'client_reference_id');
    const property = fc.property(objects, anyIn('created', 'api_version', 'account'), (object, fields) => {
      expect(route(snapshot('checkout.session.completed', object, fields)).createdAt).toMatch(/^\d{4}-.*Z$/);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('routing', () => {
  test.each([
    ['checkout.session.completed', { id: 'cs_1' }, 'now', 'cs_1'],
    ['payment_intent.succeeded', { id: 'pi_1' }, 'secondary', 'pi_1'],
    ['invoice.paid', { id: 'in_1' }, 'secondary', 'in_1'],
    ['invoice.paid', { id: 'in_1', subscription: 'sub_1' }, 'burst', 'in_1'],
    ['invoice.payment_failed', { id: 'in_1', subscription: 'sub_1' }, 'burst', 'in_1'],
    ['charge.refunded', { id: 'ch_1', payment_intent: 'pi_1' }, 'burst', 'pi_1'],
    ['charge.dispute.created', { id: 'dp_1', charge: 'ch_1' }, 'burst', 'ch_1'],
    ['charge.succeeded', { id: 'ch_1' }, 'never', null],
    ['invoice.paid', {}, 'never', null],
  ])('%s of %j goes %s, to read %s', (type, object, pace, subjectId) => {
    expect(route(snapshot(type, object))).toMatchObject({ pace, subjectId });
  });

  test.each([null, 'cus_1'])('a Session and its payment wait for one another, with customer %s', (customer) => {
    const session = route(snapshot('checkout.session.completed', { id: 'cs_1', payment_intent: 'pi_1', customer }));
    expect(route(snapshot('payment_intent.succeeded', { id: 'pi_1', customer })).groupKey).toBe(session.groupKey);
  });

  test('nothing covers an event that has a handler, or a live one under a test key', () => {
    const payment = (fields?) => snapshot('payment_intent.succeeded', { id: 'pi_1' }, fields);
    expect(route(payment(), { hasEventHook: () => true })).toMatchObject({ pace: 'now' });
    expect(route(payment({ livemode: true }))).toMatchObject({ pace: 'now' });
  });

  test('a test event under a live key reaches no handler', () => {
    const event = snapshot('checkout.session.completed', { id: 'cs_1' });
    expect(route(event, { livemode: true, hasEventHook: () => true }).pace).toBe('never');
  });
});
