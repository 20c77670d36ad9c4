import { traced } from '../../src/platform/telemetry/tracing.js';
import { compareSetUps, setUpsTable } from '../measures/round.js';
import { figure } from '../support/figures.js';
import { defineSuite } from '../support/suite.js';
import { PAIDONCE } from '../support/systems.js';
import { timed } from '../support/waiting.js';

const TRACED = { ...PAIDONCE, args: ['--require', require.resolve('../tracing/register.cjs'), ...PAIDONCE.args] };

export const tracing = defineSuite({
  about: 'what a span costs while tracing is off, and purchases with every span recorded',
  sizes: { spans: 1_000_000, warmUp: 200, purchases: 400, unloaded: 25 },
  async run(bench, sizes) {
    const work = async (): Promise<void> => {};
    const offMs = await timed(async () => {
      for (let span = 0; span < sizes.spans; span++) await traced('nothing', work);
    });
    const results = await compareSetUps(bench, sizes, { 'Tracing off': {}, 'Tracing on': { system: TRACED } });
    return `While tracing is off, a span takes ${figure((offMs * 1e6) / sizes.spans)} ns.\n\n${setUpsTable(results)}`;
  },
});
