import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parse } from 'dotenv';
import { createJiti } from 'jiti';
import { messageOf, PaidonceError } from '../errors.js';
import { errorDescriber } from '../telemetry/log.js';
import type { Config } from './config.js';
import type { Environment } from './settings.js';

const CONFIG_FILES = ['paidonce.config.ts', 'paidonce.config.js', 'paidonce.config.mjs'];

/** The variables of the folder's `.env`, if it has one. */
export function readEnvFile(folder: string): Environment {
  const path = join(folder, '.env');
  // A Python virtual environment can have the same name.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return {};
  // Decodes as a browser does: UTF-8, unless a byte-order mark says UTF-16, as Windows PowerShell's does.
  return parse(legacyHookDecode(readFileSync(path), 'utf-8'));
}

export function findConfigFile(folder: string): string | undefined {
  return CONFIG_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
}

// As the app's own bundler would: with its path aliases and JSX, so that the config can import the app's modules.
async function importAsApp(path: string): Promise<unknown> {
  const built = (file: string): string => join(__dirname, '../../../dist', file);
  const options: Parameters<typeof createJiti>[1] = {
    alias: {
      // These let a config import `defineConfig` where paidonce is installed elsewhere.
      'paidonce/web': built('web.js'),
      paidonce: built('index.js'),
      'server-only': built('platform/config/server-only.js'),
    },
    nativeModules: ['paidonce'],
    interopDefault: false,
    jsx: { runtime: 'automatic' },
  };
  try {
    return createJiti(path, { ...options, tsconfigPaths: true }).import(path);
  } catch (fault) {
    // A tsconfig may extend a package that production lacks. That matters only to a config that needs its paths.
    return createJiti(path, options)
      .import(path)
      .catch((error: unknown) => {
        throw new Error(`tsconfig.json was not used (${messageOf(fault)}). ${messageOf(error)}`);
      });
  }
}

/** The file's default export, not yet checked. */
export async function loadConfigFile(path: string): Promise<Config> {
  const exported = await importAsApp(path).catch((error: unknown) => {
    throw new PaidonceError('invalid_config', `${basename(path)} cannot be loaded: ${errorDescriber([])(error)}`);
  });
  const loaded: { default?: object } = Object(exported);
  // In CommonJS it is `module.exports`, which is `{}` where the file exports nothing.
  const isEsModule = '__esModule' in loaded || Symbol.toStringTag in loaded;
  const config = loaded.default ?? (isEsModule ? {} : loaded);
  if (Object.keys(config).length > 0) return config as Config;
  throw new PaidonceError(
    'invalid_config',
    `${basename(path)} has no default export. End it with: export default { catalog: { … } }`,
  );
}
