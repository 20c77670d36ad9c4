import { spawnSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { fingerprint, writeStamp } from './stamps.mjs';

const WORKFLOWS = 'src/workflows/index.ts';
const SANDBOX_SET_UP = 'src/workflows/sandbox.ts';
const COMMAND = 'dist/cli/main.js';

async function bundleWorkflows() {
  const { code } = await bundleWorkflowCode({
    workflowsPath: resolve(WORKFLOWS),
    // The modules hold no state, so they are evaluated once, and not again for each workflow.
    preloadModules: [resolve(WORKFLOWS), resolve(SANDBOX_SET_UP)],
    logger: new DefaultLogger('WARN'),
  });
  // Workflows here keep no stacks, so the source map would only slow each worker's start. Temporal needs one to be there.
  const emptyMap = Buffer.from(
    JSON.stringify({ version: 3, file: 'workflow-bundle.js', sources: [], names: [], mappings: '' }),
  );
  return withoutThisFolder(code).replace(
    /(?<=^\/\/# sourceMappingURL=data:.*;base64,).+/m,
    emptyMap.toString('base64'),
  );
}

// The bundle is published.
function withoutThisFolder(text) {
  const folder = JSON.stringify(resolve()).slice(1, -1);
  // Only at the start of a path, since a folder such as /app also occurs inside other names.
  return text.replaceAll(`"${folder}`, '".');
}

// With LF endings whatever the checkout has, since a database keeps each file's checksum.
function migrations() {
  const names = readdirSync('migrations').filter((name) => name.endsWith('.sql'));
  const text = (name) => readFileSync(resolve('migrations', name), 'utf8').replaceAll('\r\n', '\n');
  return JSON.stringify(Object.fromEntries(names.sort().map((name) => [name, text(name)])));
}

const sources = fingerprint('build');
writeStamp('build', 'unfinished');
rmSync('dist', { recursive: true, force: true });
if (spawnSync('tsc', { shell: true, stdio: 'inherit' }).status !== 0) process.exit(1);
writeFileSync('dist/workflow-bundle.js', await bundleWorkflows());
writeFileSync('dist/migrations.json', migrations());
chmodSync(COMMAND, 0o755);
writeStamp('build', sources);
