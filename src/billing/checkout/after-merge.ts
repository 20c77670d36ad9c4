import type { Startable } from '../../ledger/events.js';
import type { Job, Jobs } from '../../ledger/jobs.js';
import type { Config } from '../../platform/config/config.js';
import type { Sql } from '../../platform/database/database.js';
import { nextVersion } from '../../platform/database/row-versions.js';
import { NotNow } from '../../platform/errors.js';
import type { SalesRecorded } from '../fulfilment/step-results.js';
import type { WriteParts } from '../writes/send.js';
import { findWrite, type StripeWrite, writesHolding, writesOfKind } from '../writes/write-table.js';
import { obstacleToLines } from './obstacles.js';
import { areRivals } from './offer.js';
import { closeSession, type SessionWrite, waresOf } from './sessions.js';

// Each of two accounts may have had a Session for something that the other has, or has a Session for too.

/** A job for each Session of the account that two have become. */
export async function recordSessionReviews(jobs: Jobs, sql: Sql, accountId: string): Promise<Startable[]> {
  const writes = await writesOfKind(sql, accountId, 'session');
  if (writes.length === 0) return [];
  const version = await nextVersion(sql);
  const jobOf = async ({ id }: StripeWrite): Promise<Job> => ({
    eventId: await jobs.id('review', id, version),
    kind: 'review',
    source: 'app',
    subject: { kind: 'session write', id },
    namedAccountId: accountId,
    urgent: true,
  });
  return jobs.record(sql, await Promise.all(writes.map(jobOf)));
}

/** The charge step of such a job. Of two rival Sessions, the newer stays, as it would have for one account. */
export async function reviewSession(
  parts: WriteParts & { config: Config },
  writeId: string,
  firstTry: boolean,
): Promise<SalesRecorded> {
  const { db, config } = parts;
  const write = await findWrite<SessionWrite>(db, writeId);
  if (!write?.accountId) return { recorded: [], note: 'the Checkout is over' };
  const { accountId, holds, request } = write;
  const oldestFirst = await writesHolding<SessionWrite>(db, { accountId }, holds);
  const older = oldestFirst.slice(
    0,
    Math.max(
      0,
      oldestFirst.findIndex(({ id }) => id === writeId),
    ),
  );
  const rivals = older.filter((other) => areRivals(waresOf(other), waresOf(write)));
  const isNeedless = (await obstacleToLines(db, config.catalog, accountId, request.lines)) !== undefined;
  if (!isNeedless && rivals.length === 0) return { recorded: [], note: 'the Checkout stays as it is' };
  if (firstTry) throw new NotNow('Stripe is written to only by a regular activity.', 0);
  const paying = await Promise.all(rivals.map((rival) => closeSession(parts, rival)));
  if (isNeedless || paying.some(Boolean)) await closeSession(parts, write);
  return { recorded: [], note: 'a second Checkout for one thing was closed' };
}
