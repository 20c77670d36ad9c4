import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { composeMail } from '../../src/billing/mails/compose.js';
import { failedInvoice, line, order } from './sample-mail-facts.js';

const receipt = (changes = {}, options = {}) => composeMail('receipt', { order: order(changes) }, options);

function expectInBoth(mail, ...phrases) {
  for (const phrase of phrases) {
    expect(mail.text).toContain(phrase);
    expect(mail.html).toContain(phrase);
  }
}

describe('receipt', () => {
  test('lists lines, discount, shipping, tax, total, date and reference', async () => {
    const mail = await receipt({}, { brand: { name: 'Example Shop', supportEmail: 'help@example.com' } });
    expect(mail.subject).toBe('Your receipt from Example Shop');
    expect(mail.text).toContain(
      'Pro licence: $49.00\n3 × Extra seat: $24.00\nDiscount: -$10.00\nShipping: $5.00\nTax: $6.30\nTotal paid: $74.30',
    );
    expectInBoth(mail, '-$10.00', '$74.30', 'March 4, 2026', 'Order reference: order_1042', 'help@example.com');
  });

  test('has rows that add up to the total, whatever the amounts', async () => {
    const amount = fc.nat(99_999);
    const amounts = fc.record({ amount, discount: amount, shipping: amount, tax: amount, taxIncluded: amount });
    const prices = fc.array(fc.integer({ min: -9999, max: 99_999 }), { minLength: 1 });
    const addsUp = fc.property(amounts, prices, async (totals, linePrices) => {
      const { text } = await receipt({ ...totals, lines: linePrices.map((price) => line('Item', price)) });
      const table = text.split('\n\n').find((block) => block.includes('Total paid'));
      const cents = table.split('\n').map((row) => Number(row.split(': ')[1].replace(/[$,.]/g, '')));
      expect(cents.pop()).toBe(totals.amount);
      expect(cents.reduce((sum, value) => sum + value)).toBe(totals.amount);
    });
    await fc.assert(addsUp, { seed: 1 });
  });

  test('shows what credit covered, and tax that the prices contain', async () => {
    const mail = await receipt({ amount: 430, taxIncluded: 200 });
    expectInBoth(mail, 'Credit and adjustments', '-$70.00', 'Tax included in the prices: $2.00');
  });

  test('gives a registered order its items and total alone', async () => {
    const { text } = await receipt({ lines: [line('pro', null, 2)], amount: 1000, currency: 'jpy' });
    expect(text).toContain('\n\n2 × pro\nTotal paid: ¥1,000\n');
  });

  test("keeps the buyer's and the shop's text as text", async () => {
    const nasty = '<script>"x"</script>\r\nTotal paid: $0';
    const brand = { name: nasty, color: 'red;background:url(x)', logoUrl: 'javascript:x', supportEmail: nasty };
    const mail = await receipt({ id: nasty, name: nasty, lines: [line(nasty, 7300)] }, { brand });
    expect(mail.html).not.toMatch(/<script|"x"|javascript:|url\(x\)/);
    expect(mail.html).toContain('&lt;script&gt;');
    expect(mail.subject).not.toMatch(/[\r\n]/);
    expect(mail.text.match(/^Total paid/gm)).toHaveLength(1);
  });
});

describe("a subscription's receipt", () => {
  const period = { start: '2026-03-04T00:00:00.000Z', end: '2026-04-04T00:00:00.000Z' };
  const ofPlan = (changes, options = {}) =>
    composeMail(
      'receipt',
      { order: order(), plan: { period, renewsAt: period.end, endsAt: null, ...changes } },
      options,
    );

  test('has the period, the next charge and a way to cancel', async () => {
    const mail = await ofPlan({}, { billingUrl: 'https://shop.example/billing' });
    expectInBoth(
      mail,
      'Period: March 4, 2026 – April 4, 2026',
      'Next charge: April 4, 2026',
      'or cancel',
      'https://shop.example/billing',
    );
    expectInBoth(
      await ofPlan({}, { brand: { supportEmail: 'help@example.com' } }),
      'To cancel your subscription, write to help@',
    );
    expectInBoth(await ofPlan({}), 'To cancel your subscription, please get in touch');
  });

  test('says when a cancelled one ends, and promises no charge', async () => {
    const { text } = await ofPlan({ renewsAt: null, endsAt: period.end });
    expect(text).toContain('End of the subscription: April 4, 2026');
    expect(text).not.toMatch(/Next charge|To cancel/);
  });

  test('for a change of seats says each quantity once', async () => {
    const lines = [
      line('Unused time on 2 × Seat after 04 Mar 2026', -500, 2),
      line('Remaining time on 3 × Seat after 04 Mar 2026', 750, 3),
      line('13 × 18 print', 0, 3),
    ];
    const { text } = await receipt({ lines, billingReason: 'subscription_update' });
    expect(text).toMatch(/has changed.*\n\nUnused time on 2 × Seat.*\nRemaining time on 3 × Seat.*\n3 × 13 × 18 print/);
  });
});

