import { setTimeout as sleep } from 'node:timers/promises';
import Negotiator from 'negotiator';
import { type CheckoutNews, NO_NEWS } from '../billing/checkout/state.js';
import { sharedStateReader } from '../billing/checkout/state-reader.js';
import { lookOf } from '../platform/config/brand.js';
import type { Config } from '../platform/config/config.js';
import type { Sql } from '../platform/database/database.js';
import { hasWordsIn, type LanguageOptions, type Words, wordsFor } from '../platform/language/words.js';
import { isWaiting, viewOf } from './success-rules.js';
import { SuccessView } from './success-view.js';

/** With a read and a reply on top, the page flips within 250 ms of the grant. */
const POLL_INTERVAL_MS = 100;
/** A database in trouble is not asked ten times a second. */
const PAUSE_AFTER_FAILURE_MS = 1000;
/** How long a poll is held: under the 10 s after which some hosts cut a request, and short enough for a clean stop. */
const MAX_WAIT_MS = 8000;
/** How long any other request waits for its one read, before the buyer gets the spinner instead of a blank tab. */
const READ_TIMEOUT_MS = 1000;
/** Anyone can open this route, so held polls are capped. Further ones are answered after one read. */
const MAX_HELD_POLLS = 10_000;
/** Anything else is no Stripe id, and is not looked up. */
const ID_SHAPE = /^[\w-]{1,255}$/;
const NO_ID = 'session_id is missing. End the success_url with ?session_id={CHECKOUT_SESSION_ID}.';

const HEADERS = {
  Vary: 'Accept, Accept-Language',
  'Cache-Control': 'no-store',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
  'X-Robots-Tag': 'noindex',
};

type Handler = (request: Request) => Promise<Response>;

interface SuccessOptions extends Pick<Config, 'brand' | 'successUrl' | 'mail'> {
  maxHeldPolls?: number;
  /** Reads what the workflow wrote. Its failures are not logged here. */
  readNews: (sessionId: string) => Promise<CheckoutNews>;
}

export function successPageOf({ config, db }: { config: Config; db: Sql }): Handler {
  return successPage({ ...config, readNews: sharedStateReader(db) });
}

/** `?session_id=…` as a page, or as `{"state": …}`. With `wait=1` the reply is held until there is more to say. */
export function successPage({
  brand,
  successUrl,
  mail,
  readNews,
  maxHeldPolls = MAX_HELD_POLLS,
}: SuccessOptions): Handler {
  const view = new SuccessView(lookOf(brand), successUrl);
  const watcher = new CheckoutWatcher(readNews, maxHeldPolls);
  const headers = { ...HEADERS, 'Content-Security-Policy': view.contentSecurityPolicy };
  const html = (body: string, status = 200): Response =>
    new Response(body, { status, headers: { ...headers, 'Content-Type': 'text/html; charset=utf-8' } });
  // A shop's own page may be on another origin. Only the id gives access here, never a cookie.
  const json = (body: object, status = 200): Response =>
    Response.json(body, { status, headers: { ...headers, 'Access-Control-Allow-Origin': '*' } });

  return async (request) => {
    const query = new URL(request.url).searchParams;
    const sessionId = query.get('session_id');
    const wait = query.get('wait') === '1';
    const accepts = new Negotiator({ headers: Object.fromEntries(request.headers) });
    if (query.get('format') === 'json' || accepts.mediaType(['text/html', 'application/json']) === 'application/json') {
      if (!sessionId) return json({ error: NO_ID }, 400);
      const isFinal = ({ outcome }: CheckoutNews): boolean => outcome.state !== 'confirming';
      return json((await watcher.read(sessionId, wait && isFinal, request.signal)).outcome);
    }
    const words = (news: CheckoutNews): Promise<Words> => wordsOfPage(mail || {}, news, accepts.languages());
    if (!sessionId) return html(view.page('incomplete', await words(NO_NEWS)), 400);

    const began = Date.now() - 1000 * Math.max(0, Number(query.get('waited')) || 0);
    const seconds = (): number => Math.round((Date.now() - began) / 1000);
    const isFinal = ({ outcome }: CheckoutNews): boolean => !isWaiting(viewOf(outcome, seconds()));
    const news = await watcher.read(sessionId, wait && isFinal, request.signal);
    if (successUrl && ['paid', 'saved'].includes(news.outcome.state))
      return new Response(null, { status: 303, headers: { ...headers, Location: encodeUrl(successUrl) } });
    return html(view.page(viewOf(news.outcome, seconds()), await words(news), { sessionId, seconds: seconds() }));
  };
}

function encodeUrl(url: string): string {
  return url.replace(/[^\x21-\x7e]+/g, encodeURIComponent);
}

// Where Stripe has no language for the buyer, Checkout followed their browser, and so does this.
function wordsOfPage(options: LanguageOptions, { buyer }: CheckoutNews, accepted: string[]): Promise<Words> {
  const locale = buyer?.locale ?? accepted.slice(0, 10).find((tag) => hasWordsIn(tag, options)) ?? null;
  const addressee = { accountId: null, email: null, ...buyer, locale };
  const withoutAsking = (): Promise<Words> => wordsFor({ ...options, locale: 'auto' }, addressee);
  if (typeof options.locale !== 'function') return wordsFor(options, addressee);
  // The shop's function may fail or hang, and the buyer must still hear of their payment.
  const late = sleep(READ_TIMEOUT_MS, null, { ref: false }).then(withoutAsking);
  return Promise.race([wordsFor(options, addressee).catch(withoutAsking), late]);
}

type IsFinal = (news: CheckoutNews) => boolean;

class CheckoutWatcher {
  private heldPolls = 0;

  constructor(
    private readonly readNews: SuccessOptions['readNews'],
    private readonly maxHeldPolls: number,
  ) {}

  /** Reads once, or else until the news is final. It never fails or outlasts its limit, and gives what it last read. */
  async read(sessionId: string, until: IsFinal | false, gone: AbortSignal): Promise<CheckoutNews> {
    if (!ID_SHAPE.test(sessionId)) return NO_NEWS;
    const isFinal = this.heldPolls < this.maxHeldPolls && until;
    const stop = new AbortController();
    let news = NO_NEWS;
    const poll = async (): Promise<void> => {
      while (!gone.aborted) {
        const fresh = await this.readNews(sessionId).catch(() => null);
        news = fresh ?? news;
        if (!isFinal || isFinal(news)) return;
        await sleep(fresh ? POLL_INTERVAL_MS : PAUSE_AFTER_FAILURE_MS, undefined, { signal: stop.signal });
      }
    };
    if (isFinal) this.heldPolls += 1;
    await Promise.race([poll(), sleep(isFinal ? MAX_WAIT_MS : READ_TIMEOUT_MS, undefined, { signal: stop.signal })]);
    stop.abort();
    if (isFinal) this.heldPolls -= 1;
    return news;
  }
}
