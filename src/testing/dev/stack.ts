import { once } from 'node:events';
import { basename } from 'node:path';
import { withConsole } from '../../api/router.js';
import { listen } from '../../api/server.js';
import { WEBHOOK_PATH } from '../../api/webhook.js';
import { Engine } from '../../engine.js';
import { surviveHookLeaks } from '../../ledger/effects/hook-leaks.js';
import { type Paidonce, paidonceOn } from '../../paidonce.js';
import { type Config, sendOf } from '../../platform/config/config.js';
import type { ConsoleOptions } from '../../platform/config/console-options.js';
import { findConfigFile, loadConfigFile } from '../../platform/config/load.js';
import type { Environment } from '../../platform/config/settings.js';
import type { Timing } from '../../platform/config/timing.js';
import { PaidonceError } from '../../platform/errors.js';
import type { Worker } from '../../platform/public-types.js';
import { LOOPBACK } from '../services/ports.js';
import type { Simulator } from '../simulator/index.js';
import { portOf } from './app.js';
import { DEMO_CONFIG, lineOfKey, pricesOf, type Simulated, simulatedConfig, withLocalMail } from './catalog.js';
import { consoleLink } from './console-link.js';
import { startDemoWorker } from './demo-worker.js';
import { askedPort, devVariables, envFileText, replaceProcessEnvironment, testModeVariables } from './environment.js';
import { Feed, type Print } from './feed.js';
import { DEV_FOLDER, ENV_FILE, recall, remember, writeDevFile } from './folder.js';
import { KeptSimulator } from './kept-simulator.js';
import { type CleanUp, choosePorts, inTurn, type Servers, startServers } from './servers.js';

/** The simulator sends a purchase's events within milliseconds, where Stripe takes seconds. */
const SIMULATED_TIMING: Partial<Timing> = { coverWaitMs: 500, renewalWaitMs: 500, sweepEveryMs: 100 };
const USUAL_APP_PORT = 3000;
/** Temporal is already up, so a worker that takes longer than this has failed, and the feed has said why. */
const WORKER_PATIENCE_MS = 60_000;

/** paidonce on local services. */
export interface Stack {
  engine: Engine;
  paidonce: Paidonce;
  feed: Feed;
  servers: Servers;
  /** Where paidonce's own routes listen. */
  url: string;
  /** Where events go: there, or to the app. */
  webhookUrl: string;
  /** Whether dev runs the user's app itself. */
  runsApp: boolean;
  /** With its secret. */
  consoleUrl: string;
  variables: Environment;
  /** Absent where Stripe itself is used. */
  simulation: { stripe: Simulator; keys: Simulated['keys'] } | undefined;
}

interface StackOptions {
  useStripe: boolean;
  forwardTo: URL | undefined;
  runsApp: boolean;
}

