// Characters that a screen does not show, or that change how it shows others.

/** Controls but for the tab and the line feed, marks of direction, fillers and unusual spaces. */
const INVISIBLE = /((?:[^\P{Cc}\t\n]|[^\P{Z} ]|[\p{Cf}\p{Default_Ignorable_Code_Point}])+)/u;

/** A terminal's control sequences: those for colour and the cursor, and those that hold a text. */
const SEQUENCES = new RegExp(
  String.raw`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])`,
  'g',
);

/** The few of those with which code can look like other code, or take over a terminal when pasted. */
const DECEPTIVE = /[^\P{Cc}\t\n\f\r]|[\u202A-\u202E\u2066-\u2069]/u;

export function isDeceptive(code: string): boolean {
  return DECEPTIVE.test(code);
}

export function hasInvisible(text: string): boolean {
  return INVISIBLE.test(text);
}

/** The text in pieces. Those at odd places are runs of invisible characters, written as codes. */
export function splitAtInvisible(text: string): string[] {
  return text.split(INVISIBLE).map((piece, at) => (at % 2 === 0 ? piece : toCodes(piece)));
}

function toCodes(run: string): string {
  return run.replace(/./gsu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** A program's output without its colour codes, and with only the last state of a progress line. */
export function cleanOutput(output: string): string {
  return output
    .replace(SEQUENCES, '')
    .split('\n')
    .map((line) => line.split('\r').findLast(Boolean) ?? '')
    .join('\n');
}
