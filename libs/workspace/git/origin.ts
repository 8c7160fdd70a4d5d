import { lstat, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { replaceFiles, unlessMissing } from '#base/disk';
import type { Site } from './site.js';

/** What a session's patch starts from: its clone, or else its first baseline. */
const Origin = z.object({
  tree: z.string(),
  clone: z.object({ url: z.string(), ref: z.string(), commit: z.string() }).optional(),
  /** The clone was about to take the workspace's place, and may not have. */
  pending: z.boolean().optional(),
});
export type Origin = z.infer<typeof Origin>;

export async function readOrigin(site: Site): Promise<Origin | undefined> {
  const text = await unlessMissing(readFile(pathOf(site), 'utf8'));
  if (text === undefined) return undefined;
  const { pending, ...origin } = Origin.parse(JSON.parse(text));
  if (!pending) return origin;
  if (!(await unlessMissing(lstat(join(site.workspace.root, '.git'))))) return undefined;
  await writeOrigin(site, origin);
  return origin;
}

export function writeOrigin(site: Site, origin: Origin): Promise<void> {
  const file = { path: pathOf(site), content: JSON.stringify(origin) };
  return replaceFiles([file], site.workspace.staging);
}

function pathOf({ folder }: Site): string {
  return join(folder, 'origin.json');
}
