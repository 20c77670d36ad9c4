import { Argument, Command, InvalidArgumentError } from 'commander';
import { Report } from './check/report.js';
import { full, quick } from './scenarios/all-faults.js';
import { databaseOutage } from './scenarios/database-outage.js';
import { isolation } from './scenarios/isolation.js';
import { overload } from './scenarios/overload.js';
import { rollingRestart } from './scenarios/rolling-restart.js';
import { rollingUpgrade } from './scenarios/rolling-upgrade.js';
import { safeguards } from './scenarios/safeguards.js';
import { type Choices, type Scenario, secondsSince } from './scenarios/scenario.js';
import { textbook } from './scenarios/textbook.js';
import { upgrade } from './scenarios/upgrade.js';

const SCENARIOS: Record<string, Scenario> = {
  quick,
  full,
  overload,
  'rolling-restart': rollingRestart,
  'database-outage': databaseOutage,
  isolation,
  upgrade,
  'rolling-upgrade': rollingUpgrade,
  safeguards,
  textbook,
};

function positive(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0.');
}

// The servers and temporary folders go when this process does, however it ends.
async function run(name: string, choices: Choices): Promise<void> {
  const scenario = SCENARIOS[name] as Scenario;
  const report = new Report(`chaos ${name}, seed ${choices.seed}: ${scenario.summary}`);
  const start = Date.now();
  const end = (...causes: string[]): never => {
    report.figure('seconds in all', secondsSince(start));
    if (causes.length > 0) report.rule('runs that did not come to their end', causes);
    report.print();
    process.exit(report.broken.length > 0 ? 1 : 0);
  };
  setTimeout(() => end(`It took over ${scenario.limitMinutes} minutes.`), scenario.limitMinutes * 60_000);
  console.error(`Running ${name}, for at most ${scenario.limitMinutes} minutes`);
  await scenario.run(choices, report).catch((error: Error) => end(error.stack ?? String(error)));
  end();
}

const list = Object.entries(SCENARIOS).map(([name, { summary }]) => `  ${name.padEnd(17)}${summary}`);

new Command('npm run chaos --')
  .description('Breaks real paidonce processes on loopback, and checks the promises. Exits with 1 on any violation.')
  .addArgument(new Argument('[scenario]').choices(Object.keys(SCENARIOS)).default('quick'))
  .option('--seed <text>', 'decides the purchases and the order of faults', '1')
  .option('--purchases <count>', "in place of the scenario's own number", positive)
  .option('--rate <number>', "purchases a second, in place of the scenario's own", positive)
  .option('--only <text>', 'remove only the safeguards whose names hold this')
  .option('--keep', 'leave the logs and data behind', false)
  .addHelpText('after', `\nScenarios:\n${list.join('\n')}`)
  .action(run)
  .parse();
