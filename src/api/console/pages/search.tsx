import type { VNode } from 'preact';
import { isFetchable } from '../../../ops/support/fetch-missing.js';
import type { FoundAccount, SearchResult } from '../../../ops/support/search.js';
import { homeOf } from '../urls.js';
import type { Visit } from '../visit.js';
import { render } from './layout.js';
import { ActionLink, Entries, Problems, type Scope } from './pieces.js';

export function searchPage(visit: Visit, { term, accounts, similar, problems, unowned }: SearchResult): string {
  const scope = { viewer: visit.viewer };
  const isFound = accounts.length + problems.length + unowned.length > 0;
  return render(
    visit,
    { title: term, term },
    <>
      <h1>
        {isFound ? 'Results for' : 'Nothing is known of'} {term}
      </h1>
      <Accounts title="Accounts" accounts={accounts} />
      <Accounts title="Bought under a very similar address" accounts={similar} />
      {problems.length > 0 && (
        <section>
          <h2>Needs attention</h2>
          <Problems problems={problems} scope={scope} />
        </section>
      )}
      {unowned.length > 0 && (
        <section>
          <h2>Belongs to no account</h2>
          <Entries entries={unowned} scope={scope} />
        </section>
      )}
      {!isFound && <WhatNext term={term} scope={scope} />}
    </>,
  );
}

function Accounts({ title, accounts }: { title: string; accounts: FoundAccount[] }): VNode | null {
  if (accounts.length === 0) return null;
  return (
    <section>
      <h2>{title}</h2>
      <ul class="card rows">
        {accounts.map(({ accountId, name, email }) => (
          <li key={accountId}>
            <h3>
              <a href={homeOf(accountId)}>{accountId}</a>
            </h3>
            <p class="facts">
              {name && <span>{name}</span>}
              {email && <span>{email}</span>}
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}

function WhatNext({ term, scope }: { term: string; scope: Scope }): VNode {
  return (
    <section>
      <h2>What to try</h2>
      {isFetchable(term) ? (
        <div class="card">
          <p>If Stripe’s Dashboard shows this, its event never arrived here.</p>
          <p class="actions">
            <ActionLink scope={scope} name="retry" id={term} label="Fetch it from Stripe" />
          </p>
        </div>
      ) : (
        <div class="card">
          <p>
            The buyer may have paid under another address. Find the payment in Stripe’s Dashboard, by their card’s last
            digits, and search here for its id.
          </p>
          <p>
            An account that has never bought is not known here. If this is the id of one,{' '}
            <a href={homeOf(term)}>open it anyway</a>.
          </p>
        </div>
      )}
    </section>
  );
}
