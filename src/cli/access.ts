import type { AccessChanged, EndOptions } from '../ops/support/access-calls.js';
import { accountMeantBy } from '../ops/support/accounts.js';
import { idOfManualGrant } from '../ops/support/manual-access.js';
import { doubtsAboutGrant } from '../ops/support/previews.js';
import { futureTime } from '../ops/support/requests.js';
import { actor } from './environment.js';
import { accessText } from './history-lines.js';
import { withSupport } from './open-engine.js';
import { timeOption } from './option-values.js';
import { type Output, print } from './print.js';

interface AccessOptions extends Output {
  reason: string;
  expires?: string;
}

export async function grantCommand(
  account: string,
  feature: string,
  options: AccessOptions & { quantity: number },
): Promise<void> {
  const terms = { ...termsOf(options), quantity: options.quantity };
  await withSupport([], async (support, { db, config }) => {
    const doubts = await doubtsAboutGrant(db, config, await accountMeantBy(db, account), feature);
    report(options, 'Granted', await support.grant(account, feature, terms));
    for (const doubt of doubts) console.error(`Note: ${doubt}`);
  });
}

export async function revokeCommand(
  account: string,
  feature: string,
  options: AccessOptions & { undo?: boolean },
): Promise<void> {
  const terms = termsOf(options);
  await withSupport([], async (support) => {
    if (options.undo) report(options, 'Restored', await support.restore(account, feature, terms));
    else report(options, 'Revoked', await support.revoke(account, feature, terms));
  });
}

export function ungrantCommand(id: string, options: AccessOptions): Promise<void> {
  return withSupport([], async (support) =>
    report(options, 'Took back a grant of', await support.ungrant(id, termsOf(options))),
  );
}

export function termsOf({ expires, reason }: AccessOptions): EndOptions {
  const expiresAt = futureTime(timeOption('--expires', expires, 'ahead'), '--expires');
  return { reason, actor: actor(), ...(expiresAt && { expiresAt }) };
}

function report(output: Output, verb: string, result: AccessChanged): void {
  const { id, action, feature, accountId } = result.action;
  print(output, result, () => [
    `${verb} ${feature}. Access of ${accountId} now: ${accessText(result.entitlements)}.`,
    ...(action === 'grant' ? [`To take just this back: paidonce ungrant ${idOfManualGrant(id)} --reason <why>`] : []),
  ]);
}
