// The commands and their flags. What each one does is in main.ts.
import {
  Command,
  type CommandUnknownOpts,
  InvalidArgumentError,
  Option,
} from '@commander-js/extra-typings';
import { version } from './version.js';

/** With no command, errand takes CSAgent's flags. */
export const program = new Command('errand')
  .description(
    'A self-hosted job service for LLM agents. With no command, an agent in this terminal.',
  )
  .version(version)
  .enablePositionalOptions()
  .exitOverride()
  .option('--prompt <text>', 'work on one request in the current directory, then exit')
  .option('--ui', 'chat in the browser, on the current directory')
  .option('--leanui', 'the same, in a layout like a shell')
  .option('--api', "serve CSAgent's /api/chat on the current directory")
  .option('--host <address>', 'the address of --api (localhost)')
  .option('-p, --port <number>', 'the port of --api, --ui or --leanui (5050)')
  .option('--api-key <key>', 'the key that clients of --api must send')
  .option('-y, --yes', 'ask for no approval')
  .option('--mem <folder>', 'the memory folder (agent_memory)')
  .option('--endpoint <url>', 'an OpenAI-compatible server; ends in /v1')
  .option('--model <name>', 'one model for everything')
  .option('--code-model <name>', 'the model for code')
  .option('--chat-model <name>', 'the model for general questions')
  .option('--vision-model <name>', 'the model for images')
  .option('--no-route', 'always use the code model')
  .option('--rules <folder>', 'the routing rules (LLMRoutingRules)')
  .option('--lang <en|fr>', 'the language of routing texts')
  .option('--explain-routing [message]', 'say which model a message would go to, and why')
  .option('--init-routing', 'write a folder of routing rules to edit')
  .option('--mcp <url>', 'an MCP server')
  .option('--max-retries <number>', 'attempts at a model call, in all (4)')
  .option('--retry-delay <ms>', 'the wait before the second attempt (500)')
  .option('--no-distill', 'do not update the summary in the memory folder')
  .option('--dry-run', 'run no tool')
  .option('--task <slug>', 'keep a plan and a progress file in .csagent/tasks')
  .option('-q, --quiet', 'hide tool calls and their results, but for failures')
  .option('--sandbox <mode>', 'bwrap or none (none)')
  .option('--config <file>', "the config file (errand.yaml in the user's config folder)")
  .option('--url <url>', 'talk to a running service, with ERRAND_API_KEY, and not in this folder')
  .option('--session <name>', "with --url: the service's session to go on in (a new one)")
  .option('--agent <name>', "with --url: the service's agent (default)")
  .option('--doc', 'print the manual of these flags')
  // These are other spellings, and flags of CSAgent that errand only recognises.
  .addOption(new Option('--auto-approve').hideHelp())
  .addOption(new Option('--mcp-url <url>').hideHelp())
  .addOption(new Option('--model-url <url>').hideHelp())
  .addOption(new Option('--native').hideHelp())
  .addOption(new Option('--no-propmem').hideHelp())
  .addOption(new Option('--prop <file>').hideHelp())
  .addHelpText('after', '\nerrand -acp -config FILE is an ACP agent for an editor.');
export type CsagentFlags = ReturnType<typeof program.opts>;

/** `errand -acp` is a program of its own, because its `--config` is an agent file. */
export const acp = new Command('errand')
  .description('An ACP agent on standard input and output. The flags also take one dash.')
  .exitOverride()
  .option('--acp')
  .option('--config <file>', 'the agent file')
  .option('--sandbox <mode>', 'bwrap or none (none)');
export type AcpFlags = ReturnType<typeof acp.opts>;

/** Secrets have no flags, because a command line is visible to every user of the machine. */
const SETTING_FLAGS = {
  '--config <file>': 'the config file (errand.yaml, if there)',
  '--data <folder>': 'the data folder (.errand)',
  '--host <address>': 'the address to listen on (127.0.0.1)',
  '--port <number>': 'the port of the API (5050)',
  '--redis-url <url>': 'redis://, rediss:// or the path of a socket',
  '--model-url <url>': 'an OpenAI-compatible server; ends in /v1',
  '--model <name>': "the default model (the server's only one)",
  '--concurrency <number>': 'jobs at once in a worker (64)',
  '--sandbox <mode>': 'bwrap or none (bwrap)',
  '--metrics-port <number>': 'serve /metrics, /healthz and /readyz here, with no key',
  '--log-level <level>': 'debug, info, warn, error or silent (info)',
};

