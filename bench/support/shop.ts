import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Pool } from 'pg';
import { createDatabase, freePort, type Inbox, startInbox } from '../../src/testing/services/index.js';
import { type Simulator, startSimulator } from '../../src/testing/simulator/index.js';
import { startTcpProxy } from '../../test/support/tcp-proxy.js';
import { Program } from './program.js';
import type { Services } from './services.js';
import { PAIDONCE, type System } from './systems.js';
import { until } from './waiting.js';

/** So high that the limiter never binds. It is the one default that a benchmark may change. */
export const RAISED_STRIPE_MAX_RPS = 10_000;
/** What Stripe allows a sandbox. The simulator answers 429 beyond it. */
const STRIPE_LIMIT_RPS = 25;
/** Added round trips in milliseconds. Stripe's and SMTP's are for a whole request or mail. */
export const DISTANCES = { stripe: 150, smtp: 100, postgres: 2, temporal: 10 };

export interface ShopOptions {
  system?: System;
  /** A folder in bench/shops. */
  config?: 'plain' | 'hooks' | 'troubled' | 'credits';
  /** Runs the API and this many workers as processes of their own. Default: one process for both. */
  workers?: number;
  defaultRateLimit?: boolean;
  distant?: boolean;
  /** Runs on the migrated database, before the system starts. */
  seed?(databaseUrl: string): Promise<void>;
  /** A folder for V8's CPU profiles. */
  profileTo?: string;
}

/** One system, running on a database, a simulated Stripe and an inbox of its own. */
export interface Shop {
  system: System;
  services: Services;
  stripe: Simulator;
  inbox: Inbox;
  pool: Pool;
  env: Record<string, string>;
  port: number;
  programs: Program[];
}

type CleanUp = () => Promise<unknown>;

export async function withShop<Result>(
  services: Services,
  options: ShopOptions,
  use: (shop: Shop) => Promise<Result>,
): Promise<Result> {
  const cleanUps: CleanUp[] = [];
  try {
    const shop = await furnish(services, options, cleanUps);
    if (options.distant) await moveApart(shop, cleanUps);
    // A profile is written only at a clean exit.
    cleanUps.push(() => halt(shop, options.profileTo ? 'SIGTERM' : 'SIGKILL'));
    await launch(shop, options);
    return await use(shop);
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

/** Waits until the system has nothing left to do, in its database or in Temporal. */
export async function settled({ system, pool, services }: Shop): Promise<void> {
  const { unfinishedSql, workflowType } = system;
  if (unfinishedSql) await until('the last events', async () => (await pool.query(unfinishedSql)).rowCount === 0);
  const running = `WorkflowType = "${workflowType}" and ExecutionStatus = "Running"`;
  await until('the last workflows', async () => (await services.client.workflow.count(running)).count === 0);
}

export function configFolder(config: ShopOptions['config'] = 'plain'): string {
  return join(__dirname, '../shops', config);
}

async function furnish(services: Services, options: ShopOptions, cleanUps: CleanUp[]): Promise<Shop> {
  const { system = PAIDONCE } = options;
  const database = await createDatabase(services.postgres.url);
  const [stripe, inbox, port] = await Promise.all([startSimulator({ seed: randomUUID() }), startInbox(), freePort()]);
  const pool = new Pool({ connectionString: database.url, max: 2 }).on('error', () => {});
  cleanUps.push(database.drop, () => Promise.all([pool.end(), stripe.close(), inbox.stop()]));
  if (system.migrate) await migrate(system.migrate, database.url);
  await options.seed?.(database.url);
  const env = {
    DATABASE_URL: database.url,
    TEMPORAL_ADDRESS: services.temporal.address,
    TEMPORAL_TASK_QUEUE: database.name,
    STRIPE_SECRET_KEY: stripe.secretKey,
    STRIPE_WEBHOOK_SECRET: stripe.webhookSecret,
    STRIPE_API_URL: stripe.url,
    SMTP_URL: inbox.url,
    MAIL_FROM: 'Shop <shop@example.com>',
    PAIDONCE_API_TOKEN: randomUUID(),
    HOST: '127.0.0.1',
    PORT: String(port),
  };
  return { system, services, stripe, inbox, pool, env, port, programs: [] };
}

async function migrate(args: string[], databaseUrl: string): Promise<void> {
  const program = new Program(args, configFolder(), { DATABASE_URL: databaseUrl });
  await program.succeeded().finally(() => program.stop());
}

async function moveApart({ stripe, inbox, env }: Shop, cleanUps: CleanUp[]): Promise<void> {
  stripe.setLatency(DISTANCES.stripe);
  inbox.setLatency(DISTANCES.smtp);
  const roundTrips = { DATABASE_URL: DISTANCES.postgres, TEMPORAL_ADDRESS: DISTANCES.temporal };
  for (const [name, roundTripMs] of Object.entries(roundTrips)) {
    const proxy = await startTcpProxy(env[name] ?? '');
    cleanUps.push(() => proxy.stop());
    proxy.setLatency(roundTripMs / 2);
    env[name] = proxy.url;
  }
}

export async function halt({ programs }: Shop, signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
  await Promise.all(programs.splice(0).map((program) => program.stop(signal)));
}

/** Starts the system's processes, and waits until they are ready for work. */
export async function launch(shop: Shop, { config, workers, profileTo, defaultRateLimit }: ShopOptions): Promise<void> {
  const { system, port } = shop;
  const env = { ...shop.env, STRIPE_MAX_RPS: defaultRateLimit ? undefined : String(RAISED_STRIPE_MAX_RPS) };
  if (defaultRateLimit) shop.stripe.setRateLimit(STRIPE_LIMIT_RPS);
  const parts = workers ? ['api', ...Array<string>(workers).fill('worker')] : [undefined];
  const profiling = profileTo ? ['--cpu-prof', `--cpu-prof-dir=${profileTo}`] : [];
  for (const part of parts) {
    const args = [...profiling, ...system.args, ...(part ? ['--only', part] : [])];
    const program = new Program(args, configFolder(config), env);
    shop.programs.push(program);
    if (part !== 'worker') await program.until('the endpoint', () => isReady(port));
    if (part !== 'api' && system.schema === 'paidonce')
      await program.until('the worker', () => program.log.includes('worker started'));
  }
}

function isReady(port: number): Promise<boolean> {
  return fetch(`http://127.0.0.1:${port}/readyz`).then(
    (reply) => reply.ok,
    () => false,
  );
}
