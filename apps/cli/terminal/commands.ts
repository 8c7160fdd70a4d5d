// What a typed line that begins with a slash does in a conversation.
import { countOf } from '#base';
import { addUsage, totalTokens, type Usage } from '#protocol';
import type { Conversation } from './host.js';
import { formatUsd, note } from './output.js';

const MAX_LISTED_MODELS = 50;

const HELP = `/help          Show this.
/new           Begin a new conversation, and keep the old one.
/model         Show the model, and list the others.
/model NAME    Use that model. "default" goes back.
/usage         Show tokens and cost.
exit, Ctrl-D   Leave.
Ctrl-C         Cancel the turn, or clear the line.
Up, Down       Go through your earlier requests.

What you type during a turn goes to the model.
Begin it with ! to interrupt.`;

type Command = (conversation: Conversation, signal: AbortSignal) => Promise<void> | void;

const COMMANDS = new Map<string, Command>([
  ['help', () => note(HELP)],
  ['new', beginAnew],
  ['model', listModels],
  ['usage', showUsage],
]);

/** Undefined for a request to the model, which `/tmp is full` is. */
export function parseCommand(line: string): Command | undefined {
  const [, name, argument] = /^\/([a-z]+)(?: +(\S+))?$/i.exec(line) ?? [];
  if (name === undefined) return undefined;
  if (name === 'model' && argument !== undefined) {
    return (conversation, signal) => setModel(conversation, argument, signal);
  }
  const command = COMMANDS.get(name);
  if (command) return argument ? () => note(`/${name} takes nothing after it.`) : command;
  if (argument) return undefined;
  return () => note(`There is no command /${name}. /help lists them.`);
}

async function beginAnew(conversation: Conversation): Promise<void> {
  const { host, session } = conversation;
  const flag = await host.setAside(session);
  conversation.session = host.ownSession;
  conversation.turns = [];
  note(`This is a new conversation.${flag ? ` To go back to the last one: ${flag}` : ''}`);
}

async function readModelNames({ host }: Conversation, signal: AbortSignal): Promise<string[]> {
  const names: string[] = [];
  for await (const { name } of host.errand.models({ signal })) names.push(name);
  return names;
}

async function listModels(conversation: Conversation, signal: AbortSignal): Promise<void> {
  note(`Model: ${conversation.model ?? (await conversation.host.describeModel(signal))}`);
  const names = await readModelNames(conversation, signal);
  const hidden = names.splice(MAX_LISTED_MODELS).length;
  for (const name of names) note(`  ${name}`);
  if (hidden > 0) note(`  … ${countOf(hidden, 'more model')}`);
  note('/model NAME chooses one.');
}

async function setModel(
  conversation: Conversation,
  name: string,
  signal: AbortSignal,
): Promise<void> {
  const isListed = (await readModelNames(conversation, signal)).includes(name);
  const { host } = conversation;
  if (name === 'default' && !isListed) {
    conversation.model = undefined;
    return note(`Model: ${await host.describeModel(signal)}`);
  }
  // A server may also take names that it does not list, such as aliases.
  conversation.model = name;
  note(`Model: ${name}${isListed ? '' : ', which is not in the list that /model shows'}`);
}

async function showUsage({ host, turns }: Conversation, signal: AbortSignal): Promise<void> {
  const last = turns.at(-1);
  if (last) {
    note(`Last turn: ${describeUsage(last.usage)}`);
    const all = turns.map(({ usage }) => usage).reduce(addUsage);
    note(`${countOf(turns.length, 'turn')} in all: ${describeUsage(all)}`);
  } else note('No turn has been taken yet.');
  const reply = turns.findLast(({ lastReply }) => lastReply)?.lastReply;
  if (reply?.contextTokens) {
    const used = totalTokens(reply.usage).toLocaleString('en');
    note(`Context: ${used} of ${countOf(reply.contextTokens, 'token')}`);
  }
  const { remaining } = await host.errand.me({ signal });
  for (const [limit, left] of Object.entries(remaining)) {
    if (limit.endsWith('_per_day'))
      note(`Left of the key's ${limit}: ${left.toLocaleString('en')}`);
  }
}

function describeUsage({ input_tokens, cached_input_tokens, output_tokens, usd }: Usage): string {
  const cached = cached_input_tokens ? ` (${cached_input_tokens.toLocaleString('en')} cached)` : '';
  const cost = usd === null ? '' : `, ${formatUsd(usd)}`;
  return `${countOf(input_tokens, 'token')} in${cached}, ${output_tokens.toLocaleString('en')} out${cost}`;
}
