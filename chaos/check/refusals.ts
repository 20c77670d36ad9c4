import type { Timeline } from '../faults/timeline.js';
import { isAcknowledgement } from '../load/webhooks.js';
import type { Exchange } from '../testbed/balancer.js';
import type { Report } from './report.js';
import { RULES } from './rules.js';

/** A query that was sent into a fault may hold its batch up until the endpoint's own deadline of 2.5 s. */
const AFTERMATH_MS = 2_500;

/** A delivery may be refused only while its API is dead or has no database. */
export function checkRefusals(deliveries: Exchange[], timeline: Timeline, report: Report): void {
  const couldRecord = ({ instance, from, to }: Exchange): boolean =>
    !timeline
      .between(from - AFTERMATH_MS, to)
      .some(({ dead, withoutDatabase }) => dead?.includes(instance) || withoutDatabase?.includes(instance));
  const faultsAt = ({ from, to }: Exchange): string[] => timeline.between(from, to).map(({ name }) => name);
  const owed = deliveries.filter(couldRecord);
  const refusals = (some: Exchange[]): Exchange[] => some.filter((delivery) => !isAcknowledgement(delivery));

  report.figure('deliveries', deliveries.length);
  report.figure(
    '  refused by an API that was dead or had no database',
    refusals(deliveries).length - refusals(owed).length,
  );
  report.figure('  made while only something else was down', owed.filter((each) => faultsAt(each).length > 0).length);
  report.rule(
    RULES.refused,
    refusals(owed).map(
      (each, index) =>
        `${index + 1}. ${each.instance} at ${new Date(each.from).toISOString()}: ${each.status} after ${each.to - each.from} ms, during [${faultsAt(each)}] ${each.body}`,
    ),
  );
}
