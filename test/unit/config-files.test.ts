import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import { readEnvFile } from '../../src/platform/config/load.js';
import { readSettings } from '../../src/platform/config/settings.js';

const root = mkdtempSync(join(tmpdir(), 'paidonce-config-'));
afterAll(() => rmSync(root, { recursive: true }));

function folderWith(files) {
  const folder = mkdtempSync(join(root, 'shop-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content as string);
  }
  return folder;
}

describe('.env', () => {
  const LINES = [
    'STRIPE_SECRET_KEY=sk_test_abc',
    'STRIPE_WEBHOOK_SECRET=whsec_old,whsec_new',
    'SMTP_URL=smtp://localhost:25',
    'MAIL_FROM=Café <shop@example.com>',
    'PORT=8080',
  ];
  const clean = `${LINES.join('\n')}\n`;
  const eachLine = (change) => LINES.map((line) => change(...line.split('='))).join('\n');
  const read = (content) => readSettings(readEnvFile(folderWith({ '.env': content })));
  const utf16 = () => Buffer.from(`\uFEFF${LINES.join('\r\n')}\r\n`, 'utf16le');

  test.each([
    ['clean', clean],
    ['Windows line ends', clean.replaceAll('\n', '\r\n')],
    ['a byte-order mark', `\uFEFF${clean}`],
    ["Windows PowerShell's UTF-16", utf16()],
    ['big-endian UTF-16', utf16().swap16()],
    ['double quotes', eachLine((name, value) => `${name}="${value}"`)],
    ['single quotes', eachLine((name, value) => `${name}='${value}'`)],
    ['curled quotes', eachLine((name, value) => `${name}=“${value}”`)],
    ['spaces', eachLine((name, value) => `  ${name} = ${value.replace(',', ', ')}\t `)],
    ['export', eachLine((name, value) => `export ${name}=${value}`)],
    ['comments and blank lines', eachLine((name, value) => `# about it\n\n${name}=${value} # a note`)],
  ])('%s', (_form, content) => {
    expect(read(content)).toMatchObject({
      faults: [],
      settings: {
        stripeSecretKey: 'sk_test_abc',
        webhookSecrets: new Map([['', ['whsec_old', 'whsec_new']]]),
        smtp: { url: 'smtp://localhost:25', from: 'Café <shop@example.com>' },
        port: 8080,
      },
    });
  });

  test("a sender's name in a Windows code page is refused, and not mailed garbled", () => {
    expect(read(Buffer.from(clean, 'latin1')).faults).toEqual([expect.stringMatching(/^MAIL_FROM .*UTF-8/)]);
  });

  test('none, or a folder of that name, gives no variables', () => {
    const folder = folderWith({});
    expect(readEnvFile(folder)).toEqual({});
    mkdirSync(join(folder, '.env'));
    expect(readEnvFile(folder)).toEqual({});
  });
});

test('config files load in each form, and a missing default export is named', async () => {
  const body = "{ catalog: { price_1: { features: ['pro'] } } }";
  const imported = `import { defineConfig } from 'paidonce';\nexport default defineConfig(${body});`;
  const good = [
    ...['ts', 'js', 'mjs'].flatMap((ending) => [
      { [`paidonce.config.${ending}`]: `export default ${body};` },
      { [`paidonce.config.${ending}`]: imported },
      { [`paidonce.config.${ending}`]: imported, 'package.json': '{"type":"module"}' },
    ]),
    { 'paidonce.config.js': `module.exports = ${body};` },
    { 'paidonce.config.js': `module.exports = require('paidonce').defineConfig(${body});` },
    { 'paidonce.config.ts': `\uFEFFconst config: object = await Promise.resolve(${body});\r\nexport default config;` },
    { 'paidonce.config.ts': "export { default } from './shop';", 'shop.ts': `export default ${body};` },
    { 'paidonce.config.ts': imported.replace("'paidonce'", "'paidonce/web'") },
    // As in a Next.js app.
    {
      'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./*"] } /* with a comment */ } }',
      'paidonce.config.ts': "export { default } from '@/shop';",
      'shop.ts': "import 'server-only';\nexport { default } from '@/plans';",
      'plans.tsx': `export const Mail = () => <p>Thanks</p>;\nexport default ${body};`,
      'node_modules/react/jsx-runtime.js': 'exports.jsx = () => {};',
    },
    { 'paidonce.config.ts': imported, 'tsconfig.json': '{ "extends": "@tsconfig/only-in-development" }' },
  ];
  const withoutDefault = [
    { 'paidonce.config.ts': `export const config = ${body};` },
    { 'paidonce.config.mjs': 'export const catalog = {};' },
    { 'paidonce.config.js': `const config = ${body};` },
  ];
  const broken = { 'paidonce.config.ts': 'export default { catalog: {' };

  // In plain Node, since the test runner has a loader of its own.
  const script = `
    const { findConfigFile, loadConfigFile } = require(${JSON.stringify(resolve('dist/platform/config/load.js'))});
    const load = (folder) => loadConfigFile(findConfigFile(folder)).catch((error) => error.message);
    Promise.all(process.argv.slice(1).map(load)).then((results) => console.log(JSON.stringify(results)));`;
  const folders = [...good, ...withoutDefault, broken].map(folderWith);
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['-e', script, ...folders]);

  expect(JSON.parse(stdout)).toEqual([
    ...good.map(() => ({ catalog: { price_1: { features: ['pro'] } } })),
    ...withoutDefault.map((files) => expect.stringContaining(`${Object.keys(files)} has no default export`)),
    expect.stringMatching(/^paidonce.config.ts cannot be loaded: .*Unexpected token/),
  ]);
  expect(stderr).toBe('');
});
