// Remembers what the last install and the last build were made from. Runs before any dependency is installed.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const FOLDER = 'node_modules/.cache/paidonce';
const MANIFESTS = ['package.json', 'package-lock.json'];
const INPUTS = {
  install: () => MANIFESTS,
  build: () => [...MANIFESTS, 'tsconfig.json', 'scripts/build.mjs', ...['src', 'migrations'].flatMap(filesUnder)],
};

/** A hash of the present inputs of 'install' or 'build'. */
export function fingerprint(step) {
  const hash = createHash('sha256');
  for (const file of INPUTS[step]().filter(existsSync)) hash.update(`\0${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

export function isCurrent(step) {
  const stamp = join(FOLDER, step);
  return existsSync(stamp) && readFileSync(stamp, 'utf8') === fingerprint(step);
}

export function writeStamp(step, value) {
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, step), value);
}

function filesUnder(folder) {
  return readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile())
    .sort();
}
