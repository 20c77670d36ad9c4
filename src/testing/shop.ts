import { setTimeout as sleep } from 'node:timers/promises';
import type { RequestHandler } from 'express';
import { Pool } from 'pg';
import { listen, type RunningServer } from '../api/server.js';
import { WEBHOOK_PATH } from '../api/webhook.js';
import { Engine } from '../engine.js';
import { type Paidonce, paidonceOn } from '../paidonce.js';
import type { Config } from '../platform/config/config.js';
import type { Environment } from '../platform/config/settings.js';
import type { Timing } from '../platform/config/timing.js';
import type { OnError } from '../platform/telemetry/error-reports.js';
import type { Logger } from '../platform/telemetry/log.js';
import { pricesOf } from './dev/catalog.js';
import { createDatabase, type Inbox, startInbox, startPostgres, startTemporal } from './services/index.js';
import { type ReportedError, SETTLE_TIMEOUT_MS, settle } from './settle.js';
import {
  type Deliverable,
  type DeliveryOptions,
  type Duration,
  type Simulator,
  startSimulator,
} from './simulator/index.js';

/** Waits that suit a test: long enough for events sent together to cover one another, and no longer. */
const TEST_TIMING: Partial<Timing> = {
  coverWaitMs: 300,
  renewalWaitMs: 300,
  startGraceMs: 300,
  sweepEveryMs: 100,
  recheckMs: 1_000,
  retryCapMs: 250,
  slowRetryMs: 500,
  alertQuietMs: 300,
  abandonedWriteMs: 1_000,
  // Schedules would fire in the middle of a test, and outlive the shop on a shared server.
  scheduleCheckMs: Number.POSITIVE_INFINITY,
};

/** A PostgreSQL server on which databases may be made, and a Temporal server. Many shops can share them. */
export interface Services {
  postgresUrl: string;
  temporalAddress: string;
}

/** Starts both on loopback, installing them first if need be. */
export async function startServices(): Promise<Services & { stop(): Promise<void> }> {
  const [postgres, temporal] = await Promise.all([
    startPostgres({ durable: false }),
    startTemporal({ inMemory: true }),
  ]);
  return {
    postgresUrl: postgres.url,
    temporalAddress: temporal.address,
    stop: async () => void (await Promise.all([postgres.stop(), temporal.stop()])),
  };
}

/** What `startShop` takes beside the config. */
export interface ShopOptions {
  /** Default: servers of this shop's own, which take a few seconds to start. */
  services?: Services;
  /** Variables to add or replace. The process's own environment is never read. */
  env?: Environment;
  /** Builds your own app around this paidonce. Events are then delivered through it, its middleware included. */
  app?: (paidonce: Paidonce) => RequestHandler;
  /** The intervals, already short, to change. */
  timing?: Partial<Timing>;
  /** False leaves the worker for you to start. */
  worker?: boolean;
}

/** One line that paidonce logged, with its fields. */
export interface LogLine {
  level: keyof Logger;
  message: string;
  [field: string]: unknown;
}

/** paidonce with your config, on a fresh database, with a simulated Stripe and a local inbox. */
export interface Shop {
  paidonce: Paidonce;
  stripe: Simulator;
  inbox: Inbox;
  /** Where paidonce's routes listen. */
  url: string;
  /** The environment of this paidonce, with which another process can join it. */
  env: Environment;
  logs: LogLine[];
  /** All that `onError` was told, oldest first. */
  errors: ReportedError[];
  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
  /** Sends events, by default all not yet sent, waits until they have settled, and gives the replies' statuses. */
  deliver(events?: Deliverable, options?: DeliveryOptions): Promise<number[]>;
  /** Waits until every event is finished, its mails and hooks included. A bug in your own code fails it at once. */
  settled(timeoutMs?: number): Promise<void>;
  /** Moves Stripe's clock and the one that access is judged by. The events that follow are left for `deliver`. */
  advance(by: Duration): Promise<void>;
  stop(): Promise<void>;
}

/** Starts paidonce with your config, ready for events. Call `stop` when the test is over. */
export async function startShop(config: Config, options: ShopOptions = {}): Promise<Shop> {
  return openShop(config, options);
}

