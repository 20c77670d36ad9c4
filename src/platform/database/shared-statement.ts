import { Batches } from './batches.js';
import { asRows, type Sql, sqlState, type Transaction } from './database.js';
import { prepared } from './prepared.js';

interface Call<Row> {
  input: object;
  resolve(rows: Row[] | Promise<Row[]>): void;
  reject(error: unknown): void;
}

/**
 * A statement that concurrent callers run together, for one round trip and one commit. Its `$1` is a JSON list of their
 * inputs, each with its `place`, and each row that it gives names the place that it is for.
 *
 * Where it locks rows, it puts `locking` after its select. Together, a row that another holds is skipped, and its caller
 * then waits alone. After an error too each runs alone, so that one bad row fails by itself.
 */
export function sharedStatement<Row = never>(
  textOf: (locking: string) => string,
): (sql: Sql, input: object) => Promise<Row[]> {
  const [together, alone] = [prepared(textOf('for no key update skip locked')), prepared(textOf('for no key update'))];
  const queues = new WeakMap<Sql, Batches<Call<Row>>>();
  const run = async (sql: Sql, text: string, calls: Call<Row>[]): Promise<Row[][]> => {
    const inputs = calls.map(({ input }, index) => ({ ...input, place: index + 1 }));
    const results = calls.map((): Row[] => []);
    for (const { place, ...row } of await sql.query<{ place: number }>(text, [asRows(inputs)]))
      results[place - 1]?.push(row as Row);
    return results;
  };
  const send = async (sql: Sql, calls: Call<Row>[]): Promise<void> => {
    // Without an error from PostgreSQL itself, the statement may have been committed.
    const results = await run(sql, together, calls).catch((error) =>
      calls.length > 1 && sqlState(error) ? [] : Promise.reject(error),
    );
    for (const [index, call] of calls.entries()) {
      const rows = results[index];
      const isAnswered = rows && (rows.length > 0 || together === alone);
      call.resolve(isAnswered ? rows : run(sql, alone, [call]).then(([own = []]) => own));
    }
  };
  return (own, input) =>
    new Promise((resolve, reject) => {
      const sql = (own as Transaction).shared ?? own;
      // A transaction holds locks, and its members keep in step anyway.
      const waitsForCompany = !('client' in own);
      const newQueue = (): Batches<Call<Row>> => new Batches((calls) => send(sql, calls), { waitsForCompany });
      queues.getOrInsertComputed(sql, newQueue).add({ input, resolve, reject });
    });
}

/** A shared statement that runs a select for each caller, whose input is `asked`. */
export function sharedSelect<Row>(inputs: string, select: string): (sql: Sql, input: object) => Promise<Row[]> {
  // The offset keeps the planner from making a join of it, which on a small table would stop using the index.
  return sharedStatement(
    () => `select place, found.* from jsonb_to_recordset($1) as asked (place integer, ${inputs}),
      lateral (${select} offset 0) found`,
  );
}

/** The `from` and `where` of a shared update. Each caller's input is `asked`, and names its row as `id`. */
export function ofAskedRows(table: string, key: string, inputs: string, locking: string): string {
  return `from jsonb_to_recordset($1) as asked (place integer, id text, ${inputs})
    where ${key} = asked.id and ${key} = any (array(
      select (select ${key} from paidonce.${table} where ${key} = each ->> 'id' ${locking})
      from jsonb_array_elements($1) each))`;
}