const ROLES = [
  ['serve', 'run the API and a worker, with a Redis and a model of its own unless given them'],
  ['api', 'run the API alone'],
  ['worker', 'run a worker alone'],
] as const;
export const roles = ROLES.map(([name, help]) => [name, addServiceCommand(name, help)] as const);
export const demo = addServiceCommand('demo', 'run one job and show it live')
  .argument('[prompt]')
  .option('--ui', 'stay up, with example jobs to look at in the console');
export const doctor = addServiceCommand('doctor', 'try the config, Redis, sandbox and model');

const URL_HELP = 'the service (ERRAND_URL, else http://127.0.0.1:5050)';

export type ClientFlags = { url?: string; key?: string; json?: true };

/** The flags that describe a job, which errand run and errand schedule share. */
const jobFlags = new Command()
  .option('--request <file>', 'any job fields, in YAML or JSON; the other flags go over them')
  .option('--session <name>', 'the conversation and workspace to use (a new one)')
  .option('--from-session <name>', 'start the new session as a copy of this one')
  .option('--agent <name>', 'the agent (default)')
  .option('--model <name>', "overrides the agent's model")
  .option('--file <path>', 'copy a file into the workspace; may be repeated', collect)
  .option('--repo <url>', 'clone a repository, with ERRAND_REPO_TOKEN if that is set')
  .option('--ref <ref>', 'its branch, tag or commit')
  .option('--depth <number>', 'commits of history to clone; 0 is all (1)', parseNumber)
  .option('--submodules', 'clone its submodules too')
  .option('--sync', "take new commits into the session's clone")
  .option('--setup <command>', 'runs before the model')
  .option('--env <name>', 'pass a variable of this shell, as a secret; may be repeated', collect)
  .option('--check <command>', 'the job is done only once this passes')
  .option('--protect <glob>', 'files that must not change; may be repeated', collect)
  .option('--allow-new', 'new files may match --protect')
  .option('--clean', 'check the patch alone, without what else the model left')
  .option('--schema <file>', 'a JSON Schema for the result, which is printed as JSON')
  .option('--push <branch>', 'commit and push the work once it has passed')
  .option('--message <text>', "the commit's message")
  .option('--pull-request', 'open or update a pull request; the next four imply it')
  .option('--title <text>', 'its title')
  .option('--body <text>', 'its description')
  .option('--base <branch>', 'the branch that it merges into')
  .option('--draft', 'open it as a draft')
  .option(
    '--priority <number>',
    "-10 to 10; among the key's jobs, higher goes first (0)",
    parseNumber,
  )
  .option('--limit <name=number>', 'such as steps=50 or usd=2; may be repeated', collectLimit)
  .option('--metadata <name=text>', 'a label on the job; may be repeated', collectPair)
  .option('--escalate <model>', 'takes over if the check keeps failing; may be repeated', collect)
  .option('--ask <tool>', 'ask before this tool, or pattern, runs; may be repeated', collect);
type JobFlags = ReturnType<typeof jobFlags.opts>;

export const run = addJobCommand(
  'run',
  'run a job on a running service',
  'print only the ended job, as JSON',
)
  .argument('[prompt]')
  .option('--start-at <time>', 'not before this time, such as 2027-01-31T09:00:00Z')
  .option('--diff <file>', "save the job's changes as a patch")
  .option('--yes', 'allow every call that asks')
  .addOption(
    new Option('--detach', "print the job's id and do not wait").conflicts(['yes', 'diff']),
  )
  .option('--idempotency-key <key>', 'the same key gives the same job for 24 hours')
  .addOption(
    new Option(
      '--batch <file>',
      'run a job for each line of JSON, once however often it is run',
    ).conflicts('diff'),
  )
  .option('--concurrency <number>', 'jobs of a batch that are live at once (64)', parseCount)
  .addHelpText('after', 'With no prompt, or -, the prompt is read from standard input.');
export type RunFlags = ReturnType<typeof run.opts>;

export const jobs = addClientCommand(
  'jobs',
  "list a running service's jobs, newest first",
  'print a job a line, as JSON',
)
  .option(
    '--status <status>',
    'queued, running, waiting, completed, failed or cancelled; several with commas',
    collect,
  )
  .option('--session <name>', "only this session's")
  .option('--agent <name>', "only this agent's")
  .option('--model <name>', 'only those whose last model is this one')
  .option('--schedule <name>', 'only those that this schedule started')
  .option('--parent <id>', 'only those that this job delegated to')
  .option('--metadata <name=text>', 'only those with this entry; may be repeated', collectPair)
  .option('--created-after <time>', '2026-01-31, 2026-01-31T22:00:00Z, or an age such as 12h')
  .option('--created-before <time>', 'in the same forms')
  .option('--limit <number>', 'at most this many', parseCount, 20)
  .addOption(new Option('--follow', 'show each job as its status changes').conflicts('limit'));