test('a second partial refund shows its own amount and the running total', async () => {
  const refund = { id: 're_1', amount: 1000, status: 'succeeded', createdAt: '2026-03-09T10:00:00Z' };
  const mail = await composeMail('refund', { order: order({ amountRefunded: 2500 }), refund }, {});
  expectInBoth(mail, 'refunded $10.00', 'Pro licence', 'Refunded so far: $25.00', 'March 9, 2026');
});

describe('failed payment', () => {
  const failed = (code, declineCode) =>
    composeMail('payment-failed', { order: order({ failure: { code, declineCode } }) }, {});

  test('gives a harmless reason', async () => {
    expectInBoth(await failed('card_declined', 'insufficient_funds'), 'not enough funds');
    expectInBoth(await failed('expired_card', null), 'has expired');
  });

  test.each(['lost_card', 'stolen_card', 'fraudulent', 'pickup_card', 'a_future_code', 'constructor'])(
    'reads the same for %s as for any decline',
    async (code) => {
      expect(await failed('expired_card', code)).toEqual(await failed('card_declined', 'generic_decline'));
    },
  );
});

describe('links', () => {
  const confirm = (payUrl) => composeMail('action-required', { order: order() }, { payUrl });

  test('a held payment links to the pay page, or says what to do without one', async () => {
    expectInBoth(await confirm(({ id }) => `https://shop.example/pay/${id}`), 'https://shop.example/pay/order_1042');
    expectInBoth(await confirm(undefined), 'return to our site');
  });

  test.each(['javascript:alert(1)', '/pay/1'])('a pay page at %s needs a person', async (url) => {
    await expect(confirm(() => url)).rejects.toMatchObject({
      kind: 'needs_person',
      message: expect.stringContaining('payUrl'),
    });
  });

  test("a failed invoice has Stripe's link and the end of access", async () => {
    const mail = await composeMail(
      'invoice-failed',
      failedInvoice('https://pay.example/i', '2126-03-08T00:00:00Z'),
      {},
    );
    expectInBoth(mail, 'https://pay.example/i', 'access lasts until March 8, 2126', '€15.00');
  });

  test('a failed invoice promises no access once the grace is over', async () => {
    const mail = await composeMail(
      'invoice-failed',
      failedInvoice('https://pay.example/i', '2026-03-08T00:00:00Z'),
      {},
    );
    expectInBoth(mail, 'not active', 'pay the invoice');
  });

  test('a failed invoice with no usable link has no button', async () => {
    const mail = await composeMail('invoice-failed', failedInvoice('data:text/html,x', null), {});
    expect(mail.html).not.toContain('href');
    expectInBoth(mail, 'not active', 'update your payment method');
  });
});

describe('templates', () => {
  const reworded = (template) => receipt({}, { templates: { receipt: template } });

  test('an intro keeps the table and is escaped', async () => {
    const mail = await reworded(async (_, standard) => ({ ...standard, subject: 'A\nB', intro: 'Enjoy <3' }));
    expect(mail.subject).toBe('A B');
    expect(mail.text).toContain('Enjoy <3');
    expect(mail.html).toContain('Enjoy &lt;3');
    expect(mail.text + mail.html).not.toContain('Thank you');
    expectInBoth(mail, 'Pro licence', '$74.30');
  });

  test('text alone replaces the HTML too, even when the standard mail is spread', async () => {
    const mail = await reworded((_, standard) => ({ ...standard, text: 'Paid & done' }));
    expect(mail.html).toContain('Paid &amp; done');
    expect(mail.html).not.toContain('Pro licence');
  });

  test('HTML alone replaces the text too', async () => {
    const html = '<p>Paid &amp; <a href="https://shop.example/">done</a></p><table><tr><td>Total<td>$5</table>';
    expect((await reworded(() => ({ html }))).text).toBe('Paid & done [https://shop.example/]\n\nTotal $5');
  });

  test.each(['Thank you', { body: 'Thank you' }, { subject: 5 }])('%j is named as unusable', async (answer) => {
    await expect(reworded(() => answer)).rejects.toMatchObject({
      kind: 'needs_person',
      message: expect.stringContaining('receipt template'),
    });
  });

  test('a subject alone keeps the body', async () => {
    expect(await reworded(() => ({ subject: 'Hi' }))).toMatchObject({ subject: 'Hi', text: (await receipt()).text });
  });
});
