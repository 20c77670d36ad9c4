import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { Pool } from 'pg';
import {
  freePort,
  type Inbox,
  type LocalPostgres,
  type LocalTemporal,
  startInbox,
  startPostgres,
  startTemporal,
} from '../../src/testing/services/index.js';
import { reapOnExit } from '../../src/testing/services/reaper.js';
import { type Simulator, startSimulator } from '../../src/testing/simulator/index.js';
import { Random } from '../../src/testing/simulator/state/random.js';
import { startTcpProxy, type TcpProxy } from '../../test/support/tcp-proxy.js';
import { Leaks, PLANTED } from '../check/leaks.js';
import { Timeline } from '../faults/timeline.js';
import { Balancer } from './balancer.js';
import { install, type Patch } from './install.js';
import { Instance, type Role, spawnNode, type Variables } from './instance.js';

export const API_TOKEN = `${PLANTED.secret}-token`;
/** The one setting that differs from the defaults. At 20 a second the limiter would be all that a run measures. */
const STRIPE_MAX_RPS = '200';

export interface TestbedOptions {
  seed: string;
  /** One process for each. They are named `api-1`, `api-2`, `worker-1` and so on. */
  roles: readonly Role[];
  hooks: boolean;
  /** Gives the shop a `resolveAccount`, which does not know the buyers of a crowd of stuck events. */
  strangers?: boolean;
  /** The processes that reach PostgreSQL, Temporal and Stripe through proxies that can go silent. */
  proxied?: string[];
  patches?: Patch[];
  stripeMaxRps?: string;
  /** Runs another program in place of `paidonce serve`: Node's arguments for a role. */
  program?: (role: Role) => string[];
  /** An earlier release's `paidonce` command, which makes the database and runs the first processes. */
  release?: string;
  /** Leaves the logs and data behind. */
  keep?: boolean;
}

interface Services {
  postgres: LocalPostgres;
  temporal: LocalTemporal;
  stripe: Simulator;
  inbox: Inbox;
  proxies: Record<'postgres' | 'temporal' | 'stripe', TcpProxy>;
}

/** Runs the work on a fresh testbed, and takes the testbed down whatever happens. */
export async function withTestbed<Result>(
  options: TestbedOptions,
  work: (testbed: Testbed) => Promise<Result>,
): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'paidonce-chaos-'));
  if (options.keep) console.error(`Logs and data are kept in ${folder}`);
  else reapOnExit({ folder });
  const command = await install(folder, options.patches ?? []);
  const testbed = new Testbed(options, folder, command, await startServices(folder, options.seed));
  try {
    await testbed.start();
    return await work(testbed);
  } finally {
    await testbed.stop();
  }
}

async function startServices(folder: string, seed: string): Promise<Services> {
  const [postgres, temporal, stripe, inbox] = await Promise.all([
    startPostgres({ dataDir: join(folder, 'postgres') }),
    startTemporal({ dataDir: join(folder, 'temporal') }),
    startSimulator({ seed, secretKey: `sk_test_${PLANTED.secret}`, webhookSecret: `whsec_${PLANTED.secret}` }),
    startInbox(),
  ]);
  const proxies = {
    postgres: await startTcpProxy(postgres.url),
    temporal: await startTcpProxy(temporal.address),
    stripe: await startTcpProxy(stripe.url),
  };
  return { postgres, temporal, stripe, inbox, proxies };
}

/** The real processes of one run, all on loopback. */
export class Testbed {
  readonly instances: Instance[] = [];
  readonly timeline = new Timeline();
  readonly leaks: Leaks;
  readonly balancer: Balancer;
  readonly workflows: Client;
  private readonly pool: Pool;
  private readonly stopping = new AbortController();
  /** Aborts when the run is over. */
  readonly stopped = this.stopping.signal;

  constructor(
    readonly options: TestbedOptions,
    readonly folder: string,
    private readonly command: string,
    readonly services: Services,
  ) {
    const { postgres, temporal } = services;
    this.leaks = new Leaks([new URL(postgres.url).password]);
    this.balancer = new Balancer(this.instances, (path, { status, body }) =>
      // The token's holder is meant to read the address of an order.
      this.leaks.scan('replies', body, { addressesAllowed: path.startsWith('/api/orders') && status < 300 }),
    );
    this.pool = new Pool({ connectionString: postgres.url, max: 2 }).on('error', () => {});
    const channelArgs = { 'grpc.max_reconnect_backoff_ms': 1_000 };
    this.workflows = new Client({ connection: Connection.lazy({ address: temporal.address, channelArgs }) });
  }

  /** A stream of chance that depends on the seed and the name alone. */
  random(name: string): Random {
    return new Random(name, this.options.seed);
  }

  instance(name: string): Instance {
    const found = this.instances.find((instance) => instance.name === name);
    if (!found) throw new Error(`This run has no process named ${name}.`);
    return found;
  }

