import { type Command, InvalidArgumentError, Option } from 'commander';

export interface CommonFlags {
  url?: string;
  json?: boolean;
}

export interface RunFlags extends CommonFlags {
  session?: string;
  agent?: string;
  model?: string;
  file?: string[];
  repo?: string;
  ref?: string;
  check?: string;
  diff?: string;
  ask?: string[];
  yes?: boolean;
  detach?: boolean;
  idempotencyKey?: string;
}

export interface JobsFlags extends CommonFlags {
  status?: string;
  session?: string;
  limit: number;
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function count(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
}

/** Adds the commands that talk to a running service. Each loads its code only when it is run. */
export function addClientCommands(
  program: Command,
  finish: (exitCode: Promise<number>) => Promise<void>,
): void {
  const command = (usage: string, description: string, json: string): Command =>
    program
      .command(usage)
      .description(description)
      .allowExcessArguments(false)
      .option('--url <url>', 'the service (ERRAND_URL, else http://127.0.0.1:5050)')
      .option('--json', json)
      .addHelpText('after', '\nThe key comes from ERRAND_API_KEY or ERRAND_API_KEY_FILE.');

  command('run [prompt]', 'run a job on a running service', 'print only the ended job, as JSON')
    .option('--session <name>', 'the conversation and workspace to use (a new one)')
    .option('--agent <name>', 'the agent (default)')
    .option('--model <name>', "overrides the agent's model")
    .option('--file <path>', 'copy a file into the workspace; may be repeated', repeated)
    .option('--repo <url>', 'clone a repository, with ERRAND_REPO_TOKEN if that is set')
    .option('--ref <ref>', 'its branch, tag or commit')
    .option('--check <command>', 'the job is done only once this passes')
    .option('--diff <file>', "save the job's changes as a patch")
    .option('--ask <tool>', 'ask before this tool, or pattern, runs; may be repeated', repeated)
    .option('--yes', 'allow every call that asks')
    .addOption(
      new Option('--detach', "print the job's id and do not wait").conflicts(['yes', 'diff']),
    )
    .option('--idempotency-key <key>', 'the same key gives the same job for 24 hours')
    .addHelpText('after', 'With no prompt, or -, the prompt is read from standard input.')
    .action((prompt: string | undefined, flags: RunFlags) =>
      finish(import('./run.js').then(({ run }) => run(prompt, flags))),
    );

  command('jobs', "list a running service's jobs, newest first", 'print a job a line, as JSON')
    .option('--status <status>', 'queued, running, waiting, completed, failed or cancelled')
    .option('--session <name>', "only this session's")
    .option('--limit <number>', 'at most this many', count, 20)
    .action((flags: JobsFlags) => finish(import('./jobs.js').then(({ list }) => list(flags))));

  command(
    'watch <id>',
    'show a job from its start to its end',
    'print an event a line, as JSON',
  ).action((id: string, flags: CommonFlags) =>
    finish(import('./jobs.js').then(({ watch }) => watch(id, flags))),
  );

  command('cancel <id>', 'cancel a job', 'print the job, as JSON').action(
    (id: string, flags: CommonFlags) =>
      finish(import('./jobs.js').then(({ cancel }) => cancel(id, flags))),
  );
}
