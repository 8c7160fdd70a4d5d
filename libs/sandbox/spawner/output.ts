import { StringDecoder } from 'node:string_decoder';

const HEAD_BYTES = 8 * 1024;
const TAIL_BYTES = 8 * 1024;
const LIVE_BYTES = 64 * 1024;

/** Keeps the head and tail of an output of any length, and passes its beginning on as it comes. */
export class OutputKeeper {
  private readonly decoder = new StringDecoder();
  private head = Buffer.alloc(0);
  private tail = Buffer.alloc(0);
  private total = 0;

  constructor(private readonly onOutput: (text: string) => void) {}

  add(bytes: Buffer): void {
    if (this.total < LIVE_BYTES) {
      const text = this.decoder.write(bytes.subarray(0, LIVE_BYTES - this.total));
      if (text) this.onOutput(text);
    }
    this.total += bytes.length;
    const room = HEAD_BYTES - this.head.length;
    if (room > 0) this.head = Buffer.concat([this.head, bytes.subarray(0, room)]);
    const rest = bytes.subarray(room).subarray(-TAIL_BYTES);
    this.tail = Buffer.concat([this.tail, rest]).subarray(-TAIL_BYTES);
  }

  finish(): string {
    const dropped = this.total - this.head.length - this.tail.length;
    if (dropped === 0) return Buffer.concat([this.head, this.tail]).toString();
    // Both cuts can fall inside a character.
    const head = new StringDecoder().write(this.head);
    const tail = this.tail.toString().replace(/^\uFFFD{1,3}/, '');
    return `${head}\n[… ${dropped} bytes dropped …]\n${tail}`;
  }
}
