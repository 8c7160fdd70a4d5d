import { posix } from 'node:path';
import { z } from 'zod';
import type { Tool } from '#agent';
import { isNameTaken, type Workspace, writeFile } from '#workspace';
import { defineTool } from '../define.js';
import { Listing } from '../listing.js';
import { withMail } from './open.js';

const MAX_LINES = 500;
const MAX_STEM_BYTES = 180;
const MAX_EXTENSION_CHARS = 16;

const Input = z.object({
  path: z.string(),
  index: z.int().min(1).optional().describe('From 1, as read_msg lists them; default: all'),
  destination: z.string().optional().describe('A folder'),
});

export function saveAttachmentTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'save_attachment',
    description:
      'Save (extract) the attachments of an Outlook email (.msg mail file) as files. Never overwrites.',
    input: Input,
    readOnly: false,
    run: ({ path, index, destination }, { signal }) =>
      withMail(workspace, { path, wanted: index ?? 'all' }, signal, async (mail, file) => {
        const { length } = mail.attachments;
        if (index !== undefined && index > length)
          throw new Error(`there is no attachment ${index}: the message has ${length}.`);
        const folder = destination || `${file.replace(/\.msg$/i, '')}_attachments`;
        const lines = new Listing(MAX_LINES);
        for (const [at, { name, content, message }] of mail.attachments.entries()) {
          const number = at + 1;
          if (index !== undefined && number !== index) continue;
          if (content?.length) {
            const free = await freePath(workspace, folder, safeName(name, number), signal);
            const saved = await writeFile(workspace, free, content, signal);
            lines.add(`Saved ${number} as ${saved.path} (${content.length} bytes).`);
          } else {
            const why = message ? 'a message, which read_msg shows' : 'empty, or only a link';
            lines.add(`Skipped ${number}: it is ${why}.`);
          }
        }
        return { status: 'ok', output: lines.text('The message has no attachments.'), file };
      }),
  });
}

/** One name, which Windows can hold too, with room left for a number. */
function safeName(given: string, number: number): { stem: string; extension: string } {
  const name = (given.split(/[/\\]/).at(-1) ?? '')
    .replace(/[\p{Cc}\p{Bidi_Control}<>:"|?*]/gu, '_')
    .replace(/[. ]+$/, '')
    .replace(/^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))/i, '_');
  const suffix = posix.extname(name);
  const extension = suffix.length > MAX_EXTENSION_CHARS ? '' : suffix;
  const stem = name.slice(0, name.length - extension.length);
  const { read } = new TextEncoder().encodeInto(stem, new Uint8Array(MAX_STEM_BYTES));
  return { stem: stem.slice(0, read) || `attachment_${number}`, extension };
}

async function freePath(
  workspace: Workspace,
  folder: string,
  { stem, extension }: { stem: string; extension: string },
  signal: AbortSignal,
): Promise<string> {
  for (let copy = 0; ; copy++) {
    signal.throwIfAborted();
    const path = `${folder}/${stem}${copy ? ` (${copy})` : ''}${extension}`;
    if (!(await isNameTaken(workspace, path))) return path;
  }
}
