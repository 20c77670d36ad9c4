import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasExited, spawnGuarded } from '../../src/testing/services/processes.js';
import { until } from './waiting.js';

const RESTART_AFTER_MS = 1_000;

export type Role = 'api' | 'worker' | 'both';
export type Variables = Record<string, string | undefined>;

export interface InstanceOptions {
  name: string;
  role: Role;
  port: number;
  folder: string;
  /** Node's arguments. */
  args: string[];
  env: Variables;
  /** False for a worker that has no port to be asked on. */
  answersHttp: boolean;
}

/** Runs Node with these variables alone, so that no setting of the user's can point it away from loopback. */
export function spawnNode(args: string[], env: Variables, folder: string, logFile: string): ChildProcess {
  const blank = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  const log = openSync(logFile, 'a');
  const options = { cwd: folder, env: { ...blank, PATH: process.env.PATH, ...env } };
  // A frozen process would not act on a gentler signal.
  const child = spawnGuarded(process.execPath, args, { ...options, stdio: ['ignore', log, log] }, 'SIGKILL');
  closeSync(log);
  return child;
}

/** One process of the system under test, through all its restarts. */
export class Instance {
  readonly name: string;
  readonly role: Role;
  readonly url: string;
  readonly logFile: string;
  /** Whether the load balancer sends it requests. */
  inRotation: boolean;
  /** Exits that nobody asked for, and clean stops that failed. */
  readonly crashes: string[] = [];
  private peakKilobytes = 0;
  private child: ChildProcess | undefined;
  private exitExpected = false;
  private restartTimer: NodeJS.Timeout | undefined;

  constructor(private readonly options: InstanceOptions) {
    this.name = options.name;
    this.role = options.role;
    this.url = `http://127.0.0.1:${options.port}`;
    this.logFile = join(options.folder, `${options.name}.log`);
    this.inRotation = options.role !== 'worker';
  }

  /** Resolves once it answers HTTP, whatever the state of the database. */
  async start(): Promise<void> {
    this.exitExpected = false;
    this.spawn();
    if (this.options.answersHttp) await until(`${this.name} answered`, () => this.get('/healthz'));
  }

  get(path: string, headers?: Record<string, string>): Promise<Response> {
    return fetch(`${this.url}${path}`, { headers, signal: AbortSignal.timeout(5_000) });
  }

  logLines(pattern: RegExp): string[] {
    return readFileSync(this.logFile, 'utf8')
      .split('\n')
      .filter((line) => pattern.test(line));
  }

  freeze(): void {
    this.child?.kill('SIGSTOP');
  }

  resume(): void {
    this.child?.kill('SIGCONT');
  }

  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    const { child } = this;
    this.exitExpected = true;
    clearTimeout(this.restartTimer);
    if (!child || hasExited(child)) return;
    this.notePeak();
    child.kill(signal);
    const [code] = await once(child, 'exit');
    if (signal === 'SIGTERM' && code !== 0) this.crashes.push(`${this.name} stopped with exit code ${code}`);
  }

  /** The most resident memory that any of its runs has held, as Linux counts it. */
  peakMegabytes(): number {
    this.notePeak();
    return Math.round(this.peakKilobytes / 1024);
  }

  // One that crashes is started again, as a supervisor would.
  private spawn(): void {
    const { args, env, folder } = this.options;
    this.child = spawnNode(args, env, folder, this.logFile).once('exit', (code, signal) => {
      if (this.exitExpected) return;
      this.crashes.push(`${this.name} exited by itself (${signal ?? code}) at ${new Date().toISOString()}`);
      this.restartTimer = setTimeout(() => this.spawn(), RESTART_AFTER_MS);
    });
  }

  private notePeak(): void {
    if (!this.child || hasExited(this.child)) return;
    const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${this.child.pid}/status`, 'utf8'))?.[1];
    this.peakKilobytes = Math.max(this.peakKilobytes, Number(peak ?? 0));
  }
}