export type JobsFlags = ReturnType<typeof jobs.opts>;

export const watch = addClientCommand(
  'watch',
  'show a job from its start to its end',
  'print an event a line, as JSON',
).argument('<id>');

export const cancel = addClientCommand('cancel', 'cancel a job', 'print the job, as JSON').argument(
  '<id>',
);

const schedule = program.command('schedule').description('manage jobs that run on a timetable');
const AS_JSON = 'print the schedule, as JSON';
const addScheduleCommand = (name: string, help: string): Command<[string], ClientFlags> =>
  addClientCommand(name, help, AS_JSON, schedule).argument('<name>');

export const schedules = {
  create: addScheduleEditor('create', 'make a job at every tick of --cron').option(
    '--paused',
    'make none until it is resumed',
  ),
  list: addClientCommand('list', 'list the schedules', 'print one a line, as JSON', schedule),
  show: addScheduleCommand('show', 'show a schedule, with its job and its last tick'),
  update: addScheduleEditor('update', 'change what the flags name, and leave the rest'),
  pause: addScheduleCommand('pause', 'make no jobs until it is resumed'),
  resume: addScheduleCommand('resume', 'go on from its next tick'),
  run: addClientCommand('run', 'make its job now', 'print the job, as JSON', schedule).argument(
    '<name>',
  ),
  delete: addScheduleCommand('delete', 'delete a schedule; its jobs go on'),
};
export type ScheduleFlags = ClientFlags &
  JobFlags & { cron?: string; timezone?: string; ifRunning?: string; paused?: true };

export const say = addSequelCommand(
  'say',
  'send a job a message; if it has ended, a new job follows',
)
  .argument('<text>', 'the message, or - to read it from standard input')
  .option('--interrupt', 'stop the call in flight, and refuse open approvals');
export type SayFlags = ReturnType<typeof say.opts>;

export const retry = addSequelCommand('retry', "make a new job from an ended job's request");
export type RetryFlags = ClientFlags & {
  with?: string;
  model?: string;
  env?: string[];
  watch?: true;
  idempotencyKey?: string;
};

export const evaluate = addClientCommand(
  'eval',
  'compare models and agents on a folder of tasks',
  'print the results and every run, as JSON',
)
  .argument('<path>', 'a task, or a folder of tasks')
  .option('--model <name>', "a model to try; may be repeated (the agent's)", collect)
  .option('--agent <name>', 'an agent to try; may be repeated (default)', collect)
  .option('--repeat <number>', 'runs of each task', parseCount, 1)
  .option('--concurrency <number>', 'jobs at once', parseCount, 4);
export type EvalFlags = ReturnType<typeof evaluate.opts>;

export const approve = addClientCommand(
  'approve',
  'allow the call that a job waits for; with no job, list the open approvals',
  'print the job, or an approval a line, as JSON',
)
  .argument('[job]')
  .argument('[action]', "the approval's id, so that you answer the one that you have read")
  .option('--reject', 'refuse the call')
  .option('--reason <text>', 'told to the model with a refusal')
  .option('--always', 'give the same answer for the rest of the session');
export type ApproveFlags = ReturnType<typeof approve.opts>;

const key = program.command('key').description('manage API keys');

export const createKey = key
  .command('create <name>')
  .description('make a key on a running service, or else print its lines for the config file')
  .option('--url <url>', 'the service that stores the key; every other flag needs this')
  .option('--admin', "it may read the metrics, the status and every key's things")
  .option('--manage', 'it may also act for other keys, and make and revoke keys')
  .option('--agent <name>', 'an agent that it may use; may be repeated (any)', collect)
  .option('--model <name>', 'a model that it may use; may be repeated (any)', collect)
  .option('--limit <name=number>', 'such as usd_per_day=20; may be repeated', collectLimit)
  .option('--json', 'print the key with its secret, as JSON');
export type CreateKeyFlags = ReturnType<typeof createKey.opts>;

export const listKeys = key
  .command('list')
  .description("list a running service's keys")
  .option('--url <url>', URL_HELP)
  .option('--revoked', 'list those that have been revoked')
  .option('--json', 'print a key a line, as JSON');
export type ListKeysFlags = ReturnType<typeof listKeys.opts>;

export const revokeKey = key
  .command('revoke <name>')
  .description('revoke a key for good, cancel its jobs and pause its schedules')
  .option('--url <url>', URL_HELP)
  .option('--json', 'print the key, as JSON');

