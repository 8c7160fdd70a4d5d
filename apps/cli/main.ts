import { Command, CommanderError, Option } from 'commander';
import { messageOf } from '#base';
import { isAcpCommand, runAcp } from './commands/acp/command.js';
import { addClientCommands } from './commands/client/commands.js';
import { givenFlags, runCsagent } from './commands/csagent/command.js';
import { addCsagentFlags } from './commands/csagent/flags.js';
import type { Flags } from './settings.js';
import { note } from './terminal/output.js';
import { version } from './version.js';

type Action = (flags: Flags, argument: string | undefined) => Promise<number>;

/** Secrets have no flags, because a command line is visible to every user of the machine. */
const FLAGS = {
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

const runRoles =
  (command: 'serve' | 'api' | 'worker'): Action =>
  async (flags) =>
    (await import('./commands/serve.js')).serve(command, flags);

/** Each command loads what it needs and no more, so that the quick ones start quickly. */
const COMMANDS: [usage: string, description: string, action: Action][] = [
  [
    'serve',
    'run the API and a worker, with a Redis and a model of its own unless given them',
    runRoles('serve'),
  ],
  ['api', 'run the API alone', runRoles('api')],
  ['worker', 'run a worker alone', runRoles('worker')],
  [
    'demo [prompt]',
    'run one job and show it live',
    async (flags, prompt) => (await import('./commands/demo.js')).demo(flags, prompt),
  ],
  [
    'doctor',
    'try the config, Redis, sandbox and model',
    async (flags) => (await import('./commands/doctor.js')).doctor(flags),
  ],
];

/** Gives the exit code: 0, 1 for a failure, 2 for wrong usage or configuration. */
export async function main(argv: string[]): Promise<number> {
  const args = argv.slice(2);
  let exitCode = 0;
  const program = new Command('errand')
    .description(
      'A self-hosted job service for LLM agents. With no command, an agent in this terminal.',
    )
    .version(version())
    .enablePositionalOptions()
    .exitOverride();
  const finish = async (action: Promise<number>): Promise<void> => {
    exitCode = await action;
  };

  for (const [usage, description, action] of COMMANDS) {
    const command = program.command(usage).description(description);
    for (const [flag, help] of Object.entries(FLAGS)) command.option(flag, help);
    command.action(() => finish(action(settingFlags(command), command.args[0])));
  }
  addClientCommands(program, finish);
  program
    .command('key')
    .description('manage API keys')
    .command('create <name>')
    .description('make a secret, and print its lines for the config file')
    .action((name: string) =>
      finish(import('./commands/secrets.js').then(({ createKey }) => createKey(name))),
    );

  const secret = program
    .command('secret')
    .description('manage stored secrets')
    .command('set <name>')
    .description('encrypt a secret from the terminal or standard input, for ${secret:name}')
    .option('--config <file>', FLAGS['--config <file>'])
    .option('--data <folder>', FLAGS['--data <folder>'])
    .addOption(
      new Option(
        '--local',
        "for the terminal, --api and -acp, in the user's config folder",
      ).conflicts('data'),
    )
    .action((name: string, { local }: { local?: boolean }) =>
      finish(
        import('./commands/secrets.js').then(({ setSecret }) =>
          setSecret(settingFlags(secret), name, local === true),
        ),
      ),
    );

  addCsagentFlags(program);
  program
    .addHelpText('after', '\nerrand -acp -config FILE is an ACP agent for an editor.')
    .allowExcessArguments()
    .hook('preSubcommand', (_, command) => {
      const [flag] = givenFlags(program);
      if (flag) program.error(`error: ${flag} cannot come before the command '${command.name()}'`);
    })
    .action(() => finish(runCsagent(program)));

  try {
    if (isAcpCommand(args)) exitCode = await runAcp(args, version());
    else await program.parseAsync(args[0] === '/?' ? ['--help'] : args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) exitCode = error.exitCode === 0 ? 0 : 2;
    else exitCode = await reportFailure(error);
  }
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))),
  );
  return exitCode;
}

/** Prints why a command failed, and gives the exit code. */
async function reportFailure(error: unknown): Promise<number> {
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  note(`errand: ${isBug ? error.stack : messageOf(error)}`);
  return error instanceof (await import('#config')).ConfigError ? 2 : 1;
}

function settingFlags(command: Command): Flags {
  const given = command.opts<Flags>();
  return Object.fromEntries(
    command.options.map((option) => [
      option.name().replaceAll('-', '_'),
      given[option.attributeName()],
    ]),
  );
}
