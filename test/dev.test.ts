import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'dotenv';
import Stripe from 'stripe';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createPaidonce } from '../src/index.js';
import { SELLING } from '../src/testing/dev/selling-scenarios.js';
import { Stage } from '../src/testing/dev/stage.js';
import { startMailpit } from '../src/testing/services/mailpit.js';
import { freePort } from '../src/testing/services/ports.js';
import { childPids } from '../src/testing/services/processes.js';
import { startSimulator } from '../src/testing/simulator/index.js';
import { startCommand, workingFolder } from './support/dev.js';
import { forThisTest } from './support/purchases.js';
import { testShop } from './support/shop.js';

const START = { timeout: 120_000 };
const LIVE_KEY = `sk_live_${'a'.repeat(24)}`;
// A function for a catalog, a shadow run, a mail provider, and a hook that tells what it finds in the environment.
const CONFIG = `export default {
  catalog: (line) => (line.priceId === 'price_gold' ? { features: ['gold'] } : null),
  fulfilFrom: '2999-01-01',
  mail: { send: () => { throw new Error('dev must not use the provider'); } },
  dev: { prices: { price_gold: {}, gold_monthly: { amount: 900 } } },
  hooks: { orderPaid: () => console.log('hook sees', process.env.DATABASE_URL, [process.env.OLD_KEY, process.env.PAIDONCE_DEPLOYMENT, process.env.SHOP]) },
};`;

// It has no route at first, as while a framework starts.
const APP = `const paidonce = require(${JSON.stringify(resolve('dist/web.js'))}).createPaidonce({ catalog: {} });
let requests = 0;
require('node:http').createServer(async (request, response) => {
  const { method, headers, url } = request;
  if (requests++ === 0) return response.writeHead(404).end();
  const reply = await paidonce.handler(new Request('http://app' + url, { method, headers, body: request, duplex: 'half' }));
  response.writeHead(reply.status).end();
}).listen(process.env.PORT, '127.0.0.1', () => console.log('app is', process.pid));`;

async function startDev(folder, args = [], env = {}) {
  const dev = startCommand(['dev', ...args], folder, env);
  await vi.waitFor(() => expect(dev.output()).toContain('paidonce is running'), START);
  return { ...dev, env: parse(readFileSync(join(folder, '.paidonce/dev.env'))) };
}

const isRunning = (pid) =>
  execFileSync('ps', ['-A', '-o', 'pid=,stat='], { encoding: 'utf8' }).match(new RegExp(`^ *${pid} +[^Z ]`, 'm'));

async function accessOf(env, account) {
  const paidonce = createPaidonce({ catalog: {} }, { env });
  const entitlements = await paidonce.entitlements(account).finally(paidonce.close);
  return entitlements.map(({ feature }) => feature);
}

