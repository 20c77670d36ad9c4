import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { spawnGuarded } from '../../src/testing/services/processes.js';
import { CATALOG } from './shop.js';

export const CONFIG = { 'paidonce.config.mjs': `export default ${JSON.stringify({ catalog: CATALOG })};` };

/** Runs the real command in a folder of its own, with none of this process's settings. */
export function command(context, args: string[], env: object, files: object = CONFIG) {
  const cwd = mkdtempSync(join(tmpdir(), 'paidonce-command-'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  const unset = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const options = { cwd, env: { ...unset, NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE, ...env } };
  const child = spawnGuarded(process.execPath, [resolve('dist/cli/main.js'), ...args], options, 'SIGKILL');
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) child[stream].on('data', (chunk) => (output[stream] += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  context.onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
    rmSync(cwd, { recursive: true });
  });
  const logs = () =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const logged = async (message: string) => {
    await context.expect.poll(() => output.stdout + output.stderr).toContain(`"msg":"${message}"}\n`);
    return logs().find((line) => line.msg === message);
  };
  return { child, ended, logs, logged, url: async () => `http://127.0.0.1:${(await logged('listening')).port}` };
}
