import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import * as main from '../../src/index.js';
import * as web from '../../src/web.js';

/** Every module that a bundler would follow from this one, on first use or at once. */
function reachableFrom(entry: string) {
  const found = new Set([entry]);
  for (const file of found) {
    if (!/^dist.*\.js$/.test(file)) continue;
    for (const [, name] of readFileSync(file, 'utf8').matchAll(/\b(?:require|import)\(["']([^"']+)["']\)/g))
      found.add(name.startsWith('.') ? join(dirname(file), name) : name);
  }
  return [...found];
}

test('paidonce/web has no path to the worker, Express or the test kit, and reads no file of its own', () => {
  const heavy =
    /^(express|jiti|@temporalio.(worker|workflow|activity)|dist.(worker|workflows|activities|testing|cli).)/;
  const modules = reachableFrom('dist/web.js');

  expect(modules).toEqual(expect.arrayContaining(['stripe', '@temporalio/client']));
  expect(modules.filter((name) => heavy.test(name))).toEqual([]);
  expect(modules.filter((name) => /^dist/.test(name) && readFileSync(name, 'utf8').includes('__dirname'))).toEqual([]);
  expect(reachableFrom('dist/index.js')).toEqual(expect.arrayContaining(['express', '@temporalio/worker']));
});

test('has() loads none of the slow packages', async () => {
  const program = `
    const pool = { options: { max: 1 }, connect: () => Promise.reject(new Error('reached the database')) };
    require('./dist/web.js').createPaidonce({ catalog: {} }, { env: {}, pool }).has('user_1', 'pro').catch((error) => {
      const packages = Object.keys(require.cache).map((path) => /node_modules.([^/\\\\]+)/.exec(path)?.[1]);
      console.log(JSON.stringify([error.message, ...new Set(packages)]));
    });`;
  const loaded = JSON.parse((await promisify(execFile)(process.execPath, ['-e', program])).stdout);

  expect(loaded).toEqual(expect.arrayContaining(['reached the database', 'pg']));
  expect(
    loaded.filter((name) => /^(stripe|zod|luxon|pino|prom-client|nodemailer|@temporalio|@opentelemetry)$/.test(name)),
  ).toEqual([]);
});

test('it has every call of the main entry, and reads no variable until one is made', async () => {
  const asked = [];
  const env = new Proxy({}, { get: (_env, name) => void asked.push(name) });
  const paidonce = web.createPaidonce({ catalog: {} }, { env });
  const { handler } = { ...paidonce };
  await paidonce.close();
  expect(asked).toEqual([]);

  const whole = main.createPaidonce({ catalog: {} }, { env: { DATABASE_URL: 'postgres://localhost/none' } });
  expect(
    Object.keys(whole)
      .filter((name) => !(name in paidonce))
      .sort(),
  ).toEqual(['router', 'startWorker']);
  expect(Object.keys(web).sort()).toEqual(Object.keys(main).sort());
  await expect(handler(new Request('http://localhost/', { method: 'POST' }))).rejects.toMatchObject({
    code: 'invalid_config',
    message: expect.stringContaining('DATABASE_URL is not set'),
  });
});
