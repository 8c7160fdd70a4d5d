import type { Log } from '#agent';
import { type Grant, Limits } from '#protocol';
import { openWarmShell } from '#sandbox';
import { JobShell } from '#tools';
import type { Environment } from './environment.js';

const DEFAULT_SECONDS = Limits.parse({}).command_seconds;
const MAX_COMMAND_SECONDS = 600;

/** The shell in which the model's own commands run. `mounts` are the skills' folders. */
export function openJobShell(
  { openForModel, disk, mask }: Environment,
  { log, confined, mounts }: { log: Log; confined: boolean; mounts: string[] },
): JobShell {
  return new JobShell({
    confined,
    open: () => openWarmShell((command) => openForModel({ command, mounts }), confined),
    readSaved: () => log.state.shell,
    mask: mask?.text,
    onUse: (shell) => disk.adopt({ kill: () => void shell.close(), exited: shell.exited }),
  });
}

/** The longest that the model may give a command. */
export function maxCommandSeconds({
  limits,
  grant,
}: {
  limits: Limits;
  grant: Pick<Grant, 'capsCommands'>;
}): number {
  // A job that the first release stored has no `capsCommands`, and a child's agent can lower it.
  const isSet = grant.capsCommands || limits.command_seconds !== DEFAULT_SECONDS;
  return isSet ? limits.command_seconds : MAX_COMMAND_SECONDS;
}
