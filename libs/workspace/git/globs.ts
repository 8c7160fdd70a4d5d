const MAX_GLOBS = 100;
const MAX_GLOB_CHARS = 256;
/** The time that git takes to match can grow as a power of this number. */
const MAX_WILDCARDS = 6;

/** Why these globs cannot protect files, if they cannot. */
export function globProblem(globs: string[]): string | undefined {
  if (globs.length > MAX_GLOBS) return `There are over ${MAX_GLOBS} globs.`;
  for (const glob of globs) {
    const why = faultOf(glob);
    if (why) return `The glob ${JSON.stringify(glob.slice(0, MAX_GLOB_CHARS))} ${why}.`;
  }
  return undefined;
}

function faultOf(glob: string): string | undefined {
  if (glob.trim() === '') return 'is empty';
  if (glob.length > MAX_GLOB_CHARS) return `is over ${MAX_GLOB_CHARS} characters long`;
  if (/\p{Cc}/u.test(glob)) return 'has a control character';
  if (glob.split('/').includes('..')) return 'has ".." in it';
  if (glob.split(/\*+/).length - 1 > MAX_WILDCARDS) return `has over ${MAX_WILDCARDS} wildcards`;
  return undefined;
}

/** As a line of an ignore file, where `./x` and `.` would match nothing and `#x` is a comment. */
export function asRule(glob: string): string {
  if (/^(\.|\.?\/)$/.test(glob)) return '*';
  return glob.replace(/^(!?)\.\//, '$1/').replace(/^#/, String.raw`\#`);
}
