import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';

/** In the working folder. Removing it starts afresh. */
export const DEV_FOLDER = '.paidonce';

/** What stays the same from one run to the next, so that an app or a shell can keep its copy. */
export interface Remembered {
  secretKey: string;
  webhookSecret: string;
  apiToken: string;
  /** By service. */
  ports: Record<string, number>;
}

export function devPath(name: string): string {
  return resolve(DEV_FOLDER, name);
}

export function readDevFile(name: string): string | undefined {
  return existsSync(devPath(name)) ? readFileSync(devPath(name), 'utf8') : undefined;
}

/** All or nothing, so that a killed run leaves no half of a file. */
export function writeDevFile(name: string, text: string): void {
  mkdirSync(DEV_FOLDER, { recursive: true, mode: 0o700 });
  const draft = devPath(`${name}.new`);
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, devPath(name));
}

export function recall(): Remembered {
  const saved = readDevFile('settings.json');
  if (saved) return JSON.parse(saved);
  const secret = (): string => randomBytes(16).toString('hex');
  return { secretKey: `sk_test_${secret()}`, webhookSecret: `whsec_${secret()}`, apiToken: secret(), ports: {} };
}

export function remember(settings: Remembered): void {
  writeDevFile('settings.json', JSON.stringify(settings, null, 2));
}

/** The variables with which another process joins, in the dev folder. */
export const ENV_FILE = 'dev.env';
