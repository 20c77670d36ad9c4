import { describe, expect, test } from 'vitest';
import { grantsOfSubscription } from '../../src/billing/access/grants.js';
import { findingsOfDuplicates } from '../../src/billing/subscriptions/duplicates.js';
import { paidAccess } from '../../src/billing/subscriptions/paid-access.js';
import { saleOfSubscription, subscriptionFromState } from '../../src/billing/subscriptions/subscription.js';
import { effectsOfSubscription } from '../../src/billing/subscriptions/subscription-effects.js';
import { findingsOfSubscription } from '../../src/billing/subscriptions/subscription-findings.js';

const day = (number: number) => new Date(Date.UTC(2027, 0, number)).toISOString();
const dayOf = (time: string) => (Date.parse(time) - Date.parse(day(0))) / 86_400_000;
const line = (priceId: string, from: number, to: number, more = {}) => ({
  ...{ description: priceId, quantity: 1, amount: 1000, priceId, productId: null, lookupKey: null, metadata: {} },
  ...{ itemId: 'si_1', period: { start: day(from), end: day(to) }, ...more },
});

function invoice(made: number, lines, changes = {}) {
  const money = { amount: 1000, currency: 'usd', payUrl: null, paymentIds: [], chargedBack: false };
  const state = { purpose: 'period', status: 'paid', collection: 'untried', held: null, hasDueDate: false };
  return { id: `in_${made}`, dueAt: day(made), lines, ...money, ...state, ...changes };
}

const FAILED = { status: 'open', collection: 'failed' };
const january = (changes = {}) => invoice(1, [line('pro', 1, 31)], changes);
const february = (changes = {}) => invoice(31, [line('pro', 31, 61)], changes);
const change = (on: number, from, to, changes = {}) => {
  const lines = [from && line(from, on, 61, { proration: 'credit' }), to && line(to, on, 61, { proration: 'charge' })];
  return invoice(on, lines.filter(Boolean), { purpose: 'change', ...changes });
};
const on = (priceId: string) => ({ items: [line(priceId, 31, 61)] });
const TRIAL = { trialStart: day(1), trialEnd: day(31) };

/** A subscription to `pro` in its second month, on day 45. Its invoices are given oldest first. */
function stateOf(invoices, changes = {}) {
  return {
    ...{ id: 'sub_1', status: 'active', ...on('pro'), invoices: invoices.toReversed(), debts: [], metadata: {} },
    ...{ customerId: 'cus_1', customerMetadata: {}, email: 'buyer@example.com', name: null, stripeAccount: null },
    ...{ startedAt: day(1), currentPeriodEnd: day(61), cancelAt: null, endedAt: null, endedForNonPayment: false },
    ...{ trialStart: null, trialEnd: null, collectionPaused: null, checkout: null },
    ...changes,
  };
}

const accessOf = (invoices, changes = {}, graceDays = 7) => paidAccess(stateOf(invoices, changes), graceDays, day(45));
const endsOf = ({ items }) => Object.fromEntries(items.map((item) => [item.priceId, dayOf(item.until)]));

function record(invoices, changes = {}, { stored = undefined, ...terms } = {}) {
  const [state, access] = [stateOf(invoices, changes), accessOf(invoices, changes)];
  const lines = saleOfSubscription(state, access, stored).lines.map((each) => ({
    ...each,
    entry: { features: { [each.priceId]: 5 }, days: 2 },
  }));
  return subscriptionFromState(stored, state, access, {
    lines,
    unmatched: null,
    accountId: 'user_1',
    ownerSource: 'named',
    ...terms,
  });
}

