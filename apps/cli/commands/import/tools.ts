// Folder tools have the same format in both programs, so they are copied.
import { existsSync } from 'node:fs';
import { cp, mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { errorMessage } from '#base';
import { removeTree } from '#base/disk';
import { isBuiltIn } from '#tools';
import { Entries, type Installation, parseEntry, readJsonFile } from './installation.js';
import type { Report } from './report.js';

const MANIFEST = 'tools/tools.json';

const Tool = z.object({
  name: z.string().regex(/^\w[\w-]{0,63}$/, 'must be 1 to 64 letters, digits, "_" and "-"'),
  description: z.string().trim().max(4000).default(''),
  enabled: z.boolean().default(true),
});
type Tool = z.infer<typeof Tool>;

/** Gives the new manifest by its path, for the caller to write once the folders are there. */
export async function copyTools(
  { workspace }: Installation,
  out: string,
  report: Report,
): Promise<Map<string, string>> {
  const path = join(workspace, MANIFEST);
  const entries = existsSync(path)
    ? report.attempt(MANIFEST, () => readJsonFile(path, Entries))
    : [];
  const tools = new Map<string, Tool>();
  for (const [index, entry] of entries?.entries() ?? []) {
    const what = `The tool ${z.object({ name: z.string() }).safeParse(entry).data?.name ?? index + 1}`;
    try {
      const { name, description, enabled } = parseEntry(Tool, entry);
      const source = join(workspace, 'tools', name);
      const target = join(out, 'tools', name);
      if (isBuiltIn(name)) throw new Error('errand has a tool of that name. Rename this one');
      if (!existsSync(join(source, 'run.py'))) throw new Error(`${source} has no run.py`);
      const isNew = !existsSync(target);
      if (isNew) await copyWhole(source, target);
      report[isNew ? 'imported' : 'kept'].push(what);
      tools.set(name, { name, description: description || name, enabled });
    } catch (error) {
      report.leaveOut(what, errorMessage(error));
    }
  }
  const manifest = `${JSON.stringify([...tools.values()], undefined, 2)}\n`;
  return new Map(tools.size > 0 ? [[MANIFEST, manifest]] : []);
}

/** A copy that is cut short must not pass for the tool. Links are followed, as a job sees only this folder. */
async function copyWhole(source: string, target: string): Promise<void> {
  const draft = `${target}.draft`;
  await removeTree(draft);
  await mkdir(draft, { recursive: true });
  try {
    await cp(source, draft, { recursive: true, dereference: true });
    await rename(draft, target);
  } finally {
    await removeTree(draft);
  }
}
