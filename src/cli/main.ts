#!/usr/bin/env node
import '../platform/node-version.js';
import { Command, Option } from 'commander';
import { PaidonceError } from '../platform/errors.js';
import { errorDescriber } from '../platform/telemetry/log.js';
import { addOperatorCommands } from './operator-commands.js';
import { printable } from './print.js';

const { version } = require('../../package.json') as { version: string };

// Each command's code is loaded only when it runs, so that the quick ones start quickly.
const program = new Command('paidonce')
  .description("Turns Stripe's webhooks into one charge, one grant of access and one receipt.")
  .version(version)
  .configureOutput({ outputError: (message, write) => write(printable(message)) })
  .showHelpAfterError('Add --help to see the usage.');

program
  .command('dev')
  .description('run paidonce on local services and a simulated Stripe, and make a first purchase')
  .argument('[command...]', "after --, a command to run with dev's variables, such as: -- next dev")
  .option('--forward-to <url>', "deliver events to your app's route, such as localhost:3000/api/stripe/webhook")
  .option('--once', 'stop after the purchase, and fail unless it gave one order, grant and receipt')
  .addOption(new Option('--stripe', 'use Stripe itself, with a test key and `stripe listen`').conflicts('once'))
  .action(async (command, options) => (await import('./dev.js')).devCommand(command, options));

program
  .command('trigger')
  .description('play a scenario against the running dev, or list the scenarios')
  .argument('[scenario]', 'such as refund; leave it out to list them')
  .option('--account <id>', 'the account that buys (default: a new one)')
  .option('--price <key>', 'the catalog key to buy (default: the first)')
  .action(async (scenario, options) => (await import('./trigger.js')).triggerCommand(scenario, options));

program
  .command('init')
  .description('write a config and a .env, overwriting nothing, and list the event types to subscribe to')
  .action(async () => (await import('./init.js')).initCommand());

program
  .command('migrate')
  .description('create or update the paidonce schema in DATABASE_URL')
  .action(async () => (await import('./migrate.js')).migrateCommand());

program
  .command('serve')
  .description('run the API and the worker')
  .addOption(new Option('--only <part>', 'run only the API or only the worker').choices(['api', 'worker']))
  .action(async (options) => (await import('./serve.js')).serveCommand(options));

program
  .command('reconcile')
  .description('compare Stripe with the orders now, repair what it can, and fail if a finding stays open')
  .option('--since <time>', 'look back to a date or an age, such as 2026-03-01 or 7d (default: as the nightly run)')
  .option('--dry-run', 'repair nothing and alert nobody')
  .option('--json', 'print the findings as JSON')
  .action(async (options) => (await import('./reconcile.js')).reconcileCommand(options));

program
  .command('backfill')
  .description("bring in a Stripe account's past purchases and live subscriptions")
  .option('--since <time>', 'only purchases since a date or an age, such as 2026-03-01 or 90d (default: all)')
  .option('--dry-run', 'only count what is missing')
  .action(async (options) => (await import('./backfill.js')).backfillCommand(options));

program
  .command('report')
  .description("print a month's takings by currency, and the open findings, as CSV")
  .option('--month <YYYY-MM>', 'such as 2026-03 (default: last month)')
  .option('--time-zone <name>', 'such as Europe/Berlin (default: report.timeZone, or UTC)')
  .option('--html', 'print one printable page with a chart by day')
  .action(async (options) => (await import('./report.js')).reportCommand(options));

addOperatorCommands(program);

program.parseAsync().catch((error: unknown) => {
  console.error(
    printable(error instanceof PaidonceError ? error.message : `paidonce failed: ${errorDescriber([])(error)}`),
  );
  process.exit(1);
});
