import { z } from 'zod';
import { ToolError } from '#agent';
import { countOf, errorMessage } from '#base';
import {
  fitsZip,
  makeFolders,
  packZip,
  readFile,
  statPath,
  type ZipEntry,
  walkTree,
  writeFile,
} from '#workspace';
import { type CallContext, defineBuiltIn, describeError } from '../define.js';
import { MAX_BYTES, MAX_ENTRIES, writeCopy } from '../files/content.js';
import { Listing } from '../listing.js';

const SHOWN_NAMES = 100;

export const zipTool = defineBuiltIn({
  name: 'zip',
  description: 'Compress (pack) a file, or all that is in a folder, into a zip archive.',
  input: z.object({
    source: z.string(),
    destination: z.string().describe('The .zip file'),
  }),
  kind: 'edit',
  async run({ source, destination }, context) {
    const { workspace, signal } = context;
    const { members, leftOut, unfit } = await gather(context, source, destination);
    const content = packZip(workspace, members, signal);
    const { path, stats } = await writeFile(workspace, destination, content, signal);
    const note = leftOut > 0 ? ` Left out ${countOf(leftOut, 'link or special file')}.` : '';
    const names = unfit.text('');
    const refused = names && `\nLeft out, since a zip cannot hold these names:\n${names}`;
    const output = `Packed ${members.length} entries into ${path} (${stats.size} bytes).${note}${refused}`;
    return { output, file: path, details: { count: members.length, bytes: stats.size } };
  },
});

async function gather(
  { workspace, signal }: CallContext,
  source: string,
  destination: string,
): Promise<{ members: ZipEntry[]; leftOut: number; unfit: Listing }> {
  const top = await statPath(workspace, source);
  const oldArchive = await statPath(workspace, destination).catch(() => undefined);
  if (oldArchive?.path === top.path) throw new Error('give the archive a name of its own.');
  const members: ZipEntry[] = [];
  const unfit = new Listing(SHOWN_NAMES);
  let leftOut = 0;
  let bytes = 0;
  await walkTree(workspace, source, {
    skip: (path) => path === oldArchive?.path,
    visit(entry) {
      signal.throwIfAborted();
      const { path, name, stats } = entry;
      const inArchive = path.slice(top.path ? top.path.length + 1 : 0) || name;
      if (!fitsZip(inArchive)) {
        unfit.add(JSON.stringify(inArchive));
        return 'next';
      }
      if (stats.isFile()) bytes += stats.size;
      const folder = stats.isDirectory() ? stats : undefined;
      if (stats.isFile() || folder) members.push({ path, name: inArchive, folder });
      else leftOut++;
      if (members.length > MAX_ENTRIES || bytes > MAX_BYTES)
        throw new Error(`that is over ${MAX_ENTRIES} entries or 1 GB. Pack less at a time.`);
      return 'enter';
    },
  });
  return { members, leftOut, unfit };
}

export const unzipTool = defineBuiltIn({
  name: 'unzip',
  description: 'Extract (unpack, decompress) a zip archive into a folder. Replaces files there.',
  input: z.object({
    archive: z.string(),
    destination: z.string().describe('A folder'),
  }),
  kind: 'edit',
  asks: true,
  run: ({ archive, destination }, { workspace, signal }) =>
    readFile(workspace, archive, async (file) => {
      const { readZip } = await import('./zip-reader.js');
      const members = await readZip(file, signal).catch((error: unknown) => {
        throw new Error(
          `the archive is refused, and nothing was extracted: ${errorMessage(error)}`,
        );
      });
      const folder = destination || '.';
      const names = new Listing(SHOWN_NAMES);
      let files = 0;
      let links = 0;
      await makeFolders(workspace, folder);
      for (const { name, kind, mode, content } of members) {
        const path = `${folder}/${name}`;
        try {
          signal.throwIfAborted();
          if (kind === 'link') links++;
          else if (kind === 'folder') await makeFolders(workspace, path);
          else {
            names.add(await writeCopy({ workspace, signal }, path, { content: content(), mode }));
            files++;
          }
        } catch (error) {
          const where = `stopped at ${JSON.stringify(name)}, after ${countOf(files, 'file')}`;
          const details = { ...describeError(error), count: files };
          throw new ToolError(`${where}: ${errorMessage(error)}`, details);
        }
      }
      const note = links > 0 ? ` Left out ${countOf(links, 'link')}.` : '';
      const output = `Extracted ${countOf(files, 'file')}.${note}\n${names.text('')}`.trimEnd();
      return { output, truncated: names.truncated, details: { path: folder, count: files } };
    }),
});
