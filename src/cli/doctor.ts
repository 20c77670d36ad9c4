import { Engine } from '../engine.js';
import { checkAlerts } from '../ops/doctor/alert.js';
import { checkBundle } from '../ops/doctor/bundle.js';
import type { Check } from '../ops/doctor/check.js';
import { checkEndpoint } from '../ops/doctor/endpoint.js';
import { checkSetUp } from '../ops/doctor/set-up.js';
import { counted } from '../ops/support/phrases.js';
import { endpointName, readSettings } from '../platform/config/settings.js';
import { PaidonceError } from '../platform/errors.js';
import { jsonLogger } from '../platform/telemetry/log.js';
import { loadEnvironment } from './environment.js';
import { NO_CONFIG, openEngine } from './open-engine.js';
import { type Output, print, table } from './print.js';

export async function doctorCommand(
  options: Output & { endpoint?: string; bundle?: string; alert?: boolean },
): Promise<void> {
  const { endpoint, bundle, alert } = options;
  loadEnvironment();
  const checks = [
    ...(endpoint === undefined ? [] : await checkEndpoint(endpoint, secretFor(endpoint))),
    ...(bundle === undefined ? [] : await checkBundle(bundle)),
    ...(alert ? await sendTestAlert() : []),
    ...(endpoint === undefined && bundle === undefined && !alert ? await checkThisFolder() : []),
  ];
  const failed = checks.filter((check) => check.status === 'fail').length;
  print(options, { ok: failed === 0, checks }, () => [
    ...table(
      checks.flatMap(({ name, status, detail, remedy }) => [
        [status === 'ok' ? status : status.toUpperCase(), name, detail],
        ...(remedy ? [['', '', `→ ${remedy}`]] : []),
      ]),
    ),
    '',
    failed > 0 ? `${counted(failed, 'check')} failed.` : 'No check failed.',
  ]);
  if (failed > 0) process.exitCode = 1;
}

function secretFor(url: string): string | undefined {
  const { webhookSecrets } = readSettings(process.env).settings;
  const name = endpointName(URL.parse(url)?.pathname.split('/').findLast(Boolean) ?? '');
  return (webhookSecrets.get(name) ?? webhookSecrets.get(''))?.[0];
}

async function sendTestAlert(): Promise<Check[]> {
  const { SLACK_WEBHOOK_URL, PAGERDUTY_ROUTING_KEY, PAGERDUTY_EVENTS_URL } = process.env;
  const { settings, faults } = readSettings({ SLACK_WEBHOOK_URL, PAGERDUTY_ROUTING_KEY, PAGERDUTY_EVENTS_URL });
  return faults.length > 0 ? faults.map(configFault) : checkAlerts(settings);
}

function configFault(detail: string): Check {
  return { name: 'config', status: 'fail', detail };
}

async function checkThisFolder(): Promise<Check[]> {
  const logger = jsonLogger('silent');
  const checks: Check[] = [];
  let engine: Engine;
  try {
    engine = await openEngine(['stripe', 'webhooks', 'mail'], { logger });
    checks.push({ name: 'config', status: 'ok', detail: 'The config and the environment are complete.' });
  } catch (error) {
    if (!(error instanceof PaidonceError)) throw error;
    const faults = error.message.replace(/^.*?:\n {2}- /, '').split('\n  - ');
    checks.push(...faults.map(configFault));
    // A faulty config or a missing variable does not stop the other checks. A malformed one might misdirect them.
    try {
      engine = new Engine(NO_CONFIG, { logger });
    } catch {
      return checks;
    }
  }
  return [...checks, ...(await checkSetUp(engine).finally(() => engine.close()))];
}
