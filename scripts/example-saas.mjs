// Installs this checkout's tarball into the Next.js example, and starts that.
import { spawnSync } from 'node:child_process';
import { renameSync } from 'node:fs';
import { join } from 'node:path';

const FOLDER = 'examples/saas';
const env = { ...process.env, NEXT_TELEMETRY_DISABLED: '1' };

function run(command, options) {
  const { status, stdout } = spawnSync(command, { shell: true, env, stdio: 'inherit', encoding: 'utf8', ...options });
  if (status !== 0) process.exit(status ?? 1);
  return stdout;
}

const tarball = run('npm pack --silent', { stdio: ['ignore', 'pipe', 'inherit'] }).trim();
renameSync(tarball, join(FOLDER, 'paidonce.tgz'));
// By name, or npm would keep the copy from an earlier build.
run('npm install --include=dev ./paidonce.tgz', { cwd: FOLDER });
run('npm run dev', { cwd: FOLDER });
