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
  // The bundle is published, and its inline source map names this folder too.
  return withoutThisFolder(code).replace(/(?<=^\/\/# sourceMappingURL=data:.*;base64,).+/m, (map) =>
    Buffer.from(withoutThisFolder(Buffer.from(map, 'base64').toString())).toString('base64'),
  );
}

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
