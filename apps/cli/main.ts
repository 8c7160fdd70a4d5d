import { CommanderError, type CommandUnknownOpts } from '@commander-js/extra-typings';
import { errorMessage } from '#base';
import { givenFlags, runCsagent } from './commands/csagent/command.js';
import { cleanUp } from './lifecycle.js';
import * as cli from './program.js';
import type { Flags } from './settings.js';
import { note } from './terminal/output.js';

// Each action loads what it needs and no more, so that the quick commands start quickly.
for (const [role, command] of cli.roles) {
  command.action(async () =>
    (await import('./commands/serve.js')).serve(role, settingFlags(command)),
  );
}
cli.demo.action(async (prompt, { ui }) =>
  (await import('./commands/demo/index.js')).demo(settingFlags(cli.demo), prompt, ui),
);
cli.doctor.action(async () =>
  (await import('./commands/doctor.js')).doctor(settingFlags(cli.doctor)),
);
cli.run.action(async (prompt, flags) =>
  flags.batch === undefined
    ? (await import('./commands/run/index.js')).run(prompt, flags)
    : (await import('./commands/run/batch/index.js')).runBatch(flags.batch, prompt, flags),
);
cli.jobs.action(async (flags) => (await import('./commands/jobs.js')).list(flags));
cli.watch.action(async (id, flags) => (await import('./commands/client.js')).watch(id, flags));
cli.cancel.action(async (id, flags) => (await import('./commands/client.js')).cancel(id, flags));
const schedule = (): Promise<typeof import('./commands/schedule.js')> =>
  import('./commands/schedule.js');
cli.schedules.create.action(async (name, text, flags) =>
  (await schedule()).create(name, text, flags),
);
cli.schedules.update.action(async (name, text, flags) =>
  (await schedule()).update(name, text, flags),
);
cli.schedules.list.action(async (flags) => (await schedule()).list(flags));
cli.schedules.show.action(async (name, flags) => (await schedule()).show(name, flags));
cli.schedules.pause.action(async (name, flags) => (await schedule()).setPaused(name, true, flags));
cli.schedules.resume.action(async (name, flags) =>
  (await schedule()).setPaused(name, false, flags),
);
cli.schedules.run.action(async (name, flags) => (await schedule()).run(name, flags));
cli.schedules.delete.action(async (name, flags) => (await schedule()).remove(name, flags));
cli.say.action(async (id, text, flags) =>
  (await import('./commands/steer.js')).say(id, text, flags),
);
cli.retry.action(async (id, flags) => (await import('./commands/steer.js')).retry(id, flags));
cli.evaluate.action(async (path, flags) =>
  (await import('./commands/eval/index.js')).evaluate(path, flags),
);
cli.acp.action(async (flags) => (await import('./commands/acp.js')).serveAcp(flags));
cli.approve.action(async (job, action, flags) =>
  (await import('./commands/approve.js')).approve(job, action, flags),
);
cli.createKey.action(async (name, flags) => {
  if (flags.url !== undefined)
    return (await import('./commands/keys/index.js')).createStoredKey(name, flags);
  const [flag] = Object.keys(flags);
  if (flag) cli.createKey.error(`error: --${flag} needs --url`);
  return (await import('./commands/keys/in-config.js')).createConfigKey(name);
});
cli.listKeys.action(async (flags) => (await import('./commands/keys/index.js')).listKeys(flags));
cli.revokeKey.action(async (name, flags) =>
  (await import('./commands/keys/index.js')).revokeKey(name, flags),
);
cli.status.action(async (flags) => (await import('./commands/status.js')).showStatus(flags));
cli.login.action(async (flags) => (await import('./commands/login.js')).printLoginLink(flags));
cli.setSecret.action(async (name, { local = false, ...flags }) =>
  (await import('./commands/secrets.js')).setSecret(flags, name, local),
);
cli.logInToChannel.action(async (name, flags) =>
  (await import('./commands/channels.js')).logInToChannel(flags, name),
);
cli.importAgentCpp.action(async (dir, flags) =>
  (await import('./commands/import/index.js')).importAgentCpp(dir, flags),
);
cli.program.action(runCsagent).hook('preSubcommand', (_, command) => {
  const [flag] = givenFlags();
  if (flag) cli.program.error(`error: ${flag} cannot come before the command '${command.name()}'`);
});

/** Leaves `process.exitCode` at 0, 1 for a failure, or 2 for wrong usage or configuration. */
export async function main(args: string[]): Promise<void> {
  try {
    await runCommand(args).finally(cleanUp);
  } catch (error) {
    process.exitCode = await reportFailure(error);
  }
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))),
  );
}

function runCommand(args: string[]): Promise<unknown> {
  const acpArgs = args.map((word) => word.replace(/^-(acp$|sandbox$|config(=|$))/, '-$&'));
  const isAcp = /^--(acp$|config)/.test(acpArgs[0] ?? '') && acpArgs.includes('--acp');
  if (isAcp) return cli.acp.parseAsync(acpArgs, { from: 'user' });
  return cli.program.parseAsync(args[0] === '/?' ? ['--help'] : args, { from: 'user' });
}

/** Prints why a command failed, unless commander has done so, and gives the exit code. */
async function reportFailure(error: unknown): Promise<number> {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  note(`errand: ${isBug ? error.stack : errorMessage(error)}`);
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
