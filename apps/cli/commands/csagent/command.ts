import { existsSync, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type CsagentFlags, program } from '../../program.js';

/** `errand` with CSAgent's flags, or with none. */
export async function runCsagent(flags: CsagentFlags): Promise<void> {
  const mem = memoryArgument(flags);
  if (flags.doc) return printManual();
  if (flags.initRouting || flags.explainRouting !== undefined) {
    return (await import('./routing.js')).runRouting(flags);
  }
  const server = (['api', 'leanui', 'ui'] as const).find((name) => flags[name]);
  if (flags.native && !flags.api) {
    program.error('error: --native is not supported: errand has no desktop interface. Try --ui');
  }
  if (flags.prompt?.trim() === '') program.error('error: --prompt needs a text');
  if (server && flags.prompt !== undefined) program.error(`error: give --${server} or --prompt`);

  const options = (await import('./options.js')).readOptions({ ...flags, mem });
  if (flags.api) return (await import('../chat-api/index.js')).serveChat(options);
  if (server) return (await import('../pages/index.js')).servePage(options);
  return (await import('../../terminal/conversation.js')).runTerminal(options);
}

export function givenFlags(): string[] {
  return program.options
    .filter((option) => program.getOptionValueSource(option.attributeName()) === 'cli')
    .map((option) => option.long ?? option.flags);
}

/** A mistyped command must not start a conversation in a new memory folder. */
function memoryArgument({ mem }: CsagentFlags): string | undefined {
  const [word, extra] = program.args;
  if (word === undefined) return mem;
  const isFolder = existsSync(word) && statSync(word).isDirectory();
  if (!isFolder && !/[/\\]|\.json$/i.test(word) && givenFlags().length === 0) {
    program.error(`error: unknown command '${word}'`);
  }
  if (extra !== undefined || mem !== undefined) {
    program.error(`error: unexpected argument '${extra ?? word}'. A request goes in --prompt`);
  }
  return word;
}

function printManual(): void {
  const root = dirname(createRequire(import.meta.url).resolve('#package.json'));
  process.stdout.write(readFileSync(join(root, 'docs/local.md')));
}
