import Sequencer from '@jest/test-sequencer';

const ORDER = ['chaos', 'process', 'unit'];
const rank = ({ context }) => ORDER.indexOf(context.config.displayName?.name);

/** The long suites go first, so that none of them runs alone at the end. */
export default class LongestFirst extends Sequencer {
  sort(tests) {
    // oxlint-disable-next-line unicorn/no-array-sort -- the method of the sequencer, not of an array
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
}
