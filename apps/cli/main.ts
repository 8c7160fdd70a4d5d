import { CommanderError, type CommandUnknownOpts } from '@commander-js/extra-typings';
import { messageOf } from '#base';
import { isAcpCommand, runAcp } from './commands/acp/command.js';
import { givenFlags, runCsagent } from './commands/csagent/command.js';
import * as cli from './program.js';
import type { Flags } from './settings.js';
import { note } from './terminal/output.js';
import { version } from './version.js';

let exitCode = 0;

// Each action loads what it needs and no more, so that the quick commands start quickly.
for (const [role, command] of cli.roles) {
  command.action(async () => {
    exitCode = await (await import('./commands/serve.js')).serve(role, settingFlags(command));
  });
}
cli.demo.action(async (prompt) => {
  exitCode = await (await import('./commands/demo.js')).demo(settingFlags(cli.demo), prompt);
});
cli.doctor.action(async () => {
  exitCode = await (await import('./commands/doctor.js')).doctor(settingFlags(cli.doctor));
});
cli.run.action(async (prompt, flags) => {
  exitCode = await (await import('./commands/client/run.js')).run(prompt, flags);
});
cli.jobs.action(async (flags) => {
  exitCode = await (await import('./commands/client/jobs.js')).list(flags);
});
cli.watch.action(async (id, flags) => {
  exitCode = await (await import('./commands/client/jobs.js')).watch(id, flags);
});
cli.cancel.action(async (id, flags) => {
  exitCode = await (await import('./commands/client/jobs.js')).cancel(id, flags);
});
cli.createKey.action(async (name) => (await import('./commands/secrets.js')).createKey(name));
cli.setSecret.action(async (name, { local = false, ...flags }) =>
  (await import('./commands/secrets.js')).setSecret(flags, name, local),
);
cli.program
  .hook('preSubcommand', (_, command) => {
    const [flag] = givenFlags();
    if (flag)
      cli.program.error(`error: ${flag} cannot come before the command '${command.name()}'`);
  })
  .action(async (flags) => {
    exitCode = await runCsagent(flags);
  });

/** Gives the exit code: 0, 1 for a failure, 2 for wrong usage or configuration. */
export async function main(argv: string[]): Promise<number> {
  const args = argv.slice(2);
  try {
    if (isAcpCommand(args)) exitCode = await runAcp(args, version());
    else await cli.program.parseAsync(args[0] === '/?' ? ['--help'] : args, { from: 'user' });
  } catch (error) {
    exitCode = await reportFailure(error);
  }
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))),
  );
  return exitCode;
}

/** Prints why a command failed, unless commander has done so, and gives the exit code. */
async function reportFailure(error: unknown): Promise<number> {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  note(`errand: ${isBug ? error.stack : messageOf(error)}`);
  return error instanceof (await import('#config')).ConfigError ? 2 : 1;
}

/** Gives a command's flags by the names of their settings. */
function settingFlags(command: CommandUnknownOpts): Flags {
  const flags: Flags = {};
  for (const option of command.options) {
    const value = command.getOptionValue(option.attributeName());
    if (typeof value === 'string') flags[option.name().replaceAll('-', '_')] = value;
  }
  return flags;
}