/** The same, with paidonce's insides on show for its own tests. */
export async function openShop(config: Config, options: ShopOptions): Promise<Shop & { engine: Engine }> {
  const cleanUps: (() => Promise<unknown>)[] = [];
  const stop = async (): Promise<void> => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };
  try {
    const parts = await startParts(options, cleanUps);
    for (const price of pricesOf({ catalog: {}, dev: config.dev }, [])) parts.stripe.addPrice(price);
    const logs: LogLine[] = [];
    const timing = { ...TEST_TIMING, ...options.timing };
    const errors: ReportedError[] = [];
    const onError: OnError = (error, context) => {
      errors.push({ ...context, error });
      return config.onError?.(error, context);
    };
    const engine = new Engine({ ...config, onError }, { env: parts.env, logger: loggerInto(logs), timing });
    const paidonce = paidonceOn(engine);
    let server: RunningServer | undefined;
    cleanUps.push(async () => {
      // A request that a test has left hanging would hold the worker up.
      parts.stripe.clearFaults();
      await parts.inbox.mend();
      await server?.stop();
      await paidonce.close();
    });
    await paidonce.migrate();
    server = await listen(engine, options.app?.(paidonce) ?? paidonce.router, 0, '127.0.0.1');
    const url = `http://127.0.0.1:${server.port}`;
    parts.stripe.setEndpoint({ url: `${url}${WEBHOOK_PATH}` });
    if (options.worker !== false) await startWorker(paidonce, logs);
    return { ...parts, ...controls(parts, errors), paidonce, engine, url, logs, errors, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function startWorker(paidonce: Paidonce, logs: LogLine[]): Promise<void> {
  const { ready } = await paidonce.startWorker();
  const started = await Promise.race([ready.then(() => true), sleep(SETTLE_TIMEOUT_MS, false, { ref: false })]);
  if (!started) throw new Error(`The worker did not start: ${logs.findLast((line) => line.cause)?.cause}`);
}

type Parts = Pick<Shop, 'stripe' | 'inbox' | 'env' | 'query'>;

async function startParts(options: ShopOptions, cleanUps: (() => Promise<unknown>)[]): Promise<Parts> {
  let { services } = options;
  if (!services) {
    const own = await startServices();
    cleanUps.push(own.stop);
    services = own;
  }
  const [database, stripe, inbox] = await Promise.all([
    createDatabase(services.postgresUrl),
    startSimulator({ secretKey: options.env?.STRIPE_SECRET_KEY }),
    startInbox(),
  ]);
  const connectionString = options.env?.DATABASE_URL ?? database.url;
  const pool = new Pool({ connectionString, max: 2 }).on('error', () => {});
  cleanUps.push(database.drop, () => Promise.all([pool.end(), stripe.close(), inbox.stop()]));
  const env = {
    DATABASE_URL: database.url,
    TEMPORAL_ADDRESS: services.temporalAddress,
    STRIPE_SECRET_KEY: stripe.secretKey,
    STRIPE_WEBHOOK_SECRET: stripe.webhookSecret,
    STRIPE_API_URL: stripe.url,
    STRIPE_MAX_RPS: '1000',
    SMTP_URL: inbox.url,
    MAIL_FROM: 'Shop <shop@example.com>',
    PAIDONCE_API_TOKEN: 'token-for-tests',
    ...options.env,
  };
  return { stripe, inbox, env, query: async (text, values) => (await pool.query(text, values)).rows };
}

function controls(parts: Parts, errors: ReportedError[]): Pick<Shop, 'deliver' | 'settled' | 'advance'> {
  const { stripe, query } = parts;
  return {
    settled: (timeoutMs) => settle(parts, errors, { from: errors.length, timeoutMs }),
    deliver: async (events, options) => {
      const from = errors.length;
      const statuses = await stripe.deliver(events, options);
      if (statuses.length > 0 && statuses.every((status) => status === 404 || status === 500))
        throw new Error(`Every event got ${statuses[0]}. Mount paidonce.router at the root, before any body parser.`);
      await settle(parts, errors, { from });
      return statuses;
    },
    advance: async (by) => {
      stripe.advance(by);
      const aheadSeconds = Math.round((stripe.now().getTime() - Date.now()) / 1000);
      await query(
        `create or replace function paidonce.now() returns timestamptz language sql stable
         as $$ select now() + interval '${aheadSeconds} seconds' $$`,
      );
    },
  };
}

function loggerInto(logs: LogLine[]): Logger {
  const at =
    (level: keyof Logger): Logger['info'] =>
    (fields, message) =>
      void logs.push({ ...fields, level, message });
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
