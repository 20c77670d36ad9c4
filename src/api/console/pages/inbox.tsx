import { counted } from '../../../ops/support/phrases.js';
import type { Inbox } from '../../../ops/support/problems.js';
import { homeOf } from '../urls.js';
import type { Visit } from '../visit.js';
import { render } from './layout.js';
import { Pager, Problems } from './pieces.js';

export function inboxPage(visit: Visit, { problems, total, page, pages }: Inbox, notice?: string): string {
  const empty =
    page > 1
      ? 'Nothing is left on this page.'
      : 'No finding is open, and no event is stuck. To look up a buyer, search above.';
  return render(
    visit,
    { title: 'Inbox', tab: 'inbox', notice },
    <>
      <h1>Inbox</h1>
      {problems.length === 0 ? (
        <p class="answer card good">{empty}</p>
      ) : (
        <section aria-labelledby="open">
          <h2 id="open">{counted(total, 'open problem')}, the most urgent first</h2>
          <Problems problems={problems} scope={{ viewer: visit.viewer }} />
        </section>
      )}
      <Pager
        newer={page > 1 && ['Previous', homeOf(null, { page: page - 1 })]}
        older={page < pages && [`Next (page ${page + 1} of ${pages})`, homeOf(null, { page: page + 1 })]}
      />
    </>,
  );
}
