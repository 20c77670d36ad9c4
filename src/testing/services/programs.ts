import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import which from 'which';
import { cacheFolder, type Installable, install, installedBinFolders } from './install.js';
import { isRoot, runToEnd, unprivilegedUser } from './processes.js';

const TEMPORAL_DOWNLOAD = 'download it from https://github.com/temporalio/cli/releases and put it on PATH';
const MAILPIT_DOWNLOAD = 'download it from https://github.com/axllent/mailpit/releases and put it on PATH';

const PROGRAMS = {
  temporal: {
    title: 'The Temporal CLI',
    condaPackage: 'temporalio-cli',
    advice: { linux: TEMPORAL_DOWNLOAD, darwin: 'brew install temporal', win32: TEMPORAL_DOWNLOAD },
  },
  mailpit: {
    title: 'Mailpit',
    condaPackage: 'mailpit',
    advice: { linux: MAILPIT_DOWNLOAD, darwin: 'brew install mailpit', win32: MAILPIT_DOWNLOAD },
  },
  pgbouncer: {
    title: 'PgBouncer',
    condaPackage: 'pgbouncer',
    advice: { linux: 'sudo apt install pgbouncer', darwin: 'brew install pgbouncer', win32: 'use WSL' },
  },
} satisfies Record<string, Installable>;

const POSTGRES_ADVICE = {
  linux: 'sudo apt install postgresql, or sudo dnf install postgresql-server',
  darwin: 'brew install postgresql@17',
  win32: 'run the installer from https://www.postgresql.org/download/windows/',
};

// Older releases no longer get fixes.
const OLDEST_POSTGRES = 14;
// As root, PostgreSQL runs under another user, who usually cannot enter root's home.
const ROOT_POSTGRES_CACHE = '/var/cache/paidonce';
// Packages that keep the server off PATH: Debian, Red Hat, Homebrew (two), Postgres.app, the Windows installer.
const POSTGRES_HOMES: [parent: string, name: RegExp][] = [
  ['/usr/lib/postgresql', /^\d/],
  ['/usr', /^pgsql-/],
  ['/opt/homebrew/opt', /^postgresql/],
  ['/usr/local/opt', /^postgresql/],
  ['/Applications/Postgres.app/Contents/Versions', /^\d/],
  ['C:\\Program Files\\PostgreSQL', /^\d/],
];

type ProgramName = keyof typeof PROGRAMS;

/** The path of a program on PATH or in the cache, if it is there. */
export function findProgram(name: ProgramName): string | undefined {
  const folders = [process.env.PATH, '/usr/sbin', ...installedBinFolders(join(cacheFolder(), name))];
  return which.sync(name, { path: folders.join(delimiter), nothrow: true }) ?? undefined;
}

/** The path of a program, which is installed first if it is missing. */
export async function ensureProgram(name: ProgramName): Promise<string> {
  const prefix = join(cacheFolder(), name);
  if (!findProgram(name)) await install(PROGRAMS[name], prefix);
  return findProgram(name) ?? brokenInstall(prefix);
}

/** The folder of `postgres` and `initdb`, installed first if need be. Existing data needs its own `major` version. */
export async function ensurePostgres(major?: number): Promise<string> {
  const cache = isRoot ? ROOT_POSTGRES_CACHE : cacheFolder();
  const found = findPostgres(cache, major);
  if (found) return found;
  const prefix = join(cache, major ? `postgresql-${major}` : 'postgresql');
  const title = major ? `PostgreSQL ${major}, which the existing data needs,` : 'PostgreSQL';
  await install({ title, condaPackage: major ? `postgresql=${major}` : 'postgresql', advice: POSTGRES_ADVICE }, prefix);
  // Root's umask may have shut the other user out.
  if (isRoot) await runToEnd('chmod', ['-R', 'a+rX', cache], {});
  return findPostgres(cache, major) ?? brokenInstall(prefix);
}

function findPostgres(cache: string, major?: number): string | undefined {
  for (const folder of postgresFolders(cache)) {
    const version = serverVersion(folder);
    if (major ? version === major : version >= OLDEST_POSTGRES) return folder;
  }
  return undefined;
}

function* postgresFolders(cache: string): Generator<string> {
  for (const path of which.sync('postgres', { all: true, nothrow: true }) ?? []) yield dirname(realpathSync(path));
  for (const [parent, name] of POSTGRES_HOMES) yield* subfolders(parent, name).map((home) => join(home, 'bin'));
  const configured = spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim();
  if (configured) yield configured;
  yield* subfolders(cache, /^postgresql/).flatMap(installedBinFolders);
}

/** Newest version first. */
function subfolders(parent: string, name: RegExp): string[] {
  return (existsSync(parent) ? readdirSync(parent) : [])
    .filter((entry) => name.test(entry))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((entry) => join(parent, entry));
}

/** 0 unless both programs answer to the user who will run them: PATH may hold a wrapper, or the client tools alone. */
function serverVersion(folder: string): number {
  const options = { ...unprivilegedUser(), cwd: '/', encoding: 'utf8' } as const;
  const [server = 0, initdb] = ['postgres', 'initdb'].map((name) => {
    const { stdout } = spawnSync(join(folder, name), ['--version'], options);
    return Number(stdout?.match(/\(PostgreSQL\) (\d+)/)?.[1] ?? 0);
  });
  return server === initdb ? server : 0;
}

function brokenInstall(prefix: string): never {
  throw new Error(`The program installed in ${prefix} does not run. Remove that folder and try again.`);
}
