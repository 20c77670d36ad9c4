import type { Config } from '../../platform/config/config.js';
import type { Timing } from '../../platform/config/timing.js';
import { checkpointOf, setCheckpoint } from '../../platform/database/checkpoints.js';
import type { Sql } from '../../platform/database/database.js';
import { presentTime } from '../../platform/database/server.js';
import type { Deployment } from '../../platform/deployment.js';
import { NeedsPerson } from '../../platform/errors.js';
import { outsideKey } from '../../platform/keys.js';
import type { Mailer } from '../../platform/mail/mailer.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { PAGE_SIZE } from '../../platform/stripe/scope.js';
import { currentTry } from '../../platform/temporal/current-try.js';
import { toUnix } from '../../platform/values/time.js';
import { reportCsv } from './csv.js';
import { previousMonth, type Report, ReportAccumulator, type ReportFinding, type ReportMonth } from './figures.js';
import { reportHtml } from './html.js';

/** The month's figures from Stripe, at one request per hundred balance transactions, and the findings open now. */
export async function readReport(
  db: Sql,
  stripe: StripeClients,
  month: ReportMonth,
): Promise<{ report: Report; findings: ReportFinding[] }> {
  const now = await presentTime(db);
  const figures = new ReportAccumulator(month);
  const filter = { created: { gte: month.start, lt: month.end }, limit: PAGE_SIZE };
  for await (const record of stripe.at('background').v1.balanceTransactions.list(filter)) figures.add(record);
  const report = { ...figures.report(), ...(toUnix(now) < month.end && { unfinishedAt: now }) };
  return { report, findings: await unresolvedFindings(db) };
}

/** Keeps the mail well within what servers accept. */
const MAX_FINDINGS_MAILED = 1_000;

export interface ReportParts {
  db: Sql;
  stripe: StripeClients;
  deployment: Deployment;
  timing: Timing;
  config: Pick<Config, 'report'>;
}

/** Mails the last month's report, once, and says what it did. */
export async function mailReport(
  { db, stripe, deployment, timing, config }: ReportParts,
  mailer: Mailer | undefined,
): Promise<string> {
  const { to, timeZone } = config.report ?? {};
  if (!to) return 'report.to is not set';
  if (!mailer) throw new NeedsPerson('report.to needs SMTP_URL and MAIL_FROM, or mail.send.');
  const month = previousMonth(new Date(await presentTime(db)), timeZone);
  const key = `report:${month.label}`;
  if (await checkpointOf(db, key)) return `the report for ${month.label} was sent before`;

  const { report, findings } = await readReport(db, stripe, month);
  const listed = findings.slice(-MAX_FINDINGS_MAILED);
  const cut = listed.length < findings.length ? ` The latest ${listed.length} are listed.` : '';
  const subject = `Stripe report for ${month.label}`;
  const text = `${subject} (${month.timeZone})\n\n${reportCsv(report, [])}\nUnresolved findings: ${findings.length}.${cut}\n`;
  const html = reportHtml(report, listed);
  const attachments = [
    { filename: `report-${month.label}.csv`, content: reportCsv(report, listed), contentType: 'text/csv' },
    { filename: `report-${month.label}.html`, content: html, contentType: 'text/html' },
  ];
  const messageId = outsideKey(await deployment.id(), key);
  await currentTry()?.confirmWanted();
  await mailer.send(
    { to, kind: 'report', messageId, content: { subject, text, html }, attachments },
    AbortSignal.timeout(timing.mailDeadlineMs),
  );
  await setCheckpoint(db, key);
  return `sent the report for ${month.label}`;
}

function unresolvedFindings(sql: Sql): Promise<ReportFinding[]> {
  return sql.query<ReportFinding>(
    `select id, kind, stripe_ids, amount, currency, detail, opened_at from paidonce.findings
     where closed_at is null order by id`,
  );
}
