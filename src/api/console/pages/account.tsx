import type { VNode } from 'preact';
import { mayHaveCredits } from '../../../billing/credits/credit-terms.js';
import type { AccountView, FeatureAccess } from '../../../ops/support/account-view.js';
import { actionOfManualGrant } from '../../../ops/support/manual-access.js';
import { counted, featureText, numberText } from '../../../ops/support/phrases.js';
import { homeOf } from '../urls.js';
import type { Visit } from '../visit.js';
import { render } from './layout.js';
import { ActionLink, Entries, OutsideLinks, Pager, Problems, type Scope } from './pieces.js';

export function accountPage(
  visit: Visit,
  view: AccountView,
  { notice, isLatest }: { notice?: string; isLatest: boolean },
): string {
  const { accountId, name, email, answer, problems, movedTo, timeline } = view;
  const scope = { viewer: visit.viewer, account: accountId };
  const title = name ?? email ?? accountId;
  return render(
    visit,
    { title, notice },
    <>
      <h1>{title}</h1>
      <p class="facts">
        {name && email && <span>{email}</span>}
        <span>
          Account <code>{accountId}</code>
        </span>
        <OutsideLinks stripeUrl={view.stripeUrl} />
      </p>
      <p class={`answer card ${answer.tone}`}>
        {answer.text} {movedTo && <a href={homeOf(movedTo)}>Open that account</a>}
      </p>
      {problems.length > 0 && (
        <section aria-labelledby="problems">
          <h2 id="problems">Needs attention</h2>
          <Problems problems={problems} scope={scope} />
        </section>
      )}
      <div class="columns">
        <Access view={view} scope={scope} />
        {(view.credits.length > 0 || mayHaveCredits(visit.engine.config)) && <Credits view={view} scope={scope} />}
        {view.subscriptions.length > 0 && <Subscriptions view={view} scope={scope} />}
      </div>
      <section aria-labelledby="timeline">
        <h2 id="timeline">Timeline</h2>
        {timeline.entries.length > 0 ? (
          <Entries entries={timeline.entries} scope={scope} />
        ) : (
          <p class="card muted">Nothing has happened yet.</p>
        )}
        <Pager
          newer={!isLatest && ['Latest', `${homeOf(accountId)}#timeline`]}
          older={timeline.older !== null && ['Older', `${homeOf(accountId, { before: timeline.older })}#timeline`]}
        />
      </section>
    </>,
  );
}

interface Part {
  view: AccountView;
  scope: Scope;
}

function Access({ view: { access }, scope }: Part): VNode {
  return (
    <section aria-labelledby="access">
      <h2 id="access">Access</h2>
      <div class="card">
        {access.length === 0 && <p class="muted">None.</p>}
        <ul class="rows">
          {access.map((each) => (
            <Feature key={each.feature} access={each} scope={scope} />
          ))}
        </ul>
        <p class="actions last">
          <ActionLink scope={scope} name="grant" />
          <ActionLink scope={scope} name="moveAccount" />
        </p>
      </div>
    </section>
  );
}

function Feature({ access, scope }: { access: FeatureAccess; scope: Scope }): VNode {
  const { feature, has, grants, moreGrants } = access;
  const isRevoked = grants.some(({ state }) => state === 'revoked');
  return (
    <li>
      <div class="heading">
        <h3>
          {featureText({ feature, quantity: has ? access.quantity : 1 })}{' '}
          <span class={`tag ${has ? 'good' : 'plain'}`}>{has ? 'Active' : isRevoked ? 'Revoked' : 'Not active'}</span>
        </h3>
        <p class="actions">
          {has && <ActionLink scope={scope} name="revoke" id={feature} />}
          {isRevoked && <ActionLink scope={scope} name="restore" id={feature} />}
        </p>
      </div>
      {grants.map(({ sourceId, state, why }) => (
        <p key={sourceId} class="muted">
          {why}{' '}
          {state !== 'ended' && actionOfManualGrant(sourceId) && (
            <ActionLink scope={scope} name="ungrant" id={sourceId} />
          )}
        </p>
      ))}
      {moreGrants > 0 && <p class="muted">And {counted(moreGrants, 'earlier grant')}.</p>}
    </li>
  );
}

function Credits({ view: { credits }, scope }: Part): VNode {
  return (
    <section aria-labelledby="credits">
      <h2 id="credits">Credits</h2>
      <div class="card">
        {credits.length === 0 && <p class="muted">None bought or used yet.</p>}
        <ul class="rows">
          {credits.map(({ credit, balance, why }) => (
            <li key={credit}>
              <div class="heading">
                <h3>
                  {numberText(balance)} {credit} {balance < 0 && <span class="tag bad">Owed</span>}
                </h3>
                <p class="actions">
                  <ActionLink scope={scope} name="giveCredits" id={credit} />
                  {balance > 0 && <ActionLink scope={scope} name="takeCredits" id={credit} />}
                </p>
              </div>
              {why.map((line) => (
                <p key={line} class="muted">
                  {line}
                </p>
              ))}
            </li>
          ))}
        </ul>
        {credits.length === 0 && (
          <p class="actions last">
            <ActionLink scope={scope} name="giveCredits" />
          </p>
        )}
      </div>
    </section>
  );
}

function Subscriptions({ view: { subscriptions }, scope }: Part): VNode {
  return (
    <section aria-labelledby="subscriptions">
      <h2 id="subscriptions">Subscriptions</h2>
      <ul class="card rows">
        {subscriptions.map(({ id, plan, text, stripeUrl }) => (
          <li key={id}>
            <h3>{plan}</h3>
            <p class="muted">{text}</p>
            <p class="actions">
              <ActionLink scope={scope} name="cancel" id={id} />
              <OutsideLinks stripeUrl={stripeUrl} />
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}
