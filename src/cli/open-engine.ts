import type { Options } from '../basics.js';
import { Engine } from '../engine.js';
import { createSupport, type Support } from '../ops/support/support.js';
import type { Config } from '../platform/config/config.js';
import { findConfigFile, loadConfigFile } from '../platform/config/load.js';
import type { Need } from '../platform/config/settings.js';
import { PaidonceError } from '../platform/errors.js';
import { jsonLogger } from '../platform/telemetry/log.js';
import { loadEnvironment } from './environment.js';
import { configBesideDev, joinDevUnlessSetUp } from './join-dev.js';
import { checkDatabase } from './open-ledger.js';

/** Time for a command to end by itself, before it is ended. */
const EXIT_AFTER_MS = 500;

/** Stands in for the config where a command needs none. */
export const NO_CONFIG: Config = { catalog: {}, fulfilFrom: '9999-01-01' };

/** paidonce as the working folder's config and environment set it up. Every fault in them is named in one error. */
export async function openEngine(needs: Need[], options: Options = {}): Promise<Engine> {
  loadEnvironment();
  const config = await loadConfig().catch((error: Error) => refuseWithEnvironment(error.message, needs, options));
  return new Engine(config, options, needs);
}

async function loadConfig(): Promise<Config> {
  const file = findConfigFile(process.cwd());
  const config = await configBesideDev(file ? await loadConfigFile(file) : undefined);
  if (config) return config;
  throw new PaidonceError(
    'invalid_config',
    'There is no paidonce.config.ts in this folder. `paidonce init` writes one.',
  );
}

// A config that cannot be read must not hide the faults of the environment.
async function refuseWithEnvironment(fault: string, needs: Need[], options: Options): Promise<never> {
  let others = 'paidonce is not set up correctly:';
  try {
    await new Engine(NO_CONFIG, options, needs).close();
  } catch (error) {
    others = (error as Error).message;
  }
  throw new PaidonceError('invalid_config', `${others}\n  - ${fault}`);
}

/** Runs a command that ends by itself. Its log goes to standard error, which leaves standard output to its result. */
export async function withEngine<Result>(needs: Need[], use: (engine: Engine) => Promise<Result>): Promise<Result> {
  await joinDevUnlessSetUp();
  const engine = await openEngine(needs, { logger: jsonLogger('warn', 'stderr') });
  try {
    await checkDatabase(engine.describe, () => engine.deployment.read());
    return await use(engine);
  } finally {
    await engine.close();
    // The config's own code may hold connections open, and a command run by cron must still end.
    setTimeout(() => process.stdout.write('', () => process.exit()), EXIT_AFTER_MS).unref();
  }
}

export function withSupport(needs: Need[], use: (support: Support, engine: Engine) => Promise<void>): Promise<void> {
  return withEngine(needs, (engine) =>
    use(
      createSupport(() => engine),
      engine,
    ),
  );
}
