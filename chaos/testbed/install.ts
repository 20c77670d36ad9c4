import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

export const REPOSITORY = join(__dirname, '../..');

/** A change to one file of `dist`, made in a temporary copy. */
export interface Patch {
  file: string;
  find: string | RegExp;
  replace: string;
}

/** Copies the built package and the shop's config into a folder, and gives the path of the `paidonce` command. */
export async function install(folder: string, patches: Patch[]): Promise<string> {
  const copy = join(folder, 'paidonce');
  for (const name of ['dist', 'migrations', 'package.json']) {
    await cp(join(REPOSITORY, name), join(copy, name), { recursive: true });
  }
  await symlink(join(REPOSITORY, 'node_modules'), join(copy, 'node_modules'));
  await cp(join(__dirname, '../shop'), folder, { recursive: true });
  for (const { file, find, replace } of patches) {
    const path = join(copy, 'dist', file);
    const before = await readFile(path, 'utf8');
    const after = before.replace(find, replace);
    if (after === before) throw new Error(`dist/${file} no longer holds ${find}. Bring the patch up to date.`);
    await writeFile(path, after);
  }
  return join(copy, 'dist/cli/main.js');
}
