import { z } from 'zod';
import type { Tool } from '#agent';
import { type TreeEntry, walkTree, type Workspace } from '#workspace';
import { defineTool } from './define.js';
import { isBulky, Listing } from './listing.js';

const MAX_ENTRIES = 500;

const Input = z.object({ path: z.string().default('.'), recursive: z.boolean().default(false) });

export function listDirTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'list_dir',
    description: 'List a folder.',
    input: Input,
    readOnly: true,
    async run({ path, recursive }, { signal }) {
      const listing = new Listing(MAX_ENTRIES);
      await walkTree(workspace, path, {
        visit(entry) {
          signal.throwIfAborted();
          if (!listing.add(describe(entry))) return 'stop';
          return recursive && !isBulky(entry.name) ? 'enter' : 'next';
        },
      });
      return { status: 'ok', output: listing.text('(empty folder)') };
    },
  });
}

function describe({ path, stats }: TreeEntry): string {
  if (stats.isDirectory()) return `${path}/`;
  if (stats.isFile()) return `${path} (${stats.size} bytes)`;
  return `${path} (${stats.isSymbolicLink() ? 'link' : 'special file'})`;
}
