import type { ReceivedMail } from '../../src/testing/services/index.js';
import type { Episode, Timeline } from '../faults/timeline.js';
import type { Report } from './report.js';
import { RULES } from './rules.js';

/** As docs/guarantees.md states them. */
const LEASE_MS = 45_000;
const SEND_DEADLINE_MS = 20_000;
/** A sender that was running, with its database, for this long after its mail was accepted has no excuse. */
const TIME_TO_RECORD_MS = 3_000;
/** A process can be seen to send this long after it was struck, since its bytes were already on their way. */
const IN_FLIGHT_MS = 500;

const WINDOWS = {
  replyLost: 'the reply was lost',
  died: 'the sender died before recording it',
  outlived: 'the sender outlived its lease',
};

/** Every copy of a mail but one must have fallen in promise 4's window. */
export function checkRepeatedMails(mails: ReceivedMail[], timeline: Timeline, report: Report): void {
  const causes: string[] = [];
  const unexplained: string[] = [];
  const repeated = [...Map.groupBy(mails, (mail) => mail.messageId).values()].filter((copies) => copies.length > 1);
  for (const copies of repeated) {
    const found = copies.flatMap((copy, index) => windowOf(copy, copies[index + 1], timeline) ?? []);
    causes.push(...found.slice(0, copies.length - 1));
    if (found.length >= copies.length - 1) continue;
    const times = copies.map(({ from, receivedAt }) => `${from} at ${receivedAt.toISOString()}`);
    unexplained.push(`${copies[0]?.kind} ${copies[0]?.messageId}: ${times.join(', ')}`);
  }
  report.figure('mails received', mails.length);
  report.figure('repeats with the same Message-ID', repeated.flat().length - repeated.length);
  for (const cause of Object.values(WINDOWS))
    report.figure(`  ${cause}`, causes.filter((each) => each === cause).length);
  report.rule(RULES.repeatedMail, unexplained);
}

function windowOf(copy: ReceivedMail, next: ReceivedMail | undefined, timeline: Timeline): string | undefined {
  if (copy.cut) return WINDOWS.replyLost;
  const sender = copy.from.split('@')[0] ?? '';
  const acceptedAt = copy.receivedAt.getTime();
  const strikes = (names: string[] | undefined): boolean => names?.includes(sender) ?? false;
  if (!next) {
    // The last copy is the spare one only if its sender woke, long after its deadline, in the middle of the send.
    const woke = timeline.between(acceptedAt - IN_FLIGHT_MS, acceptedAt).filter(({ frozen }) => strikes(frozen));
    return woke.some(({ from, to }) => to - from > LEASE_MS - SEND_DEADLINE_MS) ? WINDOWS.outlived : undefined;
  }
  const repeatedAt = next.receivedAt.getTime();
  // A send ends within its deadline, so at least the rest of the lease must pass before another.
  if (repeatedAt - acceptedAt < LEASE_MS - SEND_DEADLINE_MS) return undefined;
  const episodes = timeline.between(acceptedAt, repeatedAt);
  const death = episodes.find(({ dead, from }) => strikes(dead) && from >= acceptedAt - IN_FLIGHT_MS);
  const helpless = episodes.filter(({ frozen, withoutDatabase }) => strikes(frozen) || strikes(withoutDatabase));
  if (timeOutside(helpless, acceptedAt, death?.from ?? repeatedAt) > TIME_TO_RECORD_MS) return undefined;
  return death ? WINDOWS.died : WINDOWS.outlived;
}

/** The part of a stretch of time that none of the episodes covers. They come in the order in which they began. */
function timeOutside(episodes: Episode[], from: number, to: number): number {
  let free = 0;
  let reached = from;
  for (const episode of episodes.filter((each) => each.from < to)) {
    free += Math.max(0, episode.from - reached);
    reached = Math.max(reached, episode.to);
  }
  return free + Math.max(0, to - reached);
}
