import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { EVENT_TYPES } from '../../src/ledger/routing.js';
import { configFaults } from '../../src/platform/config/check-config.js';
import { loadConfigFile } from '../../src/platform/config/load.js';
import { type Simulator, startSimulator } from '../../src/testing/simulator/index.js';
import { startCommand, workingFolder } from '../support/dev.js';

let stripe: Simulator;
beforeAll(async () => {
  stripe = await startSimulator();
  stripe.addPrice({ price: 'price_1', description: 'Pro Plan', lookupKey: 'pro-monthly', interval: 'month' });
  stripe.addPrice({ price: 'price_2', description: "Zoë's\n}, */ café", lookupKey: '*', currency: 'jpy' });
  stripe.addPrice({ price: "Bob's plan\\", description: '★' });
  stripe.patch('price', stripe.addPrice({ price: 'price_retired' }), { active: false });
  for (let count = 0; count < 100; count++) stripe.addPrice({ description: 'Sticker' });
});
afterAll(() => stripe.close());

const init = (folder, key?) =>
  startCommand(['init'], folder, { STRIPE_SECRET_KEY: key, STRIPE_API_URL: stripe.url }).ended;

test.concurrent('with no key it writes a valid config and a private .env, and lists the event types', async () => {
  const folder = workingFolder();
  const { code, output } = await init(folder);
  expect(code).toBe(0);
  expect(output.match(/(?<=^ {2})[\w.]+$/gm)).toEqual(EVENT_TYPES);
  expect(configFaults(await loadConfigFile(join(folder, 'paidonce.config.ts')), false)).toEqual([]);
  expect(statSync(join(folder, '.env')).mode & 0o777).toBe(0o600);
});

test.concurrent('with a key it drafts an entry for each price on sale, whatever its name, and stores no key', async () => {
  const folder = workingFolder();
  await init(folder, stripe.secretKey);
  const { catalog } = await loadConfigFile(join(folder, 'paidonce.config.ts'));
  expect(catalog).toMatchObject({ 'pro-monthly': { features: ['pro-plan'] }, price_2: { features: ['zoë-s-café'] } });
  expect(catalog["Bob's plan\\"]).toEqual({ features: ["Bob's plan\\"] });
  expect(Object.keys(catalog)).toHaveLength(103);
  expect(readFileSync(join(folder, '.env'), 'utf8')).not.toContain(stripe.secretKey);
});

test.concurrent('it overwrites nothing, and prints the draft and the missing variables instead', async () => {
  const files = { '.env': `STRIPE_SECRET_KEY=${stripe.secretKey}`, 'paidonce.config.js': '// mine' };
  const folder = workingFolder(files);
  const { output } = await init(folder);
  const found = readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]);
  expect(Object.fromEntries(found)).toEqual(files);
  expect(output).toContain("'pro-monthly': { features: ['pro-plan'] }, // Pro Plan, $20.00 every month");
  expect(output).toContain('STRIPE_WEBHOOK_SECRET is not set');
});

test.concurrent('a key that Stripe refuses is named, and nothing is written', async () => {
  const folder = workingFolder();
  expect(await init(folder, 'sk_test_wrong')).toEqual({ code: 1, output: expect.stringContaining('refuses the key') });
  expect(readdirSync(folder)).toEqual([]);
});

test.concurrent('in a plain JavaScript app it writes a config that the app can import', async () => {
  const folder = workingFolder({ 'package.json': '{}' });
  await init(folder);
  expect(readdirSync(folder)).toContain('paidonce.config.mjs');
});
