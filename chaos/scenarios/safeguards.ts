import { auditOutcomes } from '../check/audit.js';
import { Verdict } from '../check/verdict.js';
import { Load } from '../load/load.js';
import { withRig } from '../rig/rig.js';
import { REMOVALS, type Removal } from './removals.js';
import type { Choices, Scenario } from './scenario.js';

/** For both runs of a pair, so that the one with the safeguard shows that it is long enough. */
const PATIENCE_SECONDS = 45;

export const safeguards: Scenario = {
  summary: 'each safeguard removed in turn, beside the same run with it in place',
  limitMinutes: 20,
  run: async (choices, verdict) => {
    const chosen = REMOVALS.filter(({ name }) => name.includes(choices.only ?? ''));
    if (chosen.length === 0) throw new Error(`--only matches none of: ${REMOVALS.map(({ name }) => name).join('; ')}`);
    for (const removal of chosen) {
      const { name, caughtBy } = removal;
      const intact = await runAimed(choices, { ...removal, patches: [], sql: undefined });
      const without = await runAimed(choices, removal);
      if (intact.broken.length > 0) intact.print();
      verdict.figure(`without ${name}`, without.broken.map((rule) => `${without.count(rule)} ${rule}`).join('; '));
      verdict.rule('aimed runs that failed with the safeguard in place', intact.broken.length > 0 ? [name] : []);
      verdict.rule('removals that the checker missed', without.count(caughtBy) === 0 ? [name] : []);
    }
  },
};

function runAimed({ seed, keep }: Choices, { name, patches, sql, provoke, rig: options }: Removal): Promise<Verdict> {
  return withRig({ seed, keep, patches, hooks: true, roles: ['both', 'both'], ...options }, async (rig) => {
    const verdict = new Verdict(name);
    const load = new Load(rig);
    if (sql) await rig.query(sql);
    await provoke(rig, load);
    await auditOutcomes(rig, load, verdict, { patienceSeconds: PATIENCE_SECONDS });
    return verdict;
  });
}
