import type { TLSConfig } from '@temporalio/client';
import { LOG_LEVELS } from '../telemetry/log.js';
import { Variables } from './variables.js';

/** Environment variables by name, as in `process.env`. */
export type Environment = Record<string, string | undefined>;

/** What a process is going to do, which decides the variables that it cannot do without. */
export type Need = 'database' | 'stripe' | 'webhooks' | 'mail';

/** Under the 25 a second that Stripe allows a sandbox and each endpoint, with room for the app's own calls. */
const DEFAULT_STRIPE_MAX_RPS = 20;
/** No connection is held over a network call, so a few serve many workflows. */
const DEFAULT_POOL_SIZE = 10;
const DEFAULT_PORT = 3000;
const DEFAULT_PAGERDUTY_URL = 'https://events.pagerduty.com/v2/enqueue';
const WEBHOOK_SECRET = 'STRIPE_WEBHOOK_SECRET';

const REQUIRED: Record<Need, Record<string, string>> = {
  database: { DATABASE_URL: 'a PostgreSQL URL such as postgres://user:password@localhost:5432/shop' },
  stripe: { STRIPE_SECRET_KEY: 'your Stripe secret key (sk_… or rk_…)' },
  webhooks: { [WEBHOOK_SECRET]: "the endpoint's signing secret (whsec_…)" },
  mail: {
    SMTP_URL:
      'a mail server such as smtps://user:password@smtp.example.com, or set mail.send or mail: false in the config',
    MAIL_FROM: 'the sender of receipts, such as "Shop <receipts@example.com>"',
  },
};

const SECRET_KEY_SHAPE = /^(sk|rk)_\S+$/;
const SIGNING_SECRET_SHAPE = /^whsec_\S+$/;
/** A bearer token travels to every caller, so it must not be one of Stripe's. */
const OWN_TOKEN = /^(?!whsec_|[srp]k_(test|live)_)[!-~]+$/;
const PASSWORD_ADVICE = 'In its password, write # as %23, / as %2F and ? as %3F';
const SHAPES: Record<string, RegExp> = { STRIPE_SECRET_KEY: SECRET_KEY_SHAPE, [WEBHOOK_SECRET]: SIGNING_SECRET_SHAPE };

export interface Settings {
  databaseUrl: string | undefined;
  databasePoolSize: number;
  deploymentId: string | undefined;
  host: string | undefined;
  port: number;
  workerPort: number | undefined;
  logLevel: string;
  stripeSecretKey: string | undefined;
  livemode: boolean;
  /** By endpoint name, as `endpointName` spells it. The unnamed endpoint is ''. */
  webhookSecrets: Map<string, string[]>;
  stripeApiUrl: string | undefined;
  stripeMaxRps: number;
  smtp: { url: string | undefined; from: string | undefined };
  slackWebhookUrl: string | undefined;
  pager: { url: string; routingKey: string } | undefined;
  apiToken: string | undefined;
  temporal: {
    address: string;
    namespace: string;
    taskQueue: string | undefined;
    apiKey: string | undefined;
    tls: TLSConfig | boolean;
    uiUrl: string | undefined;
  };
}

/** `STRIPE_WEBHOOK_SECRET_EU_WEST` serves both `/eu-west` and `/eu_west`. */
export function endpointName(text: string): string {
  return text.toLowerCase().replaceAll('_', '-');
}

export function missingVariables(env: Environment, needs: Need[]): string[] {
  const read = new Variables(env);
  const isSet = (name: string): boolean =>
    name === WEBHOOK_SECRET ? secretVariables(env).length > 0 : read.text(name) !== undefined;
  const hint = (name: string): string => {
    const holder = Object.keys(env).find((other) => SHAPES[name]?.test(read.text(other) ?? ''));
    return holder ? ` ${holder} holds one.` : '';
  };
  return needs
    .flatMap((need) => Object.entries(REQUIRED[need]))
    .filter(([name]) => !isSet(name))
    .map(([name, wanted]) => `${name} is not set. Give it ${wanted}.${hint(name)}`);
}

