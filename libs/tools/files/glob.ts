import { withSlashes } from '#workspace';
import { foldSpaces } from './lookalikes.js';

const MAX_CHOICES = 100;

export interface Glob {
  matches: (path: string) => boolean;
  /** Each path that matches ends with one of these. Empty if a path may end in any way. */
  endings: string[];
}

/** A glob matches a file's name or the end of its path. */
export async function compileGlob(glob: string): Promise<Glob> {
  if (glob === '*' || glob === '') return { matches: () => true, endings: [] };
  // Unlike picomatch, minimatch does not backtrack, so no glob can hold up the worker.
  const { Minimatch } = await import('minimatch');
  const options = { dot: true, noext: true, optimizationLevel: 2, braceExpandMax: MAX_CHOICES };
  // Models also write src/**.ts for any depth, src/* for all of a folder, and *.{ts} for *.ts.
  const usual = foldSpaces(withSlashes(glob, process.platform))
    .replace(/\/\*\*(?=[\w.])/g, '/**/*')
    .replace(/\/\*(?=$|[,}])/g, '/**')
    .replace(/\{([^{},]*)\}/g, '$1');
  // Brackets may be a class, as in *.[ch], or part of a name, as in [id].tsx.
  const readings = [usual, usual.replace(/[[\]]/g, '\\$&')];
  const matchers = readings.map((reading) => new Minimatch(`**/${reading}`, options));
  const choices = matchers.flatMap(({ globSet }) => globSet);
  const endings = new Set(choices.map((choice) => /[\w.-]*$/.exec(choice)?.[0] ?? ''));
  return {
    matches: (path) => matchers.some((matcher) => matcher.match(foldSpaces(path))),
    endings: endings.has('') ? [] : [...endings],
  };
}
