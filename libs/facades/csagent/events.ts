/** What CSAgent's clients read. */
export type ChatEvent =
  | { type: 'step'; data: { n: number; m: number } }
  | { type: 'call'; data: { n: string; a: string } }
  | { type: 'confirm'; data: { tool: string } }
  | { type: 'result'; data: ChatResult }
  | { type: 'thought' | 'model' | 'warning' | 'done' | 'error'; data: string };

export interface ChatResult {
  r: string;
  /** The tool failed. */
  e: boolean;
}

/** One event on the wire. It is pure ASCII, so a client may decode it with any charset. */
export function frameOf(id: number, { type, data }: ChatEvent): string {
  const json = JSON.stringify({ id, type, data }).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`,
  );
  return `data: ${json}\n\n`;
}