/** Reads every variable, and names each that is set wrongly. A fault never quotes a value, which may be a secret. */
export function readSettings(env: Environment): { settings: Settings; faults: string[] } {
  const read = new Variables(env);
  const stripeSecretKey = read.matching('STRIPE_SECRET_KEY', SECRET_KEY_SHAPE, 'one word that starts with sk_ or rk_');
  // The mailer checks these two, so that commands which send no mail need not load it.
  const [smtpUrl, from] = ['SMTP_URL', 'MAIL_FROM'].map((name) => read.readable(name));
  const routingKey = read.text('PAGERDUTY_ROUTING_KEY');
  const pagerUrl = read.url('PAGERDUTY_EVENTS_URL') ?? DEFAULT_PAGERDUTY_URL;
  const settings: Settings = {
    databaseUrl: read.checked('DATABASE_URL', isPostgresUrl, `a URL that starts with postgres://. ${PASSWORD_ADVICE}`),
    databasePoolSize: Number(
      read.matching('DATABASE_POOL_SIZE', /^([2-9]|[1-9]\d+)$/, 'a whole number from 2 up') ?? DEFAULT_POOL_SIZE,
    ),
    deploymentId: read.matching(
      'PAIDONCE_DEPLOYMENT',
      /^[\w-]{1,40}$/,
      '1 to 40 letters, digits, dashes or underscores',
    ),
    host: read.text('HOST'),
    port: read.port('PORT') ?? DEFAULT_PORT,
    workerPort: read.port('WORKER_PORT'),
    logLevel:
      read
        .matching('LOG_LEVEL', new RegExp(`^(${LOG_LEVELS.join('|')})$`, 'i'), `one of ${LOG_LEVELS.join(', ')}`)
        ?.toLowerCase() ?? 'info',
    stripeSecretKey,
    livemode: /^[a-z]+_(org_)?live_/.test(stripeSecretKey ?? ''),
    webhookSecrets: readWebhookSecrets(read, env),
    stripeApiUrl: read.url('STRIPE_API_URL'),
    stripeMaxRps: Number(
      read.matching('STRIPE_MAX_RPS', /^(?=.*[1-9])\d+(\.\d+)?$/, 'a number above 0') ?? DEFAULT_STRIPE_MAX_RPS,
    ),
    smtp: { url: smtpUrl, from },
    slackWebhookUrl: read.url('SLACK_WEBHOOK_URL'),
    pager: routingKey ? { url: pagerUrl, routingKey } : undefined,
    apiToken: read.matching('PAIDONCE_API_TOKEN', OWN_TOKEN, 'one word in ASCII, and no key of Stripe'),
    temporal: readTemporal(read),
  };
  return { settings, faults: read.faults };
}

// PostgreSQL lets the host be left out, for a socket, which a web URL may not.
function isPostgresUrl(value: string): boolean {
  return /^postgres(ql)?:\/\//.test(value) && URL.canParse(value.replace('@/', '@localhost/'));
}

function secretVariables(env: Environment): string[] {
  const read = new Variables(env);
  return Object.keys(env).filter(
    (name) => /^STRIPE_WEBHOOK_SECRET(_[\w-]+)?$/.test(name) && read.list(name).length > 0,
  );
}

function readWebhookSecrets(read: Variables, env: Environment): Map<string, string[]> {
  const wanted = 'a signing secret that starts with whsec_, or several with commas between';
  return new Map(
    secretVariables(env).map((name) => {
      const secrets = read.list(name);
      const wrong = secrets.find((secret) => !SIGNING_SECRET_SHAPE.test(secret));
      if (wrong) read.refuse(name, wrong, wanted);
      return [endpointName(name.slice(WEBHOOK_SECRET.length + 1)), secrets];
    }),
  );
}

function readTemporal(read: Variables): Settings['temporal'] {
  const apiKey = read.text('TEMPORAL_API_KEY');
  const crt = read.pem('TEMPORAL_TLS_CLIENT_CERT');
  const key = read.pem('TEMPORAL_TLS_CLIENT_KEY');
  if (!crt !== !key)
    read.faults.push('Set both of TEMPORAL_TLS_CLIENT_CERT_* and TEMPORAL_TLS_CLIENT_KEY_*, or neither.');
  const tls: TLSConfig = {
    clientCertPair: crt && key && { crt, key },
    serverRootCACertificate: read.pem('TEMPORAL_TLS_SERVER_CA_CERT'),
    serverNameOverride: read.text('TEMPORAL_TLS_SERVER_NAME'),
  };
  const asked = read.matching('TEMPORAL_TLS', /^(true|false|1|0)$/i, 'true or false');
  const secure = asked ? /^(true|1)$/i.test(asked) : Boolean(apiKey) || Object.values(tls).some(Boolean);
  return {
    address:
      read.matching('TEMPORAL_ADDRESS', /^[^\s/]+$/, 'a host and port, such as localhost:7233') ?? 'localhost:7233',
    namespace: read.text('TEMPORAL_NAMESPACE') ?? 'default',
    taskQueue: read.text('TEMPORAL_TASK_QUEUE'),
    apiKey,
    tls: secure && tls,
    uiUrl: read.url('TEMPORAL_UI_URL'),
  };
}

/** Every value that must never be logged or put in a workflow's history. */
export function secretsOf(settings: Settings): string[] {
  const { stripeSecretKey, webhookSecrets, slackWebhookUrl, pager, apiToken, temporal } = settings;
  const passwords = [settings.databaseUrl, settings.smtp.url].map((url) => URL.parse(url ?? '')?.password);
  const secrets = [...webhookSecrets.values(), stripeSecretKey, slackWebhookUrl, pager?.routingKey, apiToken];
  return [...secrets.flat(), temporal.apiKey, ...passwords].filter((secret): secret is string => Boolean(secret));
}
