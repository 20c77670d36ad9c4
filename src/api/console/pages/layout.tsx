import type { ComponentChildren, VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { workflowUrl } from '../../../platform/temporal/ui.js';
import { homeOf, href } from '../urls.js';
import type { Visit } from '../visit.js';
import { STYLE } from './style.js';

interface Page {
  title: string;
  tab?: 'inbox' | 'overview';
  /** What is in the search box. */
  term?: string;
  /** What has just been done. */
  notice?: string;
}

/** A whole page. Preact escapes every value, so what buyers typed stays text. Without a visit it names nothing. */
export function render(visit: Visit | undefined, page: Page, content: ComponentChildren): string {
  return `<!doctype html>${renderToString(
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width,initial-scale=1" />
        <title>{`${page.title} · Support`}</title>
        <link rel="icon" href="data:," />
        {/* A constant, which escaping would break. */}
        <style dangerouslySetInnerHTML={{ __html: STYLE }} />
      </head>
      <body>
        <a class="skip" href="#content">
          Skip to the content
        </a>
        {visit && <Bar visit={visit} page={page} />}
        <main id="content">
          {page.notice && (
            <p class="notice" role="status">
              <strong>Done.</strong> {page.notice}
            </p>
          )}
          {content}
        </main>
        {visit && (
          <footer>
            Signed in as {visit.viewer.name}, with the “{visit.viewer.right}” right.
            {!workflowUrl('', visit.engine.settings.temporal) && ' For links to workflows, set TEMPORAL_UI_URL.'}
          </footer>
        )}
      </body>
    </html>,
  )}`;
}

function Bar({ visit: { engine }, page }: { visit: Visit; page: Page }): VNode {
  const current = (tab: Page['tab']): 'page' | undefined => (page.tab === tab ? 'page' : undefined);
  return (
    <header>
      <div class="bar">
        <p class="brand">
          {engine.config.brand?.name ?? 'paidonce'} support
          {!engine.settings.livemode && <span class="tag waiting">Test mode</span>}
        </p>
        <nav aria-label="Console">
          <a href={homeOf(null)} aria-current={current('inbox')}>
            Inbox
          </a>
          <a href={href({ view: 'overview' })} aria-current={current('overview')}>
            Overview
          </a>
        </nav>
        <search>
          <form>
            <input
              type="search"
              name="search"
              value={page.term}
              required
              maxLength={500}
              autocapitalize="none"
              aria-label="Address, account or Stripe id"
              placeholder="Address, account or id"
            />
            <button type="submit">Search</button>
          </form>
        </search>
      </div>
    </header>
  );
}
