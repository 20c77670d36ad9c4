import { actionsWithIds } from '../../ops/support/manual-actions.js';
import { actionText } from '../../ops/support/phrases.js';
import type { FormInput } from './form-input.js';
import { accountPage } from './pages/account.js';
import { inboxPage } from './pages/inbox.js';
import { overviewPage } from './pages/overview.js';
import { searchPage } from './pages/search.js';
import { homeOf } from './urls.js';
import { redirect, reply, type Visit } from './visit.js';

/** The pages that change nothing, and that every operator may see. */
export async function showPage(visit: Visit, query: FormInput): Promise<Response> {
  const { support } = visit;
  const [term, account, month] = [query.optional('search'), query.optional('account'), query.optional('month')];
  if (term) return showSearch(visit, term);
  if (month) return download(visit, month, query.optional('format') === 'html' ? 'html' : 'csv');
  if (query.optional('view') === 'overview') return reply(overviewPage(visit, await support.overview()));
  const notice = await noticeOf(visit, query);
  if (account) {
    const before = query.optional('before');
    return reply(accountPage(visit, await support.account(account, { before }), { notice, isLatest: !before }));
  }
  return reply(
    inboxPage(visit, await support.inbox({ page: query.optional('page') ? query.number('page') : 1 }), notice),
  );
}

async function showSearch(visit: Visit, term: string): Promise<Response> {
  const found = await visit.support.search(term);
  const [account, ...otherAccounts] = found.accounts;
  const others = [...otherAccounts, ...found.similar, ...found.problems, ...found.unowned];
  return account && others.length === 0 ? redirect(homeOf(account.accountId)) : reply(searchPage(visit, found));
}

async function download({ support }: Visit, month: string, format: 'csv' | 'html'): Promise<Response> {
  const report = await support.report({ month });
  return reply(report[format], 200, {
    'Content-Type': `text/${format}; charset=utf-8`,
    'Content-Disposition': `attachment; filename="report-${report.month.label}.${format}"`,
  });
}

// The words come from the record, so that no link can make the console say that something was done.
async function noticeOf({ engine }: Visit, query: FormInput): Promise<string | undefined> {
  const [action] = query.optional('done') ? await actionsWithIds(engine.db, [query.number('done')]) : [];
  const account = query.optional('account');
  if (!action || (account && (action.accountId ?? account) !== account)) return undefined;
  return `${action.actor} ${actionText(action)}.`;
}
