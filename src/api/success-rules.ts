import type { CheckoutOutcome, CheckoutReason, CheckoutState } from '../platform/public-types.js';

/** A payment is normally confirmed in a second or two. After this long, the buyer needs reassuring. */
const SLOW_AFTER_SECONDS = 15;
/** After this long the page says what it knows, and stops asking. */
const END_AFTER_SECONDS = 60;

/** What the page can say. Each has the messages `page.<view>.heading` and `page.<view>.text`. */
export type View = CheckoutState | CheckoutReason | 'slow' | 'unconfirmed' | 'incomplete';

type Icon = 'spinner' | 'tick' | 'clock' | 'mark' | 'note';

/** `again` marks an end that a later look may change. */
export const VIEWS: Record<View, { icon: Icon; again?: true }> = {
  confirming: { icon: 'spinner' },
  slow: { icon: 'spinner' },
  unconfirmed: { icon: 'clock', again: true },
  attempt_declined: { icon: 'mark', again: true },
  incomplete: { icon: 'note' },
  paid: { icon: 'tick' },
  free: { icon: 'tick' },
  trial: { icon: 'tick' },
  payment_pending: { icon: 'tick' },
  saved: { icon: 'tick' },
  partly_unmatched: { icon: 'note' },
  unmatched: { icon: 'note', again: true },
  ignored: { icon: 'tick' },
  duplicate: { icon: 'note' },
  processing: { icon: 'clock' },
  authorised: { icon: 'clock' },
  failed: { icon: 'mark' },
  action_required: { icon: 'mark' },
  expired: { icon: 'note' },
  refunded: { icon: 'note' },
  disputed: { icon: 'note' },
  ended: { icon: 'note' },
  overdue: { icon: 'mark' },
  paused: { icon: 'note' },
};

/** What to show a buyer who has waited so long. */
export function viewOf({ state, reason }: CheckoutOutcome, seconds: number): View {
  // A buyer who has paid with a second card gets here before that payment's event does.
  if (reason === 'attempt_declined') return seconds < SLOW_AFTER_SECONDS ? 'confirming' : reason;
  if (reason || state !== 'confirming') return reason ?? state;
  if (seconds >= END_AFTER_SECONDS) return 'unconfirmed';
  return seconds < SLOW_AFTER_SECONDS ? 'confirming' : 'slow';
}

export function isWaiting(view: View): boolean {
  return VIEWS[view].icon === 'spinner';
}
