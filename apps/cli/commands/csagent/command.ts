import { existsSync, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type CsagentFlags, program } from '../../program.js';
import { quoteArgument, warn } from '../../terminal/output.js';

/** A service has its own models, memory and sandbox, so the other flags could not be honoured. */
const SERVICE_FLAGS = new Set(
  'url session agent prompt yes auto-approve model dry-run task quiet'
    .split(' ')
    .map((name) => `--${name}`),
);

/** `errand` with CSAgent's flags, or with none. */
export async function runCsagent(flags: CsagentFlags): Promise<void> {
  const mem = memoryArgument(flags);
  if (flags.doc) return printManual();
  checkServiceFlags(flags, mem);
  if (flags.initRouting || flags.explainRouting !== undefined) {
    return (await import('./routing.js')).runRouting(flags);
  }
  const server = (['api', 'leanui', 'ui'] as const).find((name) => flags[name]);
  if (flags.native && !flags.api) {
    program.error('error: --native is not supported: errand has no desktop interface. Try --ui');
  }
  if (flags.prompt?.trim() === '') program.error('error: --prompt needs a text');
  if (server && flags.prompt !== undefined) program.error(`error: give --${server} or --prompt`);
  if (flags.url !== undefined) {
    return (await import('../../terminal/on-service.js')).talkOnService(flags.url, flags);
  }

  const options = (await import('./options.js')).readOptions({ ...flags, mem });
  if (flags.api) return (await import('../chat-api/index.js')).serveChat(options);
  if (server) return (await import('../pages/index.js')).servePage(options);
  return (await import('../../terminal/in-folder.js')).talkInFolder(options);
}

export function givenFlags(): string[] {
  return program.options
    .filter((option) => program.getOptionValueSource(option.attributeName()) === 'cli')
    .map((option) => option.long ?? option.flags);
}

function checkServiceFlags({ url }: CsagentFlags, mem: string | undefined): void {
  const given = [...givenFlags(), ...(mem === undefined ? [] : ['--mem'])];
  if (url === undefined) {
    const needy = given.find((flag) => flag === '--session' || flag === '--agent');
    if (needy) program.error(`error: ${needy} needs --url`);
  } else {
    const local = given.find((flag) => !SERVICE_FLAGS.has(flag));
    if (local) program.error(`error: ${local} is for this folder, and cannot go with --url`);
  }
}

/** A mistyped command, or a request, must not start a conversation in a new memory folder. */
function memoryArgument({ mem, prompt }: CsagentFlags): string | undefined {
  const [word, extra] = program.args;
  if (word === undefined) return mem;
  const isNew = !existsSync(word) || !statSync(word).isDirectory();
  const isSentence = /\s/.test(word);
  const shown = quoteArgument(word);
  const asRequest = `A request goes in --prompt:\n  errand --prompt ${shown}`;
  if (isNew && !/[/\\]|\.json$/i.test(word) && givenFlags().length === 0) {
    program.error(
      isSentence
        ? `error: unknown command ${shown}. ${asRequest}`
        : `error: unknown command '${word}'. errand --help lists the commands.\n` +
            `For a new memory folder, give --mem ${shown}. A request goes in --prompt.`,
    );
  }
  if (extra !== undefined || mem !== undefined) {
    program.error(`error: unexpected argument '${extra ?? word}'. A request goes in --prompt`);
  }
  // A script may well name a new folder with a space in it, so this is no error.
  if (isNew && isSentence && prompt === undefined && process.stdin.isTTY) {
    warn(`${shown} is taken for a new memory folder. ${asRequest}`);
  }
  return word;
}

function printManual(): void {
  const root = dirname(createRequire(import.meta.url).resolve('#package.json'));
  process.stdout.write(readFileSync(join(root, 'docs/local.md')));
}
