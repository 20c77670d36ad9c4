import { setTimeout as sleep } from 'node:timers/promises';
import type { Counter, Gauge, Registry } from 'prom-client';
import { lazy } from '../lazy.js';

const prometheus = lazy(() => require('prom-client') as typeof import('prom-client'));

/** Well inside Prometheus's own 10 s, so that a silent database shows as such and not as a dead process. */
const LEDGER_DEADLINE_MS = 2_000;

/** What the database says, and so the same from every process. */
export interface LedgerHealth {
  unfinished: number;
  needingPerson: number;
  terminated: number;
  oldestSeconds: number;
  /** In Unix seconds. */
  reconciledAt: number | null;
  findings: { kind: string; urgency: string; count: number }[];
}

/** What one process has seen. It has a registry of its own, so that it leaves the app's alone. */
export class Metrics {
  readonly registry = new (prometheus().Registry)();

  readonly replySeconds = new (prometheus().Histogram)({
    name: 'paidonce_webhook_reply_seconds',
    help: 'Time to answer a webhook delivery.',
    buckets: [0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 3],
    registers: [this.registry],
  });

  readonly deliveries = this.counter('webhook_deliveries', 'Webhook deliveries by outcome.', 'outcome');
  readonly signatureFailures = this.counter('signature_failures', 'Refused signatures by likely cause.', 'cause');
  readonly eventsFinished = this.counter(
    'events_finished',
    'Events that ended as done, covered or terminated.',
    'outcome',
  );
  readonly stepFailures = this.counter('step_failures', 'Failed tries of a step.', 'step');
  readonly stripeRequests = this.counter('stripe_requests', 'Requests that Stripe answered.', 'method', 'status');

  readonly accessSeconds = new (prometheus().Histogram)({
    name: 'paidonce_time_to_access_seconds',
    help: 'Time from receiving an event to committing the access that it gives.',
    buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 600],
    registers: [this.registry],
  });

  constructor() {
    // A series that first appears at 1 shows no increase, and the alert rules would miss that first failure.
    for (const outcome of ['new', 'duplicate', 'ignored', 'refused', 'unavailable'])
      this.deliveries.inc({ outcome }, 0);
    for (const cause of ['missing_signature', 'wrong_secret', 'clock_skew']) this.signatureFailures.inc({ cause }, 0);
  }

  /** The page for Prometheus. Where the database does not answer, its gauges are left out rather than stale. */
  async page(reading: Promise<LedgerHealth>): Promise<string> {
    const late = sleep(LEDGER_DEADLINE_MS, undefined, { ref: false });
    const health = await Promise.race([reading.catch(() => undefined), late]);
    return prometheus()
      .Registry.merge([this.registry, ledgerGauges(health)])
      .metrics();
  }

  private counter<Label extends string>(name: string, help: string, ...labelNames: Label[]): Counter<Label> {
    return new (prometheus().Counter)({ name: `paidonce_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}

function ledgerGauges(health: LedgerHealth | undefined): Registry {
  const registry = new (prometheus().Registry)();
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new (prometheus().Gauge)({ name: `paidonce_${name}`, help, labelNames, registers: [registry] });
  gauge('database_up', 'Whether the database answered this scrape.').set(health ? 1 : 0);
  if (!health) return registry;
  gauge('events_unfinished', 'Events that are waiting or pending.').set(health.unfinished);
  gauge('events_needing_person', 'Pending events whose cause will not pass by itself.').set(health.needingPerson);
  gauge('events_terminated', 'Events whose workflow an operator ended.').set(health.terminated);
  gauge('oldest_unfinished_event_age_seconds', 'Since it was received or retried; 0 if none.').set(
    health.oldestSeconds,
  );
  gauge('last_reconciliation_timestamp_seconds', 'The last good one; 0 if none.').set(health.reconciledAt ?? 0);
  const findings = gauge('open_findings', 'Findings that are open.', 'kind', 'urgency');
  for (const { kind, urgency, count } of health.findings) findings.set({ kind, urgency }, count);
  return registry;
}
