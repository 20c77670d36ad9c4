import { type Environment, missingVariables, readSettings } from '../../platform/config/settings.js';
import { PaidonceError } from '../../platform/errors.js';
import type { Servers } from './servers.js';

/** What could lead paidonce, or a hook in the config, to the user's own servers. */
const OUTSIDE_SERVICE = /^(DATABASE_URL|PG[A-Z]+$|TEMPORAL_|SMTP_|SLACK_|PAGERDUTY_|STRIPE_(SECRET|WEBHOOK|API)_)/i;
const LIVE_KEY = /\b[sr]k_(org_)?live_/;
const SWITCHED_OFF = [
  'SLACK_WEBHOOK_URL',
  'PAGERDUTY_ROUTING_KEY',
  'TEMPORAL_API_KEY',
  'TEMPORAL_TASK_QUEUE',
  'PAIDONCE_DEPLOYMENT',
];

/** The user's `PORT`, if there is one. */
export function askedPort({ PORT }: Environment): number | undefined {
  const { settings, faults } = readSettings({ PORT });
  if (faults[0]) throw new PaidonceError('invalid_config', faults[0]);
  return PORT?.trim() ? settings.port : undefined;
}

/** The user's own Stripe variables, for `--stripe`. Only a test key passes. */
export function testModeVariables(env: Environment): Environment {
  const own = Object.fromEntries(
    Object.entries(env).filter(([name]) => /^STRIPE_(SECRET_KEY$|API_URL$|WEBHOOK_SECRET)/.test(name)),
  );
  const { settings, faults } = readSettings(own);
  faults.push(...missingVariables(own, ['stripe', 'webhooks']));
  if (settings.stripeSecretKey && !/^[sr]k_test_/.test(settings.stripeSecretKey)) {
    faults.push('STRIPE_SECRET_KEY must be a test key (sk_test_… or rk_test_…): dev never uses a live one.');
  }
  if (faults.length === 0) return own;
  const heading = '--stripe needs a test key, and the secret that `stripe listen --print-secret` prints:';
  throw new PaidonceError('invalid_config', [heading, ...faults].join('\n  - '));
}

export function devVariables(servers: Servers, stripe: Environment, apiToken: string): Environment {
  return {
    ...stripe,
    DATABASE_URL: servers.databaseUrl,
    TEMPORAL_ADDRESS: servers.temporalAddress,
    TEMPORAL_NAMESPACE: 'default',
    TEMPORAL_TLS: 'false',
    TEMPORAL_UI_URL: servers.temporalUiUrl,
    SMTP_URL: servers.smtpUrl,
    MAIL_FROM: 'shop@example.com',
    PAIDONCE_API_TOKEN: apiToken,
    // Empty rather than absent, so that a process which joins does not fill them from its `.env`.
    ...Object.fromEntries(SWITCHED_OFF.map((name) => [name, ''])),
  };
}

/** The config's own code reads `process.env`, so it must find dev's services there and never the user's. */
export function replaceProcessEnvironment(variables: Environment): void {
  for (const [name, value = ''] of Object.entries(process.env)) {
    // Emptied, since a config that loads `.env` itself would bring a deleted one back.
    if (OUTSIDE_SERVICE.test(name) || LIVE_KEY.test(value)) process.env[name] = '';
  }
  Object.assign(process.env, variables);
}

/** Reads alike as a `.env` file and as a shell script. */
export function envFileText(variables: Environment): string {
  return Object.entries(variables)
    .map(([name, value]) => `export ${name}='${value}'\n`)
    .join('');
}
