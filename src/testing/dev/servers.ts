import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lock } from 'proper-lockfile';
import { PaidonceError } from '../../platform/errors.js';
import { ensureDatabase } from '../services/databases.js';
import { freePort, startMailpit, startPostgres, startTemporal } from '../services/index.js';
import { devPath } from './folder.js';

const USUAL_PORTS = {
  api: 3000,
  postgres: 5432,
  temporal: 7233,
  temporalUi: 8233,
  smtp: 1025,
  mailpit: 8025,
  simulator: 12_111,
};

/** For paidonce's own routes, where the usual port is the app's. */
const API_PORT_BESIDE_APP = 4242;

const TURN_STALE_MS = 5_000;
/** Half an hour, since the other dev may be installing programs. */
const TURN_RETRIES = { retries: 7_200, factor: 1, minTimeout: 250 };

type Ports = typeof USUAL_PORTS;
export type CleanUp = () => unknown;

export interface Servers {
  databaseUrl: string;
  temporalAddress: string;
  temporalUiUrl: string;
  smtpUrl: string;
  mailpitUrl: string;
}

/** Two devs that start together would both find a usual port free, and one would take the other's server for its own. */
export async function inTurn<Result>(start: () => Promise<Result>): Promise<Result> {
  const path = join(tmpdir(), `paidonce-dev-${process.getuid?.() ?? 'user'}`);
  const options = { realpath: false, stale: TURN_STALE_MS, retries: TURN_RETRIES, onCompromised: (): void => {} };
  const release = await lock(path, options);
  return start().finally(() => release().catch(() => {}));
}

/** Each service's usual port, else the one it had last time, else any that is free. None takes the app's. */
export async function choosePorts(
  earlier: Partial<Ports>,
  { apiPort, appPort }: { apiPort?: number; appPort?: number },
): Promise<Ports> {
  const ports = { ...USUAL_PORTS, ...(appPort !== undefined && { api: API_PORT_BESIDE_APP }) };
  for (const name of Object.keys(ports) as (keyof Ports)[]) {
    ports[name] = await freePort(
      ...[ports[name], earlier[name]].filter((port) => port !== apiPort && port !== appPort),
    );
  }
  if (apiPort === undefined) return ports;
  ports.api = await freePort(apiPort);
  if (apiPort === 0 || ports.api === apiPort) return ports;
  throw new PaidonceError('invalid_config', `PORT is ${apiPort}, which is taken. Set another, or 0 for any free one.`);
}

/** Starts PostgreSQL, Temporal and Mailpit side by side, on the data of earlier runs. */
export async function startServers(ports: Ports, database: string, cleanUps: CleanUp[]): Promise<Servers> {
  const starts = [
    startPostgres({ dataDir: devPath('postgres'), port: ports.postgres }),
    startTemporal({ dataDir: devPath('temporal'), port: ports.temporal, ui: true, uiPort: ports.temporalUi }),
    startMailpit({ dataDir: devPath('mailpit'), port: ports.smtp, uiPort: ports.mailpit }),
  ] as const;
  const results = await Promise.allSettled(starts);
  cleanUps.push(() => Promise.all(results.map((result) => result.status === 'fulfilled' && result.value.stop())));
  // All at once, so that someone who must install three programs is told so the first time.
  const failures = results.flatMap((result) => (result.status === 'rejected' ? [result.reason.message] : []));
  if (failures.length > 0) throw new PaidonceError('unavailable', failures.join('\n\n'));
  const [postgres, temporal, mailpit] = await Promise.all(starts);
  return {
    databaseUrl: await ensureDatabase(postgres.url, database),
    temporalAddress: temporal.address,
    temporalUiUrl: temporal.uiUrl ?? '',
    smtpUrl: mailpit.url,
    mailpitUrl: mailpit.uiUrl,
  };
}
