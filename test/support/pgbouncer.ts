import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'pg';
import { findProgram, freePort, spawnGuarded } from '../../src/testing/services/index.js';
import { unprivilegedUser } from '../../src/testing/services/processes.js';

export const PGBOUNCER = findProgram('pgbouncer');

/** In transaction mode, in front of this database. */
export async function startPgBouncer(databaseUrl: string, ...more: string[]): Promise<{ url: string; stop(): void }> {
  if (!PGBOUNCER) throw new Error('This needs pgbouncer.');
  const url = new URL(databaseUrl);
  const folder = mkdtempSync(join(tmpdir(), 'paidonce-pgbouncer-'));
  const port = await freePort();
  const settings = [
    `[databases]\n* = host=${url.hostname} port=${url.port} user=${url.username} password=${url.password}`,
    `[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any`,
    'pool_mode = transaction',
    ...more,
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), settings.join('\n'), { mode: 0o644 });
  chmodSync(folder, 0o755);
  const child = spawnGuarded(PGBOUNCER, ['pgbouncer.ini'], { ...unprivilegedUser(), cwd: folder, stdio: 'ignore' });
  url.port = String(port);
  const connect = async () => (await new Client(url.href).connect()).end();
  while (await connect().catch(() => child.exitCode === null)) await sleep(20);
  const stop = () => {
    child.kill();
    rmSync(folder, { recursive: true });
  };
  return { url: url.href, stop };
}
