import { setTimeout as sleep } from 'node:timers/promises';
import type Stripe from 'stripe';
import type { Job, Jobs } from '../../ledger/jobs.js';
import type { Subject } from '../../ledger/routing.js';
import { isWorkerAlive } from '../../ledger/workers.js';
import type { Timing } from '../../platform/config/timing.js';
import type { Database, Transaction } from '../../platform/database/database.js';
import type { Deployment } from '../../platform/deployment.js';
import { PaidonceError } from '../../platform/errors.js';
import { writeKey } from '../../platform/keys.js';
import type { StripeClients } from '../../platform/stripe/client.js';
import { isKeyRefused, isServerError, refusalOf } from '../../platform/stripe/errors.js';
import { WRITE_METADATA_KEY } from '../../platform/stripe/fields.js';
import {
  countSend,
  dropIfIdle,
  dropIfUnfinished,
  dropIfUntouched,
  markBusy,
  type StripeWrite,
  storeObject,
} from './write-table.js';

/** Each round that is lost is another caller's gain, so only a flood of rival calls uses them up. */
const MAX_ROUNDS = 30;
const ROUND_PAUSE_MS = 10;
/** Longer than one request to Stripe may take. */
const SENDER_LEASE_MS = 25_000;
/** A healthy job is through in a fraction of this. */
const SYNC_PATIENCE_MS = 2_000;
const POLL_MS = 10;

export interface WriteParts {
  db: Database;
  stripe: StripeClients;
  deployment: Deployment;
  jobs: Jobs;
}

/** What differs from one kind of write to the next. */
export interface WriteKind<Write extends StripeWrite, Made extends { id: string }> {
  /** Then it goes first, and Temporal is asked before a job sends it. */
  movesMoney: boolean;
  /** Whether a new key is safe after a 500 that seems to have made nothing. If not, the write waits out its key. */
  mayBeGivenUp: boolean;
  /** One that takes several requests asks `isWanted` before each. */
  send(
    stripe: Stripe,
    write: Write,
    options: { idempotencyKey: string },
    isWanted: () => Promise<boolean>,
  ): Promise<Made>;
  /** What an earlier send made. This holds after Stripe has forgotten the key. */
  find(stripe: Stripe, write: Write): Promise<Made | undefined>;
  /** Runs in the transaction that finishes the write, perhaps twice, and gives the jobs that follow from it. */
  finish?(sql: Transaction, write: Write, made: Made, jobs: Jobs): Promise<Job[]>;
  /** Undoes an object that came too late to be stored. */
  discard?(stripe: Stripe, made: Made): Promise<unknown>;
}

/**
 * Sends a committed write and stores what it made. Any number of callers may do so, at once or after a crash. It gives
 * nothing where another got there first. After an error that leaves the outcome unknown, the write stays for the next.
 */
export async function sendWrite<Write extends StripeWrite, Made extends { id: string }>(
  parts: WriteParts,
  kind: WriteKind<Write, Made>,
  unsent: Write,
): Promise<Made | undefined> {
  const { db, jobs } = parts;
  const stripe = parts.stripe.at(kind.movesMoney ? 'immediate' : 'urgent');
  const write = await countSend(db, unsent);
  if (!write) return undefined;
  let made: Made;
  try {
    made = (write.sends > 1 && (await kind.find(stripe, write))) || (await sendOnce(db, stripe, kind, write));
  } catch (error) {
    await markBusy(db, write, false);
    throw error;
  }
  const recorded = await db.transaction(async (sql) => {
    const finished = await storeObject(sql, write, made.id);
    if (!finished) return undefined;
    const following = (await kind.finish?.(sql, finished, made, jobs)) ?? [];
    return jobs.record(sql, following);
  });
  if (recorded) jobs.start(recorded);
  else await kind.discard?.(stripe, made);
  return recorded && made;
}

async function sendOnce<Write extends StripeWrite, Made extends { id: string }>(
  db: Database,
  stripe: Stripe,
  kind: WriteKind<Write, Made>,
  write: Write,
): Promise<Made> {
  try {
    return await kind.send(stripe, write, { idempotencyKey: writeKey(write.id) }, () => markBusy(db, write, true));
  } catch (error) {
    // Stripe replays a 500 for as long as it keeps the key, even where it did the work. And a call that it refuses may
    // be the SDK's own repeat of one that went through.
    const made = (isServerError(error) || refusalOf(error)) && (await kind.find(stripe, write));
    if (made) return made;
    // The caller is told that nothing happened, so no job may do it later.
    if (refusalOf(error)) await dropIfUnfinished(db, write);
    else if (isServerError(error) ? kind.mayBeGivenUp : isKeyRefused(error) && write.sends === 1)
      await dropIfUntouched(db, write);
    throw error;
  }
}

/** Waits for a write that is being sent to end, and drops one that nobody is sending, so that no job finishes it. */
export async function supersede(db: Database, write: StripeWrite, { abandonedWriteMs }: Timing): Promise<void> {
  const leaseMs = Math.min(SENDER_LEASE_MS, abandonedWriteMs);
  const deadline = Date.now() + 2 * SENDER_LEASE_MS;
  while (!(await dropIfIdle(db, write, leaseMs))) {
    if (Date.now() > deadline) throw tooBusy();
    await sleep(POLL_MS);
  }
}

/** Parameters with the mark by which `findMarked` knows their object. */
export function marked<Params extends { metadata?: Stripe.Emptyable<Stripe.MetadataParam> }>({
  id,
  params,
}: StripeWrite<unknown, Params>): Params {
  return { ...params, metadata: { ...params.metadata, [WRITE_METADATA_KEY]: id } };
}

export async function findMarked<Made extends { metadata: Stripe.Metadata | null }>(
  list: AsyncIterable<Made>,
  { id }: StripeWrite,
): Promise<Made | undefined> {
  for await (const made of list) if (made.metadata?.[WRITE_METADATA_KEY] === id) return made;
  return undefined;
}

/** A job that reads a sale now, so that access follows a write even if no webhook comes. It runs once for each reason. */
export async function syncJob(jobs: Jobs, subject: Subject, reason: string, about: Partial<Job> = {}): Promise<Job> {
  const eventId = await jobs.id('sync', subject.id, reason);
  return { eventId, kind: 'sync', source: 'app', subject, objectId: subject.id, urgent: true, ...about };
}

/** Waits briefly for such a job, if a worker is running, so that the page which the app shows next is up to date. */
export async function awaitSync({ db, jobs }: WriteParts, subjectId: string, reason: string): Promise<void> {
  const eventId = await jobs.id('sync', subjectId, reason);
  const isThrough = 'select from paidonce.stripe_events where event_id = $1 and entitled_at is not null';
  const deadline = Date.now() + ((await isWorkerAlive(db)) ? SYNC_PATIENCE_MS : 0);
  while ((await db.query(isThrough, [eventId])).length === 0 && Date.now() < deadline) await sleep(POLL_MS);
}

/** Repeats a round that gives nothing, as one does that has changed the writes or lost a race for them. */
export async function inRounds<Answer>(round: () => Promise<Answer | undefined>): Promise<Answer> {
  for (let count = 0; count < MAX_ROUNDS; count++) {
    const answer = await round();
    if (answer !== undefined) return answer;
    // Rivals that went in step could undo each other's work for ever.
    if (count > 2) await sleep(ROUND_PAUSE_MS * count * Math.random());
  }
  throw tooBusy();
}

function tooBusy(): PaidonceError {
  return new PaidonceError('unavailable', 'Too many other calls are at work on the same thing. Try again.');
}
