import type { CreditAccount } from '../../billing/credits/credit-table.js';
import { namedCredits } from '../../billing/credits/credit-terms.js';
import { paidOrder } from '../../billing/orders/refund.js';
import { amountToRefund } from '../../billing/orders/refund-rules.js';
import { featureAmounts } from '../../billing/sales/catalog.js';
import { findOrder } from '../../billing/sales/order-table.js';
import type { Engine } from '../../engine.js';
import type { ManualAction } from '../../ops/support/manual-actions.js';
import * as previews from '../../ops/support/previews.js';
import type { ByWithReason } from '../../ops/support/requests.js';
import { mayMoveMoney, planRetryOfIds } from '../../ops/support/retry.js';
import type { Support } from '../../ops/support/support.js';
import type { Catalog, Config } from '../../platform/config/config.js';
import type { Right } from '../../platform/config/console-options.js';
import { distinct } from '../../platform/values/lists.js';
import { toMajorUnits } from '../../platform/values/money.js';
import type { FormInput } from './form-input.js';

/** Long enough for a healthy worker, so that the page which follows shows the result. */
const WAIT_SECONDS = 4;

export interface Field {
  name: string;
  label: string;
  hint?: string;
  type?: 'text' | 'email' | 'date';
  inputMode?: 'numeric' | 'decimal';
  optional?: true;
  value?: string;
  suggestions?: string[];
  /** Labels by value, of which the operator picks one. */
  choices?: Record<string, string>;
}

/** One thing that an operator can do: what it asks, what it would do, and the call that does it. */
export interface ConsoleAction {
  /** On its link, its page and its button. */
  label: string;
  right: Right;
  /** Where what is acted on can call for more than `right`. */
  needsMoneyRight?(engine: Engine, input: FormInput): Promise<boolean>;
  /** It takes something from the buyer or the shop. */
  isGrave?: true;
  fields?(engine: Engine, input: FormInput): Field[] | Promise<Field[]>;
  preview(engine: Engine, input: FormInput): previews.Preview | Promise<previews.Preview>;
  run(
    support: Support,
    input: FormInput,
    by: ByWithReason & { key: string },
    engine: Engine,
  ): Promise<{ action: ManualAction | undefined }>;
}

const lastDay = (hint: string): Field => ({ name: 'until', label: 'Last day', type: 'date', optional: true, hint });

