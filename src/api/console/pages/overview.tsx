import { Duration } from 'luxon';
import type { ComponentChildren, VNode } from 'preact';
import { barChart } from '../../../ops/report/chart.js';
import { previousMonth } from '../../../ops/report/figures.js';
import { type Overview, type Takings, totalsOf } from '../../../ops/report/overview.js';
import { counted, dayText, numberText } from '../../../ops/support/phrases.js';
import { DEFAULT_LOCALE, formatMoney } from '../../../platform/values/money.js';
import { HOUR_MS } from '../../../platform/values/time.js';
import { homeOf } from '../urls.js';
import type { Visit } from '../visit.js';
import { render } from './layout.js';
import { Time } from './pieces.js';

/** It runs every night, so by now one has been missed. */
const RECONCILIATION_LATE_MS = 26 * HOUR_MS;
const SERIES = [
  { name: 'paid', color: '#4f7fe0' },
  { name: 'since refunded', color: '#f0a63a' },
];

export function overviewPage(visit: Visit, overview: Overview): string {
  const { takings, timeZone } = overview;
  return render(
    visit,
    { title: 'Overview', tab: 'overview' },
    <>
      <h1>Overview</h1>
      <Health overview={overview} />
      <section aria-labelledby="takings">
        <h2 id="takings">Takings in the last 30 days</h2>
        {takings.length === 0 && <p class="card muted">Nobody has paid in these days.</p>}
        {takings.map((each) => (
          <Chart key={each.currency} takings={each} />
        ))}
        <p class="muted">
          What buyers paid, before Stripe’s fees and any chargebacks. A refund counts on the day of its payment. Time
          zone: {timeZone}.
        </p>
      </section>
      <section aria-labelledby="report">
        <h2 id="report">Monthly report</h2>
        <form class="card">
          <p class="muted">
            Gross, refunds, disputes, fees and net, from Stripe’s own records. A busy month can take a minute.
          </p>
          <p class="actions">
            <input
              type="month"
              name="month"
              aria-label="Month"
              required
              pattern="\d{4}-\d\d"
              value={previousMonth(new Date(), timeZone).label}
            />
            <button type="submit" name="format" value="csv">
              Download CSV
            </button>
            <button type="submit" name="format" value="html">
              Download printable page
            </button>
          </p>
        </form>
      </section>
    </>,
  );
}

function Health({ overview: { timeToAccess, backlog, isWorkerAlive, reconciledAt } }: { overview: Overview }): VNode {
  const sinceReconciled = reconciledAt ? Date.now() - Date.parse(reconciledAt) : null;
  const oldest =
    backlog.unfinished > 0
      ? `The oldest has waited ${spanText(backlog.oldestSeconds * 1000)}.`
      : 'Everything is handled.';
  return (
    <div class="tiles">
      <Tile name="Time to access" value={timeToAccess ? spanText(timeToAccess.medianMs) : 'No purchases'}>
        {timeToAccess &&
          `The median of ${counted(timeToAccess.purchases, 'purchase')}. 95% took ${spanText(timeToAccess.p95Ms)} or less.`}
      </Tile>
      <Tile name="Backlog" value={counted(backlog.unfinished, 'event')} isBad={!isWorkerAlive}>
        {oldest} {!isWorkerAlive && 'No worker is running: tell a developer.'}
      </Tile>
      <Tile name="Open findings" value={numberText(backlog.openFindings)}>
        <a href={homeOf(null)}>Go to the inbox</a>
      </Tile>
      <Tile
        name="Last reconciliation"
        value={sinceReconciled === null ? 'None yet' : `${spanText(sinceReconciled)} ago`}
        isBad={(sinceReconciled ?? 0) > RECONCILIATION_LATE_MS}
      >
        {reconciledAt ? <Time at={reconciledAt} /> : 'It compares the orders with Stripe every night.'}
      </Tile>
    </div>
  );
}

function Tile({
  name,
  value,
  isBad,
  children,
}: {
  name: string;
  value: string;
  isBad?: boolean;
  children: ComponentChildren;
}): VNode {
  return (
    <section class={isBad ? 'card bad' : 'card'}>
      <h2>{name}</h2>
      <p class="figure">{value}</p>
      <p class="muted">{children}</p>
    </section>
  );
}

function Chart({ takings }: { takings: Takings }): VNode {
  const { currency, days } = takings;
  const { payments, paid, refunded } = totalsOf(takings);
  const money = (minor: number): string => formatMoney(minor, currency);
  const bars = days.map((day) => ({
    label: dayText(day.day).replace(/,.*/, ''),
    amounts: [day.paid - day.refunded, day.refunded],
  }));
  const chart = barChart({
    currency,
    bars,
    series: SERIES,
    description: `Takings in ${currency.toUpperCase()}, by day`,
  });
  return (
    <div class="card">
      <p class="figure">
        {money(paid)}{' '}
        <span class="muted">
          from {counted(payments, 'payment')}, of which {money(refunded)} was refunded
        </span>
      </p>
      {/* The report's chart, which escapes its own text. */}
      <div dangerouslySetInnerHTML={{ __html: chart }} />
      <details>
        <summary>As a table</summary>
        <table>
          <thead>
            <tr>
              {['Day', 'Payments', 'Paid', 'Refunded'].map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {days.toReversed().map((day) => (
              <tr key={day.day}>
                {[dayText(day.day), numberText(day.payments), money(day.paid), money(day.refunded)].map((cell) => (
                  <td key={cell}>{cell}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </div>
  );
}

/** In its largest unit, such as "40 ms" or "3 hr". */
function spanText(ms: number): string {
  const span = Duration.fromMillis(Math.max(0, ms), { locale: DEFAULT_LOCALE });
  const unit = (['days', 'hours', 'minutes', 'seconds'] as const).find((each) => span.as(each) >= 1) ?? 'milliseconds';
  return span.shiftTo(unit).toHuman({ unitDisplay: 'short', maximumFractionDigits: unit === 'seconds' ? 1 : 0 });
}