describe("dev, in a folder whose .env names the user's own services", START, () => {
  let outsideCalls = 0;
  const outside = createServer((socket) => {
    outsideCalls += 1;
    socket.destroy();
  });
  let folder: string;
  let dev: Awaited<ReturnType<typeof startDev>>;
  let route: string;

  async function runPrintedCurl() {
    const [script, eventId] = /^BODY=.*?(evt_\w+).*?; done$/ms.exec(dev.output());
    expect((await promisify(execFile)('sh', ['-c', script])).stdout).toBe('204\n204\n');
    return { script, eventId };
  }

  beforeAll(async () => {
    await once(outside.listen(0, '127.0.0.1'), 'listening');
    const at = `127.0.0.1:${outside.address().port}`;
    const env = [
      ...[`DATABASE_URL=postgres://${at}/shop`, `SMTP_URL=smtp://${at}`, `TEMPORAL_ADDRESS=${at}`],
      ...[`SLACK_WEBHOOK_URL=http://${at}`, `STRIPE_API_URL=http://${at}`, `STRIPE_SECRET_KEY=${LIVE_KEY}`],
      ...[`OLD_KEY=${LIVE_KEY}`, 'SHOP=mine', 'PAIDONCE_DEPLOYMENT=production'],
    ];
    folder = workingFolder({ '.env': env.join('\n'), 'paidonce.config.mjs': CONFIG });
    dev = await startDev(folder);
  }, START.timeout);
  afterAll(() => {
    dev?.child.kill();
    outside.close();
  });

  test('makes a first purchase, and prints each event', () => {
    expect(dev.output()).toMatch(/✓ 1 order +paid.*\n.*✓ 1 grant .* has pro\n.*✓ 1 mail +receipt arrived/);
    expect(dev.output().match(/^ {2}new /gm)).toHaveLength(2);
    expect(dev.output().match(/^ {2}duplicate /gm)).toHaveLength(5);
    expect(dev.output()).toContain(`hook sees ${dev.env.DATABASE_URL} [ '', '', 'mine' ]`);
  });

  test('the printed curl is fulfilled, then a duplicate', async () => {
    const { eventId } = await runPrintedCurl();
    await expect.poll(dev.output).toMatch(new RegExp(`done .*${eventId}\\n +paid .*, granted pro.*receipt sent`));
    expect(dev.output()).toMatch(new RegExp(`new .*${eventId}.*duplicate [^\\n]*${eventId}`, 's'));
  });

  test('trigger plays a scenario for the account and price asked for, and fails on a wrong outcome', async () => {
    const trigger = (...args) => startCommand(['trigger', ...args], folder).ended;
    expect(await trigger('dispute-won', '--account', 'user_7', '--price', 'price_gold')).toMatchObject({ code: 0 });
    expect(await accessOf(dev.env, 'user_7')).toEqual(['gold']);
    const wrong = await trigger('purchase', '--price', 'price_lead');
    expect(wrong).toEqual({ code: 1, output: expect.stringMatching(/✗ 1 order +unmatched.*makes of price_lead/s) });
  });

  test("the user's own app can sell any of its prices on the pay page", async () => {
    const { hostname: host, port } = new URL(dev.env.STRIPE_API_URL);
    const stripe = new Stripe(dev.env.STRIPE_SECRET_KEY, { host, port, protocol: 'http' });
    const { data } = await stripe.prices.list({ lookup_keys: ['price_gold', 'gold_monthly'] });
    expect(data.map((price) => [price.lookup_key, price.unit_amount, price.recurring?.interval]).sort()).toEqual([
      ['gold_monthly', 900, 'month'],
      ['price_gold', 2000, undefined],
    ]);
    const { url } = await stripe.checkout.sessions.create({
      ...{ mode: 'subscription', line_items: [{ price: 'price_gold', quantity: 1 }] },
      ...{ client_reference_id: 'user_8', success_url: `${dev.env.PAIDONCE_URL}/success` },
    });
    await fetch(url, { method: 'POST', body: 'outcome=pay', redirect: 'manual' });
    await expect.poll(() => accessOf(dev.env, 'user_8')).toEqual(['gold']);
  });

  test('the printed link opens the console, which is closed without it', async () => {
    const [, link] = /Console +(\S+)/.exec(dev.output());
    const cookie = (await fetch(link, { redirect: 'manual' })).headers.get('set-cookie').split(';')[0];
    const account = `${dev.env.PAIDONCE_URL}/console?account=user_7`;
    expect(await (await fetch(account, { headers: { cookie } })).text()).toContain('They have gold');
    expect((await fetch(account)).status).toBe(403);
  });

  test("in a folder with neither config nor variables, commands use dev's", async () => {
    const plain = workingFolder();
    cpSync(join(folder, '.paidonce/dev.env'), join(plain, '.paidonce/dev.env'));
    const run = (env) => startCommand(['grant', 'user_70', 'pro', '--reason', 'a test'], plain, env).ended;
    expect(await run({ DATABASE_URL: undefined })).toEqual({
      code: 0,
      output: expect.stringMatching(/works on the dev.*Granted pro/s),
    });
    expect(await startCommand(['reconcile', '--dry-run'], plain, { DATABASE_URL: undefined }).ended).toMatchObject({
      output: expect.stringMatching(/Checked(?!.*would not let)/s),
    });
    expect(await accessOf(dev.env, 'user_70')).toEqual(['pro']);
    expect((await run({ DATABASE_URL: `${dev.env.DATABASE_URL}_other` })).output).toContain(
      'There is no paidonce.config.ts',
    );
  });

  test('a second dev is refused, and so is a trigger without the token', async () => {
    expect(await startCommand(['dev'], folder).ended).toEqual({ code: 1, output: expect.stringContaining('already') });
    const { url } = JSON.parse(readFileSync(join(folder, '.paidonce/running.json'), 'utf8'));
    expect((await fetch(`${url}/?scenario=purchase`, { method: 'POST' })).status).toBe(401);
  });

  test('kill -9 leaves no process', async () => {
    const children = childPids(dev.child.pid);
    expect(children.length).toBeGreaterThanOrEqual(3);
    dev.child.kill('SIGKILL');
    await expect.poll(() => children.filter(isRunning)).toEqual([]);
    expect((await startCommand(['trigger', 'refund'], folder).ended).output).toContain('is not running');
  });

  test('a restart has the data, the simulator and the secret of before', async () => {
    const { env } = dev;
    // As if the killed dev's locks had gone stale, which takes five seconds.
    for (const server of ['postgres', 'temporal', 'mailpit'])
      utimesSync(join(folder, '.paidonce', server, 'in-use.lock'), 0, 0);
    const port = await freePort();
    route = `127.0.0.1:${port}/hooks/stripe`;
    writeFileSync(join(folder, 'app.cjs'), APP);
    dev = await startDev(folder, ['--forward-to', route, '--', process.execPath, 'app.cjs'], { PORT: String(port) });

    expect(dev.env.STRIPE_WEBHOOK_SECRET).toBe(env.STRIPE_WEBHOOK_SECRET);
    expect(await accessOf(dev.env, 'user_7')).toEqual(['gold']);
    const headers = { authorization: `Bearer ${env.STRIPE_SECRET_KEY}` };
    expect((await (await fetch(`${dev.env.STRIPE_API_URL}/v1/disputes`, { headers })).json()).data).toHaveLength(1);
  });

  test('--forward-to delivers to the app that it runs, whose route also fulfils the printed curl', async () => {
    expect(dev.output()).toMatch(/answers 404 at --forward-to.*app 204 +checkout.session.completed.*✓ 1 mail/s);
    const { script, eventId } = await runPrintedCurl();
    expect(script).toContain(route);
    await expect.poll(dev.output).toMatch(new RegExp(`done .*${eventId}\\n +paid.*receipt sent`));
  });

  test("Ctrl-C stops it and the app cleanly, and the user's services were never called", async () => {
    const children = childPids(dev.child.pid);
    const [, appPid] = /app is (\d+)/.exec(dev.output());
    dev.child.kill('SIGINT');
    expect((await dev.ended).code).toBe(0);
    expect(isRunning(appPid)).toBeNull();
    await expect.poll(() => children.filter(isRunning)).toEqual([]);
    expect(outsideCalls).toBe(0);
  });

  test('--stripe refuses a live key, and with a test key reads Stripe in place of its own simulator', async () => {
    const refused = await startCommand(['dev', '--stripe'], folder).ended;
    expect(refused).toEqual({ code: 1, output: expect.stringContaining('must be a test key') });

    const stripe = await startSimulator();
    const { secretKey: STRIPE_SECRET_KEY, webhookSecret: STRIPE_WEBHOOK_SECRET, url: STRIPE_API_URL } = stripe;
    dev = await startDev(folder, ['--stripe'], { STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET, STRIPE_API_URL });
    stripe.setEndpoint({ url: /--forward-to (\S+)/.exec(dev.output())[1] });
    await stripe.deliver(stripe.buy({ price: 'price_gold', account: 'user_9' }));
    await expect.poll(() => accessOf(dev.env, 'user_9')).toEqual(['gold']);
    expect(dev.output()).not.toContain(STRIPE_WEBHOOK_SECRET);
    dev.child.kill();
    expect((await dev.ended).code).toBe(0);
    await stripe.close();
  });

  test('--once fails when a count is wrong', async () => {
    writeFileSync(join(folder, 'paidonce.config.mjs'), 'export default { catalog: {}, ignore: () => true };');
    const { code, output } = await startCommand(['dev', '--once'], folder).ended;
    expect(output).toMatch(/✗ 0 mails +expected: receipt/);
    expect(code).toBe(1);
  });
});

