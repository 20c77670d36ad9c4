import { z } from 'zod';
import { causeOf } from '../../platform/causes.js';
import type { Config } from '../../platform/config/config.js';
import type { Sql } from '../../platform/database/database.js';
import { PaidonceError } from '../../platform/errors.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import type { Describe } from '../../platform/telemetry/log.js';
import { parsedAs } from '../../platform/values/input.js';
import { reportCsv } from '../report/csv.js';
import { parseMonth, previousMonth, type Report, type ReportFinding } from '../report/figures.js';
import { reportHtml } from '../report/html.js';
import { readReport } from '../report/monthly.js';
import { type Overview, readOverview } from '../report/overview.js';
import { checkOptions } from './requests.js';

export interface ReportOptions {
  /** `YYYY-MM`. Default: last month. */
  month?: string;
  /** Default: the config's `report.timeZone`, or UTC. */
  timeZone?: string;
}

export interface MonthlyReport extends Report {
  /** Those that are open now. */
  findings: ReportFinding[];
  csv: string;
  /** One printable page. */
  html: string;
}

/** How the shop as a whole is doing. */
export interface ReportCalls {
  /** The last 30 days' takings, the time to access, the backlog and the last reconciliation, from the database alone. */
  overview(): Promise<Overview>;
  /** A month's takings from Stripe's balance transactions, at one request for each hundred. */
  report(options?: ReportOptions): Promise<MonthlyReport>;
}

export interface ReportCallParts {
  db: Sql;
  stripe: StripeClients;
  describe: Describe;
  config: Pick<Config, 'report'>;
}

const reportOptions = z.strictObject({ month: z.string().optional(), timeZone: z.string().trim().optional() });

export function reportCalls({ db, stripe, describe, config }: ReportCallParts): ReportCalls {
  return {
    overview: () => readOverview(db, config.report?.timeZone),
    report: async (options) => {
      const { month: label, timeZone = config.report?.timeZone } = checkOptions(reportOptions, options);
      const last = parsedAs('timeZone', () => previousMonth(new Date(), timeZone));
      const month = label === undefined ? last : parsedAs('month', () => parseMonth(label, timeZone));
      const { report, findings } = await readReport(db, stripe, month).catch((error) => {
        throw new PaidonceError('unavailable', causeOf(error, describe).message);
      });
      return { ...report, findings, csv: reportCsv(report, findings), html: reportHtml(report, findings) };
    },
  };
}
