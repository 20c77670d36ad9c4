import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PaidonceError } from '../../platform/errors.js';
import { httpUrl } from '../../platform/values/text.js';
import { expectListening } from '../services/ports.js';
import { hasExited } from '../services/processes.js';
import { reapOnExit } from '../services/reaper.js';
import type { CleanUp } from './servers.js';

const LISTEN_POLL_MS = 100;
/** Time for a framework's first start. */
const LISTEN_PATIENCE_MS = 120_000;
/** After this, an app that ignores SIGTERM is left to the reaper. */
const STOP_PATIENCE_MS = 3_000;
const IS_WINDOWS = process.platform === 'win32';

/** The address that `--forward-to` names. As with `stripe listen`, `http://` may be left out. */
export function forwardUrl(given: string): URL {
  const address = httpUrl(/^\w+:\/\/|^\//.test(given) ? given : `http://${given}`);
  if (address && !new URL(address).username) return new URL(address);
  throw new PaidonceError(
    'invalid_input',
    "--forward-to must be the address of your app's route, such as localhost:3000/api/stripe/webhook.",
  );
}

export function portOf({ port, protocol }: URL): number {
  return Number(port) || (protocol === 'https:' ? 443 : 80);
}

export function isListening(url: URL): Promise<boolean> {
  return expectListening(portOf(url), url.hostname.replace(/^\[|\]$/g, '')).then(
    () => true,
    () => false,
  );
}

export async function untilListening(url: URL): Promise<void> {
  const deadline = Date.now() + LISTEN_PATIENCE_MS;
  while (!(await isListening(url))) {
    if (Date.now() > deadline) throw notListening(url);
    await sleep(LISTEN_POLL_MS);
  }
}

export function notListening(url: URL): PaidonceError {
  return new PaidonceError('unavailable', `Nothing listens at ${url.host}. Check --forward-to against the app's port.`);
}

/** Runs the user's command with dev's variables, until dev stops. Resolves to its exit code if it ends first. */
export async function runApp([program = '', ...args]: string[], cleanUps: CleanUp[]): Promise<number> {
  const env = { ...process.env, PATH: [resolve('node_modules/.bin'), process.env.PATH].join(delimiter) };
  // In a group of its own, since npm and frameworks start further processes and pass no signal on to them.
  const app = spawn(program, args, { env, stdio: 'inherit', detached: !IS_WINDOWS, shell: IS_WINDOWS });
  const exited = once(app, 'exit').catch((error: NodeJS.ErrnoException) => {
    throw new PaidonceError('invalid_input', `The command after -- cannot be started (${error.code}): ${program}`);
  });
  if (app.pid) {
    const pid = IS_WINDOWS ? app.pid : -app.pid;
    reapOnExit({ pid, signal: 'SIGTERM' });
    cleanUps.push(async () => {
      if (hasExited(app)) return;
      process.kill(pid, 'SIGTERM');
      await Promise.race([exited, sleep(STOP_PATIENCE_MS)]);
    });
  }
  const [code] = await exited;
  return code ?? 1;
}