/** Starts everything. Whatever has started is in `cleanUps`, to be run last to first, even if this fails. */
export async function startStack(asked: StackOptions, print: Print, cleanUps: CleanUp[]): Promise<Stack> {
  const ownStripe = asked.useStripe ? testModeVariables(process.env) : undefined;
  print(`Starting PostgreSQL, Temporal and Mailpit, with their data in ${DEV_FOLDER}/`);
  const { servers, kept, port, apiToken } = await inTurn(() => startServices(asked, cleanUps));

  const url = `http://${LOOPBACK}:${port}`;
  const local = devVariables(servers, kept?.variables ?? ownStripe ?? {}, apiToken);
  const variables = { ...local, PAIDONCE_URL: url };
  replaceProcessEnvironment(variables);
  const config = await loadConfig(variables, print);
  const simulated = kept && simulatedConfig(config);
  for (const note of simulated?.notes ?? []) print(note);

  const feed = new Feed(print);
  const options = { env: variables, logger: feed, timing: kept && SIMULATED_TIMING };
  const engine = new Engine(simulated?.config ?? config, options);
  const paidonce = await migrated(engine, cleanUps);
  const webhookUrl = asked.forwardTo?.href ?? url + WEBHOOK_PATH;
  if (kept && simulated) {
    for (const id of simulated.config.connectedAccounts ?? []) kept.stripe.addConnectedAccount(id);
    kept.list(pricesOf(config, simulated.keys));
    kept.follow({ db: engine.db, log: feed, line: lineOfKey(simulated.keys[0]) });
    if (asked.forwardTo) kept.forwardTo(webhookUrl, (event, status) => feed.forwarded(event, status));
    else kept.deliverTo(webhookUrl);
  }
  const link = consoleLink(url);
  await serve(engine, paidonce, { port, console: link }, cleanUps);
  const start = (): Promise<Worker> => paidonce.startWorker();
  await untilReady(await (config === DEMO_CONFIG ? startDemoWorker(engine.db, start, print) : start()));
  writeDevFile(ENV_FILE, envFileText(variables));
  const simulation = kept && simulated && { stripe: kept.stripe, keys: simulated.keys };
  return {
    engine,
    paidonce,
    feed,
    servers,
    url,
    webhookUrl,
    runsApp: asked.runsApp,
    consoleUrl: link.url,
    variables,
    simulation,
  };
}

async function startServices(
  { useStripe, forwardTo, runsApp }: StackOptions,
  cleanUps: CleanUp[],
): Promise<{ servers: Servers; kept: KeptSimulator | undefined; port: number; apiToken: string }> {
  const remembered = recall();
  const asked = askedPort(process.env);
  const appPort = forwardTo ? portOf(forwardTo) : (asked ?? USUAL_APP_PORT);
  // Beside an app, `PORT` is the app's.
  const ports = await choosePorts(remembered.ports, forwardTo || runsApp ? { appPort } : { apiPort: asked });
  writeDevFile('.gitignore', '*\n');
  // Two databases, since neither Stripe nor the simulator knows the other's objects.
  const servers = await startServers(ports, useStripe ? 'stripe_test' : 'simulated', cleanUps);
  remember({ ...remembered, ports });
  const kept = useStripe ? undefined : await KeptSimulator.start(remembered, ports.simulator);
  if (kept) cleanUps.push(() => kept.stripe.close().then(() => kept.save()));
  return { servers, kept, port: ports.api, apiToken: remembered.apiToken };
}

async function loadConfig(env: Environment, print: Print): Promise<Config> {
  const file = findConfigFile(process.cwd());
  print(file ? `Using ${basename(file)}` : 'Using a demo catalog. `paidonce init` writes a config of your own.');
  const config = file ? await loadConfigFile(file) : DEMO_CONFIG;
  // Checked as the user wrote it, before anything is added to it.
  await new Engine(config, { env }).close();
  if (sendOf(config)) print("mail.send is set aside here, so that mail goes to dev's inbox.");
  return withLocalMail(config);
}

async function migrated(engine: Engine, cleanUps: CleanUp[]): Promise<Paidonce> {
  const paidonce = paidonceOn(engine);
  cleanUps.push(paidonce.close);
  await paidonce.migrate().catch((error: unknown) => {
    const remedy = `If another version of paidonce made ${DEV_FOLDER}/, remove that folder to start afresh.`;
    throw new PaidonceError('schema_mismatch', `Migrating failed: ${engine.describe(error)}\n${remedy}`);
  });
  return paidonce;
}

async function serve(
  engine: Engine,
  paidonce: Paidonce,
  at: { port: number; console: ConsoleOptions },
  cleanUps: CleanUp[],
): Promise<void> {
  surviveHookLeaks(engine);
  const server = await listen(engine, withConsole(paidonce, at.console), at.port, LOOPBACK);
  cleanUps.push(server.stop);
}

async function untilReady({ ready }: Worker): Promise<void> {
  const late = await Promise.race([ready, once(AbortSignal.timeout(WORKER_PATIENCE_MS), 'abort')]);
  if (late) throw new PaidonceError('unavailable', 'The worker did not start.');
}
