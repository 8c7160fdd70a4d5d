import { z } from 'zod';
import { pathSegments, type ToolDetails } from '#protocol';
import { type TreeEntry, walkTree } from '#workspace';
import { defineBuiltIn } from '../define.js';
import { isBulky, Listing } from '../listing.js';

const MAX_ENTRIES = 500;

type ListedEntry = NonNullable<ToolDetails['entries']>[number];

export const listDirTool = defineBuiltIn({
  name: 'list_dir',
  description: 'List a folder.',
  input: z.object({
    path: z.string().default('.'),
    recursive: z.boolean().default(false),
  }),
  kind: 'read',
  readOnly: true,
  async run({ path, recursive }, { workspace, signal }) {
    const listing = new Listing(MAX_ENTRIES);
    const entries: ListedEntry[] = [];
    const listed = await walkTree(workspace, path, {
      visit(found) {
        signal.throwIfAborted();
        const entry = describeEntry(found);
        if (!listing.add(formatEntry(entry))) return 'stop';
        entries.push(entry);
        return recursive && !isBulky(found.name) ? 'enter' : 'next';
      },
    });
    const details = { path: listed, entries, truncated: listing.truncated };
    return { output: listing.text('(empty folder)'), details };
  },
});

function describeEntry({ path, stats }: TreeEntry): ListedEntry {
  if (stats.isFile()) return { path, type: 'file', size: stats.size };
  if (stats.isDirectory()) return { path, type: 'folder' };
  return { path, type: stats.isSymbolicLink() ? 'link' : 'special' };
}

function formatEntry({ path, type, size }: ListedEntry): string {
  if (type === 'folder') return `${path}/`;
  if (type === 'file') return `${path} (${size} bytes)`;
  return `${path} (${type === 'link' ? 'link' : 'special file'})`;
}

export const treeTool = defineBuiltIn({
  name: 'tree',
  description: 'Show the structure of a folder (directory) as an indented tree of files.',
  input: z.object({
    path: z.string().default('.'),
    depth: z.int().default(-1).describe('Levels to show; -1 for all'),
  }),
  kind: 'read',
  readOnly: true,
  async run({ path, depth }, { workspace, signal }) {
    const listing = new Listing(MAX_ENTRIES);
    let top: number | undefined;
    const listed = await walkTree(workspace, path, {
      visit({ path: below, name, stats }) {
        signal.throwIfAborted();
        const { length } = pathSegments(below);
        const level = length - (top ??= length);
        const mark = stats.isDirectory() ? '/' : stats.isSymbolicLink() ? ' (link)' : '';
        if (!listing.add('  '.repeat(level) + name + mark)) return 'stop';
        return (depth < 0 || level + 1 < depth) && !isBulky(name) ? 'enter' : 'next';
      },
    });
    const details = { path: listed, truncated: listing.truncated };
    return { output: listing.text('(empty folder)'), details };
  },
});
