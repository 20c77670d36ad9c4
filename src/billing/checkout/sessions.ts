import type Stripe from 'stripe';
import type { Sql } from '../../platform/database/database.js';
import { isMissing, refusalOf } from '../../platform/stripe/errors.js';
import { idOf } from '../../platform/stripe/fields.js';
import { expanded, madeSince } from '../../platform/stripe/scope.js';
import { isInFlight } from '../sales/purchase.js';
import { stateOfIntent } from '../sales/read-payment.js';
import { findMarked, marked, sendWrite, syncJob, type WriteKind, type WriteParts } from '../writes/send.js';
import { dropIfUntouched, dropWrite, findWrite, type StripeWrite, writesHolding } from '../writes/write-table.js';
import type { OfferLine, Wares } from './offer.js';

// A Session's write holds what it sells until the Session can no longer be paid, and our tables show what came of it.

type Session = Stripe.Checkout.Session;

export interface SessionRequest {
  /** Of all that the caller asked for. */
  digest: string;
  /** Kept so that a repeat need not read the prices again. */
  lines: OfferLine[];
}

export type SessionWrite = StripeWrite<SessionRequest, Stripe.Checkout.SessionCreateParams>;

/** What the Session of a registered order holds. */
export const ORDER_HOLDS = ['session'];

export const SESSION_WRITES: WriteKind<SessionWrite, Session> = {
  movesMoney: false,
  mayBeGivenUp: true,
  send: (stripe, write, options) => stripe.v1.checkout.sessions.create(marked(write), options),
  find: (stripe, write) =>
    findMarked(
      stripe.v1.checkout.sessions.list({ ...madeSince(write.createdAt), customer: write.params.customer }),
      write,
    ).catch(
      // A customer that Stripe does not have has no Sessions.
      (error) => (refusalOf(error) ? undefined : Promise.reject(error)),
    ),
  discard: (stripe, session) => expire(stripe, session.id),
};

export function waresOf({ holds, request }: SessionWrite): Wares {
  return { holds, lines: request.lines };
}

/** The write's Session as Stripe has it now, made if need be. Gives nothing where the write is gone. */
export async function sessionOf(parts: WriteParts, write: SessionWrite): Promise<Session | undefined> {
  const made = write.objectId ? undefined : await sendWrite(parts, SESSION_WRITES, write);
  // A replayed reply shows the Session as it was when it was made.
  if (made?.status === 'open' && write.sends === 0) return made;
  const id = write.objectId ?? (await findWrite(parts.db, write.id))?.objectId;
  if (!id) return undefined;
  try {
    return await retrieve(parts.stripe.at('urgent'), id);
  } catch (error) {
    // It was made under a test key, before this database went live.
    if (!isMissing(error) || !parts.deployment.livemode || !id.startsWith('cs_test_')) throw error;
    await dropWrite(parts.db, write);
    return undefined;
  }
}

/**
 * Makes sure that the write's Session cannot be paid, and frees what it holds. Where the buyer has paid or is paying,
 * and our tables do not show the end of that yet, it frees nothing and gives the Session's id.
 */
export async function closeSession(
  parts: WriteParts,
  write: SessionWrite,
  read?: Session,
): Promise<string | undefined> {
  const { db, jobs } = parts;
  if (write.sends === 0 && (await dropIfUntouched(db, write))) return undefined;
  // What Stripe refuses of another call's request is no fault of this one.
  const found =
    read ??
    (await sessionOf(parts, write).catch((error) =>
      !write.objectId && refusalOf(error) ? undefined : Promise.reject(error),
    ));
  if (!found) return undefined;
  const session = found.status === 'open' ? await expire(parts.stripe.at('urgent'), found.id) : found;
  const outcome = outcomeOf(session);
  if (outcome === 'unpaid' || (outcome === 'sold' && (await isFulfilled(db, session)))) {
    await dropWrite(db, write);
    return undefined;
  }
  const job = await syncJob(jobs, { kind: 'session', id: session.id }, outcome, { namedAccountId: write.accountId });
  jobs.start(await jobs.record(db, [job]));
  return session.id;
}

/** Closes a registered order's Session, if it has one. False where the buyer has got there first. */
export async function closeSessionOfOrder(parts: WriteParts, orderId: string): Promise<boolean> {
  const [write] = await writesHolding<SessionWrite>(parts.db, { saleId: orderId }, ORDER_HOLDS);
  return !write || (await closeSession(parts, write)) === undefined;
}

function retrieve(stripe: Stripe, id: string): Promise<Session> {
  return stripe.v1.checkout.sessions.retrieve(id, { expand: ['payment_intent'] });
}

// Stripe decides between this and a buyer who is paying, so the Session is either paid or never payable.
async function expire(stripe: Stripe, id: string): Promise<Session> {
  try {
    return await stripe.v1.checkout.sessions.expire(id);
  } catch (error) {
    const session = await retrieve(stripe, id);
    if (session.status === 'open') throw error;
    return session;
  }
}

function outcomeOf(session: Session): 'unpaid' | 'paying' | 'sold' {
  if (session.status === 'expired') return 'unpaid';
  const intent = expanded(session.payment_intent);
  const state = intent ? stateOfIntent(intent) : 'collected';
  if (state === 'collected') return 'sold';
  return isInFlight(state) || intent?.status === 'requires_action' ? 'paying' : 'unpaid';
}

/** Whether the sale is stored, and its access committed. */
async function isFulfilled(sql: Sql, session: Session): Promise<boolean> {
  const rows = await sql.query(
    `select from paidonce.subscriptions where id = $2 and entitled_by is not null
     union all
     select from paidonce.orders
     where session_id = $1 and $2::text is null and payment_state = 'collected' and entitled_status = status`,
    [session.id, idOf(session.subscription)],
  );
  return rows.length > 0;
}
