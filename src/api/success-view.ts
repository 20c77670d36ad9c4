import escapeHtml from 'escape-html';
import type { BrandLook } from '../platform/config/brand.js';
import type { MessageKey } from '../platform/language/messages.js';
import type { Words } from '../platform/language/words.js';
import { contactHtml } from '../platform/mail/letter.js';
import { hashSource } from '../platform/values/inline-source.js';
import { isWaiting, VIEWS, type View } from './success-rules.js';

/** The gap between reloads without JavaScript, and between polls that fail or are not held. */
const RETRY_SECONDS = 2;

// Asks its own address, so that it works under any prefix and behind a proxy that strips one. The server does the wording.
const SCRIPT = `
const main = document.querySelector('main');
const url = new URL(location.href);
const began = Date.now() - 1000 * (Number(url.searchParams.get('waited')) || 0);
url.searchParams.set('wait', '1');
function show(page) {
  const next = page.querySelector('main[data-icon]');
  if (!next || next.dataset.state === main.dataset.state) return;
  Object.assign(main.dataset, next.dataset);
  document.title = page.title;
  document.documentElement.lang = page.documentElement.lang;
  for (const part of ['[role=status]', 'nav', 'footer']) {
    document.querySelector(part).replaceChildren(...page.querySelector(part).childNodes);
  }
}
while (main.dataset.icon === 'spinner') {
  const pause = new Promise((resolve) => setTimeout(resolve, ${RETRY_SECONDS * 1000}));
  url.searchParams.set('waited', Math.round((Date.now() - began) / 1000));
  try {
    const reply = await fetch(url, { redirect: 'manual' });
    if (reply.type === 'opaqueredirect') location.reload();
    else show(new DOMParser().parseFromString(await reply.text(), 'text/html'));
  } catch {}
  await pause;
}
`;

const ICON = `<svg viewBox="0 0 48 48" aria-hidden="true"><circle cx="24" cy="24" r="21"/>
<path class="tick" d="m15 25 6 6 12-13"/><path class="clock" d="M24 13v12l7 4"/><path class="mark" d="M24 14v12m0 7v.1"/>
<path class="note" d="M24 34V22m0-7v-.1"/></svg>`;

/** The page in each of its states. It repeats nothing from the request but the address that it reloads. */
export class SuccessView {
  readonly contentSecurityPolicy: string;
  private readonly style: string;

  constructor(
    private readonly look: BrandLook,
    private readonly successUrl: string | undefined,
  ) {
    this.style = styleFor(look);
    this.contentSecurityPolicy = [
      "default-src 'none'",
      `script-src ${hashSource(SCRIPT)}`,
      `style-src ${hashSource(this.style)}`,
      "connect-src 'self'",
      `img-src data: ${look.logoUrl ? new URL(look.logoUrl).origin : ''}`.trim(),
      "base-uri 'none'",
      "form-action 'none'",
      "frame-ancestors 'none'",
    ].join('; ');
  }

  /** `wait` is the Session that it is about, and how long the buyer has waited. */
  page(view: View, words: Words, wait?: Wait): string {
    const { name, logoUrl, support } = this.look;
    const heading = escapeHtml(words.say(`page.${view}.heading`));
    const shop = escapeHtml(name ?? '');
    return `<!doctype html>
<html lang="${escapeHtml(words.language)}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<title>${heading}</title>
<link rel="icon" href="data:,">
<style>${this.style}</style>
${wait && isWaiting(view) ? waiting(wait) : ''}
</head>
<body>
<header>${logoUrl ? `<img src="${escapeHtml(logoUrl)}" alt="${shop}" height="40">` : shop}</header>
<main data-state="${view}" data-icon="${VIEWS[view].icon}">
${ICON}
<div role="status"><h1>${heading}</h1><p>${escapeHtml(words.say(`page.${view}.text`))}</p></div>
<nav>${this.links(view, words, wait).join('')}</nav>
</main>
<footer>${support ? contactHtml(support, words) : ''}</footer>
</body>
</html>
`;
  }

  /** Every view but the first few seconds' has a way on. */
  private links(view: View, words: Words, wait: Wait | undefined): string[] {
    const { successUrl, look } = this;
    const link = (label: MessageKey, url: string): string =>
      `<a href="${escapeHtml(url)}">${escapeHtml(words.say(label))}</a>`;
    if (view === 'confirming') return [];
    if (successUrl && (view === 'processing' || view === 'authorised')) return [link('page.continue', successUrl)];
    const back = link('page.back', look.url ?? URL.parse(successUrl ?? '')?.origin ?? '/');
    return wait && VIEWS[view].again
      ? [link('page.checkAgain', `?${new URLSearchParams({ session_id: wait.sessionId })}`), back]
      : [back];
  }
}

interface Wait {
  sessionId: string;
  seconds: number;
}

/** Without JavaScript the page reloads itself, and counts the time as it does. */
function waiting({ sessionId, seconds }: Wait): string {
  const query = new URLSearchParams({ session_id: sessionId, waited: String(seconds + RETRY_SECONDS) });
  return `<noscript><meta http-equiv="refresh" content="${RETRY_SECONDS};url=?${escapeHtml(String(query))}"></noscript>
<script type="module">${SCRIPT}</script>`;
}

function styleFor({ color, textOnColor }: BrandLook): string {
  return `
body { max-width: 28rem; margin: 0 auto; padding: 12vh 1rem 2rem; background: #f3f4f6; color: #4b5563;
  font: 1rem/1.5 system-ui, sans-serif; text-align: center; overflow-wrap: anywhere }
header { margin-bottom: 1.25rem; font-size: 1.125rem; font-weight: 700 }
img { max-width: 100%; object-fit: contain }
main { padding: 2.5rem 1.5rem; border-radius: .75rem; background: #fff; box-shadow: 0 1px 3px #0002 }
h1 { margin: 1rem 0 .5rem; color: #111827; font-size: 1.375rem; line-height: 1.3 }
p { margin: 0 }
footer { margin-top: 1.25rem; font-size: .875rem }
a { color: inherit }
svg { width: 3.5rem; fill: none; stroke: ${color}; stroke-width: 3; stroke-linecap: round; stroke-linejoin: round }
path { display: none }
[data-icon=spinner] svg { stroke-dasharray: 96 132; animation: spin 1s linear infinite }
[data-icon=tick] .tick, [data-icon=clock] .clock, [data-icon=mark] .mark, [data-icon=note] .note { display: inline }
[data-icon=tick] svg { stroke: #15803d }
[data-icon=mark] svg { stroke: #b91c1c }
nav a { display: inline-block; margin: 1.5rem .25rem 0; padding: .75rem 1.25rem; border-radius: .375rem; font-weight: 700 }
nav a:first-child { background: ${color}; color: ${textOnColor}; text-decoration: none }
@keyframes spin { to { transform: rotate(1turn) } }
@media (prefers-reduced-motion) { svg { animation: none !important } }
`;
}
