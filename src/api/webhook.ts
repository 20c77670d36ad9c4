import { raiseAlert } from '../ledger/alerts/alert-table.js';
import { envelopeOf } from '../ledger/envelope.js';
import type { Recorder } from '../ledger/recorder.js';
import type { Envelope } from '../ledger/routing.js';
import { isProbe } from '../ops/doctor/probe.js';
import { endpointName, type Settings } from '../platform/config/settings.js';
import type { Sql } from '../platform/database/database.js';
import { PaidonceError } from '../platform/errors.js';
import { type SignatureFault, signatureFault } from '../platform/stripe/signature.js';
import type { Reporting } from '../platform/telemetry/error-reports.js';
import type { Metrics } from '../platform/telemetry/metrics.js';
import { type Span, traced } from '../platform/telemetry/tracing.js';

export const WEBHOOK_PATH = '/api/stripe/webhook';
/** Stripe publishes no limit. The largest events seen are a tenth of this. */
export const MAX_EVENT_BYTES = 2 * 1024 * 1024;
/** This many refused signatures within a minute are a wrong secret or an attack, and not a stray request. */
const FAILURES_IN_A_BURST = 10;
const BURST_WINDOW_MS = 60_000;
/** Anyone can send a bad request, so they must not be able to fill the log. */
const MAX_LOGGED_IN_A_BURST = 100;
const MAX_LOGGED_NAME_CHARS = 60;

export interface Reply {
  status: number;
  body?: { error: { code: string; message: string } };
}

export function errorReply(status: number, code: string, message: string): Reply {
  return { status, body: { error: { code, message } } };
}

// One fixed answer, so that a caller without the secret learns nothing.
const REFUSED = errorReply(400, 'invalid_event', 'This is not a signed Stripe event.');
const UNAVAILABLE = errorReply(503, 'unavailable', 'The event was not recorded. Send it again.');
export const TOO_LARGE = errorReply(413, 'too_large', 'An event may be at most 2 MB.');
const NO_SUCH_ENDPOINT = errorReply(404, 'not_found', 'This endpoint has no signing secret.');

const REMEDIES = {
  missing_signature: 'The request has no Stripe-Signature header. It is not from Stripe, or a proxy drops the header.',
  wrong_secret:
    "Most likely a wrong secret: check STRIPE_WEBHOOK_SECRET against the endpoint's. Else a proxy changes the body.",
  clock_skew: "Most likely clock skew: set this machine's clock right. Else an old delivery was replayed.",
};

interface WebhookParts extends Reporting {
  db: Sql;
  recorder: Recorder;
  metrics: Metrics;
  settings: Pick<Settings, 'webhookSecrets'>;
}

/** The endpoint itself, whatever server it is mounted in: verify, record, reply. */
export class Webhook {
  private burst = { since: 0, signatures: 0, endpoints: 0 };

  constructor(private readonly parts: WebhookParts) {}

  receive(name: string, signature: string | undefined, body: Buffer): Promise<Reply> {
    const { metrics } = this.parts;
    return traced('webhook', async (span) => {
      const stopTimer = metrics.replySeconds.startTimer();
      const [outcome, reply] = await this.handle(endpointName(name), signature, body, span);
      stopTimer();
      metrics.deliveries.inc({ outcome });
      span.set({ outcome });
      if (reply === UNAVAILABLE) span.fail(outcome);
      return reply;
    });
  }

  /** For a body that the app's own parser has already consumed. It is a 500, so Stripe sends the event again. */
  bodyAlreadyRead(remedy: string): Reply {
    const message = `The request's body was read before paidonce saw it, so its signature cannot be checked. ${remedy}`;
    this.parts.log.error({}, message);
    return errorReply(500, 'body_already_parsed', message);
  }

  private async handle(
    name: string,
    signature: string | undefined,
    body: Buffer,
    span: Span,
  ): Promise<[string, Reply]> {
    const { settings, recorder, log, describe, reportError } = this.parts;
    const secrets = settings.webhookSecrets.get(name);
    if (!secrets) return ['refused', this.refuseEndpoint(name)];
    const fault = signatureFault(body, signature, secrets);
    // `doctor` sends bad signatures on purpose, which are no reason for an alert.
    if (fault) return ['refused', isProbe(body) ? REFUSED : this.refuse(name, fault)];

    const payload = new TextDecoder().decode(body);
    const envelope = parse(payload);
    try {
      if (!envelope) throw new PaidonceError('invalid_input', 'it lacks the id, type and object of an event');
      span.set({ 'event.id': envelope.id, 'event.type': envelope.type });
      const recorded = await recorder.record(envelope, payload, name ? `webhook/${name}` : 'webhook', span.traceparent);
      const outcome = !recorded ? 'duplicate' : recorded.status === 'ignored' ? 'ignored' : 'new';
      log.debug({ eventId: envelope.id, eventType: envelope.type, outcome }, 'event received');
      return [outcome, { status: 204 }];
    } catch (error) {
      const noEvent = error instanceof PaidonceError && error.code === 'invalid_input';
      log[noEvent ? 'warn' : 'error'](
        { eventId: envelope?.id, cause: describe(error) },
        noEvent ? 'refused a signed body that is no event' : 'cannot record an event',
      );
      if (!noEvent) reportError(error, { kind: 'request', name: 'webhook', eventId: envelope?.id });
      return noEvent ? ['refused', REFUSED] : ['unavailable', UNAVAILABLE];
    }
  }

  private refuse(endpoint: string, fault: SignatureFault): Reply {
    const { log, metrics } = this.parts;
    const failures = this.countRefusal('signatures');
    metrics.signatureFailures.inc({ cause: fault.cause });
    const skew = fault.cause === 'clock_skew' ? ` It was correctly signed, but ${fault.skewSeconds} s ago.` : '';
    const cause = `${skew} ${REMEDIES[fault.cause]}`;
    if (failures <= MAX_LOGGED_IN_A_BURST) log.warn({ endpoint, ...fault }, `Refused a webhook.${cause}`);
    if (fault.cause === 'clock_skew' && failures <= FAILURES_IN_A_BURST)
      this.alert('clock_skew', `Refused a webhook.${cause}`);
    if (failures === FAILURES_IN_A_BURST)
      this.alert('signature_failures', `Refused ${failures} webhooks within a minute.${cause}`);
    return REFUSED;
  }

  private refuseEndpoint(name: string): Reply {
    const endpoint = name.slice(0, MAX_LOGGED_NAME_CHARS);
    const variable = `STRIPE_WEBHOOK_SECRET${name ? '_<NAME>' : ''}`;
    if (this.countRefusal('endpoints') <= MAX_LOGGED_IN_A_BURST) {
      this.parts.log.warn(
        { endpoint, cause: 'no_secret' },
        `Refused a webhook. Its endpoint has no secret: set ${variable}, or correct the URL in Stripe.`,
      );
    }
    return NO_SUCH_ENDPOINT;
  }

  private countRefusal(kind: 'signatures' | 'endpoints'): number {
    const now = Date.now();
    if (now - this.burst.since > BURST_WINDOW_MS) this.burst = { since: now, signatures: 0, endpoints: 0 };
    return ++this.burst[kind];
  }

  private alert(kind: string, message: string): void {
    const key = `${kind}:${new Date().toISOString().slice(0, 'YYYY-MM-DDTHH'.length)}`;
    raiseAlert(this.parts.db, this.parts.log, { key, kind, message }).catch(() =>
      this.parts.log.error({ alert: kind }, message),
    );
  }
}

function parse(payload: string): Envelope | null {
  try {
    return envelopeOf(JSON.parse(payload));
  } catch {
    return null;
  }
}
