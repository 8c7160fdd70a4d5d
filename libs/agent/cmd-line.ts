// Reads a line as Windows' cmd.exe does. Unlike in bash, only double quotes quote, and `^` escapes.

/** A quoted text, an escaped character, a redirection, or any one character. */
const TOKEN = /"[^"]*"?|\^[^]?|(?:(?<!\S)\d)?(?:[<>]&\d|>>?|<)|[^]/g;
const SEPARATOR = /^[&|()\r\n]$/;
const REDIRECTION = /^\d?[<>]/;
/** A variable is replaced before the line is read, so it can hold further commands. */
const VARIABLE = /%[\w()]+[%:]/;
/** A batch file such as npm's, and each side of a pipe, reads its words again without their `^`. */
const ESCAPED_SYNTAX = /^\^[&|"]$/;
/** Before a command's name, these count as spaces. */
const FILLER = /^[,;=]$/;

/** The words of each simple command, without quotes and redirections. Undefined if there is no telling. */
export function splitCmdLine(line: string): string[][] | undefined {
  if (VARIABLE.test(line)) return undefined;
  const commands: string[][] = [[]];
  let word: string | undefined;
  let isFileName = false;
  function endWord(): void {
    if (word === undefined) return;
    if (!isFileName) commands.at(-1)?.push(word);
    word = undefined;
    isFileName = false;
  }
  for (const [token] of line.matchAll(TOKEN)) {
    if (ESCAPED_SYNTAX.test(token)) return undefined;
    if (FILLER.test(token) && word === undefined && commands.at(-1)?.length === 0) continue;
    if (SEPARATOR.test(token)) {
      endWord();
      isFileName = false;
      commands.push([]);
    } else if (REDIRECTION.test(token)) {
      endWord();
      isFileName = !token.includes('&');
    } else if (/^\s$/.test(token)) endWord();
    else word = (word ?? '') + (token.startsWith('^') ? token.slice(1) : token.replaceAll('"', ''));
  }
  endWord();
  return commands.filter((words) => words.length > 0);
}
