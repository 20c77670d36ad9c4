import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { expectListening, freePort, LOOPBACK } from './ports.js';
import { ensureProgram } from './programs.js';
import { type Launch, type Service, type ServiceOptions, startService } from './service.js';

interface TemporalOptions extends ServiceOptions {
  /** Keeps nothing on disk, so a restart forgets every workflow. By default the state is in a SQLite file. */
  inMemory?: boolean;
  /** Serves the web UI. */
  ui?: boolean;
  /** Used if it is free, like `port`. */
  uiPort?: number;
  /** Keyword search attributes to register when the data is first created. */
  searchAttributes?: readonly string[];
}

interface TemporalDetails {
  address: string;
  port: number;
  namespace: string;
  uiUrl: string | undefined;
}

export type LocalTemporal = Service & TemporalDetails;

const NAMESPACE = 'default';
const PROBE_TIMEOUT_MS = 2000;

const SERVER_SETTINGS = {
  // One worker polls each queue, so further partitions only add forwarding.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'system.enableActivityEagerExecution': true,
  // The default of 20 reads a second adds up to 50 ms to each hop.
  'history.transferProcessorMaxPollRPS': 200,
  'history.timerProcessorMaxPollRPS': 200,
  // The default holds every shorter timer and retry back for a second.
  'history.timerProcessorMaxTimeShift': '10ms',
  // A local server has no business calling home.
  'frontend.enableServerVersionCheck': false,
};

/** The server spends less time collecting garbage, for some more memory. */
export const TEMPORAL_SERVER_ENV = { GOGC: '400' };

/** The flags of `temporal server start-dev` that tune it and register Keyword search attributes. */
export function temporalServerFlags({ searchAttributes = [] }: Pick<TemporalOptions, 'searchAttributes'>): string[] {
  const settings = Object.entries(SERVER_SETTINGS);
  return [
    ...settings.flatMap(([key, value]) => ['--dynamic-config-value', `${key}=${JSON.stringify(value)}`]),
    ...searchAttributes.flatMap((name) => ['--search-attribute', `${name}=Keyword`]),
  ];
}

export function startTemporal(options: TemporalOptions = {}): Promise<LocalTemporal> {
  return startService('Temporal', options.dataDir, (folder) => planTemporal(folder, options));
}

async function planTemporal(folder: string, options: TemporalOptions): Promise<Launch<TemporalDetails>> {
  const command = await ensureProgram('temporal');
  const port = await freePort(options.port);
  const uiPort = options.ui ? await freePort(options.uiPort) : undefined;
  const address = `${LOOPBACK}:${port}`;
  const unfinishedMark = join(folder, 'unfinished');
  return {
    command,
    args: [
      ...['server', 'start-dev', '--ip', LOOPBACK, '--port', String(port)],
      ...(uiPort ? ['--ui-port', String(uiPort)] : ['--headless']),
      ...(options.inMemory ? [] : await prepareStorage(folder, unfinishedMark)),
      ...temporalServerFlags(options),
    ],
    options: { cwd: folder, env: TEMPORAL_SERVER_ENV },
    probe: async () => {
      await expectListening(port);
      if (uiPort) await expectListening(uiPort);
      await expectNamespace(address);
      await rm(unfinishedMark, { force: true });
    },
    details: { address, port, namespace: NAMESPACE, uiUrl: uiPort ? `http://${LOOPBACK}:${uiPort}` : undefined },
  };
}

/** The server makes its tables only in a new file, so one whose first start was cut short has to go. */
async function prepareStorage(folder: string, unfinishedMark: string): Promise<string[]> {
  const file = 'temporal.db';
  if (existsSync(unfinishedMark) || !existsSync(join(folder, file))) {
    await writeFile(unfinishedMark, '');
    for (const suffix of ['', '-wal', '-shm', '-journal']) await rm(join(folder, file + suffix), { force: true });
  }
  // A relative name: the server puts it in a URL, where a folder's "#" or "?" would cut it short.
  return ['--db-filename', file, '--sqlite-pragma', 'journal_mode=WAL', '--sqlite-pragma', 'synchronous=NORMAL'];
}

async function expectNamespace(address: string): Promise<void> {
  const connection = Connection.lazy({ address });
  await connection
    .withDeadline(Date.now() + PROBE_TIMEOUT_MS, () =>
      connection.workflowService.describeNamespace({ namespace: NAMESPACE }),
    )
    .finally(() => connection.close());
}
