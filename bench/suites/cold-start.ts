import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { atMost, figure, median, spread, table } from '../support/figures.js';
import { alone, alternate, defineSuite } from '../support/suite.js';

const ROOT = join(__dirname, '../..');
const BASELINE = '`stripe` and `pg`, imported';
const WEB = '`paidonce/web`, imported and asked `has()`';
const askHas = (entry: string): string =>
  `await require('${entry}').createPaidonce({ catalog: {} }).has('user_1', 'pro')`;
const ASK_BALANCE = `await require('paidonce/web').createPaidonce({ catalog: {}, freeCredits: { tokens: 5 } })
  .credits.balance('user_1', 'tokens')`;

export const coldStart = defineSuite({
  about: 'a new process importing paidonce/web and calling has(), against importing stripe and pg',
  sizes: {},
  rounds: 21,
  run: (bench) =>
    alone(bench, {}, async ({ env }) => {
      const results = await alternate(bench, {
        [BASELINE]: () => millisecondsOf("require('stripe'); require('pg')", env),
        [WEB]: () => millisecondsOf(askHas('paidonce/web'), env),
        '`paidonce/web`, imported and asked `credits.balance()`': () => millisecondsOf(ASK_BALANCE, env),
        '`paidonce`, imported and asked `has()`': () => millisecondsOf(askHas('paidonce'), env),
      });
      const rows = Object.entries(results).map(([name, times]) => {
        const ratio = median(times) / median(results[BASELINE]);
        return [name, spread(times), `${figure(ratio)}x`, name === WEB ? atMost(ratio, 1.5, 'x') : ''];
      });
      return table(['In a new process', 'ms', 'Ratio', 'Target'], rows);
    }),
});

/** Timed inside the process, so that Node's own start is left out. */
async function millisecondsOf(code: string, env: NodeJS.ProcessEnv): Promise<number> {
  const program = `(async () => { const from = performance.now(); ${code}; console.log(performance.now() - from); })()`;
  return Number((await promisify(execFile)(process.execPath, ['-e', program], { cwd: ROOT, env })).stdout);
}
