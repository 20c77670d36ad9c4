import { parse } from 'dotenv';
import { configFaults } from '../platform/config/check-config.js';
import type { Config } from '../platform/config/config.js';
import type { Environment } from '../platform/config/settings.js';
import { DEV_FOLDER, ENV_FILE, readDevFile } from '../testing/dev/folder.js';
import { loadEnvironment } from './environment.js';

/** The variables of the dev that has run in this folder. Empty where none has. */
function devVariables(): Environment {
  return parse(readDevFile(ENV_FILE) ?? '');
}

/** For the operators' commands: where no database is named at all, they work on this folder's dev. */
export async function joinDevUnlessSetUp(): Promise<void> {
  loadEnvironment();
  const variables = process.env.DATABASE_URL ? {} : devVariables();
  if (!variables.DATABASE_URL) return;
  // All of them, so that dev's database is never paired with a real Stripe key or pager.
  (await import('../testing/dev/environment.js')).replaceProcessEnvironment(variables);
  console.error(`DATABASE_URL is not set, so this works on the dev in ${DEV_FOLDER}/.`);
}

/** The config as dev runs it, where this process is on dev's database. Otherwise the folder's own, if it has one. */
export async function configBesideDev(own: Config | undefined): Promise<Config | undefined> {
  const { DATABASE_URL, STRIPE_API_URL } = devVariables();
  if (!DATABASE_URL || DATABASE_URL !== process.env.DATABASE_URL) return own;
  const { DEMO_CONFIG, simulatedConfig, withLocalMail } = await import('../testing/dev/catalog.js');
  // A config at fault is left as it is, for the engine to say what is wrong with it.
  if (own && configFaults(own, false).length > 0) return own;
  const config = withLocalMail(own ?? DEMO_CONFIG);
  return STRIPE_API_URL ? simulatedConfig(config).config : config;
}
