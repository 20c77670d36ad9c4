import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test.for(['index', 'web', 'testing/index', 'cli/main'])('%s names the Node that it needs', (entry) => {
  const asOlderNode = "Object.defineProperty(process.versions, 'node', { value: '24.15.0' })";
  const args = ['--eval', `${asOlderNode}; require('./dist/${entry}.js')`];
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });

  expect(status).toBe(1);
  expect(stderr).toContain('paidonce needs Node 26 or later, and this is Node 24.15.0.');
});
