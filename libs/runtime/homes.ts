// A session has three homes, at one path inside the sandbox, so that nothing the model writes to
// its own can decide a check. Files pass one way: from the set-up's home to the other two.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { randomId } from '#base';
import { removeTree } from '#base/disk';
import type { Command, CommandResult, Sandbox } from '#sandbox';
import { HOME_FOLDERS, readNames } from '#workspace';

/**
 * Repeats in $HOME what has happened in the folder $1 since the last time, and leaves the rest as it
 * is. A list of that folder's entries shows what has changed or gone. A folder has no time in it, so
 * that one which both homes have is merged. A link in a folder's place goes first, so that nothing is
 * removed through it.
 */
const HAND_OVER = String.raw`set -e
cd "$1"
list=$HOME/.errand-setup
find . -mindepth 1 -type d -printf 'folder %p\0' -o -printf '%C@ %p\0' | sort -z > /tmp/now
if [ -f "$list" ]; then sort -z "$list"; fi > /tmp/before
cd "$HOME"
find . -type d ! -perm -700 -exec chmod -R u+rwX {} \;
sort -zu /tmp/before /tmp/now | sed -zn 's/^folder //p' |
  xargs -0 sh -c 'for path; do if [ -L "$path" ] || [ -f "$path" ]; then rm -f "$path"; fi; done' sh
{ comm -z -23 /tmp/before /tmp/now; comm -z -13 /tmp/before /tmp/now | sed -z '/^folder /d'; } |
  cut -z -d ' ' -f 2- | xargs -0 rm -rf -- "$list"
cp -au --reflink=auto "$1/." .
cp /tmp/now "$list"`;

/** One file that cannot be read would fail every later copy, and so the session's set-ups and checks. */
const MAKE_READABLE = String.raw`find "$HOME" ! -type l \( ! -perm -400 -o -type d ! -perm -100 \) -exec chmod -R u+rX {} \;`;

const COPY = 'cp -a --reflink=auto "$1/." "$HOME"';

type Run = (command: Command) => Promise<CommandResult>;

export interface Homes {
  /** The folder that the model's commands get as their `home`. */
  model: string;
  /** Whether set-ups and checks run in that folder too. */
  isShared: boolean;
  /** Runs a set-up, and hands what it did in its home over to the model's. */
  setup: Run;
  /** A check runs the model's code too, so each gets a new copy of the set-up's home. */
  check: Run;
}

/** `session` is the session's folder, and `run` gives a command the job's variables and network. */
export function openHomes(sandbox: Sandbox, session: string, run: Run): Homes {
  const model = join(session, HOME_FOLDERS.model);
  const setup = join(session, HOME_FOLDERS.setup);
  const checks = join(session, HOME_FOLDERS.checks);
  if (!sandbox.confined) {
    // Copies would be at other paths, which breaks a venv, and the model could write to them anyway.
    const runAtHome: Run = (command) => run({ ...command, home: model });
    return { model, isShared: true, setup: runAtHome, check: runAtHome };
  }

  /** The model can put links and a false list in its home, so this sandbox can write nowhere else. */
  async function copySetup(
    script: string,
    home: string,
    { seconds, signal }: Command,
  ): Promise<CommandResult> {
    mkdirSync(home, { recursive: true });
    // The programs in the home are the model's to replace.
    const common = { env: { PATH: '/usr/bin:/bin', LC_ALL: 'C' }, seconds, signal };
    await sandbox.run({ ...common, command: MAKE_READABLE, workspace: setup, home: setup });
    const command = ['/bin/sh', '-c', script, 'sh', sandbox.pathInside(setup)];
    const result = await sandbox.run({
      ...common,
      command,
      workspace: home,
      home,
      mounts: [setup],
    });
    return {
      ...result,
      output: `What the set-up put in $HOME could not be copied.\n${result.output}`,
    };
  }

  const hasSetupFiles = (): boolean => [...readNames(setup)].length > 0;
  const hasPassed = ({ exitCode, stopped }: CommandResult): boolean => exitCode === 0 && !stopped;

  return {
    model,
    isShared: false,
    async setup(command) {
      // The sandbox would start without a home on a full disk, whereas a set-up has to wait.
      mkdirSync(setup, { recursive: true });
      const hadFiles = hasSetupFiles();
      const result = await run({ ...command, home: setup });
      if (!hasPassed(result) || !(hadFiles || hasSetupFiles())) return result;
      const copied = await copySetup(HAND_OVER, model, command);
      return hasPassed(copied) ? result : copied;
    },
    async check(command) {
      // A worker that died has left its copy here.
      await removeTree(checks);
      // With a new name, a worker that has lost the job cannot remove its successor's copy.
      const home = join(checks, randomId(8));
      mkdirSync(home, { recursive: true });
      try {
        const copied = hasSetupFiles() ? await copySetup(COPY, home, command) : undefined;
        return copied && !hasPassed(copied) ? copied : await run({ ...command, home });
      } finally {
        await removeTree(home);
      }
    },
  };
}
