import { randomUUID } from 'node:crypto';
import { dropCheckpoint, setCheckpoint } from '../platform/database/checkpoints.js';
import type { Sql } from '../platform/database/database.js';
import { repeat } from '../platform/repeat.js';
import type { Reporting } from '../platform/telemetry/error-reports.js';
import { WORKFLOW_FORMAT } from '../platform/temporal/task-queue.js';

// Each worker keeps a checkpoint `worker:<id>:<workflow format>` fresh. Temporal's own list keeps a dead one for minutes.

const SIGN_EVERY_MS = 2_000;
/** Several signs of life, so that one slow query does not make a worker look dead. */
const SILENCE_MS = 10_000;

/** Until the signal aborts, lets alerts, commands and other workers see that this one is running. */
export async function showSignsOfLife(db: Sql, logging: Reporting, signal: AbortSignal): Promise<void> {
  const name = `worker:${randomUUID()}:${WORKFLOW_FORMAT}`;
  await repeat(logging, "the worker's sign of life", SIGN_EVERY_MS, signal, () => setCheckpoint(db, name));
  // Not awaited, so that a database that is down cannot hold up the stop. One that is left behind goes stale.
  dropCheckpoint(db, name).catch(() => {});
}

/** Whether a worker runs the workflows that this process starts. */
export async function isWorkerAlive(sql: Sql): Promise<boolean> {
  return (await liveFormats(sql)).includes(WORKFLOW_FORMAT);
}

/** The newest release that has a worker takes over every other's workflows, in an upgrade as in a rollback. */
export async function isNewestRunning(sql: Sql): Promise<boolean> {
  return (await liveFormats(sql)).every((format) => format <= WORKFLOW_FORMAT);
}

export async function isOlderRunning(sql: Sql): Promise<boolean> {
  return (await liveFormats(sql)).some((format) => format < WORKFLOW_FORMAT);
}

export async function forgetDeadWorkers(sql: Sql): Promise<void> {
  await sql.query(`delete from paidonce.checkpoints where name like 'worker:%' and at < now() - interval '1 day'`);
}

async function liveFormats(sql: Sql): Promise<number[]> {
  return (await liveWorkers(sql)).map((name) => Number(name.split(':')[2] ?? 1));
}

export async function liveWorkers(sql: Sql): Promise<string[]> {
  const workers = await sql.query<{ name: string }>(
    `select name from paidonce.checkpoints where name like 'worker:%' and at > now() - $1 * interval '1 ms'`,
    [SILENCE_MS],
  );
  return workers.map(({ name }) => name);
}
