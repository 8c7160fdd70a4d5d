/** Joins the class names that are given, for `class={classes('row', isOpen && 'open')}`. */
export function classes(...names: unknown[]): string {
  return names.filter((name) => typeof name === 'string').join(' ');
}
