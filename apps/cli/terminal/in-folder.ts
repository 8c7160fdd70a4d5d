import { relative, sep } from 'node:path';
import { previewCall } from '#tools';
import { memoryFolder, openDirectory } from '../commands/csagent/directory.js';
import type { CsagentOptions } from '../commands/csagent/options.js';
import { converse } from './conversation.js';
import type { TerminalHost } from './host.js';
import { quoteArgument } from './output.js';

/** Routing takes these for a request about code and for a general question. */
const SAMPLE_REQUESTS = ['`code`', 'Hello'];

/** A conversation in the current directory. */
export async function talkInFolder(options: CsagentOptions): Promise<void> {
  const local = await openDirectory(options);
  const root = process.cwd();
  const memory = memoryFolder(options.mem);
  const host: TerminalHost = {
    errand: local,
    jobFields: options.jobFields,
    // With --yes the agent's rules allow every call, so no approval comes.
    approvals: {
      yes: false,
      preview: (action) => previewCall({ root, staging: root, owner: undefined }, action),
    },
    ownSession: 'local',
    place: `Folder: ${root}`,
    describeSession: () => relative(root, memory) || '.',
    async describeModel(signal) {
      const [code = '', chat] = await Promise.all(
        SAMPLE_REQUESTS.map((request) => local.findModel(request, signal)),
      );
      return chat === code ? code : `${code}, and ${chat} for general questions`;
    },
    async setAside() {
      const folder = await local.setAside();
      return folder && `--mem ${quoteArgument(relative(root, folder).replaceAll(sep, '/'))}`;
    },
    updateSummary: options.distill ? (signal) => local.updateSummary(signal) : undefined,
  };
  await converse(host, options);
}
