import { type CustomTypesConfig, types } from 'pg';
import { parse as parseArray } from 'postgres-array';
import parseDate from 'postgres-date';

// How PostgreSQL's text becomes values. Neither a connection's settings nor an app's parsers have a say in it.

/** True where a connection's own settings print times in ISO form and floats in full, and let writes wait their turn. */
export const HAS_USUAL_SETTINGS = `current_setting('datestyle') like 'ISO%'
  and current_setting('extra_float_digits')::int >= 0
  and current_setting('default_transaction_isolation') = 'read committed'`;

/** Begins a transaction that has those settings. They end with it, as the connection may be the app's or a pooler's. */
export const BEGIN =
  'begin isolation level read committed; set local datestyle = iso; set local extra_float_digits = 1';

const { BOOL, INT2, INT4, INT8, FLOAT4, FLOAT8, JSON: JSON_TEXT, JSONB, TIMESTAMPTZ } = types.builtins;
const TEXT_ARRAY = 1009;

const PARSERS: Record<number, (text: string) => unknown> = {
  [BOOL]: (text) => text === 't',
  [INT2]: Number,
  [INT4]: Number,
  [INT8]: Number,
  [FLOAT4]: Number,
  [FLOAT8]: Number,
  [JSON_TEXT]: JSON.parse,
  [JSONB]: JSON.parse,
  [TEXT_ARRAY]: parseArray,
  [TIMESTAMPTZ]: parseTime,
};

/** Given with each query, since pg's own table is shared with the app, which may change it. Other types stay text. */
export const TYPES = { getTypeParser: (oid: number) => PARSERS[oid] ?? String } as CustomTypesConfig;

function parseTime(text: string): string {
  const time = parseDate(text);
  if (!time) throw new Error(`The DateStyle of a connection was changed while in use, so "${text}" cannot be read.`);
  return new Date(time).toISOString();
}
