import type { ComponentChildren, VNode } from 'preact';
import { timeText } from '../../../ops/support/phrases.js';
import { type InboxItem, subjectOf } from '../../../ops/support/problems.js';
import type { TimelineEntry } from '../../../ops/support/timeline-entries.js';
import { formatMoney } from '../../../platform/values/money.js';
import { ACTIONS, type ActionName } from '../actions.js';
import { may, type Viewer } from '../protection.js';
import { homeOf, href } from '../urls.js';

const URGENCIES = { page: ['bad', 'Buyer waiting'], alert: ['waiting', 'Needs a person'], quiet: ['plain', 'Low'] };

/** Who is looking, and the account that actions lead back to. */
export interface Scope {
  viewer: Viewer;
  account?: string | null;
}

/** Leads to an action's page. An operator who lacks its right sees no link. */
export function ActionLink({
  scope,
  name,
  id,
  label,
}: {
  scope: Scope;
  name: ActionName;
  id?: string | number | null;
  label?: string;
}): VNode | null {
  const action = ACTIONS[name];
  if (!may(scope.viewer, action.right)) return null;
  return (
    <a class="button" href={href({ action: name, account: scope.account, id })}>
      {label ?? action.label}
    </a>
  );
}

export function OutsideLinks({
  stripeUrl,
  workflowUrl,
}: {
  stripeUrl: string | null;
  workflowUrl?: string | null;
}): VNode {
  const link = (label: string, url: string | null | undefined): ComponentChildren =>
    url && (
      <a class="outside" href={url} target="_blank" rel="noreferrer">
        {label}
      </a>
    );
  return (
    <>
      {link('Stripe', stripeUrl)}
      {link('Workflow', workflowUrl)}
    </>
  );
}

export function Time({ at }: { at: string }): VNode {
  return <time dateTime={at}>{timeText(at)}</time>;
}

export function Problems({ problems, scope }: { problems: InboxItem[]; scope: Scope }): VNode {
  return (
    <ul class="problems">
      {problems.map((problem) => (
        <Problem key={problem.detail} problem={problem} scope={scope} />
      ))}
    </ul>
  );
}

function Problem({ problem, scope }: { problem: InboxItem; scope: Scope }): VNode {
  const { accountId, amount, currency } = problem;
  const [tone, urgency] = URGENCIES[problem.urgency];
  return (
    <li class={`card ${tone}`}>
      <h3>
        {problem.title} <span class={`tag ${tone}`}>{urgency}</span>
      </h3>
      <p class="facts">
        {accountId && accountId !== scope.account && <a href={homeOf(accountId)}>{accountId}</a>}
        {amount !== null && currency && <span>{formatMoney(amount, currency)}</span>}
        <span>
          Since <Time at={problem.since} />
        </span>
      </p>
      <p class="muted">{problem.detail}</p>
      <p>{problem.remedy}</p>
      <p class="actions">
        {problem.actions.map((name) => (
          <ActionLink key={name} scope={{ ...scope, account: accountId }} name={name} id={subjectOf(problem, name)} />
        ))}
        <OutsideLinks {...problem} />
      </p>
    </li>
  );
}

export function Entries({ entries, scope }: { entries: TimelineEntry[]; scope: Scope }): VNode {
  return (
    <ol class="timeline card">
      {entries.map((entry) => (
        <li key={entry.id} class={`${entry.kind} ${entry.tone}`}>
          <Time at={entry.at} />
          <div>
            <Wording entry={entry} />
            <p class="actions">
              {entry.actions.map((name) => (
                <ActionLink key={name} scope={scope} name={name} id={entry.id} />
              ))}
            </p>
          </div>
          <p class="actions">
            <OutsideLinks {...entry} />
          </p>
        </li>
      ))}
    </ol>
  );
}

/** An event that went well is folded away, so that payments and mails stand out. */
function Wording({ entry: { kind, tone, title, note, id } }: { entry: TimelineEntry }): VNode {
  const more = (
    <>
      {note && <p class="muted">{note}</p>}
      {id && <code>{id}</code>}
    </>
  );
  if (kind === 'event' && tone === 'plain')
    return (
      <details>
        <summary class="title">{title}</summary>
        {more}
      </details>
    );
  return (
    <>
      <p class="title">{title}</p>
      {more}
    </>
  );
}

export function Pager({ newer, older }: Record<'newer' | 'older', [label: string, url: string] | false>): VNode {
  const link = (target: [string, string] | false): ComponentChildren =>
    target && (
      <a class="button" href={target[1]}>
        {target[0]}
      </a>
    );
  return (
    <nav class="actions pager" aria-label="Pages">
      {link(newer)}
      {link(older)}
    </nav>
  );
}
