export const NUDGE_AT = 3;
export const STOP_AT = 6;
const LONGEST_CYCLE = 4;

/**
 * How often the trail's last step, or last few steps, came round in a row. Running the same test
 * between different edits is progress, and does not count.
 */
export function repeatsAtEnd(trail: readonly string[]): number {
  let most = 0;
  for (let cycle = 1; cycle <= Math.min(LONGEST_CYCLE, trail.length); cycle++) {
    let length = cycle;
    while (length < trail.length && trail.at(-length - 1) === trail.at(cycle - length - 1))
      length++;
    most = Math.max(most, Math.floor(length / cycle));
  }
  return most;
}
