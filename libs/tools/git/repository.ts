// Runs git in a folder of the workspace, and keeps conversations out of what it shows and commits.
import { dirname, posix } from 'node:path';
import type { Command, CommandResult } from '#sandbox';
import { isBorrowed } from '#workspace';
import type { CallContext } from '../define.js';
import { runProgram } from '../shell/command.js';

const PLAIN_OUTPUT = ['--no-optional-locks', '-c', 'color.ui=never', '-c', 'core.quotePath=false'];
const CONVERSATION = '/conversation.json';
/** The default memory folder, and those to which `/new` moves it. */
const DEFAULT_CONVERSATIONS = ['agent_memory', 'agent_memory/earlier/*'].map(
  (folder) => `:(top,glob)**/${folder}${CONVERSATION}`,
);
const DEFAULT_IDENTITY = { 'user.name': 'errand', 'user.email': 'errand@localhost' };

/** A step has failed, and what git said of it is the call's result. */
export class GitStepError extends Error {
  constructor(readonly result: CommandResult) {
    super(result.output);
  }
}

/** Each run of git starts a sandbox, so a call makes no run that it can do without. */
export class Repository {
  /** `folder` is where git runs, from the workspace root. */
  constructor(
    private readonly context: CallContext,
    private readonly folder: string,
  ) {}

  run(args: string[], { input, env }: Pick<Command, 'input' | 'env'> = {}): Promise<CommandResult> {
    const { workspace, confined } = this.context;
    // Without a sandbox, git would find a repository of the server's above a session's workspace.
    // The user's own folder, however, may well be part of a larger repository.
    const staysInside = !confined && !isBorrowed(workspace);
    return runProgram(this.context, ['git', '-C', `./${this.folder}`, ...args], {
      input,
      env: { ...env, ...(staysInside && { GIT_CEILING_DIRECTORIES: dirname(workspace.root) }) },
    });
  }

  async query(args: string[]): Promise<CommandResult> {
    const showsChanges = args[0] === 'status' || args[0] === 'diff';
    const memories = showsChanges ? await this.findMemories(await this.locate()) : [];
    const result = await this.run([...PLAIN_OUTPUT, ...args, ...memories.map(exclude)]);
    // Outside a repository git diff prints its usage, and this says what is wrong.
    if (args[0] === 'diff' && result.exitCode !== 0 && !result.stopped)
      await this.step(['rev-parse']);
    return result;
  }

  /** If the repository begins above the workspace, what lies outside it is not staged or committed. */
  async commit(message: string): Promise<CommandResult> {
    const [fromTop, identity] = await Promise.all([this.locate(), this.fillIdentity()]);
    const memories = await this.findMemories(fromTop);
    const root = fromTop('');
    const part = root === undefined ? [] : [include(root)];
    await this.step(['add', '--all', '--', ...part]);
    if (memories.length > 0) await this.step(['reset', '-q', '--', ...memories.map(include)]);
    const only = part.length > 0 ? ['--', ...part, ...memories.map(exclude)] : [];
    const commit = ['commit', '--cleanup=whitespace', '--file=-', ...only];
    return this.run([...identity, ...commit], { input: message });
  }

  private async step(args: string[]): Promise<string> {
    // Warnings come mixed with the output, and are told by their English name.
    const result = await this.run(args, { env: { LANGUAGE: 'en' } });
    if (result.exitCode !== 0 || result.stopped) throw new GitStepError(result);
    return result.output.replace(/^warning: .*\n/gm, '');
  }

  /** Gives a function that finds the workspace or its memory in the repository, if below its top. */
  private async locate(): Promise<(path: string) => string | undefined> {
    // A session's workspace holds no memory, and no repository begins above it.
    if (!this.context.memoryFolder && !isBorrowed(this.context.workspace)) return () => undefined;
    const prefix = (await this.step(['rev-parse', '--show-prefix'])).replace(/\n$/, '');
    return (path) => {
      const found = posix.join(prefix, posix.relative(`/${this.folder}`, `/${path}`));
      return /^\.\.?(\/|$)/.test(found) ? undefined : found;
    };
  }

  /**
   * The folders that hold conversations, from the repository's top: the run's own and, in the user's
   * directory, each uncommitted one that an earlier run has left under the default name.
   */
  private async findMemories(fromTop: (path: string) => string | undefined): Promise<string[]> {
    const { memoryFolder, workspace } = this.context;
    const own = memoryFolder && fromTop(memoryFolder);
    const earlier = isBorrowed(workspace) ? await this.findUncommittedConversations() : [];
    return [...(own ? [own] : []), ...earlier.map((file) => posix.dirname(file))];
  }

  private async findUncommittedConversations(): Promise<string[]> {
    const list = ['ls-files', '-z', '-co', '--full-name', '--exclude-standard', '--'];
    const output = await this.step([...list, ...DEFAULT_CONVERSATIONS]);
    const files = output.split('\0').filter((file) => file.endsWith(CONVERSATION));
    if (files.length === 0) return [];
    // This fails in a repository that has no commit yet, and then names no file.
    const head = await this.run([
      'ls-tree',
      '-z',
      '--full-tree',
      '--name-only',
      'HEAD',
      '--',
      ...files,
    ]);
    const committed = new Set(head.output.split('\0'));
    return files.filter((file) => !committed.has(file));
  }

  private async fillIdentity(): Promise<string[]> {
    const { output } = await this.run(['config', '--name-only', '--get-regexp', '^user[.]']);
    const configured = output.split('\n');
    return Object.entries(DEFAULT_IDENTITY)
      .filter(([name]) => !configured.includes(name))
      .flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  }
}

const include = (path: string): string => `:(top,literal)${path}`;
const exclude = (path: string): string => `:(top,exclude,literal)${path}`;
