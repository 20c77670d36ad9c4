import type { SpawnOptions } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, open, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runStatement } from './databases.js';
import { expectListening, freePort, LOOPBACK } from './ports.js';
import { isRoot, runToEnd, unprivilegedUser } from './processes.js';
import { ensurePostgres } from './programs.js';
import { type Launch, type Service, type ServiceOptions, startService } from './service.js';

interface PostgresOptions extends ServiceOptions {
  /** `false` turns fsync off: faster, and the data survives a killed server but not a crashed machine. */
  durable?: boolean;
  /** Further server settings, such as `{ log_statement: 'all' }`. */
  settings?: Record<string, string | number>;
}

interface PostgresDetails {
  /** The `postgres` database, as its superuser. */
  url: string;
  port: number;
}

export type LocalPostgres = Service & PostgresDetails;

/** The folder that PostgreSQL's user owns, and how its programs are run. */
interface Cluster {
  path: string;
  /** The same folder, as those programs must name it. */
  pathForServer: string;
  sharedFolder: string | undefined;
  options: SpawnOptions;
}

// Several APIs and workers, each with a pool.
const MAX_CONNECTIONS = 300;
// Counted from 0, in postmaster.pid.
const PORT_LINE = 3;

export function startPostgres(options: PostgresOptions = {}): Promise<LocalPostgres> {
  return startService('PostgreSQL', options.dataDir, (folder) => planPostgres(folder, options));
}

async function planPostgres(folder: string, options: PostgresOptions): Promise<Launch<PostgresDetails>> {
  const cluster = describeCluster(join(folder, 'cluster'));
  const versionFile = join(cluster.path, 'data', 'PG_VERSION');
  const major = existsSync(versionFile) ? Number(await readFile(versionFile, 'utf8')) : undefined;
  const bin = await ensurePostgres(major);
  if (major) await reopen(cluster);
  else await initialise(cluster, bin, options.durable ?? true);

  const port = await freePort(options.port);
  const password = await readFile(join(cluster.path, 'password'), 'utf8');
  const url = `postgres://postgres:${password}@${LOOPBACK}:${port}/postgres`;
  const settings = {
    listen_addresses: LOOPBACK,
    port,
    unix_socket_directories: '',
    max_connections: MAX_CONNECTIONS,
    ...(options.durable === false && { fsync: 'off' }),
    ...options.settings,
  };
  const flags = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  return {
    command: join(bin, 'postgres'),
    args: ['-D', join(cluster.pathForServer, 'data'), ...flags],
    options: cluster.options,
    sharedFolder: cluster.sharedFolder,
    // The "fast" shutdown: SIGTERM would wait for every client to leave.
    stopSignal: 'SIGINT',
    probe: () => runStatement(`${url}?sslmode=disable`, 'select 1'),
    details: { url, port },
  };
}

function describeCluster(path: string): Cluster {
  // Without a valid locale in its environment, the server aborts on macOS.
  const options = { ...unprivilegedUser(), cwd: '/', env: { LC_ALL: 'C' } };
  // PostgreSQL refuses root, and its user may be unable to enter the folders above this one, such as /root.
  // An inherited descriptor leads straight in, with no change to anyone's permissions.
  return isRoot && process.platform === 'linux'
    ? { path, pathForServer: '/proc/self/fd/3', sharedFolder: path, options }
    : { path, pathForServer: path, sharedFolder: undefined, options };
}

/** Builds the data under another name first, so that an interrupted run leaves nothing that looks whole. */
async function initialise(cluster: Cluster, bin: string, durable: boolean): Promise<void> {
  await rm(join(cluster.path, 'new'), { recursive: true, force: true });
  await mkdir(cluster.path, { recursive: true, mode: 0o700 });
  // Without a password, any user of this machine could run commands as the server's user.
  await writeFile(join(cluster.path, 'password'), randomBytes(16).toString('hex'), { mode: 0o600 });
  await handOver(cluster);
  const args = [
    `--pgdata=${join(cluster.pathForServer, 'new')}`,
    `--pwfile=${join(cluster.pathForServer, 'password')}`,
    ...['--username=postgres', '--auth=scram-sha-256', '--encoding=UTF8', '--locale=C'],
    ...(durable ? [] : ['--no-sync']),
  ];
  const shared = cluster.sharedFolder ? await open(cluster.sharedFolder) : undefined;
  await runToEnd(join(bin, 'initdb'), args, {
    ...cluster.options,
    stdio: ['ignore', 'ignore', 'pipe', shared?.fd ?? 'ignore'],
  }).finally(() => shared?.close());
  await rename(join(cluster.path, 'new'), join(cluster.path, 'data'));
}

async function reopen(cluster: Cluster): Promise<void> {
  await handOver(cluster);
  const pidFile = join(cluster.path, 'data', 'postmaster.pid');
  if (!existsSync(pidFile)) return;
  // After a crash the id in this file may be another process's, and PostgreSQL would refuse to start.
  const port = Number((await readFile(pidFile, 'utf8')).split('\n')[PORT_LINE]);
  await expectListening(port).catch(() => rm(pidFile, { force: true }));
}

async function handOver({ path, options: { uid, gid } }: Cluster): Promise<void> {
  if (uid === undefined) return;
  const owners = await Promise.all([path, join(path, 'password')].map((file) => stat(file)));
  if (owners.some((owner) => owner.uid !== uid)) await runToEnd('chown', ['-R', `${uid}:${gid}`, path], {});
}
