// The spawner process. It imports nothing heavy, because its size is the cost of every fork.
import { type Running, startCommand, startRelay } from './command.js';
import { closeInherited } from './descriptors.js';
import type { FromSpawner, Report, StopCause, ToSpawner } from './messages.js';

closeInherited();

const lapseMs = Number(process.argv[2]);
const running = new Map<number, Running>();
let lastBeat = performance.now();
const watchdog = setTimeout(() => stopAll('lost'), lapseMs).unref();

function send(message: FromSpawner): void {
  if (process.connected) process.send?.(message, undefined, undefined, () => undefined);
}

function stopAll(cause: StopCause): void {
  for (const command of running.values()) command.stop(cause);
}

async function run(order: Extract<ToSpawner, { type: 'start' | 'open' }>): Promise<void> {
  const { id } = order;
  const report = (what: Report): void => send({ ...what, id });
  // A worker that wakes from a freeze may have lost its job, so its first orders are not run.
  if (performance.now() - lastBeat > lapseMs) {
    send({ type: 'ended', id, result: { exitCode: 1, output: '', stopped: 'lost' } });
    return;
  }
  try {
    const command =
      order.type === 'start' ? startCommand(order, report) : startRelay(order.launch, report);
    running.set(id, command);
    send({ type: 'ended', id, result: await command.result });
  } catch (error) {
    send({ type: 'failed', id, message: error instanceof Error ? error.message : String(error) });
  } finally {
    running.delete(id);
  }
}

process.on('message', (message: ToSpawner) => {
  if (message.type === 'start' || message.type === 'open') void run(message);
  else if (message.type === 'stop') running.get(message.id)?.stop('aborted');
  else if (message.type !== 'beat') running.get(message.id)?.receive?.(message);
  else {
    lastBeat = performance.now();
    watchdog.refresh();
  }
});
process.on('disconnect', () => stopAll('lost'));
// A service manager signals every process at once; the worker decides when commands end.
process.on('SIGTERM', () => undefined);
