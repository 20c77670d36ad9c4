import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { extname, join, relative } from 'node:path';
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import { oneLine } from '../../platform/values/text.js';
import { counted } from '../support/phrases.js';
import type { Check } from './check.js';

/** A file is searched in memory. No browser is sent code of this size. */
const MAX_FILE_BYTES = 128 * 1024 * 1024;
const MEDIA = /\.(png|jpe?g|gif|webp|avif|ico|woff2?|ttf|otf|mp3|mp4|webm|mov|ogg|wav)$/i;

/** A secret key, restricted key or signing secret. Not after a letter, as in "task_test_…", unless that ends an escape. */
const SECRET = /(?<=^|[^A-Za-z]|\\[nrt]|%[\dA-F]{2})((?:[sr]k_(?:org_)?(?:live|test)|sk_org|whsec)_)([A-Za-z\d]{20,})/g;
/** Such as the row of x's in a form's hint. */
const PLACEHOLDER = /^(.)\1*$/;
const INLINE_SOURCE_MAP = /sourceMappingURL=data:[^,\s]{0,80};base64,([\w+/=]+)/g;

const NAME = 'client bundle';

/** Looks for Stripe secrets in every file under `folder`, compressed files and inline source maps included. */
export async function checkBundle(folder: string): Promise<Check[]> {
  const checks: Check[] = [];
  let searched = 0;
  // What cannot be searched fails, or a wrong path would pass in CI for ever.
  const unreadable = (path: string, error: unknown): void => {
    const { code, message } = error as NodeJS.ErrnoException;
    const detail = `${oneLine(path)} could not be searched (${code ?? message}).`;
    checks.push({
      name: NAME,
      status: 'fail',
      detail,
      remedy: 'Give a readable folder of built client files, such as dist.',
    });
  };
  for await (const path of filesUnder(folder, new Set(), unreadable)) {
    try {
      for (const secret of secretsIn(await textOf(path))) checks.push(leak(secret, relative(folder, path) || path));
      searched += 1;
    } catch (error) {
      unreadable(path, error);
    }
  }
  if (checks.length > 0) return checks;
  if (searched === 0) {
    return [
      { name: NAME, status: 'fail', detail: `${folder} has no files to search.`, remedy: 'Build the client first.' },
    ];
  }
  return [{ name: NAME, status: 'ok', detail: `No Stripe secret in ${counted(searched, 'file')}.` }];
}

/** Follows links, as a web server does, and visits each place once. */
async function* filesUnder(
  path: string,
  seen: Set<string>,
  onError: (path: string, error: unknown) => void,
): AsyncGenerator<string> {
  try {
    const real = await realpath(path);
    if (seen.has(real)) return;
    seen.add(real);
    const info = await stat(real);
    if (info.isDirectory()) {
      for (const name of (await readdir(real)).sort()) yield* filesUnder(join(path, name), seen, onError);
    } else if (info.isFile() && !MEDIA.test(path)) {
      if (info.size > MAX_FILE_BYTES) throw new Error(`over ${MAX_FILE_BYTES / 2 ** 20} MB`);
      yield path;
    }
  } catch (error) {
    onError(path, error);
  }
}

async function textOf(path: string): Promise<string> {
  const bytes = await readFile(path);
  const unpack = { '.gz': gunzipSync, '.br': brotliDecompressSync }[extname(path)];
  return (unpack?.(bytes, { maxOutputLength: MAX_FILE_BYTES }) ?? bytes).toString('latin1');
}

/** Each secret once, masked as Stripe's Dashboard shows it. */
function secretsIn(text: string): Set<string> {
  const sourceMaps = Array.from(text.matchAll(INLINE_SOURCE_MAP), ([, data = '']) =>
    Buffer.from(data, 'base64').toString('latin1'),
  );
  const masked = new Set<string>();
  for (const source of [text, ...sourceMaps]) {
    for (const [, prefix, rest = ''] of source.matchAll(SECRET)) {
      if (!PLACEHOLDER.test(rest)) masked.add(`${prefix}…${rest.slice(-4)}`);
    }
  }
  return masked;
}

function leak(masked: string, file: string): Check {
  const what = masked.startsWith('whsec_') ? 'signing secret' : 'secret key';
  return {
    name: NAME,
    status: 'fail',
    detail: `${oneLine(file)} holds the ${what} ${masked}.`,
    remedy: `Roll this ${what} in Stripe's Dashboard, and keep it out of client code and of variables such as NEXT_PUBLIC_* or VITE_*.`,
  };
}
