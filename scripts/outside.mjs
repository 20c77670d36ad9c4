// For checks that use the package as a user would: in a temporary folder, with nothing of this checkout in reach.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';

const STEP_TIMEOUT_MS = 600_000;

export const root = resolve();
export const scratch = mkdtempSync(join(tmpdir(), 'paidonce-package-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

// What `npm run` adds would let an install outside the checkout lean on it.
export const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^npm_(package|config_local_prefix)/.test(key))),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.startsWith(root))
    .join(':'),
  PORT: '0',
};

export function run(cwd, command, ...args) {
  console.log(`$ ${[command, ...args].join(' ')}`);
  const { status, stdout, stderr } = spawnSync(command, args, { cwd, env, encoding: 'utf8', timeout: STEP_TIMEOUT_MS });
  if (status !== 0) throw new Error(`That failed in ${cwd}:\n${stdout}${stderr}`);
  return stdout;
}

/** Gives the tarball's path. */
export function pack() {
  return join(scratch, run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim());
}

/** Copies a folder's working files, so that changes not yet committed are checked too. */
export function copyOut(from, label) {
  const files = run(root, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard', from).split('\0');
  for (const file of files.filter(existsSync)) cpSync(file, join(scratch, label, relative(from, file)));
  return join(scratch, label);
}

/** A new project with these packages. */
export function project(label, ...packages) {
  const folder = join(scratch, label);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  run(folder, 'npm', 'install', '--no-audit', '--no-fund', ...packages);
  return folder;
}
