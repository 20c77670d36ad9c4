import { counted } from '../ops/support/phrases.js';
import { actor } from './environment.js';
import { withLedger } from './open-ledger.js';
import { type Output, print } from './print.js';

export function eraseCommand(term: string, options: Output & { yes?: boolean; reason?: string }): Promise<void> {
  return withLedger(async (support) => {
    const result = await support.erase(term, { dryRun: !options.yes, reason: options.reason, actor: actor() });
    const { erased, orders, subscriptions } = result;
    const sales = `${counted(orders.length, 'order')} and ${counted(subscriptions.length, 'subscription')}`;
    print(options, result, () => [
      result.payloads === null
        ? `This would erase the buyer's personal data from ${sales}, and drop the payloads that name them.`
        : `Erased the buyer's personal data from ${sales}, and dropped ${counted(result.payloads, 'payload')}.`,
      ...result.renamedAccounts.map((id) => `The account ${id} is an address, so its access goes too.`),
      ...result.stillBilling.map((id) => `${id} goes on billing, with no receipts, until you cancel it in Stripe.`),
      ...result.unfinished.map((id) => `${id} keeps its payload and its hooks' input until it finishes.`),
      erased
        ? 'Stripe, your mail server and your backups have copies of their own.'
        : 'Nothing was erased. Add --yes: it cannot be undone.',
    ]);
    if (!erased) process.exitCode = 1;
  });
}
