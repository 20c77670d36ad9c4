import { Basics, type Options, refuseFaults } from './basics.js';
import { AlertWatch } from './ledger/alerts/watch.js';
import { Jobs } from './ledger/jobs.js';
import { Recorder } from './ledger/recorder.js';
import { hookedEventTypes, type RoutingPolicy } from './ledger/routing.js';
import { Starter } from './ledger/starter.js';
import { configFaults, timeOf } from './platform/config/check-config.js';
import type { Config } from './platform/config/config.js';
import { type NamedHook, namedHooks } from './platform/config/hooks.js';
import { missingVariables, type Need, type Settings } from './platform/config/settings.js';
import { DEFAULT_TIMING, type Timing } from './platform/config/timing.js';
import type { Database } from './platform/database/database.js';
import {
  CONNECTIONS_PER_HOOK,
  type HookConnections,
  halfOfPool,
  wholePool,
} from './platform/database/hook-connections.js';
import { Deployment } from './platform/deployment.js';
import { lazy } from './platform/lazy.js';
import { smtpFaults } from './platform/mail/smtp-settings.js';
import { StripeClients } from './platform/stripe/client.js';
import { errorReporter, type ReportError } from './platform/telemetry/error-reports.js';
import type { Describe, Logger } from './platform/telemetry/log.js';
import { Metrics } from './platform/telemetry/metrics.js';
import { TemporalLink } from './platform/temporal/link.js';

/**
 * The parts of one paidonce, put together. Only the ways in (the library, routes, commands and worker) hold it. Each
 * function below them names the few parts that it uses.
 */
export class Engine {
  readonly settings: Settings;
  readonly timing: Timing;
  readonly hooks: Map<string, NamedHook>;
  readonly routing: RoutingPolicy;
  readonly log: Logger;
  declare readonly metrics: Metrics;
  readonly describe: Describe;
  readonly reportError: ReportError;
  readonly db: Database;
  readonly hookConnections: HookConnections;
  readonly deployment: Deployment;
  readonly stripe: StripeClients;
  readonly temporal: TemporalLink;
  readonly starter: Starter;
  readonly jobs: Jobs;
  readonly alertWatch: AlertWatch;
  readonly recorder: Recorder;

  /** Names every fault of the config, and of the environment for these needs, in one error. It connects to nothing. */
  constructor(
    readonly config: Config,
    options: Options = {},
    needs: Need[] = [],
    private readonly basics = new Basics(options),
  ) {
    const { settings, faults } = basics;
    const missing = [...faults.missing, ...this.missing(needs)];
    refuseFaults([
      ...configFaults(config, settings.livemode),
      ...missing,
      ...faults.wrong,
      ...smtpFaults(settings.smtp),
    ]);
    this.settings = settings;
    this.timing = { ...DEFAULT_TIMING, ...options.timing };
    this.hooks = namedHooks(config.hooks);
    const hookedTypes = new Set(hookedEventTypes(this.hooks.keys()));
    this.routing = {
      livemode: settings.livemode,
      hasEventHook: (type) => hookedTypes.has(type),
      hasGrace: (config.graceDays ?? 1) >= 1,
    };
    this.log = basics.log;
    this.describe = basics.describe;
    this.reportError = errorReporter(config.onError, this);
    // Made on first use, since most calls count nothing and Prometheus's client is slow to load.
    Object.defineProperty(this, 'metrics', { enumerable: true, get: lazy(() => new Metrics()) });

    this.db = basics.db;
    this.hookConnections = options.pool
      ? halfOfPool(options.pool)
      : wholePool(basics.openPool(CONNECTIONS_PER_HOOK * this.hooks.size));
    this.deployment = new Deployment(this.db, settings, timeOf(config.fulfilFrom));
    this.stripe = new StripeClients({
      secretKey: () => {
        this.require('stripe');
        return settings.stripeSecretKey ?? '';
      },
      apiUrl: settings.stripeApiUrl,
      maxRps: settings.stripeMaxRps,
      onResponse: (method, status) => this.metrics.stripeRequests.inc({ method, status }),
    });
    this.temporal = new TemporalLink(settings.temporal, this.deployment, this);
    this.starter = new Starter(this);
    this.jobs = new Jobs(this.deployment, this.timing, this.starter);
    this.recorder = new Recorder(this);
    this.alertWatch = new AlertWatch(this);
  }

  require(...needs: Need[]): void {
    refuseFaults(this.missing(needs));
  }

  /** A process that takes events also watches the ledger, since a dead worker cannot report itself. */
  serveWebhooks(): void {
    this.require('stripe', 'webhooks');
    this.alertWatch.start();
  }

  async close(): Promise<void> {
    await this.alertWatch.stop();
    await this.starter.stop();
    await this.temporal.close();
    await this.basics.close();
  }

  private missing(needs: Need[]): string[] {
    const { mail } = this.config ?? {};
    const usesSmtp = mail !== false && !mail?.send;
    return missingVariables(
      this.basics.env,
      needs.filter((need) => need !== 'mail' || usesSmtp),
    );
  }
}