  async query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return (await this.pool.query(text, values)).rows;
  }

  /** Runs a `paidonce` command to its end, and gives its exit code. What it prints is scanned like any log. */
  paidonce(...args: string[]): Promise<number> {
    return this.runToEnd(this.command, args);
  }

  async start(): Promise<void> {
    const { roles, program, release = this.command } = this.options;
    if (!program && (await this.runToEnd(release, ['migrate'])) !== 0) throw new Error('paidonce migrate failed.');
    await this.query('create table hook_runs (hook text not null, subject text not null)');
    for (const role of roles) this.instances.push(await this.newInstance(role, release));
    await Promise.all(this.instances.map((instance) => instance.start()));
  }

  /** Starts one more process of this checkout. It gets requests once it answers. */
  async add(role: Role): Promise<Instance> {
    const instance = await this.newInstance(role, this.command);
    instance.inRotation = false;
    this.instances.push(instance);
    await instance.start();
    instance.inRotation = role !== 'worker';
    return instance;
  }

  async scanMetrics(): Promise<void> {
    for (const instance of this.instances) {
      const reply = instance.get('/metrics', { authorization: `Bearer ${API_TOKEN}` });
      this.leaks.scan('metrics', await reply.then((response) => response.text()).catch(() => ''));
    }
  }

  async scanLogs(): Promise<void> {
    const logs = (await readdir(this.folder)).filter((name) => name.endsWith('.log'));
    for (const name of logs) await this.leaks.scanFile('logs', join(this.folder, name));
  }

  /** Temporal's database holds every history, pending failure and search attribute as plain bytes. */
  async scanHistories(): Promise<void> {
    for (const file of await this.temporalFiles()) await this.leaks.scanFile('histories', file);
  }

  /** For a Temporal server that is down. */
  async wipeTemporal(): Promise<void> {
    await this.scanHistories();
    for (const file of await this.temporalFiles()) await rm(file);
  }

  async stop(): Promise<void> {
    const { postgres, temporal, stripe, inbox, proxies } = this.services;
    this.stopping.abort();
    this.balancer.close();
    await Promise.all(this.instances.map((instance) => instance.end('SIGKILL')));
    await Promise.all([this.pool.end(), this.workflows.connection.close(), stripe.close(), inbox.stop()]);
    await Promise.all([postgres, temporal, ...Object.values(proxies)].map((service) => service.stop()));
  }

  private async runToEnd(command: string, args: string[]): Promise<number> {
    const logFile = join(this.folder, 'commands.log');
    const [code] = await once(
      spawnNode([command, ...args], this.variables('command', command), this.folder, logFile),
      'exit',
    );
    return code;
  }

  private async newInstance(role: Role, command: string): Promise<Instance> {
    const { program } = this.options;
    const name = `${role}-${this.instances.filter((instance) => instance.role === role).length + 1}`;
    const port = await freePort();
    const args = program?.(role) ?? [command, 'serve', ...(role === 'both' ? [] : ['--only', role])];
    const env = { ...this.variables(name, command), [role === 'worker' ? 'WORKER_PORT' : 'PORT']: String(port) };
    const answersHttp = !program || role !== 'worker';
    return new Instance({ name, role, port, args, env, answersHttp, folder: this.folder });
  }

  private async temporalFiles(): Promise<string[]> {
    const folder = join(this.folder, 'temporal');
    return (await readdir(folder)).filter((name) => name.startsWith('temporal.db')).map((name) => join(folder, name));
  }

  private variables(name: string, command: string): Variables {
    const { postgres, temporal, stripe, inbox, proxies } = this.services;
    const proxied = this.options.proxied?.includes(name);
    return {
      HOST: '127.0.0.1',
      DATABASE_URL: proxied ? proxies.postgres.url : postgres.url,
      TEMPORAL_ADDRESS: proxied ? proxies.temporal.address : temporal.address,
      STRIPE_API_URL: proxied ? proxies.stripe.url : stripe.url,
      STRIPE_SECRET_KEY: stripe.secretKey,
      STRIPE_WEBHOOK_SECRET: stripe.webhookSecret,
      STRIPE_MAX_RPS: this.options.stripeMaxRps ?? STRIPE_MAX_RPS,
      SMTP_URL: inbox.url.replace('//', `//shop:${PLANTED.secret}-smtp@`),
      // The sender's address tells the checker which process sent each copy of a mail.
      MAIL_FROM: `Shop <${name}@shop.example>`,
      PAIDONCE_API_TOKEN: API_TOKEN,
      CHAOS_HOOKS: this.options.hooks ? 'on' : 'off',
      CHAOS_STRANGERS: this.options.strangers ? 'on' : 'off',
      CHAOS_RELEASE: command === this.command ? 'this' : 'earlier',
    };
  }
}
