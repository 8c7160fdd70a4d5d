import Sequencer from '@jest/test-sequencer';

/** Until it has timed a run, Jest guesses by a file's size, and these take longer than they look. */
const LONG = [
  'test/console',
  'test/python',
  'libs/runtime/push',
  'libs/runtime/memory',
  'libs/runtime/refusals',
  'libs/tools/mcp/pool',
  'libs/workspace/git/repo',
  'libs/workspace/git/sync',
];

const ORDER = ['chaos', 'long', 'process', 'unit'];

function rank({ path, context }) {
  const isLong = LONG.some((name) => path.endsWith(`/${name}.test.ts`));
  return ORDER.indexOf(isLong ? 'long' : context.config.displayName?.name);
}

/** The long suites go first, so that none of them runs alone at the end. */
export default class LongestFirst extends Sequencer {
  sort(tests) {
    // oxlint-disable-next-line unicorn/no-array-sort -- the method of the sequencer, not of an array
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
}