test.each([
  ['a paid period, plus the grace', [february()], {}, { pro: 68 }],
  ['a scheduled cancellation, with no grace', [february()], { cancelAt: day(61) }, { pro: 61 }],
  ['a cancellation within the grace', [january(), february(FAILED)], { cancelAt: day(33) }, { pro: 33 }],
  ['the grace after a failed renewal', [january(), february(FAILED)], {}, { pro: 38 }],
  ['the grace after the oldest of two', [january(FAILED), february(FAILED)], {}, { pro: 8 }],
  ['the grace after a due date', [january(), february({ status: 'open', dueAt: day(50) })], {}, { pro: 57 }],
  [
    '21 days for a debit under way',
    [january(), february({ status: 'open', collection: 'under way' })],
    {},
    { pro: 52 },
  ],
  ['the same for a first invoice', [february({ status: 'open', collection: 'under way' })], {}, { pro: 52 }],
  ['the grace after a draft', [january(), february({ status: 'draft', held: 'by an error' })], {}, { pro: 38 }],
  ['a voided period, as waived', [february({ status: 'void', collection: 'failed' })], {}, { pro: 68 }],
  [
    'the grace after a void over a debit',
    [january(), february({ status: 'void', collection: 'debit failed' })],
    {},
    { pro: 38 },
  ],
  [
    'the grace after Stripe gave up',
    [january(), february({ status: 'uncollectible', collection: 'given up' })],
    {},
    { pro: 38 },
  ],
  [
    'paid time and no grace while unpaid',
    [february(), change(40, 'pro', 'team', FAILED)],
    { status: 'unpaid', ...on('team') },
    { pro: 61 },
  ],
  ['a trial, plus the grace', [february()], { trialStart: day(31), trialEnd: day(61) }, { pro: 68 }],
  ['a trial and no grace, once its payment fails', [january(), february(FAILED)], TRIAL, { pro: 31 }],
  [
    'a trial that was cut short',
    [invoice(1, [line('pro', 1, 90)]), february({ ...FAILED, purpose: 'change' })],
    TRIAL,
    { pro: 31 },
  ],
  [
    'the grace, for a trial given to someone who has paid',
    [invoice(-29, [line('pro', -29, 1)]), january(), february(FAILED)],
    TRIAL,
    { pro: 38 },
  ],
  ['an import with no invoice', [], {}, { pro: 68 }],
  ["a metered item's period", [invoice(31, [line('pro', 1, 31)])], {}, { pro: 68 }],
  ['the grace, where its usage is unpaid', [invoice(31, [line('pro', 1, 31)], FAILED)], {}, { pro: 38 }],
  ['paused collection', [january(), february({ status: 'draft', held: 'by the shop' })], {}, { pro: 68 }],
  [
    'the grace, where a debt came before the pause',
    [january(FAILED), february({ status: 'void' })],
    { collectionPaused: 'void' },
    { pro: 8 },
  ],
  ['a paid change', [february(), change(40, 'pro', 'team')], on('team'), { team: 68 }],
  ['a change that is billed later', [february()], on('team'), { team: 68 }],
  [
    'the plan before two failed changes',
    [february(), change(35, 'pro', 'team', FAILED), change(40, 'team', 'top', FAILED)],
    on('top'),
    { pro: 61 },
  ],
  [
    'the plan before an overdue change',
    [february(), change(40, 'pro', 'team', { status: 'open', hasDueDate: true })],
    on('team'),
    { pro: 61 },
  ],
  [
    'the plan before a change that is charged back',
    [february(), change(40, 'pro', 'team', { chargedBack: true })],
    on('team'),
    { pro: 61 },
  ],
  ['an item that a failed change removed', [february(), change(40, 'pro', null, FAILED)], { items: [] }, { pro: 61 }],
  [
    'the paid plan, where a failed change credits none',
    [february(), change(40, null, 'team', FAILED)],
    on('team'),
    { pro: 61 },
  ],
  [
    'nothing after a chargeback, though a later change is paid',
    [february({ chargedBack: true }), change(40, 'pro', 'team')],
    on('team'),
    {},
  ],
  [
    'the plan before a failed change, through a pause',
    [february(), change(40, 'pro', 'team', FAILED), invoice(61, [line('team', 61, 91)], { status: 'void' })],
    { items: [line('team', 61, 91)], collectionPaused: 'void' },
    { pro: 91 },
  ],
  [
    'the new plan, once a paused period follows a voided change',
    [
      february(),
      change(40, 'pro', 'team', { status: 'void' }),
      invoice(61, [line('team', 61, 91)], { status: 'void' }),
    ],
    { items: [line('team', 61, 91)], collectionPaused: 'void' },
    { team: 98 },
  ],
  [
    "only paid time, where a pause voids an unpaid subscription's renewal",
    [january(), february(FAILED), invoice(61, [line('pro', 61, 91)], { status: 'void' })],
    { items: [line('pro', 61, 91)], collectionPaused: 'void', status: 'unpaid' },
    { pro: 31 },
  ],
  ['a period paid after a chargeback', [january({ chargedBack: true }), february()], {}, { pro: 68 }],
  ['the start of credited time', [february(), change(40, 'pro', null)], {}, { pro: 47 }],
  ...['incomplete', 'incomplete_expired', 'canceled', 'paused', 'new'].map((status) => [
    `nothing while ${status}`,
    [february()],
    { status },
    {},
  ]),
])('access is %s', (_what, invoices, changes, ends) => {
  expect(endsOf(accessOf(invoices, changes))).toEqual(ends);
});

