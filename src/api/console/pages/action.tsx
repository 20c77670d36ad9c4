import type { ComponentChildren, VNode } from 'preact';
import type { Preview } from '../../../ops/support/previews.js';
import { ACTIONS, type ActionName, type Field } from '../actions.js';
import { homeOf, href } from '../urls.js';
import type { Visit } from '../visit.js';
import { render } from './layout.js';

/** An action, with what its link and the operator have given so far. */
interface ActionForm {
  name: ActionName;
  fields: Field[];
  params: URLSearchParams;
}

/** What a link gives: the action, the account that it was on, and the thing to act on. */
const SUBJECT = ['action', 'account', 'id'];

export function fieldsPage(visit: Visit, form: ActionForm, error?: string): string {
  return frame(
    visit,
    form,
    <form>
      {error && (
        <p class="warning" role="alert">
          {error}
        </p>
      )}
      <Hidden values={{ ...valuesOf(form, SUBJECT), review: '1' }} />
      {form.fields.map((field, index) => (
        <Input
          key={field.name}
          field={{ ...field, value: form.params.get(field.name) ?? field.value }}
          isFirst={index === 0}
        />
      ))}
      <p class="actions">
        <button type="submit" class="primary">
          Review
        </button>
        <a href={homeOf(form.params.get('account'))}>Leave it</a>
      </p>
    </form>,
  );
}

export function confirmationPage(visit: Visit, form: ActionForm, { effects, warnings }: Preview, key: string): string {
  const { label, isGrave } = ACTIONS[form.name];
  const values = valuesOf(form, [...SUBJECT, ...form.fields.map((field) => field.name)]);
  return frame(
    visit,
    form,
    <form method="post">
      <h2>What this will do</h2>
      <ul class="effects">
        {effects.map((effect) => (
          <li key={effect}>{effect}</li>
        ))}
      </ul>
      {warnings.map((warning) => (
        <p key={warning} class="warning">
          {warning}
        </p>
      ))}
      <Hidden values={{ ...values, key }} />
      <Input
        field={{ name: 'reason', label: 'Reason', hint: `It goes on the record with your name, ${visit.viewer.name}.` }}
        isFirst
      />
      <p class="actions">
        <button type="submit" class={isGrave ? 'primary grave' : 'primary'}>
          {label}
        </button>
        {form.fields.length > 0 && <a href={href(values)}>Change it</a>}
        <a href={homeOf(form.params.get('account'))}>Leave it</a>
      </p>
    </form>,
  );
}

function frame(visit: Visit, { name, params }: ActionForm, content: ComponentChildren): string {
  const { label } = ACTIONS[name];
  const [account, id] = [params.get('account'), params.get('id')];
  return render(
    visit,
    { title: label },
    <section class="card narrow">
      <h1>{label}</h1>
      <p class="facts">
        {account && (
          <span>
            Account <a href={homeOf(account)}>{account}</a>
          </span>
        )}
        {id && name !== 'resolve' && name !== 'grant' && <code>{id}</code>}
      </p>
      {content}
    </section>,
  );
}

function valuesOf({ params }: ActionForm, names: string[]): Record<string, string | null> {
  return Object.fromEntries(names.map((name) => [name, params.get(name)]));
}

function Hidden({ values }: { values: Record<string, string | null> }): VNode {
  return (
    <>
      {Object.entries(values).map(
        ([name, value]) => value && <input key={name} type="hidden" name={name} value={value} />,
      )}
    </>
  );
}

function Input({ field, isFirst }: { field: Field; isFirst: boolean }): VNode {
  const { name, label, hint, value, optional, suggestions, choices } = field;
  if (choices) {
    return (
      <fieldset class="field">
        <legend>{label}</legend>
        {Object.entries(choices).map(([choice, text]) => (
          <label key={choice}>
            <input type="radio" name={name} value={choice} checked={choice === value} /> {text}
          </label>
        ))}
      </fieldset>
    );
  }
  const attributes = {
    name,
    value,
    id: name,
    inputMode: field.inputMode,
    required: !optional,
    autofocus: isFirst,
    maxLength: 500,
  };
  return (
    <div class="field">
      <label for={name}>{label}</label>
      <input
        {...attributes}
        type={field.type as 'text'}
        list={suggestions && `${name}-list`}
        autocomplete="off"
        aria-describedby={hint && `${name}-hint`}
      />
      {suggestions && (
        <datalist id={`${name}-list`}>
          {suggestions.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
      )}
      {hint && (
        <p id={`${name}-hint`} class="muted">
          {hint}
        </p>
      )}
    </div>
  );
}
