import { auditOutcomes } from '../check/audit.js';
import { Report } from '../check/report.js';
import { Load } from '../load/load.js';
import { withTestbed } from '../testbed/testbed.js';
import { REMOVALS, type Removal } from './removals.js';
import type { Choices, Scenario } from './scenario.js';

/** For both runs of a pair, so that the one with the safeguard shows that it is long enough. */
const PATIENCE_SECONDS = 45;

export const safeguards: Scenario = {
  summary: 'each safeguard removed in turn, beside the same run with it in place',
  limitMinutes: 20,
  run: async (choices, report) => {
    const chosen = REMOVALS.filter(({ name }) => name.includes(choices.only ?? ''));
    if (chosen.length === 0) throw new Error(`--only matches none of: ${REMOVALS.map(({ name }) => name).join('; ')}`);
    for (const removal of chosen) {
      const { name, caughtBy } = removal;
      const intact = await runAimed(choices, { ...removal, patches: [], sql: undefined });
      const without = await runAimed(choices, removal);
      if (intact.broken.length > 0) intact.print();
      report.figure(`without ${name}`, without.broken.map((rule) => `${without.count(rule)} ${rule}`).join('; '));
      report.rule('aimed runs that failed with the safeguard in place', intact.broken.length > 0 ? [name] : []);
      report.rule('removals that the checker missed', without.count(caughtBy) === 0 ? [name] : []);
    }
  },
};

function runAimed(
  { seed, keep }: Choices,
  { name, patches, sql, provoke, testbed: options }: Removal,
): Promise<Report> {
  return withTestbed({ seed, keep, patches, hooks: true, roles: ['both', 'both'], ...options }, async (testbed) => {
    const report = new Report(name);
    const load = new Load(testbed);
    if (sql) await testbed.query(sql);
    await provoke(testbed, load);
    await auditOutcomes(testbed, load, report, { patienceSeconds: PATIENCE_SECONDS });
    return report;
  });
}