const DEFINED = {
  retry: {
    label: 'Retry',
    right: 'support',
    needsMoneyRight: async (engine, input) =>
      mayMoveMoney(engine.db, await planRetryOfIds(engine.db, engine, [input.text('id')], null)),
    preview: (engine, input) => previews.previewRetry(engine, input.text('id')),
    run: async (support, input, by) => {
      const {
        actions: [action],
        events: [event],
      } = await support.retry([input.text('id')], { ...by, waitSeconds: WAIT_SECONDS });
      // Whose a payment is that was fetched from Stripe is known only now.
      return { action: action && { ...action, accountId: action.accountId ?? event?.accountId ?? null } };
    },
  },
  resendReceipt: {
    label: 'Resend receipt',
    right: 'support',
    fields: async ({ db }, input) => [
      {
        name: 'address',
        label: 'Send it to',
        type: 'email',
        value: (await findOrder(db, input.text('id')))?.email ?? '',
      },
    ],
    preview: (engine, input) => previews.previewResend(engine, { term: input.text('id'), to: input.text('address') }),
    run: (support, input, by) =>
      support.resendReceipt(input.text('id'), { ...by, to: input.text('address'), waitSeconds: WAIT_SECONDS }),
  },
  grant: {
    label: 'Grant access',
    right: 'support',
    fields: ({ config }) => [
      { name: 'feature', label: 'Feature', suggestions: featuresOf(config.catalog) },
      { name: 'quantity', label: 'Quantity', inputMode: 'numeric', value: '1' },
      lastDay('Leave it empty for access with no end.'),
    ],
    preview: (engine, input) =>
      previews.previewGrant(engine, input.text('account'), {
        feature: input.text('feature'),
        quantity: input.number('quantity'),
        expiresAt: input.end() ?? null,
      }),
    run: (support, input, by) =>
      support.grant(exactAccount(input), input.text('feature'), {
        ...by,
        quantity: input.number('quantity'),
        expiresAt: input.end(),
      }),
  },
  ungrant: {
    label: 'Take back',
    right: 'support',
    isGrave: true,
    preview: (engine, input) => previews.previewUngrant(engine, input.text('id')),
    run: (support, input, by) => support.ungrant(input.text('id'), by),
  },
  revoke: {
    label: 'Revoke',
    right: 'support',
    isGrave: true,
    fields: () => [lastDay('Leave it empty to revoke it until someone restores it.')],
    preview: (engine, input) =>
      previews.previewRevoke(engine, input.text('account'), input.text('id'), input.end() ?? null),
    run: (support, input, by) =>
      support.revoke(exactAccount(input), input.text('id'), { ...by, expiresAt: input.end() }),
  },
  restore: {
    label: 'Restore',
    right: 'support',
    preview: (_engine, input) => previews.previewRestore(input.text('account'), input.text('id')),
    run: (support, input, by) => support.restore(exactAccount(input), input.text('id'), by),
  },
  giveCredits: {
    label: 'Give credits',
    right: 'money',
    fields: ({ config }, input) => [
      ...creditFields(config, input),
      lastDay('Leave it empty for credits that never expire.'),
    ],
    preview: (engine, input) => previews.previewCredits(engine, creditOf(input), input.number('amount'), input.end()),
    run: (support, input, by) =>
      support.giveCredits(exactAccount(input), input.text('credit'), input.number('amount'), {
        ...by,
        expiresAt: input.end(),
      }),
  },
  takeCredits: {
    label: 'Take credits',
    right: 'money',
    isGrave: true,
    fields: ({ config }, input) => creditFields(config, input),
    preview: (engine, input) => previews.previewCredits(engine, creditOf(input), -input.number('amount')),
    run: (support, input, by) =>
      support.takeCredits(exactAccount(input), input.text('credit'), input.number('amount'), by),
  },
  moveAccount: {
    label: 'Move to another account',
    right: 'support',
    isGrave: true,
    fields: () => [
      {
        name: 'target',
        label: 'Account to move to',
        hint: 'Its id in your app, or an address that has bought before. For a guest, write email: and then the address.',
      },
    ],
    preview: (engine, input) => previews.previewMove(engine, exactAccount(input), input.text('target')),
    run: (support, input, by) => support.moveAccount(exactAccount(input), input.text('target'), by),
  },
  cancel: {
    label: 'Cancel subscription',
    right: 'money',
    isGrave: true,
    fields: () => [
      { name: 'when', label: 'When', value: 'end', choices: { end: 'At the end of the period', now: 'Now' } },
    ],
    preview: (engine, input) => previews.previewCancel(engine, input.text('id'), input.text('when') === 'now'),
    run: (support, input, by) => support.cancel(input.text('id'), { ...by, now: input.text('when') === 'now' }),
  },
  refund: {
    label: 'Refund',
    right: 'money',
    isGrave: true,
    fields: async ({ db }, input) => {
      const order = await paidOrder(db, input.text('id'));
      const left = toMajorUnits(amountToRefund(order, order.refunds, undefined), order.currency);
      return [
        {
          name: 'amount',
          label: `Amount in ${order.currency.toUpperCase()}`,
          inputMode: 'decimal',
          value: left,
          hint: `Up to ${left} is left to refund.`,
        },
      ];
    },
    preview: async (engine, input) => previews.previewRefund(engine, input.text('id'), await amountOf(engine, input)),
    run: async (support, input, by, engine) =>
      support.refund(input.text('id'), { ...by, amount: await amountOf(engine, input) }),
  },
  resolve: {
    label: 'Resolve',
    right: 'support',
    preview: (engine, input) => previews.previewResolve(engine, input.number('id')),
    run: (support, input, by) => support.resolve([input.number('id')], by),
  },
} satisfies Record<string, ConsoleAction>;

export type ActionName = keyof typeof DEFINED;
export const ACTIONS: Record<ActionName, ConsoleAction> = DEFINED;

export function isActionName(name: string): name is ActionName {
  return Object.hasOwn(ACTIONS, name);
}

/** The account whose page the operator came from, even where its id is an address that has bought for another. */
function exactAccount(input: FormInput): string {
  return `account:${input.text('account')}`;
}

function creditFields(config: Config, input: FormInput): Field[] {
  const suggestions = namedCredits(config);
  return [
    { name: 'amount', label: 'How many', inputMode: 'numeric' },
    {
      name: 'credit',
      label: 'Of what',
      suggestions,
      value: input.optional('id') ?? (suggestions.length === 1 ? suggestions[0] : undefined),
    },
  ];
}

function creditOf(input: FormInput): CreditAccount {
  return { accountId: input.text('account'), credit: input.text('credit') };
}

async function amountOf({ db }: Engine, input: FormInput): Promise<number> {
  return input.money('amount', (await paidOrder(db, input.text('id'))).currency);
}

function featuresOf(catalog: Catalog): string[] {
  const entries = typeof catalog === 'function' ? [] : Object.values(catalog);
  return distinct(entries.flatMap(featureAmounts).map(([feature]) => feature));
}
