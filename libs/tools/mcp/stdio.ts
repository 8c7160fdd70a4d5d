import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { type JSONRPCMessage, JSONRPCMessageSchema } from '@modelcontextprotocol/sdk/types.js';
import { parseJson } from '#base';
import type { ServerProcess } from './endpoint.js';
import { notStarted, ServerFailure } from './failure.js';
import { atMost, MAX_MESSAGE_BYTES, type Observer, oversized } from './transport.js';

const KEPT_STDERR_CHARS = 1500;
const GRACE_MS = 500;
const KILL_MS = 5000;
const NEWLINE = 0x0a;

/** Unlike the SDK's transport, this takes any process, ends its whole tree and bounds a message. */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** The end of what the server has written to its standard error. */
  stderrTail = '';

  constructor(
    private readonly child: ServerProcess,
    private readonly observer: Observer,
  ) {}

  start(): Promise<void> {
    const { stdin, stdout, stderr } = this.child;
    // A broken pipe means an exit, which is reported with its cause.
    for (const stream of [stdin, stdout, stderr]) stream.on('error', () => undefined);
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-KEPT_STDERR_CHARS);
      this.observer.log(text);
    });
    readLines(
      stdout,
      (line) => this.receive(line),
      () => this.observer.lost(oversized()),
    );
    void this.waitForExit().then(this.observer.lost);
    return Promise.resolve();
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.child.stdin.write(`${JSON.stringify(message)}\n`);
    return Promise.resolve();
  }

  async close(): Promise<void> {
    const { stdin, stdout, stderr, exited } = this.child;
    this.onclose?.();
    stdin.end();
    await atMost(GRACE_MS, exited);
    this.child.kill();
    await atMost(KILL_MS, exited);
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
  }

  private receive(line: string): void {
    const { data } = JSONRPCMessageSchema.safeParse(parseJson(line));
    if (data) this.onmessage?.(data);
    else if (line) this.observer.log(line);
  }

  private async waitForExit(): Promise<ServerFailure> {
    const { stdout, stderr, exited } = this.child;
    let code: number | null;
    try {
      code = await exited;
    } catch (error) {
      return notStarted(error);
    }
    // The server's last output may still be unread, but a child of it can keep the pipes open.
    await atMost(GRACE_MS, Promise.all([finished(stdout), finished(stderr)]));
    return new ServerFailure(code === null ? 'was killed' : `exited with code ${code}`, {
      detail: this.stderrTail,
      remedy:
        code === 126 || code === 127
          ? 'Check that command names one program that errand may run, and put its arguments in args.'
          : undefined,
    });
  }
}

function readLines(stream: Readable, onLine: (line: string) => void, onTooLong: () => void): void {
  let pieces: Buffer[] = [];
  let length = 0;
  stream.on('data', (chunk: Buffer) => {
    for (let start = 0; start < chunk.length && length <= MAX_MESSAGE_BYTES;) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      pieces.push(chunk.subarray(start, end));
      length += end - start;
      start = end;
      if (length > MAX_MESSAGE_BYTES) onTooLong();
      else if (chunk[end - 1] === NEWLINE) {
        // Trimming also takes a BOM and a CR.
        onLine(Buffer.concat(pieces).toString().trim());
        pieces = [];
        length = 0;
      }
    }
  });
}
