import { type Command, InvalidArgumentError, Option } from 'commander';
import { EVENT_STATUSES } from '../ops/support/event-list.js';
import { MAX_CREDITS } from '../platform/config/config.js';
import { MAX_AMOUNT } from '../platform/stripe/limits.js';
import { oneLine } from '../platform/values/text.js';

/** About a screen. */
const DEFAULT_ROWS = 50;
const DEFAULT_ORDERS = 10;
/** More than this is a job for SQL. */
const MAX_ROWS = 100_000;
/** A healthy retry ends within two seconds. */
const DEFAULT_WAIT_SECONDS = 15;
/** Stripe's longest value, in metadata, has 500 characters. */
const MAX_TEXT_LENGTH = 1_000;

const ACCOUNT = 'an account id, or the email address of its purchases';
const EXPIRES = 'when this ends: a date, a date and time, or a span such as 30d';

/** The commands of whoever is on call. */
export function addOperatorCommands(program: Command): void {
  addEvents(program.command('events').description('find, understand and retry events'));
  addFindings(program.command('findings').description('list and resolve what needs a person'));
  addAccess(program);
  addCredits(program.command('credits').description("show and change an account's credits"));

  command(program, 'resend-receipt', "send an order's receipt again")
    .argument('<order>', 'an order id, or a Stripe id, account or email address that has one paid order', text)
    .option('--to <address>', "send it here instead of to the order's email address", text)
    .option('--reason <text>', 'why, for the record', text)
    .addOption(wait())
    .action(async (term, options) => (await import('./resend-receipt.js')).resendReceiptCommand(term, options));

  command(program, 'refund', 'refund an order, whole or in part')
    .argument('<order>', 'its id, which events show prints', text)
    .requiredOption('--key <text>', 'names this refund, so that running it again refunds no more (required)', text)
    .option(
      '--amount <number>',
      'in minor units, such as 1999 for 19.99; by default all that is left',
      wholeNumber(1, MAX_AMOUNT),
    )
    .option('--reason <text>', 'why, for the record', text)
    .action(async (id, options) => (await import('./refund.js')).refundCommand(id, options));

  command(program, 'erase', "erase a buyer's personal data")
    .argument('<buyer>', 'an email address, account id or Stripe customer id', text)
    .option('--yes', 'do it; without this it only says what it would erase')
    .option('--reason <text>', 'why, for the record', text)
    .action(async (term, options) => (await import('./erase.js')).eraseCommand(term, options));

  command(program, 'doctor', 'check the set-up, and name the remedy for each fault')
    .option('--endpoint <url>', 'only probe your webhook route at this URL')
    .option('--bundle <folder>', 'only look for Stripe secrets in built client files')
    .option('--alert', 'only send a test alert to Slack and the pager, which pages whoever is on call')
    .action(async (options) => (await import('./doctor.js')).doctorCommand(options));
}

function addEvents(events: Command): void {
  withFilter(command(events, 'list', 'list events, newest first'))
    .addOption(limit('events', DEFAULT_ROWS))
    .action(async (options) => (await import('./events.js')).eventsListCommand(options));

  command(events, 'show', 'tell the whole history of a purchase or a buyer')
    .argument('<id>', 'an event id, any Stripe object id, an order, an account or an email address', text)
    .addOption(limit('orders', DEFAULT_ORDERS))
    .action(async (term, options) => (await import('./events.js')).eventsShowCommand(term, options));

  withFilter(command(events, 'retry', 'run events again, by id or by filter'))
    .argument('[ids...]', 'events, orders or Stripe objects; those that the ledger lacks are fetched from Stripe')
    .option('--unmatched', 'only events of orders and subscriptions that the catalog did not fully match')
    .option('--stripe-account <id>', 'the connected account to fetch from', text)
    .option('--dry-run', 'list what would be retried')
    .option('--reason <text>', 'why, for the record', text)
    .addOption(wait())
    .action(async (ids, options) => (await import('./events-retry.js')).eventsRetryCommand(ids, options));
}

