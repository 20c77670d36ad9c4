import { skippedBy } from '../ops/reconcile/run.js';
import { counted } from '../ops/support/phrases.js';
import type { RunOptions } from '../ops/support/run-calls.js';
import { checkedRunOptions, followRun } from './follow-run.js';
import { withEngine } from './open-engine.js';

export async function backfillCommand(options: RunOptions): Promise<void> {
  const request = checkedRunOptions(options);
  await withEngine(['stripe'], async (engine) => {
    console.error(
      `What happened before ${await engine.deployment.fulfilFrom()} (fulfilFrom) sends no mail and runs no hook.`,
    );
    const run = await followRun(engine, (calls) => calls.backfill(request));
    const { checked, updates } = run;
    if (request.dryRun) {
      console.log(`Checked ${checked} of Stripe's objects. A backfill would bring in ${updates}; this was a dry run.`);
    } else {
      const { orders, unmatched, subscriptions, underCustomer } = run.stored;
      console.log(`Checked ${checked} of Stripe's objects, and made ${counted(updates, 'update')}.`);
      console.log(`Now stored: ${counted(orders, 'order')} and ${counted(subscriptions, 'live subscription')}.`);
      if (unmatched > 0)
        console.log(`Orders that match nothing: ${unmatched}. Add to catalog or ignore, and run it again.`);
      if (underCustomer > 0) {
        console.log(
          `Sales that name no account, and fell back to their Stripe customer's id: ${underCustomer}. ` +
            'Set metadata.account_id on the customers, or add resolveAccount, and run it again to move them.',
        );
      }
    }
    for (const line of skippedBy(run)) console.log(line);
    for (const shortfall of run.shortfalls) {
      console.error(shortfall);
      process.exitCode = 1;
    }
  });
}
