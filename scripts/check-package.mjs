// Installs the package as a user would, from its tarball and from a git URL, and uses it there. It takes minutes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { copyOut, env, pack, project, root, run } from './outside.mjs';

const { devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const tool = (program) => join(root, 'node_modules/.bin', program);

function snapshotRepository() {
  const folder = copyOut('.', 'repository');
  run(folder, 'git', 'init', '--quiet');
  run(folder, 'git', 'add', '--all');
  const identity = ['-c', 'user.name=check', '-c', 'user.email=check@example.com', '-c', 'commit.gpgsign=false'];
  run(folder, 'git', ...identity, 'commit', '--quiet', '--message', 'Snapshot');
  return `git+${pathToFileURL(folder)}`;
}

function checkInstall(label, source) {
  const folder = project(label, source, `@types/node@${devDependencies['@types/node']}`);
  const paidonce = (...args) => run(folder, join(folder, 'node_modules/.bin/paidonce'), ...args);
  console.log(paidonce('dev', '--once'));
  paidonce('init');
  paidonce('dev', '--once');

  // One source, compiled once as an ES module and once as CommonJS.
  for (const extension of ['mts', 'cts']) cpSync('scripts/package-user.ts', join(folder, `user.${extension}`));
  cpSync(join(folder, 'paidonce.config.mjs'), join(folder, 'config.mts'));
  const flags = ['--strict', '--target', 'es2026', '--types', 'node'];
  for (const module of ['node16', 'nodenext'])
    run(folder, tool('tsc'), ...flags, '--module', module, 'user.mts', 'user.cts', 'config.mts');
  for (const file of ['user.mjs', 'user.cjs']) run(folder, process.execPath, file);
  return folder;
}

async function playEveryScenario(cwd) {
  const paidonce = join(cwd, 'node_modules/.bin/paidonce');
  const scenarios = run(cwd, paidonce, 'trigger').match(/(?<=^ {2})\S+/gm);
  // Into a file, since nothing would empty a pipe while a trigger is waited for.
  const log = join(cwd, 'dev.log');
  const dev = spawn(paidonce, ['dev'], { cwd, env, stdio: ['ignore', openSync(log, 'w'), 'inherit'] });
  const exited = once(dev, 'exit');
  try {
    while (dev.exitCode === null && !readFileSync(log, 'utf8').includes('is running')) await sleep(100);
    for (const scenario of scenarios) run(cwd, paidonce, 'trigger', scenario);
  } finally {
    dev.kill();
    await exited;
  }
}

const tarball = pack();
run(root, tool('publint'), 'run', tarball, '--strict');
run(root, tool('attw'), tarball);
await playEveryScenario(checkInstall('from-tarball', tarball));
checkInstall('from-git', snapshotRepository());
console.log('The package works from its tarball and from git.');