test('trigger alone lists the scenarios, and an unknown one is named', async () => {
  const folder = workingFolder();
  expect(await startCommand(['trigger'], folder).ended).toEqual({
    code: 0,
    output: expect.stringMatching(/^ {2}refund /m),
  });
  expect(await startCommand(['trigger', 'refnud'], folder).ended).toEqual({
    code: 1,
    output: expect.stringContaining('"refnud"'),
  });
});

// All at once in this process, each with a price of its own. Through `trigger` they would take turns for ten seconds.
test('each scenario of the selling calls ends as it should', async () => {
  const keyOf = (name: string) => `price_${name}`;
  const catalog = Object.fromEntries(Object.keys(SELLING).map((name) => [keyOf(name), { features: ['pro'] }]));
  const mailpit = await forThisTest(startMailpit());
  const options = { env: { SMTP_URL: mailpit.url }, timing: { coverWaitMs: 50 } };
  const { engine, paidonce, stripe } = await forThisTest(testShop({ catalog }, options));
  stripe.autoDeliver({ times: 2, shuffle: true });
  const simulation = { stripe, keys: Object.keys(catalog) };
  const stack = { engine, paidonce, simulation, feed: {}, servers: { mailpitUrl: mailpit.uiUrl } };

  await Promise.all(
    Object.entries(SELLING).map(async ([name, { play }]) => {
      const lines = [];
      const stage = new Stage(stack, { price: keyOf(name) }, (line) => lines.push(line));
      await play(stage).catch((error) => expect.fail([name, ...lines, error].join('\n')));
    }),
  );
});
