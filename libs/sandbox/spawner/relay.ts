import type { Running } from './command.js';
import type { Launch, Report } from './messages.js';
import { startProcess } from './process.js';

/** Starts a long-lived process, and passes its streams on, one acknowledged chunk at a time. */
export function startRelay(launch: Launch, report: (report: Report) => void): Running {
  const { child, outputs, ended, stop } = startProcess(launch, { stdin: 'pipe', outputs: 'apart' });
  let exited = false;
  for (const [index, stream] of outputs.entries()) {
    stream.on('data', (bytes: Buffer) => {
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
    result: ended.then((exit) => ({ ...exit, output: '' })),
    stop,
    receive(message) {
      if (message.type === 'more') outputs[message.stream]?.resume();
      else if (message.base64 === undefined) child.stdin?.end();
      else child.stdin?.write(message.base64, 'base64', () => report({ type: 'written' }));
    },
  };
}
