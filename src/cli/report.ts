import { parseMonth, previousMonth } from '../ops/report/figures.js';
import type { ReportOptions } from '../ops/support/report-calls.js';
import { parsedAs } from '../platform/values/input.js';
import { withSupport } from './open-engine.js';

export async function reportCommand({ html, ...options }: ReportOptions & { html?: boolean }): Promise<void> {
  const { month, timeZone } = options;
  if (month !== undefined) parsedAs('--month', () => parseMonth(month));
  if (timeZone !== undefined) parsedAs('--time-zone', () => previousMonth(new Date(), timeZone.trim()));
  await withSupport(['stripe'], async (support) => {
    const report = await support.report(options);
    if (report.unfinishedAt) console.error(`${report.month.label} has not ended, so its figures are not final.`);
    process.stdout.write(html ? report.html : report.csv);
  });
}
