// The spawner's two ways to run a command: to its end, or with its streams passed on.
import { closeSync } from 'node:fs';
import { IS_WINDOWS } from '../platform.js';
import { droppedBytesNote } from '../prompts.js';
import { openInput } from './descriptors.js';
import type { CommandResult, Launch, Report, StopCause, ToSpawner } from './messages.js';
import { Collector, OutputKeeper } from './output.js';
import { type Admit, startProcess } from './process.js';

/** How much is kept of each end of an output. A collected one is rendered before it is cut. */
const END_BYTES = { command: 8 * 1024, collected: 256 * 1024 };
const STDOUT = 0;
const STDERR = 1;

export interface Running {
  result: Promise<CommandResult>;
  stop(cause: StopCause): void;
  receive?(message: Extract<ToSpawner, { type: 'write' | 'more' | 'collect' }>): void;
}

export function startCommand(
  { launch, seconds, input }: Extract<ToSpawner, { type: 'start' }>,
  admit: Admit,
  report: (report: Report) => void,
): Running {
  const stdin =
    input === undefined ? 'ignore' : IS_WINDOWS ? 'pipe' : openInput(input, launch.owner);
  try {
    const { child, outputs, ended, stop } = startProcess(
      launch,
      { stdin, outputs: 'merged' },
      admit,
    );
    // A command need not read its input.
    child.stdin?.on('error', () => undefined).end(input);
    const output = new OutputKeeper(END_BYTES.command, (text) => report({ type: 'output', text }));
    for (const stream of outputs) stream.on('data', (bytes: Buffer) => output.add(bytes));
    const deadline = setTimeout(() => stop('timeout'), seconds * 1000);
    const result = ended
      .then(({ note = '', ...exit }) => {
        const { head, dropped, tail } = output.finish();
        if (dropped === 0) return { ...exit, output: head + note };
        const cut = head + droppedBytesNote(dropped) + tail + note;
        return { ...exit, output: cut, truncated: true };
      })
      .finally(() => clearTimeout(deadline));
    return { result, stop };
  } finally {
    if (typeof stdin === 'number') closeSync(stdin);
  }
}

/** Starts a long-lived process, and passes its streams on, one acknowledged chunk at a time. */
export function startRelay(
  launch: Launch,
  admit: Admit,
  report: (report: Report) => void,
): Running {
  const { child, outputs, ended, stop } = startProcess(
    launch,
    { stdin: 'pipe', outputs: 'apart' },
    admit,
  );
  let exited = false;
  let isCollected = false;
  let collector: Collector | undefined;

  /** A flood of output is cut down here, so that it costs the worker nothing. */
  function collect(marker?: string): void {
    if (collector) report({ type: 'collected', output: collector.finish() });
    const keeper = new OutputKeeper(END_BYTES.collected, (text) =>
      report({ type: 'output', text }),
    );
    collector = marker === undefined ? undefined : new Collector(marker, keeper);
    isCollected = true;
    outputs[STDOUT]?.resume();
  }

  for (const [index, stream] of outputs.entries()) {
    stream.on('data', (bytes: Buffer) => {
      if (isCollected && index === STDOUT) {
        if (collector?.add(bytes)) collect();
        return;
      }
      if (!exited) stream.pause();
      report({ type: 'data', stream: index, base64: bytes.toString('base64') });
    });
  }
  // What is left fits a pipe, and must be read before the pipes are closed.
  child.once('exit', () => {
    exited = true;
    for (const stream of outputs) stream.resume();
  });
  // A process may stop reading; its exit is what gets reported.
  child.stdin?.on('error', () => undefined);

  return {
    result: ended.then(({ note, ...exit }) => {
      collect();
      if (note)
        report({ type: 'data', stream: STDERR, base64: Buffer.from(note).toString('base64') });
      return { ...exit, output: '' };
    }),
    stop,
    receive(message) {
      if (message.type === 'more') outputs[message.stream]?.resume();
      else if (message.type === 'collect') collect(message.marker);
      else if (message.base64 === undefined) child.stdin?.end();
      else child.stdin?.write(message.base64, 'base64', () => report({ type: 'written' }));
    },
  };
}
