import { MAX_RESULT_CHARS } from './define.js';

/** The lines of a result, up to a count and to the size that any result may have. */
export class Listing {
  truncated = false;
  private readonly lines: string[] = [];
  private chars = 0;

  constructor(private readonly maxLines: number) {}

  get count(): number {
    return this.lines.length;
  }

  /** False once the listing is full. */
  add(line: string): boolean {
    this.chars += line.length + 1;
    this.truncated = this.lines.length >= this.maxLines || this.chars > MAX_RESULT_CHARS;
    if (!this.truncated) this.lines.push(line);
    return !this.truncated;
  }

  text(whenEmpty: string): string {
    const more = this.truncated ? ['[There is more. Ask for less at a time.]'] : [];
    return [...this.lines, ...more].join('\n') || whenEmpty;
  }
}