function addFindings(findings: Command): void {
  command(findings, 'list', 'list open findings, the most urgent first')
    .option('--kind <kind>', 'only of this kind', text)
    .option('--all', 'closed ones too')
    .addOption(limit('findings', DEFAULT_ROWS))
    .action(async (options) => (await import('./findings.js')).findingsListCommand(options));

  command(findings, 'resolve', 'close findings permanently')
    .argument('<ids...>', 'finding numbers', (id, ids: number[] = []) => [...ids, wholeNumber(1)(id.replace(/^#/, ''))])
    .requiredOption('--reason <text>', 'what was done about them (required)', text)
    .action(async (ids, options) => (await import('./findings.js')).findingsResolveCommand(ids, options));
}

function addAccess(program: Command): void {
  const access = (name: string, description: string): Command =>
    command(program, name, description)
      .argument('<account>', ACCOUNT, text)
      .argument('<feature>', 'its name in the catalog', text)
      .requiredOption('--reason <text>', 'why, for the record (required)', text)
      .option('--expires <time>', EXPIRES);

  access('grant', 'give an account a feature by hand')
    .option('--quantity <number>', 'how much of it', wholeNumber(1), 1)
    .action(async (account, feature, options) => (await import('./access.js')).grantCommand(account, feature, options));

  command(program, 'ungrant', 'take back one grant that was made by hand')
    .argument('<grant>', 'its id, such as manual:12, which grant and events show print', text)
    .requiredOption('--reason <text>', 'why, for the record (required)', text)
    .action(async (id, options) => (await import('./access.js')).ungrantCommand(id, options));

  access('revoke', 'take a feature from an account by hand')
    .addOption(new Option('--undo', 'end an earlier revocation').conflicts('expires'))
    .action(async (account, feature, options) =>
      (await import('./access.js')).revokeCommand(account, feature, options),
    );
}

function addCredits(credits: Command): void {
  const ofAccount = (name: string, description: string): Command =>
    command(credits, name, description).argument('<account>', ACCOUNT, text);
  const change = (name: string, description: string, call: 'giveCredits' | 'takeCredits'): Command =>
    ofAccount(name, description)
      .argument('<name>', 'the credit, such as tokens', text)
      .argument('<amount>', 'how many', wholeNumber(1, MAX_CREDITS))
      .requiredOption('--reason <text>', 'why, for the record (required)', text)
      .option('--key <text>', 'names this change, so that running it again changes no more', text)
      .action(async (account, credit, amount, options) =>
        (await import('./credits.js')).creditsChangeCommand(call, [account, credit, amount], options),
      );

  ofAccount('show', 'show each balance, with its lots and history').action(async (account, options) =>
    (await import('./credits.js')).creditsShowCommand(account, options),
  );
  change('grant', 'give credits by hand', 'giveCredits').option('--expires <time>', EXPIRES);
  change('take', 'take credits away', 'takeCredits');
}

function command(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).option('--json', 'print JSON');
}

function withFilter(listing: Command): Command {
  return listing
    .addOption(new Option('--status <status>', 'only with this status').choices(EVENT_STATUSES))
    .option('--type <type>', 'only of this type, such as invoice.paid', text)
    .option('--account <id>', 'only of this account, or of the one that this email address has bought for', text)
    .option('--since <time>', 'received from then on: a date, a date and time, or an age such as 2h')
    .option('--until <time>', 'received before then');
}

function limit(noun: string, usual: number): Option {
  return new Option('--limit <number>', `at most this many ${noun}`).argParser(wholeNumber(1, MAX_ROWS)).default(usual);
}

function wait(): Option {
  return new Option('--wait <seconds>', 'how long to wait for the result')
    .argParser(wholeNumber(0))
    .default(DEFAULT_WAIT_SECONDS);
}

// An empty value is usually a shell variable that was not set, and must not widen a filter.
function text(value: string): string {
  if (value.trim() !== '' && value.length <= MAX_TEXT_LENGTH) return oneLine(value);
  throw new InvalidArgumentError(`It must have 1 to ${MAX_TEXT_LENGTH} characters.`);
}

function wholeNumber(min: number, max = 1_000_000_000): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value.trim()) && Number(value) >= min && Number(value) <= max) return Number(value);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}
