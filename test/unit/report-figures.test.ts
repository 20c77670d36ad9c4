import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { reportCsv } from '../../src/ops/report/csv.js';
import { parseMonth, previousMonth, ReportAccumulator } from '../../src/ops/report/figures.js';
import { reportHtml } from '../../src/ops/report/html.js';

const seconds = (time) => Date.parse(time) / 1000;
const MARCH = parseMonth('2026-03');
const HEADER = 'currency,gross,refunds,disputes,fees,other,net\n';

function record(category, amount, fee = 0, changes = {}) {
  const created = seconds('2026-03-10T12:00Z');
  return { reporting_category: category, amount, fee, net: amount - fee, currency: 'usd', created, ...changes };
}

function reportOf(records, month = MARCH) {
  const accumulator = new ReportAccumulator(month);
  for (const each of records) accumulator.add(each);
  return accumulator.report();
}

function finding(changes = {}) {
  const money = { amount: -1250, currency: 'usd' };
  const openedAt = '2026-03-02T00:00:00.000Z';
  return { id: 7, kind: 'amount_mismatch', stripeIds: ['pi_1', 're_1'], ...money, detail: 'Odd', openedAt, ...changes };
}

describe('months', () => {
  test.each([
    ['2026-12', 'UTC', '2026-12-01T00:00Z', '2027-01-01T00:00Z'],
    [' 2026-03\r\n', 'Europe/Berlin', '2026-02-28T23:00Z', '2026-03-31T22:00Z'],
    ['2023-10', 'America/Asuncion', '2023-10-01T04:00Z', '2023-11-01T03:00Z'],
    ['2020-11', 'America/Havana', '2020-11-01T04:00Z', '2020-12-01T05:00Z'],
  ])('%j in %s runs from %s to %s', (text, zone, start, end) => {
    expect(parseMonth(text, zone)).toMatchObject({ start: seconds(start), end: seconds(end) });
  });

  test.each(['', '2026', '2026-13', '2026-3', '03-2026', '2026-03-01'])('%j is refused with an example', (text) => {
    expect(() => parseMonth(text)).toThrow(/such as 2026-03/);
  });

  test('an unknown time zone is refused with an example', () => {
    expect(() => parseMonth('2026-03', 'Berlin')).toThrow(/Europe\/Berlin/);
  });

  test('the previous month depends on the time zone', () => {
    const now = new Date('2026-01-01T03:00Z');
    expect(previousMonth(now).label).toBe('2025-12');
    expect(previousMonth(now, 'America/New_York').label).toBe('2025-11');
  });
});

describe('figures', () => {
  test('sorts each kind of transaction into its column, a row per currency', () => {
    const report = reportOf([
      record('charge', 20_000, 610),
      record('charge_failure', -1000),
      record('refund', -3000),
      record('refund_failure', 500),
      record('dispute', -4000, 1500),
      record('dispute_reversal', 1000),
      record('fee', -200),
      record('payout', -9000),
      record('a_future_category', 1),
      record('charge', 1000, 36, { currency: 'jpy' }),
    ]);
    expect(reportCsv(report, [])).toBe(
      `${HEADER}jpy,1000,0,0,-36,0,964\nusd,190.00,-25.00,-30.00,-23.10,-89.99,21.91\n`,
    );
  });

  test('counts by local day, and leaves other months out', () => {
    const times = ['02-28T22:59:59', '02-28T23:00:00', '03-29T21:59:59', '03-29T22:00:00', '03-31T22:00:00'];
    const records = times.map((time) => record('charge', 1, 0, { created: seconds(`2026-${time}Z`) }));
    const [{ days }] = reportOf(records, parseMonth('2026-03', 'Europe/Berlin')).currencies;
    expect(days.flatMap(({ gross }, index) => Array(gross).fill(index + 1))).toEqual([1, 29, 30]);
  });

  test("every row adds up to Stripe's net, and can be drawn", async () => {
    const amount = fc.integer({ min: -1e8, max: 1e8 });
    const anyRecord = fc.record({
      reporting_category: fc.constantFrom('charge', 'refund', 'dispute', 'fee', 'payout'),
      amount,
      fee: amount,
      net: amount,
      currency: fc.constantFrom('usd', 'jpy'),
      created: fc.integer({ min: MARCH.start, max: MARCH.end - 1 }),
    });
    const addsUp = fc.property(fc.array(anyRecord), (records) => {
      const report = reportOf(records);
      for (const { currency, totals } of report.currencies) {
        const net = records.reduce((sum, each) => sum + (each.currency === currency ? each.net : 0), 0);
        expect(totals.net).toBe(net);
        expect(totals.gross + totals.refunds + totals.disputes + totals.fees + totals.other).toBe(net);
      }
      expect(reportHtml(report, [])).not.toMatch(/NaN|Infinity|(y|height)="-/);
    });
    await fc.assert(addsUp, { seed: 1, numRuns: 50 });
  });
});

describe('CSV', () => {
  test('lists findings below the figures, with negative amounts as numbers', () => {
    expect(reportCsv(reportOf([]), [finding(), finding({ amount: null, currency: null, detail: 'a, "b"' })])).toBe(
      `${HEADER}\nfinding,kind,stripe_ids,amount,currency,opened_at,detail\n` +
        '7,amount_mismatch,pi_1 re_1,-12.50,usd,2026-03-02T00:00:00.000Z,Odd\n' +
        '7,amount_mismatch,pi_1 re_1,,,2026-03-02T00:00:00.000Z,"a, ""b"""\n',
    );
  });

  test.each([
    ['=1+1', "'=1+1"],
    ['\t\r +1', "'+1"],
    ['-2+3', "'-2+3"],
    ['@SUM(A1)', "'@SUM(A1)"],
    ['x;=1+1', "x;'=1+1"],
  ])('keeps %j as text', (detail, cell) => {
    expect(reportCsv(reportOf([]), [finding({ detail })])).toContain(`Z,${cell}\n`);
  });
});

describe('HTML', () => {
  test('has the totals, a bar for each figure and escaped findings', () => {
    const report = reportOf([record('charge', 20_000, 610), record('payout', -9000)]);
    const html = reportHtml(report, [finding({ detail: '<img src=x>', kind: '<b>', stripeIds: ['<i>'] })]);
    expect(html).toContain('March 2026');
    expect(html).toContain('<td data-label="net">$103.90</td>');
    expect(html.match(/(?<=<title>\d+, )\w+: [^<]+/g)).toEqual(['gross: $200.00', 'fees: -$6.10']);
    expect(html).toContain('&lt;img src=x&gt;');
    expect(html).not.toMatch(/<(img|b>|i>)/);
  });

  test('draws a month with only a payout, and says when nothing moved', () => {
    expect(reportHtml(reportOf([record('payout', -1)]), [])).not.toContain('NaN');
    expect(reportHtml(reportOf([]), [])).toContain('No money moved');
  });
});
