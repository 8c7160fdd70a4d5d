import { z } from 'zod';
import { ToolError } from '#agent';
import { messageOf } from '#base';
import { makeFolders, readFile } from '#workspace';
import { defineBuiltIn, describeError } from '../define.js';
import { Listing } from '../listing.js';
import { writeCopy } from '../files/bytes.js';

const SHOWN_NAMES = 100;

const Input = z.object({
  archive: z.string(),
  destination: z.string().describe('A folder'),
});

export const unzipTool = defineBuiltIn({
  name: 'unzip',
  description: 'Extract (unpack, decompress) a zip archive into a folder. Replaces files there.',
  input: Input,
  kind: 'edit',
  subject: 'archive',
  asks: true,
  readOnly: false,
  run: ({ archive, destination }, { workspace, signal }) =>
    readFile(workspace, archive, async (file, { stats }) => {
      const { readZip } = await import('./zip-reader.js');
      const members = await readZip(file, stats.size, signal).catch((error: unknown) => {
        throw new Error(`the archive is refused, and nothing was extracted: ${messageOf(error)}`);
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
            names.add(await writeCopy(workspace, path, { content: content(), mode }, signal));
            files++;
          }
        } catch (error) {
          const where = `stopped at ${JSON.stringify(name)}, after ${files} file(s)`;
          throw new ToolError(`${where}: ${messageOf(error)}`, {
            ...describeError(error),
            count: files,
          });
        }
      }
      const note = links > 0 ? ` Left out ${links} link(s).` : '';
      const output = `Extracted ${files} file(s).${note}\n${names.text('')}`.trimEnd();
      return { status: 'ok', output, details: { path: folder, count: files } };
    }),
});
