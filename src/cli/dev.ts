import { PaidonceError } from '../platform/errors.js';
import { forwardUrl, isListening, notListening, runApp, untilListening } from '../testing/dev/app.js';
import { acceptTriggers, findRunningDev } from '../testing/dev/control.js';
import type { Print } from '../testing/dev/feed.js';
import { DEV_FOLDER } from '../testing/dev/folder.js';
import { createPlayer } from '../testing/dev/player.js';
import type { CleanUp } from '../testing/dev/servers.js';
import { type Stack, startStack } from '../testing/dev/stack.js';
import { welcome } from '../testing/dev/welcome.js';
import { loadEnvironment, ownCommand } from './environment.js';
import { playOn } from './trigger.js';

/** A hook that hangs must not make Ctrl-C seem dead. What is cut off runs again, and the servers are reaped. */
const STOP_DEADLINE_MS = 10_000;
const PARENT_CHECK_MS = 500;
const FIRST_SCENARIO = { scenario: 'purchase' };

interface DevOptions {
  once?: boolean;
  stripe?: boolean;
  forwardTo?: string;
}

export async function devCommand(appCommand: string[], options: DevOptions): Promise<void> {
  loadEnvironment();
  const running = await findRunningDev();
  if (running && options.once) return playOn(running, FIRST_SCENARIO);
  if (running) {
    throw new PaidonceError('conflict', `paidonce dev is already running in this folder, as process ${running.pid}.`);
  }
  const cleanUps: CleanUp[] = [];
  let stopping = false;
  // A stop cuts short whatever is under way, and what that then says is no news.
  const print: Print = (line) => stopping || console.log(line);
  const stopped = stopAsked().then(() => {
    print(`\nStopping. The data stays in ${DEV_FOLDER}/.`);
    return options.once ? 1 : 0;
  });
  const exitCode = await Promise.race([run(appCommand, options, print, cleanUps), stopped]).finally(() => {
    stopping = true;
    return stop(cleanUps);
  });
  // The config's own code may hold connections open.
  process.exit(exitCode);
}

/** Resolves to an exit code: with `once` after the purchase, and otherwise only if the app ends. */
async function run(appCommand: string[], options: DevOptions, print: Print, cleanUps: CleanUp[]): Promise<number> {
  const forwardTo = options.forwardTo === undefined ? undefined : forwardUrl(options.forwardTo);
  const runsApp = appCommand.length > 0;
  const stack = await startStack({ useStripe: options.stripe ?? false, forwardTo, runsApp }, print, cleanUps);
  const begin = async (): Promise<number> => {
    if (forwardTo && runsApp) {
      print(`Waiting for your app to listen at ${forwardTo.host}`);
      await untilListening(forwardTo);
    }
    return greet(stack, { once: options.once, forwardTo }, print, cleanUps);
  };
  if (!runsApp) return begin();
  const appEnded = runApp(appCommand, cleanUps).then((code) => {
    print(`\nThe app ended with exit code ${code}.`);
    return options.once ? code || 1 : code;
  });
  return Promise.race([appEnded, begin()]);
}

/** Makes the first purchase, if there is a route to take its events, and says what to try next. */
async function greet(
  stack: Stack,
  { once, forwardTo }: { once?: boolean; forwardTo?: URL },
  print: Print,
  cleanUps: CleanUp[],
): Promise<number> {
  const play = createPlayer(stack, print);
  const absent = forwardTo && !(await isListening(forwardTo)) ? notListening(forwardTo) : undefined;
  if (once && absent) throw absent;
  if (once) return (await play(FIRST_SCENARIO, print)) ? 0 : 1;
  cleanUps.push(await acceptTriggers(play));
  if (absent) print(`Nothing listens at ${forwardTo?.host} yet. Events wait for your app.`);
  else if (stack.simulation) await play(FIRST_SCENARIO, print);
  print(welcome(stack, ownCommand()));
  return new Promise(() => {});
}

async function stop(cleanUps: CleanUp[]): Promise<void> {
  setTimeout(() => process.exit(1), STOP_DEADLINE_MS).unref();
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
}

function stopAsked(): Promise<void> {
  return new Promise((resolve) => {
    // For good, since npm passes on a Ctrl-C that the terminal has already sent here.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    // npm signals only the shell between it and this process, which dies without passing that on.
    if (!['start', 'dev', 'npx'].includes(process.env.npm_lifecycle_event ?? '')) return;
    const parent = process.ppid;
    setInterval(() => process.ppid !== parent && resolve(), PARENT_CHECK_MS).unref();
  });
}
