import { z } from 'zod';
import { type Log, type Pinned, RESULT_TOOL, type Run, requireStart } from '#agent';
import { codeOf, messageOf, shorten } from '#base';
import { outsideNetwork } from '#config';
import type { Change, CheckResult, JobInput, SetupRequest } from '#protocol';
import type { Sandbox } from '#sandbox';
import { commandOutcome, type Shell } from '#tools';
import {
  changedSince,
  cloneRepo,
  fingerprint,
  PathError,
  RepoError,
  type Site,
  snapshot,
  writeDiff,
  writeFile,
} from '#workspace';
import type { Mask } from './mask.js';
import type { RunOptions } from './run.js';
import type { Services } from './services.js';

const Fingerprint = z.object({ files: z.string(), rules: z.string() });
const QUOTED_CHARS = 2000;

/** Where a job works. */
export interface Bench {
  shell: Shell;
  mask: Mask | undefined;
}

export interface Ending {
  id: string;
  log: Log;
  folders: RunOptions['folders'];
}

/** The job's own set-up went wrong. The message is for the caller. */
export class SetupError extends Error {}

function siteOf(sandbox: Sandbox, { workspace, staging, repo }: RunOptions['folders']): Site {
  if (repo === undefined) throw new SetupError('This mode keeps no repository or snapshots.');
  return { sandbox, workspace: { root: workspace, staging, owner: sandbox.owner }, folder: repo };
}

/** Clones, writes the files, runs the set-up, and notes how the workspace is before the model. */
export async function prepareWork(
  services: Services,
  options: RunOptions,
  bench: Bench,
): Promise<Pick<Pinned, 'repo' | 'baseline' | 'protectedFiles'>> {
  const { input, log, folders, loadFiles, signal } = options;
  const site = (): Site => siteOf(services.sandbox, folders);
  const files = log.state.setup ? [] : await loadFiles();
  // These are side effects, so the job must still be ours.
  if (input.repo || input.setup || input.track_changes || files.length > 0) await log.sync();
  signal.throwIfAborted();

  const network = outsideNetwork(services.config.settings());
  const repo = input.repo && (await cloneRepo(site(), input.repo, network, signal));
  for (const { path, content, encoding } of files) {
    if (!(await services.hasRoom())) {
      throw new PathError('no_space', path, 'cannot be written: the server is low on disk space');
    }
    await writeFile(bench.shell.workspace, path, Buffer.from(content, encoding), signal);
  }
  if (input.setup && !log.state.setup) {
    const ended = await runCommand(bench, input.setup, signal);
    if (!ended) throw new Error('The set-up was interrupted.');
    log.append({ type: 'setup.ended', data: { ...ended, attempt: 1 } });
  }
  if (log.state.setup?.passed === false) {
    throw new SetupError(
      `The set-up command failed:\n${log.state.setup.output.slice(-QUOTED_CHARS)}`,
    );
  }
  const protect = input.check?.protect ?? [];
  return {
    repo,
    baseline: input.track_changes ? await snapshot(site(), signal) : undefined,
    protectedFiles: protect.length > 0 ? await fingerprint(site(), protect, signal) : undefined,
  };
}

export function checkOf(
  { sandbox }: Services,
  { input: { check }, log, folders }: RunOptions,
  bench: Bench,
): Run['check'] {
  if (!check) return undefined;
  const { protect } = check;

  async function tampering(signal: AbortSignal): Promise<string | undefined> {
    if (protect.length === 0) return undefined;
    const before = Fingerprint.parse(requireStart(log.state).protectedFiles);
    try {
      const paths = await changedSince(siteOf(sandbox, folders), protect, before, signal);
      if (paths.length === 0) return undefined;
      return `These protected files have changed, and must be put back as they were: ${shorten(paths.join(', '), QUOTED_CHARS)}`;
    } catch (error) {
      if (signal.aborted || !(error instanceof RepoError)) throw error;
      return `The protected files could not be compared: ${error.message}`;
    }
  }

  return async (signal) => {
    const before = await tampering(signal);
    if (before !== undefined) return { passed: false, exit_code: null, output: before };
    const ended = await runCommand(bench, check, signal);
    // The command runs the model's code, which can change them too.
    const after = ended?.passed ? await tampering(signal) : undefined;
    return ended && after !== undefined ? { ...ended, passed: false, output: after } : ended;
  };
}

/** Undefined if the command was interrupted. */
async function runCommand(
  { shell, mask }: Bench,
  { command, seconds }: SetupRequest,
  signal: AbortSignal,
): Promise<Omit<CheckResult, 'attempt'> | undefined> {
  const result = await shell.run({ command, workspace: shell.workspace.root, seconds, signal });
  const { status, output } = commandOutcome(result, seconds);
  if (status === 'interrupted') return undefined;
  return {
    passed: status === 'ok',
    exit_code: result.stopped ? null : result.exitCode,
    output: mask?.text(output) ?? output,
  };
}

/** Stores an ended job's patch, if it tracks changes. Safe to repeat. */
export async function keepChanges(
  { sandbox }: Pick<Services, 'sandbox'>,
  { id, log, folders }: Ending,
): Promise<Change[] | undefined> {
  const baseline = log.state.start?.baseline;
  if (baseline === undefined) return undefined;
  try {
    // A cancelled job keeps its diff too, so only the commands' own deadlines stop this.
    return await writeDiff(
      siteOf(sandbox, folders),
      { baseline, job: id },
      new AbortController().signal,
    );
  } catch (error) {
    const why = error instanceof RepoError ? error.message : (codeOf(error) ?? messageOf(error));
    log.append({
      type: 'warning',
      data: { code: 'diff_failed', message: `The changes could not be worked out: ${why}` },
    });
    return undefined;
  }
}

/** What the model has to know of how its work will be judged. */
export function termsOf({ check, result_schema }: JobInput): string[] {
  return [
    check && `When you finish, this command must pass: ${shorten(check.command, QUOTED_CHARS)}`,
    check?.protect.length
      ? `Do not change these files: ${shorten(check.protect.join(', '), QUOTED_CHARS)}`
      : undefined,
    result_schema && `Finish by calling ${RESULT_TOOL}.`,
  ].filter((term) => term !== undefined);
}