test('a yearly item outlasts the failed renewal of a monthly one', () => {
  const yearly = line('year', 1, 366, { itemId: 'si_2' });
  const invoices = [invoice(1, [line('pro', 1, 31), yearly]), february(FAILED)];
  expect(endsOf(accessOf(invoices, { items: [...on('pro').items, yearly] }))).toEqual({ pro: 38, year: 366 });
});

test('there is no grace when graceDays is 0', () => {
  expect(endsOf(accessOf([january(), february(FAILED)], {}, 0))).toEqual({ pro: 31 });
});

test('grants are the features times the quantity, and none without an owner or a quantity', () => {
  const seats = (quantity: number) => ({ items: [line('pro', 31, 61, { quantity })] });
  expect(grantsOfSubscription(record([february()], seats(3)))).toMatchObject([
    { quantity: 15, days: null, expiresAt: day(68) },
  ]);
  expect(grantsOfSubscription(record([february()], seats(0)))).toEqual([]);
  expect(grantsOfSubscription(record([february()], {}, { accountId: null }))).toEqual([]);
});

test.each([
  [[], [february()], {}],
  [['unknown_status'], [february()], { status: 'new' }],
  [['locked_out'], [february()], { status: 'paused' }],
  [[], [january()], { status: 'paused', items: [line('pro', 1, 31)] }],
  [
    ['unpaid_nothing_open'],
    [january(), february({ status: 'uncollectible', collection: 'given up' })],
    { status: 'unpaid' },
  ],
  [[], [january(), february(FAILED)], { status: 'unpaid' }],
  [[], [february()], { status: 'canceled', endedAt: day(40) }],
  [[], [january(), february(FAILED)], { status: 'canceled', endedAt: day(40), endedForNonPayment: true }],
  [['old_debt'], [february()], { debts: [january(FAILED)] }],
  [['old_debt'], [february()], { debts: [january({ status: 'open', hasDueDate: true, dueAt: day(60) })] }],
])('the problems are %j', (kinds, invoices, changes) => {
  expect(accessOf(invoices, changes).problems.map((problem) => problem.kind)).toEqual(kinds);
});

describe('a failure mail', () => {
  test.each([
    ['each failed invoice', [january(FAILED), february(FAILED)], {}, 2],
    ['no payment under way', [february({ status: 'open', collection: 'under way' })], {}, 0],
    ['no first payment in front of the buyer', [february(FAILED)], { status: 'incomplete' }, 0],
    ['no ended subscription', [february(FAILED)], { status: 'canceled', endedAt: day(32) }, 0],
  ])('is owed for %s', (_what, invoices, changes, count) => {
    const mails = effectsOfSubscription(record(invoices, changes), day(45)).filter(({ kind }) => kind === 'mail');
    expect(new Set(mails.map((mail) => mail.key)).size).toBe(count);
  });
});

test('the revision rises only with a change', () => {
  const stored = record([february()]);
  const changes = [{}, { name: 'Renamed' }, { status: 'paused' }, { cancelAt: day(61) }, on('team')];
  const rises = changes.map((each) => record([february()], each, { stored }).revision > stored.revision);
  expect(rises).toEqual([false, false, true, true, true]);
});

test("a sign-up's Session is remembered, and the subscription's own metadata goes before it", () => {
  const checkout = {
    sessionId: 'cs_1',
    clientReferenceId: 'user_1',
    metadata: { account_id: 'old', campaign: 'spring' },
  };
  const state = stateOf([], { metadata: { account_id: 'new' } });
  expect(saleOfSubscription(state, accessOf([]), record([], { checkout }))).toMatchObject({
    clientReferenceId: 'user_1',
    metadata: { account_id: 'new', campaign: 'spring' },
  });
});

test.each([
  ['renews too', {}, ['duplicate_subscription']],
  ['is set to cancel', { cancelAt: day(61) }, []],
  ['is paused', { status: 'paused' }, []],
  ['has another price', on('team'), []],
])('with a second subscription that %s (%j), the findings are %j', (_what, changes, kinds) => {
  const findings = findingsOfDuplicates([record([]), record([], { id: 'sub_2', ...changes })]);
  expect(findings.map((finding) => finding.kind)).toEqual(kinds);
});

test('paid time that gives no access pages', () => {
  expect(findingsOfSubscription(record([february()], { status: 'paused' }))).toMatchObject([{ urgency: 'page' }]);
});

test('an invoice that is not yet due is an old debt behind a paid period, but not behind a paid change', () => {
  const sent = { status: 'open', hasDueDate: true, dueAt: day(50) };
  const kindsOf = (invoices) => accessOf(invoices).problems.map((problem) => problem.kind);
  expect(kindsOf([january(sent), february()])).toEqual(['old_debt']);
  expect(kindsOf([january(), february(sent), change(40, 'team', 'pro')])).toEqual([]);
});
