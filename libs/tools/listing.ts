import { MAX_RESULT_CHARS } from './define.js';

/** The lines of a result, up to a count and to the size that any result may have. */
export class Listing {
  private readonly lines: string[] = [];
  private chars = 0;
  private overflowed = false;

  constructor(private readonly maxLines: number) {}

  /** False once the listing is full. */
  add(line: string): boolean {
    this.chars += line.length + 1;
    this.overflowed = this.lines.length >= this.maxLines || this.chars > MAX_RESULT_CHARS;
    if (!this.overflowed) this.lines.push(line);
    return !this.overflowed;
  }

  text(whenEmpty: string): string {
    const more = this.overflowed ? ['[There is more. Ask for less at a time.]'] : [];
    return [...this.lines, ...more].join('\n') || whenEmpty;
  }
}

/** Folders that are listed but only entered when asked for by name. */
export function isBulky(name: string): boolean {
  return name === '.git' || name === 'node_modules';
}
