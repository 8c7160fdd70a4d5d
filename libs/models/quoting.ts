/** Whether what follows `before` is shown as an example: in code, a block quote or quote marks. */
export function isQuoted(before: string): boolean {
  const line = before.slice(before.lastIndexOf('\n') + 1);
  const fences = before.match(/^[ \t]*(```|~~~)/gm)?.length ?? 0;
  const ticks = line.match(/`+/g)?.length ?? 0;
  return fences % 2 === 1 || ticks % 2 === 1 || /^\s*>|(^|\s)["'“«]$/.test(line);
}
