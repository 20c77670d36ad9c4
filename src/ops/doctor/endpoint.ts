import { randomUUID } from 'node:crypto';
import { networkCause } from '../../platform/http-reply.js';
import { httpUrl, shorten } from '../../platform/values/text.js';
import type { Check, CheckResult } from './check.js';
import { BROKEN_PROBE, type ProbeReply, probeEvent, sendProbe } from './probe.js';

/** Far past the five minutes that Stripe's libraries allow, so that clock skew cannot explain a pass. */
const STALE_SECONDS = 3600;

/** A frame of a trace from Node, Python, the JVM, Ruby, PHP or Go. */
const STACK_FRAME =
  /\bat [^\n]{0,200}[/\\][^\n]{0,200}:\d+:\d+|Traceback \(most recent call last\)|\.(java|kt):\d+\)|\.rb:\d+:in |\.php(\(\d+\)| on line|:\d+)|goroutine \d+ \[/;
/** How Stripe's library and paidonce say that they were handed a parsed body. */
const PARSED_BODY = /provided as a parsed|must be provided as a string or a Buffer|express\.json\(\)|body parser/i;
const SYNTAX_ERROR = /SyntaxError|in JSON at position|end of JSON input/;

const VERIFY_REMEDY = 'Verify the Stripe-Signature header before anything else, and answer 400 when that fails.';
const PARSER_REMEDY =
  'Mount the webhook route before express.json() or any other body parser, so that it gets the raw bytes.';

/**
 * Probes the webhook route at `url`, and no other address, with events of a type that nobody acts on. Without the
 * endpoint's signing secret, the checks that need a right signature are left out.
 */
export async function checkEndpoint(url: string, secret: string | undefined): Promise<Check[]> {
  const name = 'endpoint address';
  const address = httpUrl(url);
  if (!address || new URL(address).username) {
    const remedy = 'Give the whole address, such as https://shop.example/api/stripe/webhook.';
    return [{ name, status: 'fail', detail: 'This is not an http(s) address, or it holds a login.', remedy }];
  }
  try {
    const unsigned = await sendProbe(address, probeEvent());
    const route = { name, ...judgeRoute(new URL(address), unsigned) };
    return route.status === 'fail' ? [route] : [route, ...(await checkHandler(address, secret?.trim(), unsigned))];
  } catch (error) {
    const remedy = 'Check the address and its certificate, and that the server is running and survives a bad request.';
    return [{ name, status: 'fail', detail: `A probe got no reply (${networkCause(error)}).`, remedy }];
  }
}

function judgeRoute(url: URL, { status, location }: ProbeReply): CheckResult {
  if (status >= 300 && status < 400) {
    // The query is left out, since it may hold a token.
    const target = URL.parse(location ?? '', url.href);
    const where = location && target ? ` to ${shorten(target.origin + target.pathname, 200)}` : '';
    return {
      status: 'fail',
      detail: `It redirects${where} (${status}), which Stripe counts as a failed delivery.`,
      remedy: 'Give Stripe the final address, minding https, www and a trailing slash, and keep login off this route.',
    };
  }
  if ([404, 405, 502, 503, 504].includes(status)) {
    const remedy = 'Check the path, that the route takes POST, and that the app behind any proxy is running.';
    return { status: 'fail', detail: `No webhook handler answered (${status}).`, remedy };
  }
  if (url.protocol === 'http:' && !['localhost', '127.0.0.1', '[::1]'].includes(url.hostname)) {
    return {
      status: 'warn',
      detail: 'It answers over plain http.',
      remedy: 'Serve it over https, which live mode needs.',
    };
  }
  return { status: 'ok', detail: 'It answers without a redirect.' };
}

async function checkHandler(url: string, secret: string | undefined, unsigned: ProbeReply): Promise<Check[]> {
  const forged = await sendProbe(url, probeEvent(), `whsec_${randomUUID()}`);
  const broken = await sendProbe(url, BROKEN_PROBE);
  const checks = [judgeRefusal('unsigned event', unsigned), judgeRefusal('wrongly signed event', forged)];
  if (!secret) {
    const remedy = "Set STRIPE_WEBHOOK_SECRET to this endpoint's signing secret.";
    const skipped: Check = { name: 'signed event', status: 'warn', detail: 'Not tried: there is no secret.', remedy };
    return [...checks, judgeLeaks([unsigned, forged, broken]), skipped];
  }
  const signedBroken = await sendProbe(url, BROKEN_PROBE, secret);
  const signed = await sendProbe(url, probeEvent(), secret);
  checks.push(judgeLeaks([unsigned, forged, broken, signedBroken, signed]));
  if (!signed.accepted) {
    const compact = await sendProbe(url, probeEvent(0), secret);
    return [...checks, { name: 'signed event', status: 'fail', ...explainRefusal(signed, compact, broken) }];
  }
  const stale = await sendProbe(url, probeEvent(), secret, STALE_SECONDS);
  return [
    ...checks,
    { name: 'signed event', status: 'ok', detail: `Accepted (${signed.status}).` },
    judgeRefusal(
      'event signed an hour ago',
      stale,
      "Check the signature's time too: leave the tolerance at 300 seconds.",
    ),
  ];
}

function judgeRefusal(name: string, { accepted, status }: ProbeReply, remedy = VERIFY_REMEDY): Check {
  if (accepted) return { name, status: 'fail', detail: `Accepted (${status}), though it must be refused.`, remedy };
  if (status >= 500) return { name, status: 'warn', detail: `Refused, but with a server error (${status}).`, remedy };
  return { name, status: 'ok', detail: `Refused (${status}).` };
}

function judgeLeaks(replies: ProbeReply[]): Check {
  const name = 'bad payload';
  // Express's error page writes its indentation as entities.
  const leak = replies.find(({ body }) => STACK_FRAME.test(body.replaceAll('&nbsp;', ' ')));
  if (!leak) return { name, status: 'ok', detail: 'No reply shows a stack trace.' };
  const remedy = 'Catch errors in the route and answer a fixed 400. With Express, also set NODE_ENV=production.';
  return { name, status: 'fail', detail: `A reply (${leak.status}) shows a stack trace to any caller.`, remedy };
}

/**
 * A parser shows in three ways: the handler says so; a compact body passes, since it comes through parsing and
 * serialising unchanged, as Stripe's bodies do not; or a broken one with no signature gets as far as a syntax error.
 */
function explainRefusal(signed: ProbeReply, compact: ProbeReply, broken: ProbeReply): Pick<Check, 'detail' | 'remedy'> {
  if (PARSED_BODY.test(signed.body) || compact.accepted || SYNTAX_ERROR.test(broken.body)) {
    return { detail: `Refused (${signed.status}), because a body parser ran first.`, remedy: PARSER_REMEDY };
  }
  return {
    detail: `Refused (${signed.status}), though it was correctly signed.`,
    remedy:
      'Check that the server has the same signing secret and a right clock, that no body parser, login or CSRF check runs before the route, and that it answers 2xx to event types it does not handle.',
  };
}
