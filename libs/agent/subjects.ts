// What a call is about, in the form that a rule such as `sh(git push*)` is matched against.
import { type Command, forEachChild, parse, type SyntaxNode } from 'unbash';
import { type JsonObject, MAX_PATH_DEPTH, pathSegments } from '#protocol';
import { splitCmdLine } from './cmd-line.js';

const COMMAND_ARGUMENT = 'cmd';
const PATH_ARGUMENTS = ['path', 'source', 'destination', 'archive'];
export const SUBJECT_ARGUMENTS = [COMMAND_ARGUMENT, ...PATH_ARGUMENTS];

const MAX_COMMANDS = 1000;
const MAX_NESTING = 200;
/** The command that a wrapper runs is looked for among this many of its words. */
const MAX_WRAPPER_WORDS = 16;
const WRAPPER =
  /^(sudo|doas|env|command|builtin|exec|nohup|setsid|nice|stdbuf|time|timeout|xargs)$/;
const CMD_WRAPPER = /^(cmd|call|start|if|else|for|do|powershell|pwsh|wsl)$/;
const SHELL = /^(ba|da|z)?sh$/;
/** The start or the end of something that the shell works out only as it runs. */
const EXPANSION = /[$`)}]/;
const SANDBOX_ROOT = '/workspace/';

/** One simple command, or one path. */
export interface Subject {
  text: string;
  /** What it may also stand for. Only a rule that asks or denies is matched against these. */
  readings: string[];
  /** The system takes it in any letter case and composition of accents, and so does a rule that asks or denies. */
  ignoresCase?: boolean;
}

/** Undefined if there is no telling what the call would do. */
export function findSubjects(input: JsonObject, platform = 'linux'): Subject[] | undefined {
  const subjects = listSubjects(input, platform === 'win32');
  const ignoresCase = platform === 'win32' || platform === 'darwin';
  return ignoresCase ? subjects?.map((subject) => ({ ...subject, ignoresCase })) : subjects;
}

function listSubjects(input: JsonObject, isWindows: boolean): Subject[] | undefined {
  const script = input[COMMAND_ARGUMENT];
  if (typeof script === 'string') return isWindows ? listCmdCommands(script) : listCommands(script);
  const paths = PATH_ARGUMENTS.map((name) => input[name]).filter((one) => typeof one === 'string');
  const subjects = paths.map(isWindows ? describeWindowsPath : describePath);
  return subjects.every((subject) => subject !== undefined) ? subjects : undefined;
}

/** A drive counts as the first folder of an absolute path. */
function describeWindowsPath(given: string): Subject | undefined {
  return describePath(given.replaceAll('\\', '/').replace(/^(?=[a-z]:)/i, '/'));
}

function describePath(given: string): Subject | undefined {
  const path = given.startsWith(SANDBOX_ROOT) ? `.${given.slice(SANDBOX_ROOT.length - 1)}` : given;
  const names: string[] = [];
  for (const name of pathSegments(path)) {
    if (name === '..' && names.length > 0 && names.at(-1) !== '..') names.pop();
    else names.push(name);
  }
  if (names.length > MAX_PATH_DEPTH) return undefined;
  const isAbsolute = path.startsWith('/');
  // The workspace's own path is not known here, so it may end after any of these folders.
  const readings = isAbsolute || names[0] === '..' ? listTails(names, '/') : [];
  return { text: (isAbsolute ? '/' : '') + names.join('/') || '.', readings };
}

function listTails(parts: string[], separator: string): string[] {
  return parts.map((_, at) => parts.slice(at).join(separator));
}

/** The simple commands of a line for cmd.exe. */
function listCmdCommands(line: string): Subject[] | undefined {
  const commands = splitCmdLine(line);
  if (!commands || commands.length > MAX_COMMANDS) return undefined;
  const subjects: Subject[] = [];
  for (const words of commands) {
    const text = words.join(' ');
    const isWrapper = isCmdWrapper(words[0]);
    // What a wrapper runs is often one quoted word, with several commands in it.
    const parts = isWrapper ? text.split(/[\s&|;()]+/) : words;
    // A loop's variable, as in `do %i push`, can name the program.
    const program = parts.find((word) => !/^@?(do|call)$/i.test(word));
    if (program?.includes('%')) return undefined;
    const readings = parts
      .slice(0, isWrapper ? MAX_WRAPPER_WORDS : 1)
      .flatMap((word, at) =>
        readCmdProgram(word).map((start) => [...start, ...parts.slice(at + 1)].join(' ')),
      );
    subjects.push({ text, readings });
  }
  return subjects;
}

/** A word's bare program. A slash may part folders, or begin a switch as in `rd/s`. */
function readCmdProgram(word: string): string[][] {
  const bare = (path = ''): string =>
    programName(path.replaceAll('\\', '/')).replace(/^@+|\.(exe|com|cmd|bat)$/gi, '');
  const [name, ...switches] = word.split(/(?=\/)/);
  return [[bare(word)], ...(switches.length > 0 ? [[bare(name), ...switches]] : [])];
}

function isCmdWrapper(word = ''): boolean {
  return readCmdProgram(word).some(([name = '']) =>
    [CMD_WRAPPER, WRAPPER, SHELL].some((names) => names.test(name.toLowerCase())),
  );
}

/** The simple commands of a script, wherever they stand in it. */
function listCommands(script: string): Subject[] | undefined {
  const subjects: Subject[] = [];
  let isReadable = true;
  function visit(node: SyntaxNode, depth: number): void {
    if (depth > MAX_NESTING || subjects.length > MAX_COMMANDS) isReadable = false;
    if (node.type === 'Script' && node.errors?.length) isReadable = false;
    if (!isReadable) return;
    if (node.type === 'Command') {
      const words = listWords(node);
      const runs = listRuns(words);
      if (EXPANSION.test(programName(words[0] ?? ''))) isReadable = false;
      subjects.push({ text: words.join(' '), readings: runs.map((run) => run.join(' ')) });
      const inner = runs.map(findInnerScript).find((text) => text !== undefined);
      if (inner !== undefined) visit(parse(inner), depth + 1);
    }
    forEachChild(node, (child) => visit(child, depth + 1));
  }
  visit(parse(script), 0);
  return isReadable && subjects.length <= MAX_COMMANDS ? subjects : undefined;
}

/** A command's words without their quotes. Variables that it sets and redirections are left out. */
function listWords({ name, args }: Command): string[] {
  const rest = args.map((word) => (word.type === 'Word' ? word.value : word.text));
  return name ? [name.value, ...rest] : [];
}

function programName(word: string): string {
  return word.slice(word.lastIndexOf('/') + 1);
}

/** The command with no folder before its program and, behind a wrapper, each that it may run. */
function listRuns(words: string[]): string[][] {
  const starts = WRAPPER.test(programName(words[0] ?? '')) ? MAX_WRAPPER_WORDS : 1;
  return words.slice(0, starts).map((word, at) => [programName(word), ...words.slice(at + 1)]);
}

/** The script of `eval` or `bash -c`. */
function findInnerScript([program = '', ...args]: string[]): string | undefined {
  if (program === 'eval') return args.join(' ');
  const flag = SHELL.test(program) ? args.findIndex((word) => /^-(?!-).*c/.test(word)) : -1;
  return flag < 0 ? undefined : args[flag + 1];
}
