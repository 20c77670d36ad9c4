// Runs the Next.js example, and the docs' Hono and Express apps, from the tarball. It takes minutes, and needs Chromium.
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { copyOut, env, pack, project, run } from './outside.mjs';

/** Far below the 250 MB at which serverless hosts refuse a function. */
const MAX_TRACED_MB = 15;

async function checkNextApp(tarball) {
  const folder = copyOut('examples/saas', 'saas');
  cpSync(tarball, join(folder, 'paidonce.tgz'));
  run(folder, 'npm', 'install');
  // It builds first, with no secret set, and then buys in a browser.
  console.log(run(folder, 'npm', 'test'));
  checkTracedSizes(join(folder, '.next/server/app'));
  await buyThrough(folder, 'next', 'dev', '--hostname', 'localhost');
}

/** What a host would upload for each route, by Next.js's own lists. */
function checkTracedSizes(built) {
  const lists = readdirSync(built, { recursive: true }).filter((name) => name.endsWith('.nft.json'));
  if (lists.length === 0) throw new Error(`Next.js has traced nothing in ${built}.`);
  for (const list of lists) {
    const { files } = JSON.parse(readFileSync(join(built, list), 'utf8'));
    const mb = files.reduce((sum, file) => sum + statSync(resolve(built, dirname(list), file)).size, 0) / 1e6;
    console.log(`${mb.toFixed(1).padStart(6)} MB  ${dirname(list)}`);
    if (mb > MAX_TRACED_MB) throw new Error(`That is over ${MAX_TRACED_MB} MB.`);
  }
}

async function checkDocumentedApps(tarball) {
  const folder = project('documented', tarball, 'express', 'hono@5', '@hono/node-server@2');
  const catalog = "export default { catalog: { price_pro: { features: ['pro'] } } };";
  writeFileSync(join(folder, 'paidonce.config.mjs'), catalog);
  for (const [file, page] of Object.entries({ 'express.mjs': 'README.md', 'hono.mjs': 'docs/nextjs.md' })) {
    writeFileSync(join(folder, file), /```js\n(.*?)```/s.exec(readFileSync(page, 'utf8'))[1]);
    await buyThrough(folder, 'node', file);
  }
}

/** Fails unless a purchase whose events go to the app's route gives one order, its access and one receipt. */
async function buyThrough(folder, ...command) {
  env.PORT = String(await freePort());
  const route = `localhost:${env.PORT}/api/stripe/webhook`;
  console.log(run(folder, 'npx', 'paidonce', 'dev', '--once', '--forward-to', route, '--', ...command));
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, 'localhost'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

env.NEXT_TELEMETRY_DISABLED = '1';
const tarball = pack();
await checkDocumentedApps(tarball);
await checkNextApp(tarball);
console.log('The Express, Hono and Next.js apps work from the tarball.');
