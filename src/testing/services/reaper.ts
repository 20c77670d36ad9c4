import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

/** A process to end, with the signal that stops it cleanly, or a temporary folder to remove. */
type Leftover = { pid: number; signal: NodeJS.Signals } | { folder: string };

// No handler runs on SIGKILL, so a second process watches: its input closes however this one ends.
// It is text because it must run alike from the compiled package and from TypeScript sources.
const REAPER_SOURCE = `
process.title = 'paidonce-reaper';
const GRACE_MS = 3000;
const send = (pid, signal) => { try { return process.kill(pid, signal); } catch { return false; } };
let leftovers = [];
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => { leftovers = JSON.parse(line); })
  .on('close', async () => {
    let running = leftovers.filter(({ pid, signal }) => pid && send(pid, signal));
    for (const deadline = Date.now() + GRACE_MS; running.length > 0 && Date.now() < deadline; ) {
      await new Promise((resolve) => setTimeout(resolve, 25));
      running = running.filter(({ pid }) => send(pid, 0));
    }
    for (const { pid } of running) send(pid, 'SIGKILL');
    for (const { folder } of leftovers) {
      if (folder) require('node:fs').rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    }
  });
`;

const leftovers = new Set<Leftover>();
let reaperInput: Socket | undefined;

/** Has the leftover cleared away when this process ends, even by SIGKILL. Returns a function that calls that off. */
export function reapOnExit(leftover: Leftover): () => void {
  leftovers.add(leftover);
  tellReaper();
  return () => {
    leftovers.delete(leftover);
    tellReaper();
  };
}

function tellReaper(): void {
  reaperInput ??= startReaper();
  reaperInput.write(`${JSON.stringify([...leftovers])}\n`);
}

function startReaper(): Socket {
  const reaper = spawn(process.execPath, ['--eval', REAPER_SOURCE], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  });
  const input = reaper.stdin as Socket;
  const forget = (): void => {
    if (reaperInput === input) reaperInput = undefined;
  };
  input.on('error', forget).unref();
  reaper.on('exit', forget).unref();
  return input;
}
