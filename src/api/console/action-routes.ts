import { randomUUID } from 'node:crypto';
import { PaidonceError } from '../../platform/errors.js';
import { invalidInput } from '../../platform/values/input.js';
import { oneLine } from '../../platform/values/text.js';
import { STATUSES } from '../error-replies.js';
import { ACTIONS, type ActionName, type ConsoleAction, isActionName } from './actions.js';
import type { FormInput } from './form-input.js';
import { confirmationPage, fieldsPage } from './pages/action.js';
import { requireRight } from './protection.js';
import { homeOf } from './urls.js';
import { redirect, reply, type Visit } from './visit.js';

/** Asks for an action's fields, if it has any, and then shows what it will do. Nothing is changed yet. */
export async function showAction(visit: Visit, input: FormInput): Promise<Response> {
  const [name, action] = await allowedAction(visit, input);
  const fields = (await action.fields?.(visit.engine, input)) ?? [];
  const form = { name, fields, params: input.params };
  if (fields.length > 0 && !input.optional('review')) return reply(fieldsPage(visit, form));
  try {
    // The key is made here, so that this one page acts once, however often its form is sent.
    return reply(confirmationPage(visit, form, await action.preview(visit.engine, input), randomUUID()));
  } catch (error) {
    if (fields.length === 0 || !(error instanceof PaidonceError)) throw error;
    return reply(fieldsPage(visit, form, error.message), STATUSES[error.code]);
  }
}

/** Does it, and leads to the account that it was done to. */
export async function carryOut(visit: Visit, input: FormInput): Promise<Response> {
  const [, action] = await allowedAction(visit, input);
  const reason = oneLine(input.params.get('reason') ?? '');
  if (!reason) throw invalidInput('The reason', 'must not be empty. Go back, and say why');
  const by = { actor: visit.viewer.name, reason, key: `console-${input.text('key')}` };
  const { action: done } = await action.run(visit.support, input, by, visit.engine);
  return redirect(homeOf(done?.accountId, { done: done?.id }));
}

async function allowedAction({ viewer, engine }: Visit, input: FormInput): Promise<[ActionName, ConsoleAction]> {
  const name = input.text('action');
  if (!isActionName(name)) throw new PaidonceError('not_found', 'There is no such action.');
  const action = ACTIONS[name];
  requireRight(viewer, action.right);
  if (await action.needsMoneyRight?.(engine, input)) requireRight(viewer, 'money');
  return [name, action];
}
