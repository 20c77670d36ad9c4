/** Intervals that tests shrink. All are in milliseconds. */
export interface Timing {
  /** How long a secondary event waits for the one that will cover it. Stripe sends a purchase's events within this. */
  coverWaitMs: number;
  /** The longest it waits for a sibling that is queued or failing. Under the ten minutes at which we alert. */
  coverCapMs: number;
  /** How long the start of a new period waits for its payment, which Stripe takes about an hour later. */
  renewalWaitMs: number;
  /** The endpoint's head start on the sweep. A serverless host may never use it, so it is short. */
  startGraceMs: number;
  sweepEveryMs: number;
  /** How often Temporal is asked about an unfinished event, to notice a lost or terminated workflow. */
  recheckMs: number;
  /** A send's hard deadline. */
  mailDeadlineMs: number;
  /** Outlasts the deadline, with time left to record the send through a database restart. */
  mailLeaseMs: number;
  /** The longest pause between two probes of a shared cause, and between tries while the database is down. */
  retryCapMs: number;
  /** The longest that a stuck step waits for its next try. Temporal bills each one. */
  slowRetryMs: number;
  /** How long `resolveAccount` may answer "not yet" before that is a finding. */
  ownerPatienceMs: number;
  /** An event that is unfinished for this long raises an alert. */
  stuckMs: number;
  /** How often the ledger is watched for that. Above pg's 10 s idle timeout, so that an app's own pool can drain. */
  alertEveryMs: number;
  /** Alerts are posted once there has been no new one for this long, so that a burst is one message. */
  alertQuietMs: number;
  /** What happened in Stripe this recently may still be on its way, and is left for the next reconciliation. */
  reconcileMarginMs: number;
  /** How long a run waits for repairs that make no headway, before it reports them. */
  repairPatienceMs: number;
  /** A write to Stripe that its caller has left unfinished for this long gets a job. Longer than a call's timeouts. */
  abandonedWriteMs: number;
  /** How often a worker checks that Temporal still has the Schedules. `Infinity` sets up none. */
  scheduleCheckMs: number;
}

export const DEFAULT_TIMING: Timing = {
  coverWaitMs: 3_000,
  coverCapMs: 300_000,
  renewalWaitMs: 7_200_000,
  startGraceMs: 1_000,
  sweepEveryMs: 500,
  recheckMs: 10_000,
  mailDeadlineMs: 20_000,
  mailLeaseMs: 45_000,
  retryCapMs: 15_000,
  slowRetryMs: 10_800_000,
  ownerPatienceMs: 600_000,
  stuckMs: 600_000,
  alertEveryMs: 15_000,
  alertQuietMs: 3_000,
  reconcileMarginMs: 900_000,
  repairPatienceMs: 30_000,
  abandonedWriteMs: 60_000,
  scheduleCheckMs: 60_000,
};