export const status = program
  .command('status')
  .description("show a running service's workers, jobs, providers, Redis and disk")
  .option('--url <url>', URL_HELP)
  .option('--json', 'print the status, as JSON');

export const login = program
  .command('login')
  .description("print a link that signs in to a running service's console, once")
  .option('--url <url>', URL_HELP)
  .option('--json', 'print the link, as JSON');

const secret = program.command('secret').description('manage stored secrets');

export const setSecret = addDataCommand('set', secret)
  .description('encrypt a secret from the terminal or standard input, for ${secret:name}')
  .addOption(
    new Option(
      '--local',
      "for the terminal, --api and -acp, in the user's config folder",
    ).conflicts('data'),
  );

const channel = program
  .command('channel')
  .description('manage the channels to Telegram and WeChat');

export const logInToChannel = addDataCommand('login', channel).description(
  "link WeChat by QR code, or check a Telegram bot's token",
);

export const importAgentCpp = program
  .command('import')
  .description("make an errand folder from another program's installation")
  .command('agent-cpp')
  .description("convert agent.cpp's settings, persona, tools, sessions and memories")
  .argument('<dir>', 'the folder of its settings.json, or that file; nothing there is changed')
  .option('--out <folder>', 'the errand folder to make (the current directory)')
  .option('--workspace <folder>', "agent.cpp's workspace, if it is not where the settings say")
  .option('--key <name>', 'the key that owns the sessions and the channels (admin)');
export type ImportFlags = ReturnType<typeof importAgentCpp.opts>;

// This comes last, because a command inherits it when it is added.
program.allowExcessArguments();

function addServiceCommand(name: string, description: string): Command {
  const command = program.command(name).description(description);
  for (const [flag, help] of Object.entries(SETTING_FLAGS)) command.option(flag, help);
  return command;
}

/** Adds a command that works on one named thing in a service's data folder. */
function addDataCommand(
  name: string,
  parent: CommandUnknownOpts,
): Command<[string], { config?: string; data?: string }> {
  return parent
    .command(name)
    .argument('<name>')
    .option('--config <file>', SETTING_FLAGS['--config <file>'])
    .option('--data <folder>', SETTING_FLAGS['--data <folder>']);
}

/** Adds a command that talks to a running service. */
function addClientCommand(
  name: string,
  help: string,
  json: string,
  parent: CommandUnknownOpts = program,
): Command<[], ClientFlags> {
  return parent
    .command(name)
    .description(help)
    .option('--url <url>', URL_HELP)
    .option('--key <name>', "work on another key's things, or with * on every key's")
    .option('--json', json)
    .addHelpText('after', '\nYour own key comes from ERRAND_API_KEY or ERRAND_API_KEY_FILE.');
}

function addJobCommand(
  ...about: Parameters<typeof addClientCommand>
): Command<[], ClientFlags & JobFlags> {
  const command = addClientCommand(...about);
  for (const option of jobFlags.options) command.addOption(option);
  return command;
}

function addScheduleEditor(
  name: string,
  help: string,
): Command<[string, string | undefined], ScheduleFlags> {
  return addJobCommand(name, help, AS_JSON, schedule)
    .argument('<name>')
    .argument('[prompt]')
    .option('--cron <fields>', "when, such as '30 3 * * 1-5'")
    .option('--timezone <name>', 'the zone of --cron, such as Europe/Paris (UTC)')
    .option('--if-running <skip|queue>', 'while an earlier job has not ended (skip)');
}

/** Adds a command that can make a new job from an ended one. */
function addSequelCommand(name: string, help: string): Command<[string], RetryFlags> {
  return addClientCommand(name, help, 'print the job, as JSON')
    .argument('<id>')
    .option('--with <file>', "job fields, in YAML or JSON, that replace the original's")
    .option('--model <name>', "replaces the original's model")
    .option('--env <name>', 'give the new job this variable of yours; may be repeated', collect)
    .option('--watch', 'show the job to its end, in place of its id')
    .option('--idempotency-key <key>', 'a repeat within 24 hours has no further effect');
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function collectPair(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [name, value] = splitPair(pair);
  return { ...earlier, [name]: value };
}

function collectLimit(pair: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [name, value] = splitPair(pair);
  return { ...earlier, [name]: parseNumber(value) };
}

function splitPair(pair: string): [name: string, value: string] {
  const [name, value] = pair.split(/=(.*)/s);
  if (name && value !== undefined) return [name, value];
  throw new InvalidArgumentError('It must be a name, "=" and a value.');
}

function parseNumber(text: string): number {
  if (/^-?\d*\.?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a plain number, such as 20 or 0.5.');
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
}
