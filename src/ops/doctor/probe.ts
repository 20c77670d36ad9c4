import { createHmac, randomUUID } from 'node:crypto';
import { readStart } from '../../platform/http-reply.js';

/** No Stripe event has this type, so an endpoint that accepts a probe finds nothing to do for it. */
export const PROBE_EVENT_TYPE = 'paidonce.doctor.probe';

/** Checkout waits this long for a webhook's reply. It also covers a serverless cold start. */
const TIMEOUT_MS = 10_000;
/** A framework's error page can put a long style sheet before the stack trace. */
const MAX_REPLY_BYTES = 256 * 1024;

export interface ProbeReply {
  status: number;
  accepted: boolean;
  location: string | null;
  body: string;
}

/** A new event that names no real object. Indented by default, as Stripe's are. */
export function probeEvent(indent = 2): string {
  const id = randomUUID().replaceAll('-', '');
  const event = {
    type: PROBE_EVENT_TYPE,
    id: `evt_doctor${id}`,
    object: 'event',
    api_version: null,
    created: Math.floor(Date.now() / 1000),
    data: { object: { id: `probe_${id}`, object: 'paidonce_probe' } },
    livemode: false,
    pending_webhooks: 0,
    request: { id: null, idempotency_key: null },
  };
  return JSON.stringify(event, null, indent);
}

/** A probe that breaks off, and so is no JSON. */
export const BROKEN_PROBE = `{"type": "${PROBE_EVENT_TYPE}", `;

/** Whether the body opens with the probes' type. Stripe's events open with their id, and none of their text is seen. */
export function isProbe(body: Buffer): boolean {
  return /^\{\s*"type": ?"([\w.]+)"/.exec(body.toString('latin1', 0, 50))?.[1] === PROBE_EVENT_TYPE;
}

/** Posts as Stripe does, following no redirect. The body is signed where a secret is given. */
export async function sendProbe(url: string, body: string, secret?: string, ageSeconds = 0): Promise<ProbeReply> {
  const headers = new Headers({ 'content-type': 'application/json; charset=utf-8', 'user-agent': 'paidonce-doctor' });
  if (secret) {
    const time = Math.floor(Date.now() / 1000) - ageSeconds;
    const signature = createHmac('sha256', secret).update(`${time}.${body}`).digest('hex');
    headers.set('stripe-signature', `t=${time},v1=${signature}`);
  }
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal });
  return {
    status: response.status,
    accepted: response.ok,
    location: response.headers.get('location'),
    body: await readStart(response, MAX_REPLY_BYTES),
  };
}
