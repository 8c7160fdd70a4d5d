import { z } from 'zod';
import type { Tool } from '#agent';
import { pathSegments } from '#protocol';
import { walkTree, type Workspace } from '#workspace';
import { defineTool } from '../define.js';
import { isBulky, Listing } from '../listing.js';

const MAX_ENTRIES = 500;

const Input = z.object({
  path: z.string().default('.'),
  depth: z.int().default(-1).describe('Levels to show; -1 for all'),
});

export function treeTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'tree',
    description: 'Show the structure of a folder (directory) as an indented tree of files.',
    input: Input,
    readOnly: true,
    async run({ path, depth }, { signal }) {
      const listing = new Listing(MAX_ENTRIES);
      let top: number | undefined;
      await walkTree(workspace, path, {
        visit({ path: below, name, stats }) {
          signal.throwIfAborted();
          const { length } = pathSegments(below);
          const level = length - (top ??= length);
          const mark = stats.isDirectory() ? '/' : stats.isSymbolicLink() ? ' (link)' : '';
          if (!listing.add('  '.repeat(level) + name + mark)) return 'stop';
          return (depth < 0 || level + 1 < depth) && !isBulky(name) ? 'enter' : 'next';
        },
      });
      return { status: 'ok', output: listing.text('(empty folder)') };
    },
  });
}
