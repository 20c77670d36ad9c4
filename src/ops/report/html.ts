import escapeHtml from 'escape-html';
import { DateTime } from 'luxon';
import type { IsoTime } from '../../platform/public-types.js';
import { DEFAULT_LOCALE, formatMoney } from '../../platform/values/money.js';
import { barChart, CHART_STYLE } from './chart.js';
import { type CurrencyReport, columnsOf, type Report, type ReportFinding } from './figures.js';

/** Payouts are left out: they are no income, and would dwarf the rest. The colours differ in grey print too. */
const SERIES = [
  { name: 'gross', color: '#2b6cb0' },
  { name: 'refunds', color: '#f0a63a' },
  { name: 'disputes', color: '#7f1d1d' },
  { name: 'fees', color: '#8b95a3' },
] as const;

const STYLE = `
@page { margin: 14mm }
body { max-width: 760px; margin: 32px auto; padding: 0 16px; font: 14px/1.45 system-ui, sans-serif; color: #111827 }
@media print { body { margin: 0 auto; padding: 0; font-size: 12px } }
h1 { margin: 0; font-size: 1.7em }
h2 { margin: 1.5em 0 .4em; font-size: 1.15em; break-after: avoid }
p { margin: .5em 0; color: #4b5563 }
.scrolls { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 6px 12px 6px 0; border-bottom: 1px solid #e5e7eb; text-align: left; vertical-align: top }
thead th { border-color: #111827 }
.totals thead { text-transform: capitalize }
.totals :is(th, td) + *, .findings :is(th, td):last-child { padding: 6px 0 6px 12px; text-align: right; white-space: nowrap }
.totals td:last-child { font-weight: 700 }
.findings td { white-space: nowrap }
.findings td:nth-child(3) { width: 100%; min-width: 14em; white-space: normal; overflow-wrap: anywhere }
code { display: block; color: #4b5563; font-size: .9em }
section, tr { break-inside: avoid }
.unfinished { padding: 8px 12px; border: 1px solid #b45309; border-radius: 6px; color: #92400e }
${CHART_STYLE}
.chart { color: #4b5563 }
@media screen and (max-width: 700px) {
  thead { display: none }
  tr { display: block; padding: 8px 0; border-bottom: 1px solid #e5e7eb }
  table:is(.totals, .findings) tr td { display: block; padding: 2px 0; border: 0; text-align: left; white-space: normal }
  table.totals tr td { display: flex; justify-content: space-between }
  .totals td::before { content: attr(data-label); text-transform: capitalize }
}
`;

/** One page that needs no script, font or image from elsewhere, so that it can be mailed, filed and printed. */
export function reportHtml(report: Report, findings: ReportFinding[]): string {
  const { month, currencies, unfinishedAt } = report;
  const name = DateTime.fromISO(month.label, { locale: DEFAULT_LOCALE }).toFormat('LLLL yyyy');
  const title = `Stripe report for ${name}${unfinishedAt ? ', so far' : ''}`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>${title}</title>
<style>${STYLE}</style>
</head>
<body>
<h1>${title}</h1>
${unfinishedAt ? unfinishedNote(unfinishedAt, month.timeZone) : ''}
<p>From balance transactions, in the currencies that Stripe settled in. Time zone: ${escapeHtml(month.timeZone)}.</p>
<h2>Totals</h2>
${currencies.length > 0 ? totalsTable(report) : '<p>No money moved in this month.</p>'}
${currencies.map(chartSection).join('\n')}
<h2>Unresolved findings</h2>
${findings.length > 0 ? findingsTable(findings, month.timeZone) : '<p>None.</p>'}
</body>
</html>
`;
}

function totalsTable(report: Report): string {
  const columns = columnsOf(report);
  const rows = report.currencies.map(({ currency, totals }) =>
    [currency.toUpperCase(), ...columns.map((column) => formatMoney(totals[column], currency))].map(escapeHtml),
  );
  return `${table('totals', ['currency', ...columns.map((column) => column.replace('_', ' '))], rows)}
<p>Other is payouts to your bank, transfers, top-ups and reserves. Net is the change in your Stripe balance.</p>`;
}

function unfinishedNote(madeAt: IsoTime, zone: string): string {
  const time = DateTime.fromISO(madeAt, { zone, locale: DEFAULT_LOCALE }).toFormat('LLLL d, HH:mm');
  return `<p class="unfinished">This month has not ended. The figures go up to ${time}, and are not final.</p>`;
}

function chartSection({ currency, days }: CurrencyReport): string {
  const code = currency.toUpperCase();
  const bars = days.map((day, index) => ({ label: `${index + 1}`, amounts: SERIES.map(({ name }) => day[name]) }));
  const description = `Gross, refunds, disputes and fees in ${code}, by day of the month`;
  return `<section>
<h2>${escapeHtml(code)} by day</h2>
${barChart({ currency, bars, description, series: [...SERIES] })}
</section>`;
}

function findingsTable(findings: ReportFinding[], zone: string): string {
  const rows = findings.map(({ id, kind, stripeIds, amount, currency, detail, openedAt }) => [
    escapeHtml(DateTime.fromJSDate(new Date(openedAt), { zone }).toISODate()),
    `${escapeHtml(kind)}<code>${escapeHtml(String(id))}</code>`,
    `${escapeHtml(detail)}<code>${escapeHtml(stripeIds.join(' '))}</code>`,
    amount === null || currency === null ? '' : escapeHtml(formatMoney(amount, currency)),
  ]);
  return table('findings', ['Opened', 'Finding', 'Detail', 'Amount'], rows);
}

/** Cells are HTML. */
function table(className: string, headings: string[], rows: string[][]): string {
  const cell = (html: string, column: number): string => `<td data-label="${headings[column]}">${html}</td>`;
  return `<div class="scrolls"><table class="${className}">
<thead><tr>${headings.map((heading) => `<th scope="col">${heading}</th>`).join('')}</tr></thead>
<tbody>${rows.map((cells) => `<tr>${cells.map(cell).join('')}</tr>`).join('\n')}</tbody>
</table></div>`;
}
