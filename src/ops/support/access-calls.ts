import type { z } from 'zod';
import type { AccessParts } from '../../billing/access/changes.js';
import { entitlementsOf } from '../../billing/access/grant-table.js';
import type { Entitlement, IsoTime } from '../../platform/public-types.js';
import { whole } from '../../platform/values/input.js';
import { checkText } from '../../platform/values/plain-text.js';
import { accountMeantBy, accountsOfMove } from './accounts.js';
import { type AccessRequest, grantByHand, moveByHand, removeGrant, revokeByHand, undoRevoke } from './manual-access.js';
import type { Signature } from './manual-actions.js';
import {
  type Acted,
  actOnce,
  type By,
  type ByWithReason,
  byWithReason,
  checkOptions,
  futureTime,
  time,
} from './requests.js';

export interface EndOptions extends ByWithReason {
  /** When this ends by itself. Default: never. */
  expiresAt?: Date | IsoTime;
}

export interface AccessChanged extends Acted {
  /** The account's access afterwards. */
  entitlements: Entitlement[];
}

/** An `account` is its id, or an address that has bought for just one account. */
export interface AccessCalls {
  /** Gives a feature by hand, on top of what was bought. No sync removes it. */
  grant(account: string, feature: string, options: EndOptions & { quantity?: number }): Promise<AccessChanged>;
  /** Takes back one grant that was made by hand, such as `manual:12`. */
  ungrant(grantId: string, options: ByWithReason): Promise<AccessChanged>;
  /** Hides all that the account has of the feature so far, later renewals included. */
  revoke(account: string, feature: string, options: EndOptions): Promise<AccessChanged>;
  /** Ends a revocation. */
  restore(account: string, feature: string, options: ByWithReason): Promise<AccessChanged>;
  /** Merges one account into another, and counts the orders and subscriptions moved. */
  moveAccount(from: string, to: string, options: ByWithReason): Promise<AccessChanged & { moved: number }>;
}

export const MAX_QUANTITY = 1_000_000_000;

export const endOptions = byWithReason.extend({ expiresAt: time.optional() });
const grantOptions = endOptions.extend({ quantity: whole(MAX_QUANTITY, 'a whole number').default(1) });

export function accessCalls(parts: AccessParts): AccessCalls {
  const { db } = parts;
  const change = async (
    by: By,
    scope: string,
    input: unknown,
    act: (signature: Signature) => Promise<unknown>,
  ): Promise<AccessChanged> => {
    const { action, repeated } = await actOnce(db, by, { scope, input }, act);
    return { action, repeated, entitlements: await entitlementsOf(db, action.accountId ?? '') };
  };
  const changeFeature = (
    scope: string,
    [account, feature]: [string, string],
    { actor, reason, key, ...terms }: z.output<typeof endOptions>,
    act: (request: AccessRequest) => Promise<unknown>,
  ): Promise<AccessChanged> =>
    change({ actor, reason, key }, scope, [account, feature, terms], async (signature) =>
      act({
        ...signature,
        expiresAt: futureTime(terms.expiresAt, 'expiresAt'),
        feature: checkText(feature, 'feature'),
        accountId: await accountMeantBy(db, checkText(account, 'account')),
      }),
    );
  return {
    grant: async (account, feature, options) => {
      const checked = checkOptions(grantOptions, options);
      return changeFeature('grant', [account, feature], checked, (request) =>
        grantByHand(parts, request, checked.quantity),
      );
    },
    revoke: async (account, feature, options) =>
      changeFeature('revoke', [account, feature], checkOptions(endOptions, options), (request) =>
        revokeByHand(parts, request),
      ),
    restore: async (account, feature, options) =>
      changeFeature('restore', [account, feature], checkOptions(byWithReason, options), (request) =>
        undoRevoke(parts, request),
      ),
    ungrant: async (grantId, options) =>
      change(checkOptions(byWithReason, options), 'ungrant', grantId, (signature) =>
        removeGrant(parts, checkText(grantId, 'grantId'), signature),
      ),
    moveAccount: async (from, to, options) => {
      const result = await change(checkOptions(byWithReason, options), 'move', [from, to], async (signature) =>
        moveByHand(parts, await accountsOfMove(db, from, to), signature),
      );
      return { ...result, moved: result.action.details?.moved ?? 0 };
    },
  };
}
