import type { FileHandle } from 'node:fs/promises';
import { z } from 'zod';
import { shorten } from '#base';
import { PathError, readFile, walkTree } from '#workspace';
import { defineBuiltIn } from '../define.js';
import { isBulky, Listing } from '../listing.js';
import { readLines } from './content.js';

const MAX_HITS = 200;
const MAX_FILE_BYTES = 8 * 1024 * 1024;
const MAX_CHOICES = 100;
const SHOWN_CHARS = 300;

export const searchFilesTool = defineBuiltIn({
  name: 'search_files',
  description: 'Find lines that contain a text (not a regex), in any letter case.',
  input: z.object({
    pattern: z.string().refine((text) => text !== '', 'must not be empty'),
    path: z.string().default('.'),
    glob: z
      .string()
      .refine((text) => text.length <= 200, 'must be at most 200 characters')
      .default('*')
      .describe('File names, such as *.ts'),
  }),
  kind: 'search',
  readOnly: true,
  async run({ pattern, path, glob }, { workspace, signal }) {
    const hits = new Listing(MAX_HITS);
    const isWanted = await compileGlob(glob);
    let tooLarge = 0;
    const searched = await walkTree(workspace, path, {
      skip: (_, name) => isBulky(name),
      async visit(entry) {
        signal.throwIfAborted();
        if (!entry.stats.isFile() || !isWanted(entry.path)) return 'enter';
        if (entry.stats.size > MAX_FILE_BYTES) {
          tooLarge++;
          return 'next';
        }
        const addHit = (hit: string): boolean => hits.add(`${entry.path}:${hit}`);
        return readFile(workspace, entry.path, (file) =>
          searchFile(file, pattern.toLowerCase(), addHit, signal),
        ).catch(skipUnreadable);
      },
    });
    const note = tooLarge > 0 ? `\n[${tooLarge} file(s) over 8 MB were not searched.]` : '';
    const truncated = hits.truncated || tooLarge > 0;
    const details = { path: searched, count: hits.count, truncated };
    return { output: hits.text('(no matches)') + note, details };
  },
});

async function searchFile(
  file: FileHandle,
  wanted: string,
  addHit: (hit: string) => boolean,
  signal: AbortSignal,
): Promise<'next' | 'stop'> {
  let number = 0;
  for await (const lines of readLines(file, MAX_FILE_BYTES, signal)) {
    for (const line of lines) {
      number++;
      const at = line.toLowerCase().indexOf(wanted);
      if (at < 0) continue;
      const shown = at > SHOWN_CHARS / 2 ? `…${line.slice(at - SHOWN_CHARS / 3)}` : line;
      if (!addHit(`${number}: ${shorten(shown.trim(), SHOWN_CHARS)}`)) return 'stop';
    }
  }
  return 'next';
}

function skipUnreadable(error: unknown): 'next' {
  if (error instanceof PathError) return 'next';
  throw error;
}

/** A glob matches a file's name or the end of its path. */
async function compileGlob(glob: string): Promise<(path: string) => boolean> {
  if (glob === '*' || glob === '') return () => true;
  // Unlike picomatch, minimatch does not backtrack, so no glob can hold up the worker.
  const { Minimatch } = await import('minimatch');
  const options = { dot: true, noext: true, optimizationLevel: 2, braceExpandMax: MAX_CHOICES };
  // Models also write src/**.ts for any depth, src/* for all of a folder, and *.{ts} for *.ts.
  const usual = glob
    .replace(/\/\*\*(?=[\w.])/g, '/**/*')
    .replace(/\/\*(?=$|[,}])/g, '/**')
    .replace(/\{([^{},]*)\}/g, '$1');
  // Brackets may be a class, as in *.[ch], or part of a name, as in [id].tsx.
  const readings = [usual, usual.replace(/[[\]]/g, '\\$&')];
  const matchers = readings.map((reading) => new Minimatch(`**/${reading}`, options));
  return (path) => matchers.some((matcher) => matcher.match(path));
}
